package bridge

import (
	"cmp"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// chatty logs a line at four levels, less those below the level that it was given. It answers with that level.
var chatty = peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
	level := cmp.Or(r.Params.Get("_meta").Get(wire.MetaLogLevel).Text(), r.Conn.Level())
	for _, name := range []wire.JSON{`"debug"`, `"info"`, `"warning"`, `"error"`} {
		if wire.ParseLevel(name) >= wire.ParseLevel(wire.Quote(level)) {
			r.Notify(wire.Log, `{"level":`+name+`,"data":"line"}`)
		}
	}
	return peer.Text(level), nil
}}

// logged calls chatty at a level, chosen in the way of the host's era, and returns the levels of the lines that came.
func (h *host) logged(level string) string {
	h.t.Helper()
	params, before := calling("chatty"), len(h.heard(wire.Log))
	if h.Revision == modern && level != "" {
		params = with(params, "_meta", `{"`+wire.MetaLogLevel+`":`+wire.Quote(level)+`}`)
	} else if level != "" {
		h.request(wire.SetLevel, `{"level":`+wire.Quote(level)+`}`)
	}
	h.request(wire.CallTool, params)
	return each(h.heard(wire.Log)[before:], "level")
}

func TestEachHostHasItsOwnLogLevel(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"chatty": chatty}}, shared, twoUsers)
		ana, bob := s.join("ana"), s.join("bob")
		expect.Equal(t, "Ana at error", ana.logged("error"), "error")
		expect.Equal(t, "Bob at debug", bob.logged("debug"), "debug info warning error")
		expect.Equal(t, "Ana at warning", ana.logged("warning"), "warning error")
		expect.Equal(t, "Bob again", bob.logged("debug"), "debug info warning error")
		expect.Equal(t, "Bob at error", bob.logged("error"), "error")
		expect.Equal(t, "all of Ana's lines", len(ana.heard(wire.Log)), 3)
	})
}

func TestAModernHostGetsLogsOnlyWhenItAsks(t *testing.T) {
	pairingsOf(t, onlyModern, anyEra, func(t *testing.T, p pairing) {
		h := p.serve(t, &peer.Server{Tools: tools{"chatty": chatty}}, nil, nil).join("")
		expect.Equal(t, "unasked", h.logged(""), "")
		expect.Equal(t, "asked", h.logged("info"), "info warning error")
		expect.Equal(t, "unasked again", h.logged(""), "")
		h.refused(wire.InvalidParams, wire.CallTool, with(calling("chatty"), "_meta", `{"`+wire.MetaLogLevel+`":"loud"}`))
	})
}

func TestOneHostsLevelDoesNotSilenceAHostThatChoseNone(t *testing.T) {
	pairingsOf(t, onlyLegacy, onlyLegacy, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"chatty": chatty}}, shared, nil)
		quiet := s.join("")
		quiet.refused(wire.InvalidParams, wire.SetLevel, `{"level":"loud"}`)
		expect.Equal(t, "at emergency", quiet.logged("emergency"), "")
		contains(t, "with no level", s.join("").logged(""), "info warning error")
	})
}

func TestALogLevelOutlivesTheServersConnection(t *testing.T) {
	pairingsOf(t, onlyLegacy, anyEra, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"chatty": chatty}}, nil, nil)
		h := s.join("")
		h.logged("warning")
		for _, c := range s.server.Conns() {
			c.Close()
		}
		var result wire.JSON
		harness.Eventually(t, "the server is back", func() bool {
			result = h.request(wire.CallTool, calling("chatty"))
			return result.Get("isError") == ""
		})
		expect.Equal(t, "the server's level", peer.TextOf(result), "warning")
	})
}

func TestALogLineOfNoKnownCallGoesToNeitherOfTwoUsers(t *testing.T) {
	pairingsOf(t, onlyLegacy, onlyLegacy, func(t *testing.T, p pairing) {
		g := newGate()
		s := p.serve(t, &peer.Server{Tools: tools{"work": g.tool()}}, shared, twoUsers)
		ana, bob := s.connect("ws", &peer.Host{Key: keyOf("ana")}), s.connect("ws", &peer.Host{Key: keyOf("bob")})
		anas, _ := ana.start(wire.CallTool, calling("work"))
		conn := g.await(t).Conn
		line := func(text string) {
			conn.Send(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"` + text + `"}}`)
			if _, err := conn.Ask(harness.Context(t), wire.Ping, "{}"); err != nil {
				t.Fatal(err)
			}
		}
		line("alone")
		bobs, _ := bob.start(wire.CallTool, calling("work"))
		g.await(t)
		line("together")
		close(g.open)
		harness.Receive(t, "Ana's result", anas)
		harness.Receive(t, "Bob's result", bobs)
		expect.Equal(t, "Ana's lines", each(ana.heard(wire.Log), "data"), "alone")
		expect.Equal(t, "Bob's lines", each(bob.heard(wire.Log), "data"), "")
	})
}
