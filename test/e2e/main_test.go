// Package e2e drives the built binary as hosts and servers do.
package e2e

import (
	"slices"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestMain(m *testing.M) { harness.Main(m) }

// networked are the transports that serve offers.
var networked = []string{"http", "sse", "ws"}

func listed(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

// connect is Proxy.Connect, and also takes "stdio".
func connect(proxy *harness.Proxy, transport string, host *peer.Host) *peer.Host {
	if transport == "stdio" {
		proxy.Stdio(host)
		return host
	}
	return proxy.Connect(transport, host)
}

// request returns the result of a request that must succeed.
func request(t *testing.T, host *peer.Host, method string, params wire.JSON) wire.JSON {
	t.Helper()
	result, err := host.Request(harness.Context(t), method, params)
	if err != nil {
		t.Fatalf("%s host, %s %s: %v", host.Revision, method, params, err)
	}
	return result
}

// refusal returns the error of a request that must fail.
func refusal(t *testing.T, host *peer.Host, method string, params wire.JSON) *wire.Error {
	t.Helper()
	result, err := host.Request(harness.Context(t), method, params)
	if wire.Code(err) == 0 {
		t.Fatalf("%s host, %s %s: got %s, %v; want a JSON-RPC error", host.Revision, method, params, result, err)
	}
	return wire.AsError(err)
}

func named(name string) wire.JSON { return `{"name":` + wire.Quote(name) + `}` }

// call returns the text that a tool answers with.
func call(t *testing.T, host *peer.Host, tool string) string {
	t.Helper()
	return peer.TextOf(request(t, host, wire.CallTool, named(tool)))
}

// catalog returns the names or URIs in one of the merged lists.
func catalog(t *testing.T, host *peer.Host, kind wire.Kind) (names []string) {
	t.Helper()
	form := wire.Forms[kind]
	for _, item := range request(t, host, form.Method, "").Get(form.Member).Elements() {
		names = append(names, item.Get(form.Key).Text())
	}
	return names
}

func fixed(result wire.JSON) peer.Handler {
	return func(*peer.Request) (wire.JSON, error) { return result, nil }
}

// signing is a server whose tools answer with its label and their own name.
func signing(label string, tools ...string) *peer.Server {
	server := &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{}, Methods: map[string]peer.Handler{}}
	for _, name := range tools {
		server.Tools[name] = peer.Tool{Run: fixed(peer.Text(label + " " + name))}
	}
	return server
}

// only is a config with one server, s.
func only(t *testing.T, transport string, server *peer.Server) harness.Map {
	return harness.Map{"servers": harness.Map{"s": harness.Entry(t, transport, server, nil)}}
}
