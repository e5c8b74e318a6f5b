package bridge

import (
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func tracked(tool string, token wire.JSON) wire.JSON {
	return with(calling(tool), "_meta", `{"progressToken":`+token+`}`)
}

func TestProgressReachesItsOwnHostUnderItsOwnToken(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		g := newGate()
		s := p.serve(t, &peer.Server{Tools: tools{"work": g.tool()}}, shared, twoUsers)
		ana, bob := s.join("ana"), s.join("bob")
		const token = "9007199254740993"
		anasResult, _ := ana.start(wire.CallTool, tracked("work", token))
		anas := g.await(t)
		bobsResult, _ := bob.start(wire.CallTool, tracked("work", token))
		bobs := g.await(t)

		anas.Progress(1, "a1")
		bobs.Progress(1, "b1")
		anas.Progress(2, "a2")
		close(g.open)
		harness.Receive(t, "Ana's result", anasResult)
		harness.Receive(t, "Bob's result", bobsResult)
		expect.Equal(t, "Ana's progress", each(ana.heard(wire.Progress), "message"), "a1 a2")
		expect.Equal(t, "Bob's progress", each(bob.heard(wire.Progress), "message"), "b1")
		expect.Equal(t, "token", each(bob.heard(wire.Progress), "progressToken"), token)
	})
}

func TestNoProgressComesUnaskedOrAfterTheResult(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		var last atomic.Pointer[peer.Request]
		h := p.serve(t, &peer.Server{Tools: tools{"work": {Run: func(r *peer.Request) (wire.JSON, error) {
			if earlier := last.Swap(r); earlier != nil {
				earlier.Progress(2, "late")
			}
			r.Progress(1, "timely")
			return peer.Text("done"), nil
		}}}}, nil, nil).connect("ws", &peer.Host{})
		h.request(wire.CallTool, tracked("work", `"t"`))
		h.call("work")
		expect.Equal(t, "progress", each(h.heard(wire.Progress), "message"), "timely")
	})
}

func TestProgressGoesOnAfterAQuestion(t *testing.T) {
	pairingsOf(t, onlyModern, anyEra, func(t *testing.T, p pairing) {
		h := p.serve(t, &peer.Server{Tools: tools{"work": {Run: func(r *peer.Request) (wire.JSON, error) {
			_, err := r.Ask(wire.Elicit, form)
			if err == nil {
				r.Progress(1, "after")
			}
			return peer.Text("done"), err
		}}}}, nil, nil).join("")
		first := h.round(wire.CallTool, tracked("work", `"first"`))
		h.round(wire.CallTool, retry(tracked("work", `"second"`), first, filled))
		expect.Equal(t, "token", each(h.heard(wire.Progress), "progressToken"), "second")
	})
}

// A modern server's rounds are separate requests, each with its own count. For a legacy host they are one.
func TestProgressIncreasesAcrossRounds(t *testing.T) {
	pairingsOf(t, onlyLegacy, onlyModern, func(t *testing.T, p pairing) {
		h := p.serve(t, &peer.Server{Tools: tools{"work": {Run: func(r *peer.Request) (wire.JSON, error) {
			r.Progress(1, "")
			r.Progress(2, "")
			if _, err := r.Ask(wire.Elicit, form); err != nil {
				return "", err
			}
			r.Progress(3, "last")
			return peer.Text("done"), nil
		}}}}, nil, nil).join("")
		h.request(wire.CallTool, tracked("work", `"t"`))

		heard, before := h.heard(wire.Progress), 0.0
		contains(t, "messages", each(heard, "message"), "last")
		for _, notice := range heard {
			progress, _ := strconv.ParseFloat(string(notice.Get("progress")), 64)
			if progress <= before {
				t.Fatalf("progress went %s", each(heard, "progress"))
			}
			before = progress
		}
	})
}

func TestCancellingReachesTheServerAndSparesOtherCalls(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		g := newGate()
		s := p.serve(t, &peer.Server{Tools: tools{"work": g.tool()}}, shared, nil)
		// Every host counts its ids from 1, so this call has the id of those that are cancelled.
		result, _ := s.connect("http", &peer.Host{}).start(wire.CallTool, calling("work"))
		g.await(t)
		for _, transport := range []string{"http", "sse", "ws"} {
			_, cancel := s.connect(transport, &peer.Host{}).start(wire.CallTool, calling("work"))
			running := g.await(t)
			cancel()
			harness.Receive(t, "the cancellation by "+transport, running.Context.Done())
		}
		close(g.open)
		expect.Equal(t, "the other call", peer.TextOf(harness.Receive(t, "its result", result)), "done")
	})
}

func TestCancellingALaterRoundReachesTheServer(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		g := newGate()
		h := p.serve(t, &peer.Server{Tools: tools{"work": {Run: func(r *peer.Request) (wire.JSON, error) {
			if _, err := r.Ask(wire.Elicit, form); err != nil {
				return "", err
			}
			return g.tool().Run(r)
		}}}}, nil, nil).join("")
		_, cancel := h.start(wire.CallTool, calling("work"))
		running := g.await(t)
		cancel()
		harness.Receive(t, "the cancellation", running.Context.Done())
	})
}
