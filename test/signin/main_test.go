// Package signin drives the built binary with keys, tokens and browsers.
package signin

import (
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/idp"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestMain(m *testing.M) { harness.Main(m) }

type Map = harness.Map

var (
	ana = idp.User{Name: "ana", Groups: []string{"sales", "ops"}}
	ben = idp.User{Name: "ben"}
)

// team has a server for everyone, which says whom it takes the caller for, and one for sales.
func team(t *testing.T, auth Map) Map {
	server := func() *peer.Server {
		return &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"who": {Run: func(r *peer.Request) (wire.JSON, error) {
			return peer.Text(r.Header.Get("X-User") + r.Header.Get("Authorization")), nil
		}}}}
	}
	return Map{
		"auth": auth,
		"servers": Map{
			"all": harness.Entry(t, "http", server(), Map{"headers": Map{"X-User": "${user.name} ${user.id}"}}),
			"crm": harness.Entry(t, "http", server(), Map{"groups": []string{"sales"}}),
		},
		"profiles": Map{"lean": Map{"servers": []string{"all"}}},
	}
}

func oidc(provider *idp.Provider, changes Map) Map {
	section := provider.Config()
	maps.Copy(section, changes)
	return Map{"oidc": section}
}

func tools(t *testing.T, proxy *harness.Proxy, key string) string {
	t.Helper()
	result, err := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: key}).Request(harness.Context(t), "tools/list", "")
	expect.Must(t, err)
	var names []string
	for _, tool := range result.Get("tools").Elements() {
		names = append(names, tool.Get("name").Text())
	}
	return strings.Join(names, " ")
}

func whoIs(t *testing.T, proxy *harness.Proxy, key string) string {
	t.Helper()
	result, err := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: key}).Call(harness.Context(t), "all__who", "{}")
	expect.Must(t, err)
	return peer.TextOf(result)
}

type answer struct {
	status int
	header http.Header
	body   string
	// url is where the redirects ended.
	url string
}

// newRequest takes headers as names and values in turn.
func newRequest(t *testing.T, method, address, body string, headers ...string) *http.Request {
	t.Helper()
	request, err := http.NewRequestWithContext(harness.Context(t), method, address, strings.NewReader(body))
	expect.Must(t, err)
	for i := 0; i < len(headers); i += 2 {
		if headers[i+1] != "" {
			request.Header.Set(headers[i], headers[i+1])
		}
	}
	return request
}

func send(t *testing.T, client *http.Client, request *http.Request) answer {
	t.Helper()
	response, err := client.Do(request)
	expect.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.Must(t, err)
	return answer{response.StatusCode, response.Header, string(body), response.Request.URL.String()}
}

func get(t *testing.T, client *http.Client, address string, headers ...string) answer {
	t.Helper()
	return send(t, client, newRequest(t, http.MethodGet, address, "", headers...))
}

func post(t *testing.T, address, key, body string, headers ...string) *http.Request {
	if key != "" {
		headers = append(headers, "Authorization", "Bearer "+key)
	}
	return newRequest(t, http.MethodPost, address, body, append(headers, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")...)
}

// knock opens a legacy session.
func knock(t *testing.T, address, key string) answer {
	t.Helper()
	const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`
	return send(t, http.DefaultClient, post(t, address, key, hello))
}

// streams opens every kind of lasting stream, and returns channels that are closed as they end.
func streams(t *testing.T, proxy *harness.Proxy, key string) map[string]<-chan struct{} {
	t.Helper()
	const listen = `{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},` +
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`
	session := knock(t, proxy.URL+"/mcp", key).header.Get("Mcp-Session-Id")
	open := map[string]<-chan struct{}{}
	for kind, request := range map[string]*http.Request{
		"GET":    newRequest(t, http.MethodGet, proxy.URL+"/mcp", "", "Authorization", "Bearer "+key, "Mcp-Session-Id", session, "Accept", "text/event-stream"),
		"listen": post(t, proxy.URL+"/mcp", key, listen, "Mcp-Protocol-Version", wire.Modern, "Mcp-Method", wire.Listen),
	} {
		// A time limit of its own would pass for the proxy's ending it.
		response, err := http.DefaultClient.Do(request.WithContext(t.Context())) //nolint:bodyclose // the goroutine does
		expect.Must(t, err)
		expect.Equal(t, kind, response.StatusCode, http.StatusOK)
		ended := make(chan struct{})
		open[kind] = ended
		go func() {
			defer close(ended)
			defer response.Body.Close()
			_, _ = io.Copy(io.Discard, response.Body)
		}()
	}
	for _, transport := range []string{"sse", "ws"} {
		open[transport] = proxy.Connect(transport, &peer.Host{Revision: wire.LatestLegacy, Key: key}).Done()
	}
	return open
}

func awaitEnd(t *testing.T, open map[string]<-chan struct{}) {
	t.Helper()
	for kind, ended := range open {
		harness.Receive(t, "the end of the "+kind+" stream", ended)
	}
}

func stillOpen(t *testing.T, open map[string]<-chan struct{}) {
	t.Helper()
	for kind, ended := range open {
		select {
		case <-ended:
			t.Errorf("the %s stream has ended", kind)
		default:
		}
	}
}

func newKey(t *testing.T, site *harness.Site, args ...string) (id, key string) {
	t.Helper()
	result := site.Run(append([]string{"keys", "new", "--json"}, args...)...)
	if result.Code != 0 {
		t.Fatalf("keys new: %s", result.Stderr)
	}
	made := wire.JSON(strings.TrimSpace(result.Stdout))
	return made.Get("id").Text(), made.Get("key").Text()
}
