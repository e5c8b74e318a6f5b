package faults

import (
	"context"
	"net/http"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestTheIdlestProcessMakesRoom(t *testing.T) {
	t.Parallel()
	server := newServer(legacy, nil)
	server.Opened = func(*peer.Conn) {
		if n := len(server.Conns()); n > 2 {
			t.Errorf("%d processes run at once", n)
		}
	}
	proxy := serve(t, "stdio", server, Map{"isolation": "session", "max_processes": 2})
	busy, idle := join(proxy), join(proxy)
	kept, evicted := call(t, busy, "s__whoami").succeeds(t), call(t, idle, "s__whoami").succeeds(t)
	call(t, busy, "s__echo").succeeds(t)
	call(t, join(proxy), "s__echo").succeeds(t)
	proxy.AwaitLog("servers.s.max_processes")
	expect.Equal(t, "the busier host's process", call(t, busy, "s__whoami").succeeds(t), kept)
	if call(t, idle, "s__whoami").succeeds(t) == evicted {
		t.Error("the idlest process was kept")
	}
}

func TestWithNoProcessIdleACallWaitsItsTurn(t *testing.T) {
	t.Parallel()
	g := newGate()
	proxy := serve(t, "stdio", newServer(legacy, g.tools()), Map{"isolation": "session", "max_processes": 1})
	first, _ := g.enter(t, join(proxy))
	// A call's stream opens once the call has waited a while.
	second := openSession(t, proxy, "{}").post(t, callText("s__wait", ""))
	expect.Equal(t, "calls that jumped the queue", len(g.entered), 0)
	g.open()
	end(t, first).succeeds(t)
	expect.Says(t, second.text(t), "done")
}

func TestACallThatGetsNoProcessInTimeIsRefusedByTheSettingsName(t *testing.T) {
	t.Parallel()
	proxy := serve(t, "stdio", newServer(legacy, nil), Map{"isolation": "session", "max_processes": 1, "timeout": "2s"})
	request(t, join(proxy), wire.Subscribe, `{"uri":"s+file:///a"}`).succeeds(t)
	call(t, join(proxy), "s__echo").fails(t, "servers.s.max_processes")
}

func TestAnIdleProcessEndsAndTheNextCallStartsAnother(t *testing.T) {
	each(t, harness.Eras, func(t *testing.T, era string) {
		server := newServer(era, nil)
		proxy := serve(t, "stdio", server, Map{"idle_timeout": "200ms", "required": true})
		host := join(proxy)
		call(t, host, "s__echo").succeeds(t)
		harness.Eventually(t, "no process is left", func() bool { return len(server.Conns()) == 0 })
		expect.Equal(t, "tools", listed(t, host), "s__echo s__whoami")
		expect.Equal(t, "processes after a list", len(server.Conns()), 0)
		expect.Equal(t, "/readyz", status(t, proxy, "/readyz"), http.StatusOK)
		call(t, host, "s__echo").succeeds(t)
	})
}

func TestACallOrASubscriptionKeepsAProcessFromGoingIdle(t *testing.T) {
	t.Parallel()
	g := newGate()
	proxy := serve(t, "stdio", newServer(legacy, g.tools()), Map{"isolation": "session", "idle_timeout": "200ms"})
	subscriber := join(proxy)
	request(t, subscriber, wire.Subscribe, `{"uri":"s+file:///a"}`).succeeds(t)
	subscribed := call(t, subscriber, "s__whoami").succeeds(t)
	running, _ := g.enter(t, join(proxy))

	// When a process that was used later has gone idle, these two have had their chance.
	ctx, cancel := context.WithCancel(t.Context())
	later, left := join(proxy), make(chan outcome, 1)
	go func() { left <- outcomeOf(later.Call(ctx, "s__wait", "{}")) }()
	r := g.await(t)
	cancel()
	end(t, left)
	harness.Receive(t, "the idle process to end", r.Conn.Done())

	g.open()
	end(t, running).succeeds(t)
	expect.Equal(t, "the subscriber's process", call(t, subscriber, "s__whoami").succeeds(t), subscribed)
}

func TestAServerThatCannotRunTwiceGoesOnServingItsFirstHost(t *testing.T) {
	t.Parallel()
	server := newServer(legacy, nil)
	server.Methods = methods{wire.Initialize: func(r *peer.Request) (wire.JSON, error) {
		if len(server.Conns()) > 1 {
			return crash.Run(r)
		}
		return r.Default()
	}}
	proxy := serve(t, "stdio", server, Map{"isolation": "session", "required": true})
	first := join(proxy)
	process := call(t, first, "s__whoami").succeeds(t)
	call(t, join(proxy), "s__echo").fails(t, "servers.s.isolation")
	expect.Equal(t, "/readyz", status(t, proxy, "/readyz"), http.StatusOK)
	expect.Equal(t, "process", call(t, first, "s__whoami").succeeds(t), process)
}
