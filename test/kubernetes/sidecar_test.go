package kubernetes_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// startCRM stands in for the examples' server. Its tool answers with the credentials that it got.
func startCRM(t *testing.T) *peer.Server {
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{
		"token": {Run: func(r *peer.Request) (wire.JSON, error) { return peer.Text(r.Header.Get("Authorization")), nil }},
	}}
	harness.Entry(t, "http", server, nil)
	return server
}

func wantToken(t *testing.T, host *peer.Host, tool, token string) {
	t.Helper()
	result, err := host.Call(harness.Context(t), tool, "{}")
	if err != nil || peer.TextOf(result) != "Bearer "+token {
		t.Fatalf("the call gave %s and %v, want the token %s", result, err, token)
	}
}

func testSidecar(t *testing.T, c *client) {
	all := c.apply(c.run("", "kubectl", "kustomize", "../../docker/kubernetes"))
	secret := func(token string) object {
		return c.createSecret("agent-patchbay", map[string]string{"crm-token": token + "\n"})
	}
	p := layOut(t, c.createPod(all.find(t, "Deployment", "agent")), append(all, secret("first-token")), startCRM(t).URL())
	if p.RestartPolicy != "Always" || p.InitContainers[0].Name != "patchbay" {
		t.Error("Patchbay is no native sidecar")
	}
	if len(p.StartupProbe.Exec.Command) == 0 || p.StartupProbe.Exec.Command[len(p.StartupProbe.Exec.Command)-1] != "--ready" {
		t.Error("the application would start before Patchbay is ready")
	}
	p.checkGrace(30)
	p.start()
	host := p.connect(p.Containers[0].Env[0].Value, &peer.Host{Revision: wire.LatestLegacy})
	wantToken(t, host, "crm__token", "first-token")
	if got := p.get("http", 7373, "/metrics"); got != http.StatusOK {
		t.Errorf("/metrics gave %d", got)
	}

	p.project(append(all, secret("second-token")))
	p.awaitLog("config reloaded")
	wantToken(t, host, "crm__token", "second-token")

	config := all.find(t, "ConfigMap", "agent-patchbay").Data
	config["patchbay.yaml"] = strings.Replace(config["patchbay.yaml"], "  crm:", "  sales:", 1)
	p.project(append(all, secret("second-token")))
	harness.Eventually(t, "the second reload", func() bool { return strings.Count(p.log.String(), "config reloaded") > 1 })
	wantToken(t, host, "sales__token", "second-token")

	expect.Must(t, p.stop())
	if !strings.Contains(p.log.String(), `"server":"sales"`) {
		t.Error("the container's output lacks the trail")
	}
	if trail := p.exec("audit", "list", "--json"); strings.Count(trail, `"tools/call"`) != 3 {
		t.Errorf("the volume's trail lacks the three calls:\n%s", trail)
	}
}
