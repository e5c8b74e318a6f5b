// Package kubernetes_test gives the manifests and the chart to a real API server, and runs the binary as their pods would.
// There is no node, so no pod is scheduled.
package kubernetes_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

// programs is the folder of etcd, kube-apiserver, kubectl and helm.
var programs = os.Getenv("TEST_KUBERNETES_BIN")

func TestMain(m *testing.M) {
	if programs == "" {
		os.Exit(m.Run()) // every test skips, and needs no binary
	}
	harness.Main(m)
}

func TestOnAnAPIServer(t *testing.T) {
	t.Parallel()
	server := startCluster(t)
	for name, test := range map[string]func(*testing.T, *client){
		"a privileged pod and an unknown field are refused": testControls,
		"the sidecar serves its application":                testSidecar,
		"one replica needs no store, and can move to one":   testSingle,
		"replicas share a session":                          testTeam,
		"unusual values work":                               testUnusual,
		"an upgrade replaces pods only when it must":        testUpgrade,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server.newNamespace(t))
		})
	}
}

func testControls(t *testing.T, c *client) {
	const pod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"control"},"spec":{"containers":[{"name":"a","image":"a",%s}]}}`
	for field, want := range map[string]string{
		`"securityContext":{"privileged":true}`: `forbidden: violates PodSecurity "restricted`,
		`"securityContxt":{}`:                   "securityContxt: field not declared",
	} {
		if _, err := c.try(fmt.Sprintf(pod, field), "kubectl", applying...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a pod with %s got %v, want %s", field, err, want)
		}
	}
}

// client runs kubectl and helm with a kubeconfig of the test's own, and nothing of the user's.
type client struct {
	t               *testing.T
	home, namespace string
}

func newClient(t *testing.T) *client {
	if programs == "" {
		t.Skip("set TEST_KUBERNETES_BIN to the folder of etcd, kube-apiserver, kubectl and helm")
	}
	return &client{t: t, home: t.TempDir(), namespace: "default"}
}

func startCluster(t *testing.T) *client {
	c := newClient(t)
	certificate, key := newCertificate(t)
	certFile, keyFile, token := filepath.Join(c.home, "tls.crt"), filepath.Join(c.home, "tls.key"), rand.Text()
	clients, peers := fmt.Sprint("http://127.0.0.1:", storetest.FreePort(t)), fmt.Sprint("http://127.0.0.1:", storetest.FreePort(t))
	port := storetest.FreePort(t)
	write(t, certFile, certificate)
	write(t, keyFile, key)
	write(t, filepath.Join(c.home, "tokens"), token+",admin,admin,system:masters\n")
	write(t, filepath.Join(c.home, "kubeconfig"), fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","current-context":"test",
		"clusters":[{"name":"test","cluster":{"server":"https://127.0.0.1:%d","certificate-authority":%q}}],
		"users":[{"name":"test","user":{"token":%q}}],
		"contexts":[{"name":"test","context":{"cluster":"test","user":"test"}}]}`, port, certFile, token))

	c.start("etcd", "--data-dir=etcd", "--listen-client-urls="+clients, "--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
	c.start("kube-apiserver", "--etcd-servers="+clients, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile, "--token-auth-file=tokens", "--authorization-mode=RBAC",
		"--service-account-issuer=test", "--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile,
		"--allow-privileged") // so that Pod Security is what refuses the control
	harness.Eventually(t, "the API server is ready", func() bool {
		time.Sleep(500 * time.Millisecond) // each try starts a large program
		_, err := c.try("", "kubectl", "get", "--raw=/readyz")
		return err == nil
	})
	c.run("", "kubectl", "create", "--filename=testdata/servicemonitor-crd.yaml")
	harness.Eventually(t, "the API server knows ServiceMonitors", func() bool {
		_, err := c.try("", "kubectl", "get", "servicemonitors")
		return err == nil
	})
	return c
}

func (c *client) start(program string, args ...string) {
	var log harness.Output
	cmd := exec.Command(filepath.Join(programs, program), args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.home, []string{"GOGC=400"}, &log, &log
	expect.Must(c.t, cmd.Start())
	c.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() > 0 {
			c.t.Errorf("%s failed:\n%s", program, &log)
		}
	})
}

// newNamespace enforces the restricted level on pods, and warns of it for their templates.
func (c *client) newNamespace(t *testing.T) *client {
	c = &client{t: t, home: c.home, namespace: strings.ToLower(rand.Text())}
	c.apply(fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q,
		"labels":{"pod-security.kubernetes.io/enforce":"restricted","pod-security.kubernetes.io/warn":"restricted"}}}
		{"apiVersion":"v1","kind":"ServiceAccount","metadata":{"name":"default"}}`, c.namespace))
	return c
}

func (c *client) try(stdin, program string, args ...string) (string, error) {
	own := []string{"--kubeconfig=" + filepath.Join(c.home, "kubeconfig"), "--namespace=" + c.namespace}
	cmd := exec.CommandContext(harness.Context(c.t), filepath.Join(programs, program), append(own, args...)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{"HOME=" + c.home, "GOGC=400"}, strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return string(stdout), err
}

func (c *client) run(stdin, program string, args ...string) string {
	c.t.Helper()
	stdout, err := c.try(stdin, program, args...)
	expect.Must(c.t, err)
	return stdout
}

var applying = []string{"apply", "--filename=-", "--server-side", "--validate=strict", "--warnings-as-errors", "--output=json"}

// apply returns the objects as the server has stored them.
func (c *client) apply(manifests string) objects {
	c.t.Helper()
	return decode(c.t, c.run(manifests, "kubectl", applying...))
}

func decode(t *testing.T, text string) objects {
	t.Helper()
	var list struct {
		object
		Items objects
	}
	if expect.Must(t, json.Unmarshal([]byte(text), &list)); list.Kind == "List" {
		return list.Items
	}
	return objects{list.object}
}

// newCertificate is for 127.0.0.1, and signs itself.
func newCertificate(t *testing.T) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.Must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	expect.Must(t, err)
	secret, err := x509.MarshalECPrivateKey(private)
	expect.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: secret}))
}

func write(t *testing.T, path, content string) {
	t.Helper()
	expect.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	expect.Must(t, os.WriteFile(path, []byte(content), 0o600))
}
