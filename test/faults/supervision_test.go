package faults

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestServersStartInParallel(t *testing.T) {
	t.Parallel()
	g, servers := newGate(), Map{}
	for _, transport := range peer.Transports {
		server := newServer(legacy, nil)
		server.Methods = methods{wire.Initialize: g.method}
		servers[transport] = harness.Entry(t, transport, server, nil)
	}
	proxy := harness.Serve(t, Map{"servers": servers})
	for range servers {
		g.await(t)
	}
	expect.Equal(t, "/healthz", status(t, proxy, "/healthz"), http.StatusOK)
	g.open()
	host := join(proxy)
	for name := range servers {
		call(t, host, name+"__echo").succeeds(t)
	}
}

func TestMissingAndSilentServersHoldUpNoOtherAndALateOneJoins(t *testing.T) {
	t.Parallel()
	g, late, silent := newGate(), newServer(legacy, nil), newServer(legacy, nil)
	late.Methods = methods{wire.Initialize: g.method}
	silent.Methods = methods{wire.Initialize: silence, wire.Discover: silence}
	proxy := harness.Serve(t, Map{"servers": Map{
		"a-missing": Map{"command": "no-such-program"},
		"b-silent":  harness.Entry(t, "stdio", silent, nil),
		"late":      harness.Entry(t, "stdio", late, nil),
		"well":      harness.Entry(t, "http", newServer(modern, nil), nil),
	}})
	call(t, proxy.Connect("http", &peer.Host{Revision: modern}), "well__echo").succeeds(t)
	awaitReadiness(t, proxy, http.StatusOK)

	oldEar, old := newEar(legacy)
	expect.Equal(t, "tools", listed(t, proxy.Connect("http", old)), "well__echo well__whoami")
	freshEar, fresh := newEar(modern)
	freshEar.listen(t, proxy.Connect("http", fresh))
	g.open()
	for e, host := range map[*ear]*peer.Host{oldEar: old, freshEar: fresh} {
		e.await(t, toolsChanged)
		expect.Equal(t, "tools", listed(t, host), "late__echo late__whoami well__echo well__whoami")
		call(t, host, "late__echo").succeeds(t)
	}
}

func TestAServerThatWasDownAtTheStartJoinsWithANotice(t *testing.T) {
	each(t, peer.Transports, func(t *testing.T, transport string) {
		var down atomic.Bool
		down.Store(true)
		server := switchable(newServer(legacy, nil), &down)
		proxy := serve(t, transport, server, Map{"required": true})
		e, host := newEar(legacy)
		expect.Equal(t, "tools", listed(t, proxy.Connect("ws", host)), "")
		expect.Equal(t, "/readyz", status(t, proxy, "/readyz"), http.StatusServiceUnavailable)
		down.Store(false)
		e.await(t, toolsChanged)
		call(t, host, "s__echo").succeeds(t)
		awaitReadiness(t, proxy, http.StatusOK)
	})
}

// switchable makes a server fail while down is set. It keeps its port, which another test might take otherwise.
func switchable(server *peer.Server, down *atomic.Bool) *peer.Server {
	server.Opened = func(c *peer.Conn) {
		if down.Load() {
			c.Close()
		}
	}
	// A closed connection may still read a request or two.
	unlessClosed := func(r *peer.Request) (wire.JSON, error) {
		if r.Context.Err() != nil {
			return silence(r)
		}
		return r.Default()
	}
	server.Methods = methods{wire.Discover: unlessClosed, wire.Initialize: unlessClosed, wire.CallTool: unlessClosed}
	server.Wrap = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if down.Load() {
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(w, r)
		})
	}
	return server
}

func TestACrashFailsItsCallsByNameSendsNoneAgainAndTheNextCallWorks(t *testing.T) {
	eachLink(t, func(t *testing.T, l link) {
		g := newGate()
		server := newServer(l.era, g.tools())
		host := join(serve(t, l.transport, server, nil))
		first, r := g.enter(t, host)
		second, other := g.enter(t, host)
		r.Conn.Close()
		other.Conn.Close()
		end(t, first).fails(t, `server "s"`)
		end(t, second).fails(t, `server "s"`)
		call(t, host, "s__echo").succeeds(t)
		expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 3)
	})
}

func TestToolsStayListedThroughAShortOutage(t *testing.T) {
	eachLink(t, func(t *testing.T, l link) {
		var down atomic.Bool
		server := switchable(newServer(l.era, nil), &down)
		e, host := newEar(legacy)
		serve(t, l.transport, server, nil).Connect("ws", host)
		call(t, host, "s__echo").succeeds(t)
		before := e.count(toolsChanged)
		down.Store(true)
		for _, c := range server.Conns() {
			c.Close()
		}
		for range 3 {
			call(t, host, "s__echo").fails(t, `server "s"`)
		}
		expect.Equal(t, "tools", listed(t, host), "s__echo s__whoami")
		down.Store(false)
		harness.Eventually(t, "the server is back", func() bool { return !call(t, host, "s__echo").failed })
		expect.Equal(t, "change notices", e.count(toolsChanged), before)
	})
}

func TestReadinessFollowsARequiredServerThatHasNoCalls(t *testing.T) {
	eachLink(t, func(t *testing.T, l link) {
		server := newServer(l.era, nil)
		proxy := serve(t, l.transport, server, Map{"required": true})
		awaitReadiness(t, proxy, http.StatusOK)
		server.Stop()
		awaitReadiness(t, proxy, http.StatusServiceUnavailable)
		expect.Equal(t, "/healthz", status(t, proxy, "/healthz"), http.StatusOK)
	})
}

func TestAServerThatKeepsCrashingBacksOff(t *testing.T) {
	eachCase(t, map[string]string{"in the handshake": wire.Initialize, "after it has listed": "resources/templates/list"}, func(t *testing.T, fatal string) {
		starts, server := make(chan time.Time, 1000), newServer(legacy, nil)
		server.Opened = func(*peer.Conn) { starts <- time.Now() }
		server.Methods = methods{fatal: func(r *peer.Request) (wire.JSON, error) {
			if fatal == wire.Initialize {
				r.Conn.Close()
				return silence(r)
			}
			time.AfterFunc(100*time.Millisecond, r.Conn.Close)
			return r.Default()
		}}
		serve(t, "stdio", server, Map{"protocol": legacy})
		last := harness.Receive(t, "a start", starts)
		for range 12 {
			next := harness.Receive(t, "a start", starts)
			if next.Sub(last) > 1500*time.Millisecond {
				return
			}
			last = next
		}
		t.Error("twelve restarts came with no growing pause")
	})
}

func TestCallsFailFastAndStartNothingWhileAServerBacksOff(t *testing.T) {
	t.Parallel()
	var starts atomic.Int32
	server := newServer(legacy, tools{"crash": crash})
	server.Opened = func(*peer.Conn) { starts.Add(1) }
	host := join(serve(t, "stdio", server, nil))
	var refusals int
	for range 30 {
		got := call(t, host, "s__crash")
		if got.fails(t, `server "s"`); strings.Contains(got.text, "try again in") {
			refusals++
		}
	}
	if refusals < 15 || starts.Load() > 15 {
		t.Errorf("30 calls met %d refusals and caused %d starts", refusals, starts.Load())
	}
}

func TestASilentCallTimesOutAndIsCancelledWhileOthersGoOn(t *testing.T) {
	eachLink(t, func(t *testing.T, l link) {
		g := newGate()
		server := newServer(l.era, g.tools())
		host := join(serve(t, l.transport, server, Map{"timeout": "3s"}))
		ended, r := g.enter(t, host)
		call(t, host, "s__echo").succeeds(t)
		end(t, ended).fails(t, `server "s"`, "servers.s.timeout")
		harness.Receive(t, "the cancellation", r.Context.Done())
		expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 2)
	})
}

func TestProgressKeepsACallFromTimingOut(t *testing.T) {
	t.Parallel()
	server := newServer(legacy, tools{"long": {Run: func(r *peer.Request) (wire.JSON, error) {
		for i := range int64(40) {
			r.Progress(i, "working")
			time.Sleep(100 * time.Millisecond)
		}
		return peer.Text("done"), nil
	}}})
	host := join(serve(t, "stdio", server, Map{"timeout": "3s"}))
	request(t, host, wire.CallTool, `{"name":"s__long","_meta":{"progressToken":1}}`).succeeds(t)
}

func TestAProcessThatHangsIsReplaced(t *testing.T) {
	t.Parallel()
	var hung atomic.Pointer[peer.Conn]
	unlessHung := func(r *peer.Request) (wire.JSON, error) {
		if hung.CompareAndSwap(nil, r.Conn); hung.Load() == r.Conn {
			return silence(r)
		}
		return r.Default()
	}
	server := newServer(legacy, nil)
	server.Methods = methods{wire.CallTool: unlessHung, wire.Ping: unlessHung}
	host := join(serve(t, "stdio", server, Map{"timeout": "1s"}))
	harness.Eventually(t, "a call succeeds", func() bool { return !call(t, host, "s__echo").failed })
	harness.Receive(t, "the hung process to end", hung.Load().Done())
}
