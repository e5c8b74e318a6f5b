package kubernetes_test

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// createPod does a controller's work, since Pod Security is enforced on pods and not on their templates.
func (c *client) createPod(workload object) object {
	c.t.Helper()
	spec := specOf[workloadSpec](c.t, workload)
	fields := specOf[map[string]json.RawMessage](c.t, spec.Template)
	for _, claim := range spec.VolumeClaimTemplates {
		fields["volumes"] = fmt.Appendf(nil, `[{"name":%q,"persistentVolumeClaim":{"claimName":%[1]q}},%s`, claim.Metadata.Name, fields["volumes"][1:])
		c.apply(fmt.Sprintf(`{"apiVersion":"v1","kind":"PersistentVolumeClaim","metadata":{"name":%q},"spec":%s}`, claim.Metadata.Name, claim.Spec))
	}
	from := spec.Template.Metadata
	return c.apply(encode(c.t, harness.Map{
		"apiVersion": "v1", "kind": "Pod", "spec": fields,
		"metadata": harness.Map{"name": workload.Metadata.Name + "-0", "labels": from.Labels, "annotations": from.Annotations},
	}))[0]
}

func (c *client) createSecret(name string, entries map[string]string) object {
	c.t.Helper()
	return c.apply(encode(c.t, harness.Map{"apiVersion": "v1", "kind": "Secret", "metadata": harness.Map{"name": name}, "stringData": entries}))[0]
}

func encode(t *testing.T, fields harness.Map) string {
	text, err := json.Marshal(fields)
	expect.Must(t, err)
	return string(text)
}

// pod does a kubelet's work for the container named patchbay. Its mounts are under a
// folder of the test's, and its addresses and the examples' server are moved to loopback.
type pod struct {
	podSpec
	container
	t     *testing.T
	root  string
	moved *strings.Replacer
	log   harness.Output
	// stop sends SIGTERM, and waits.
	stop func() error
}

func layOut(t *testing.T, o object, mounted objects, server string) *pod {
	p := &pod{podSpec: specOf[podSpec](t, o), t: t, root: t.TempDir()}
	all := slices.Concat(p.InitContainers, p.Containers)
	p.container = all[slices.IndexFunc(all, func(c container) bool { return c.Name == "patchbay" })]
	if p.EnableServiceLinks {
		t.Error("Services would add PATCHBAY_ variables")
	}
	moves := []string{
		"https://crm.example.com/mcp", server, "0.0.0.0", "127.0.0.1",
		":7373", fmt.Sprint(":", storetest.FreePort(t)), ":9464", fmt.Sprint(":", storetest.FreePort(t)),
	}
	for _, mount := range p.VolumeMounts {
		if mount.SubPath != "" {
			t.Errorf("%s has a subPath, so it would never change", mount.MountPath)
		}
		expect.Must(t, os.MkdirAll(p.root+mount.MountPath, 0o700))
		moves = append(moves, mount.MountPath, p.root+mount.MountPath)
	}
	p.moved = strings.NewReplacer(moves...)
	p.project(mounted)
	return p
}

// project writes ConfigMaps and Secrets, and puts each in force by swapping one symbolic link.
func (p *pod) project(mounted objects) {
	t := p.t
	for _, mount := range p.VolumeMounts {
		var source object
		switch v := p.Volumes[slices.IndexFunc(p.Volumes, func(v volume) bool { return v.Name == mount.Name })]; {
		case v.ConfigMap.Name != "":
			source = mounted.find(t, "ConfigMap", v.ConfigMap.Name)
		case v.Secret.SecretName != "":
			source = mounted.find(t, "Secret", v.Secret.SecretName)
		default:
			continue
		}
		dir, version := p.root+mount.MountPath, ".."+rand.Text()
		for name, content := range source.Data {
			if source.Kind == "Secret" {
				plain, err := base64.StdEncoding.DecodeString(content)
				expect.Must(t, err)
				content = string(plain)
			} else if content = p.moved.Replace(content); remoteServer.MatchString(content) {
				t.Fatalf("the config names a server that is not the test's:\n%s", content)
			}
			write(t, filepath.Join(dir, version, name), content)
			_ = os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)) // it is there from the second time on
		}
		expect.Must(t, os.Symlink(version, filepath.Join(dir, "..next")))
		expect.Must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	}
}

var remoteServer = regexp.MustCompile(`\b(url|issuer): "?\w+://[^1]`)

// command runs the binary with the container's variables and no others.
func (p *pod) command(args ...string) *exec.Cmd {
	cmd := exec.Command(harness.Binary, args...)
	cmd.Dir = p.root
	var earlier []string
	for _, variable := range p.Env {
		value := strings.NewReplacer(earlier...).Replace(variable.Value)
		if variable.ValueFrom.FieldRef.FieldPath == "status.podIP" {
			value = "127.0.0.1"
		}
		earlier = append(earlier, "$("+variable.Name+")", value)
		cmd.Env = append(cmd.Env, variable.Name+"="+p.moved.Replace(value))
	}
	return cmd
}

func (p *pod) exec(args ...string) string {
	p.t.Helper()
	var stderr harness.Output
	cmd := p.command(args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		p.t.Fatalf("patchbay %v: %v\n%s%s", args, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

// start returns once every probe has passed.
func (p *pod) start() {
	if p.passes(p.StartupProbe) || p.passes(p.ReadinessProbe) || p.passes(p.LivenessProbe) {
		p.t.Error("a probe passes with no proxy")
	}
	cmd := p.command(p.Args...)
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	expect.Must(p.t, cmd.Start())
	wait := sync.OnceValue(cmd.Wait)
	p.stop = func() error {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		return wait()
	}
	p.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if _ = wait(); p.t.Failed() {
			p.t.Logf("the container's log:\n%s", &p.log)
		}
	})
	harness.Eventually(p.t, "the probes pass", func() bool {
		return p.passes(p.StartupProbe) && p.passes(p.ReadinessProbe) && p.passes(p.LivenessProbe)
	})
}

func (p *pod) passes(probe probe) bool {
	if command := probe.Exec.Command; len(command) > 0 {
		return command[0] == "/usr/local/bin/patchbay" && p.command(command[1:]...).Run() == nil
	}
	return p.get(probe.HTTPGet.Scheme, p.port(probe.HTTPGet.Port), probe.HTTPGet.Path) == http.StatusOK
}

// get returns the status, or 0. Like the kubelet, it checks no certificate.
func (p *pod) get(scheme string, port int, path string) int {
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := (&http.Client{Transport: transport, Timeout: harness.Patience}).Get(p.moved.Replace(fmt.Sprintf("%s://127.0.0.1:%d", scheme, port)) + path)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func (p *pod) connect(url string, host *peer.Host) *peer.Host {
	p.t.Helper()
	expect.Must(p.t, host.Dial(harness.Context(p.t), "http", p.moved.Replace(url)))
	p.t.Cleanup(host.Close)
	return host
}

func (p *pod) awaitLog(text string) {
	p.t.Helper()
	harness.Eventually(p.t, "the log says "+text, func() bool { return strings.Contains(p.log.String(), text) })
}

// checkGrace holds the pod's grace period against what comes before Patchbay's SIGTERM, and what docs/operations.md asks for after it.
func (p *pod) checkGrace(before int) {
	p.t.Helper()
	config, err := os.ReadFile(p.root + "/etc/patchbay/patchbay.yaml")
	expect.Must(p.t, err)
	grace, err := strconv.Atoi(string(regexp.MustCompile(`shutdown_grace: (\d+)s`).FindSubmatch(config)[1]))
	expect.Must(p.t, err)
	if want := before + grace + 10; p.TerminationGracePeriodSeconds < want {
		p.t.Errorf("the grace period is %d s, want %d", p.TerminationGracePeriodSeconds, want)
	}
}
