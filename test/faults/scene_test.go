package faults

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

type (
	Map     = harness.Map
	tools   = map[string]peer.Tool
	methods = map[string]peer.Handler
)

const (
	legacy = wire.LatestLegacy
	modern = wire.Modern

	toolsChanged = "notifications/tools/list_changed"
	listTools    = "tools/list"
)

// each runs a parallel subtest for each name.
func each(t *testing.T, names []string, test func(t *testing.T, name string)) {
	t.Parallel()
	apart(t, names, test)
}

// apart is each while no other test runs. It is for those that move many megabytes, which must not take a busy machine too long.
func apart(t *testing.T, names []string, test func(t *testing.T, name string)) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

// eachCase runs a parallel subtest for each entry of a table.
func eachCase[T any](t *testing.T, cases map[string]T, test func(t *testing.T, c T)) {
	each(t, slices.Sorted(maps.Keys(cases)), func(t *testing.T, name string) { test(t, cases[name]) })
}

type link struct{ transport, era string }

// eachLink runs a parallel subtest for every transport in every era that has it.
func eachLink(t *testing.T, test func(t *testing.T, l link)) {
	links := map[string]link{}
	for _, transport := range peer.Transports {
		for _, era := range harness.Eras {
			if transport != "sse" || era == legacy {
				links[transport+" "+era] = link{transport, era}
			}
		}
	}
	eachCase(t, links, test)
}

// newServer has the tools echo and whoami, which gives the id of the connection, and any others.
func newServer(revision string, others tools) *peer.Server {
	all := tools{"echo": peer.Echo, "whoami": {Run: func(r *peer.Request) (wire.JSON, error) { return peer.Text(r.Conn.ID), nil }}}
	maps.Copy(all, others)
	return &peer.Server{Revision: revision, Tools: all}
}

// only is a config with one server, named s.
func only(entry, limits Map) Map {
	config := Map{"servers": Map{"s": entry}}
	if limits != nil {
		config["limits"] = limits
	}
	return config
}

// serve runs the proxy in front of one server, named s.
func serve(t *testing.T, transport string, server *peer.Server, settings Map) *harness.Proxy {
	t.Helper()
	return harness.Serve(t, only(harness.Entry(t, transport, server, settings), nil))
}

// start runs the proxy for one host, on any transport.
func start(t *testing.T, config Map, transport string, host *peer.Host) *harness.Proxy {
	t.Helper()
	if transport == "stdio" {
		return harness.NewSite(t, config).Stdio(host)
	}
	proxy := harness.Serve(t, config)
	proxy.Connect(transport, host)
	return proxy
}

func join(proxy *harness.Proxy) *peer.Host {
	return proxy.Connect("http", &peer.Host{Revision: legacy})
}

// outcome is how a request ended, whether in a result, a tool's error or the protocol's.
type outcome struct {
	text   string
	failed bool
}

func outcomeOf(result wire.JSON, err error) outcome {
	if err != nil {
		return outcome{err.Error(), true}
	}
	return outcome{peer.TextOf(result), result.Get("isError") == wire.True}
}

func call(t *testing.T, host *peer.Host, tool string) outcome {
	return outcomeOf(host.Call(harness.Context(t), tool, "{}"))
}

func request(t *testing.T, host *peer.Host, method string, params wire.JSON) outcome {
	return outcomeOf(host.Request(harness.Context(t), method, params))
}

// begin makes a call in the background.
func begin(t *testing.T, host *peer.Host, tool string) <-chan outcome {
	ctx, ended := harness.Context(t), make(chan outcome, 1)
	go func() { ended <- outcomeOf(host.Call(ctx, tool, "{}")) }()
	return ended
}

func (o outcome) succeeds(t *testing.T) string {
	t.Helper()
	if o.failed {
		t.Fatalf("the request failed: %.500s", o.text)
	}
	return o.text
}

func (o outcome) fails(t *testing.T, saying ...string) {
	t.Helper()
	if !o.failed {
		t.Fatalf("the request succeeded, with %.200q; want a failure that says %q", o.text, saying)
	}
	expect.Says(t, o.text, saying...)
}

// listed returns the names of the tools, with spaces between.
func listed(t *testing.T, host *peer.Host) string {
	t.Helper()
	result, err := host.Request(harness.Context(t), listTools, "{}")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tool := range result.Get("tools").Elements() {
		names = append(names, tool.Get("name").Text())
	}
	return strings.Join(names, " ")
}

// gate holds requests until it is opened.
type gate struct {
	entered chan *peer.Request
	opened  chan struct{}
}

func newGate() *gate { return &gate{make(chan *peer.Request, 256), make(chan struct{})} }

func (g *gate) open() { close(g.opened) }

func (g *gate) hold(r *peer.Request) bool {
	g.entered <- r
	select {
	case <-g.opened:
		return true
	case <-r.Context.Done():
		return false
	}
}

// tools has one, named wait, which answers "done".
func (g *gate) tools() tools {
	return tools{"wait": {Run: func(r *peer.Request) (wire.JSON, error) {
		if !g.hold(r) {
			return "", peer.ErrSilence
		}
		return peer.Text("done"), nil
	}}}
}

// method holds back the built-in answer.
func (g *gate) method(r *peer.Request) (wire.JSON, error) {
	if !g.hold(r) {
		return "", peer.ErrSilence
	}
	return r.Default()
}

func (g *gate) await(t *testing.T) *peer.Request {
	t.Helper()
	return harness.Receive(t, "a request to reach the server", g.entered)
}

// enter begins a call of s__wait, and returns once the server holds it.
func (g *gate) enter(t *testing.T, host *peer.Host) (<-chan outcome, *peer.Request) {
	t.Helper()
	ended := begin(t, host, "s__wait")
	select {
	case r := <-g.entered:
		return ended, r
	case early := <-ended:
		t.Fatalf("the call did not reach the server: %s", early.text)
		return nil, nil
	}
}

func end(t *testing.T, ended <-chan outcome) outcome {
	t.Helper()
	return harness.Receive(t, "the call to end", ended)
}

func silence(*peer.Request) (wire.JSON, error) { return "", peer.ErrSilence }

var crash = peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
	r.Conn.Close()
	return silence(r)
}}

// ear counts a host's notifications by method.
type ear struct {
	mu     sync.Mutex
	counts map[string]int
}

func newEar(revision string) (*ear, *peer.Host) {
	e := &ear{counts: map[string]int{}}
	return e, &peer.Host{Revision: revision, Notice: func(method string, _ wire.JSON) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.counts[method]++
	}}
}

func (e *ear) count(method string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.counts[method]
}

func (e *ear) await(t *testing.T, method string) {
	t.Helper()
	harness.Eventually(t, "the host hears "+method, func() bool { return e.count(method) > 0 })
}

// listen has a modern host follow the tools' list, and returns how that ends.
func (e *ear) listen(t *testing.T, host *peer.Host) <-chan outcome {
	t.Helper()
	ctx, ended := harness.Context(t), make(chan outcome, 1)
	go func() {
		ended <- outcomeOf(host.Round(ctx, wire.Listen, `{"notifications":{"toolsListChanged":true}}`))
	}()
	e.await(t, wire.Acknowledged)
	return ended
}
