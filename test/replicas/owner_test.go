package replicas

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestASessionIsServedByAnyReplica(t *testing.T) {
	db := storetest.Start(t)
	config := harness.Map{"store": harness.Map{"url": db.URL}, "cluster": harness.Map{"keys": []string{"a key for the replicas of a test"}},
		"servers": harness.Map{"s": harness.Entry(t, "http", &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"echo": peer.Echo}}, nil)}}
	a, b := harness.Serve(t, config), harness.Serve(t, config)
	post := func(p *harness.Proxy, session, body string) (*http.Response, string) {
		r, _ := http.NewRequest("POST", p.URL+"/mcp", strings.NewReader(body))
		r.Header.Set("Mcp-Session-Id", session)
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return response, string(text)
	}
	first, _ := post(a, "", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`)
	session, call := first.Header.Get("Mcp-Session-Id"), `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"s__echo","arguments":{"n":"seven"}}}`
	if _, text := post(b, session, call); !strings.Contains(text, "seven") {
		t.Fatal(text)
	}
	_ = a.Process.Kill()
	a.Wait()
	if response, text := post(b, session, call); response.StatusCode != 404 {
		t.Fatal(text)
	}
}
