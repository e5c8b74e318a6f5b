// Package telemetry tests the built binary's traces, metrics, logs and audit sinks, with an OTLP receiver on loopback.
package telemetry

import (
	"syscall"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	hostTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	hostSpan   = "00f067aa0ba902b7"
	hostParent = "00-" + hostTrace + "-" + hostSpan + "-01"
)

var protocols = []string{"http/protobuf", "grpc"}

func newServer(revision string) *peer.Server {
	return &peer.Server{Revision: revision, Tools: map[string]peer.Tool{
		"echo": peer.Echo,
		// context tells what came with the request.
		"context": {Run: func(r *peer.Request) (wire.JSON, error) {
			seen := wire.Fields(wire.Field("meta", r.Params.Get("_meta")))
			for _, name := range []string{"traceparent", "tracestate", "baggage"} {
				seen = seen.With(name, wire.Quote(r.Header.Get(name)))
			}
			return peer.Text(string(seen.JSON())), nil
		}},
		"ask": {Run: func(r *peer.Request) (wire.JSON, error) {
			if _, err := r.Ask(wire.Elicit, `{"message":"Who?","requestedSchema":{"type":"object","properties":{}}}`); err != nil {
				return "", err
			}
			_, err := r.Ask(wire.Sample, `{"messages":[],"maxTokens":1}`)
			return peer.Text("thanks"), err
		}},
		"fail": {Run: func(r *peer.Request) (wire.JSON, error) {
			code, _ := r.Argument("code").Int()
			if code == 0 {
				return `{"content":[],"isError":true}`, nil
			}
			return "", wire.Errorf(int(code), "cannot use %s", r.Argument("text").Text())
		}},
	}}
}

// oneServer is a config whose server "s" is modern and on the network.
func oneServer(t *testing.T) harness.Map {
	return harness.Map{"servers": harness.Map{"s": harness.Entry(t, "http", newServer(wire.Modern), nil)}}
}

func serve(t *testing.T, config harness.Map, env ...string) *harness.Proxy {
	t.Helper()
	site := harness.NewSite(t, config)
	site.Env = env
	return site.Serve()
}

func modernHost(p *harness.Proxy) *peer.Host {
	return p.Connect("http", &peer.Host{Revision: wire.Modern})
}

// call returns the text of a tool's result.
func call(t *testing.T, host *peer.Host, tool string, arguments, meta wire.JSON) wire.JSON {
	t.Helper()
	params := wire.Fields(wire.Field("name", wire.Quote(tool)), wire.Field("arguments", arguments), wire.Field("_meta", meta))
	result, err := host.Request(harness.Context(t), wire.CallTool, params.JSON())
	if err != nil {
		t.Fatalf("%s: %v", tool, err)
	}
	return wire.JSON(peer.TextOf(result))
}

// stop ends a proxy in the ordinary way, which sends what it still holds.
func stop(t *testing.T, p *harness.Proxy) {
	t.Helper()
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		t.Skipf("this system cannot ask a process to stop: %v", err)
	}
	if code := p.Wait(); code != 0 {
		t.Fatalf("the proxy exited with %d", code)
	}
}

// tracesInTrail returns the trace id of each entry that has to do with a tool.
func tracesInTrail(site *harness.Site) (ids []string) {
	for _, entry := range site.Trail() {
		if entry.Get("method").Text() == wire.CallTool || entry.Get("parent").Text() != "" {
			ids = append(ids, entry.Get("trace_id").Text())
		}
	}
	return ids
}
