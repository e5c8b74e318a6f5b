package openapi

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestAPrivateAuthorityNeedsItsFile(t *testing.T) {
	t.Parallel()
	api := httptest.NewTLSServer(http.HandlerFunc(echo))
	t.Cleanup(api.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	write(t, ca, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})))
	site, _ := newSite(t, http.NotFoundHandler(), harness.Map{"base_url": api.URL + "/v1/"})
	expect(t, connect(site), "all", `{}`, "servers.api.ca_file")
	site, _ = newSite(t, http.NotFoundHandler(), harness.Map{"base_url": api.URL + "/v1/", "ca_file": ca})
	expect(t, connect(site), "all", `{}`, "GET /v1/items/all ")
}

func TestViewsAndRulesHoldForEveryHost(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(echo))
	t.Cleanup(api.Close)
	site, file := newSite(t, http.NotFoundHandler(), nil)
	site.Configure(harness.Map{
		"servers": harness.Map{"api": harness.Map{"openapi": file, "base_url": api.URL, "tools": harness.Map{"deny": []string{"all"}, "rename": harness.Map{"get": "fetch"}}}},
		"policy":  harness.Map{"rules": []harness.Map{{"name": "reads", "when": "!annotations.readOnlyHint", "action": "deny"}}},
	})
	proxy := site.Serve()
	for _, revision := range []string{wire.Modern, wire.LatestLegacy} {
		host := proxy.Connect("http", &peer.Host{Revision: revision})
		expect(t, host, "fetch", `{"path_id":"1"}`, "GET /items/1 ")
		if result, err := host.Call(harness.Context(t), "api__post", `{"id":"1"}`); !strings.Contains(fmt.Sprint(err), `rule "reads"`) {
			t.Errorf("a write gave %s, %v", result, err)
		}
		if result, err := host.Call(harness.Context(t), "api__all", `{}`); err == nil {
			t.Errorf("a denied tool gave %s", result)
		}
	}
	call := `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"api__fetch","input":{"path_id":"2"}}]}`
	response, err := http.Post(strings.TrimSuffix(proxy.URL, "/mcp")+"/v1/tools/call?format=anthropic", "application/json", strings.NewReader(call))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); !strings.Contains(string(text), "GET /items/2 ") {
		t.Errorf("got %s", text)
	}
}

func TestACallOutlivesAReload(t *testing.T) {
	t.Parallel()
	began, release := make(chan struct{}, 1), make(chan struct{})
	site, file := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			echo(w, r)
			return
		}
		began <- struct{}{}
		select {
		case <-release:
			fmt.Fprint(w, "finished")
		case <-r.Context().Done():
		}
	}), nil)
	host, done := connect(site), make(chan struct{})
	go func() { defer close(done); expect(t, host, "post", `{"id":"1"}`, "finished") }()
	harness.Receive(t, "the request", began)
	// The second reload takes longer than the wait before a former server is drained.
	for _, name := range []string{"every", "each"} {
		write(t, file, strings.Replace(document, "operationId: all", "operationId: "+name, 1))
		awaitEcho(t, host, "api__"+name)
	}
	close(release)
	harness.Receive(t, "the result", done)
}
