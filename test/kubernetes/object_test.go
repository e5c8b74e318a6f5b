package kubernetes_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

// object has the fields that the tests read, of whichever kind.
type object struct {
	Kind     string
	Metadata metadata
	Data     map[string]string
	Spec     json.RawMessage
}

type metadata struct {
	Name                string
	Labels, Annotations map[string]string
}

type objects []object

func (all objects) find(t *testing.T, kind, name string) object {
	t.Helper()
	i := slices.IndexFunc(all, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name })
	if i < 0 {
		t.Fatalf("there is no %s named %s", kind, name)
	}
	return all[i]
}

func specOf[Spec any](t *testing.T, o object) (spec Spec) {
	t.Helper()
	expect.Must(t, json.Unmarshal(o.Spec, &spec))
	return spec
}

type workloadSpec struct {
	Template             object
	VolumeClaimTemplates objects
}

type podSpec struct {
	InitContainers, Containers    []container
	TerminationGracePeriodSeconds int
	EnableServiceLinks            bool
	Volumes                       []volume
}

type volume struct {
	Name      string
	ConfigMap struct{ Name string }
	Secret    struct{ SecretName string }
}

type container struct {
	Name, RestartPolicy string
	Args                []string
	Env                 []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                                []struct{ Name, MountPath, SubPath string }
	StartupProbe, ReadinessProbe, LivenessProbe probe
	Lifecycle                                   struct {
		PreStop struct{ Sleep struct{ Seconds int } }
	}
}

type probe struct {
	Exec    struct{ Command []string }
	HTTPGet struct{ Scheme, Port, Path string }
}

// port returns the number of a named port, or 0.
func (c container) port(name string) int {
	for _, port := range c.Ports {
		if port.Name == name {
			return port.ContainerPort
		}
	}
	return 0
}

type selector struct{ MatchLabels map[string]string }

// selects is false for an empty selector, which would take in strangers.
func (s selector) selects(labels map[string]string) bool {
	for key, value := range s.MatchLabels {
		if labels[key] != value {
			return false
		}
	}
	return len(s.MatchLabels) > 0
}
