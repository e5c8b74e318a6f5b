package bridge

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestATicketIsGoodOnlyForItsUserAndRequest(t *testing.T) {
	pairingsOf(t, onlyModern, anyEra, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form), "other": asking(wire.Elicit, form)}}, nil, twoUsers)
		ana, bob := s.join("ana"), s.join("bob")
		params := with(calling("ask"), "arguments", `{"a":1,"b":9007199254740993}`)
		first := ana.round(wire.CallTool, params)
		next, ticket := retry(params, first, filled), first.Get("requestState").Text()
		altered := []byte(ticket)
		if altered[len(altered)/2] = 'A'; string(altered) == ticket {
			altered[len(altered)/2] = 'B'
		}

		bob.refused(wire.InvalidParams, wire.CallTool, next)
		for _, wrong := range []wire.JSON{
			with(next, "requestState", wire.Quote(string(altered))),
			with(next, "requestState", wire.Quote(ticket[:len(ticket)/2])),
			with(next, "requestState", `""`),
			with(next, "requestState", `7`),
			with(next, "name", `"s__other"`),
			with(next, "arguments", `{"a":1,"b":9007199254740992}`),
			with(next, "inputResponses", `[]`),
		} {
			ana.refused(wire.InvalidParams, wire.CallTool, wrong)
		}
		expect.Equal(t, "calls at the server", s.server.Received(wire.CallTool), 1)

		// None of that has spent it, and the order of members is free.
		result := ana.round(wire.CallTool, with(next, "arguments", `{"b":9007199254740993, "a":1}`))
		expect.Equal(t, "answer", peer.TextOf(result), string(filled))
	})
}

func TestATicketHidesTheServersStateAndReturnsItExactly(t *testing.T) {
	pairingsOf(t, anyEra, onlyModern, func(t *testing.T, p pairing) {
		const state wire.JSON = `"own state \u00e9\ud83d"`
		h := p.serve(t, &peer.Server{Tools: tools{"busy": {Run: func(r *peer.Request) (wire.JSON, error) {
			if r.Retried() {
				return peer.Text(string(r.Params.Get("requestState"))), nil
			}
			return `{"resultType":"input_required","requestState":` + state + `}`, nil
		}}}}, nil, nil).join("")

		if first := h.round(wire.CallTool, calling("busy")); p.host == modern && strings.Contains(string(first), "own state") {
			t.Errorf("the host can read the server's state: %s", first)
		}
		expect.Equal(t, "state", h.call("busy"), string(state))
	})
}

func TestAParkedCallsTicketWorksOnce(t *testing.T) {
	pairingsOf(t, onlyModern, onlyLegacy, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"ask": {Run: func(r *peer.Request) (wire.JSON, error) {
			first, _ := r.Ask(wire.Elicit, form)
			second, err := r.Ask(wire.Elicit, form)
			return peer.Text(string(first + second)), err
		}}}}, nil, nil)
		h := s.join("")
		second := retry(calling("ask"), h.round(wire.CallTool, calling("ask")), filled)
		third := retry(calling("ask"), h.round(wire.CallTool, second), accepted)

		failed(t, h.round(wire.CallTool, second), "has been used")
		expect.Equal(t, "answers", peer.TextOf(h.round(wire.CallTool, third)), string(filled+accepted))
		failed(t, h.round(wire.CallTool, third), "has been used")
		expect.Equal(t, "calls at the server", s.server.Received(wire.CallTool), 1)
	})
}

func TestAQuestionLeftUnansweredIsAskedAgain(t *testing.T) {
	pairingsOf(t, onlyModern, anyEra, func(t *testing.T, p pairing) {
		h := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form)}}, nil, nil).join("")
		first := h.round(wire.CallTool, calling("ask"))
		again := h.round(wire.CallTool, with(retry(calling("ask"), first, filled), "inputResponses", `{"unasked":{"action":"decline"}}`))
		contains(t, "second round", again.Get("inputRequests"), "[s] Who?")
		expect.Equal(t, "answer", peer.TextOf(h.round(wire.CallTool, retry(calling("ask"), again, filled))), string(filled))
	})
}

func TestATicketExpiresAndItsCallIsCancelled(t *testing.T) {
	pairingsOf(t, onlyModern, anyEra, func(t *testing.T, p pairing) {
		const parkedTime = 200 * time.Millisecond
		s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form)}}, shared, harness.Map{
			"limits": harness.Map{"parked_time": parkedTime.String(), "parked_calls": 1},
		})
		h := s.join("")
		first := h.round(wire.CallTool, calling("ask"))
		time.Sleep(parkedTime + 10*time.Millisecond)
		if p.server == legacy {
			harness.Eventually(t, "the call is cancelled at the server", func() bool { return s.server.Received(wire.Cancelled) > 0 })
		}

		contains(t, "refusal", h.refused(wire.InvalidParams, wire.CallTool, retry(calling("ask"), first, filled)).Message, "limits.parked_time")
		expect.Equal(t, "a new call in its place", h.round(wire.CallTool, calling("ask")).Get("resultType"), `"input_required"`)
	})
}

func TestParkedCallsAreCappedForEachUser(t *testing.T) {
	t.Parallel()
	for most, config := range map[int]harness.Map{2: limit("parked_calls", 2), 100: {}} {
		t.Run(fmt.Sprint(most), func(t *testing.T) {
			t.Parallel()
			maps.Copy(config, twoUsers)
			s := pairing{modern, legacy, "http"}.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form)}}, nil, config)
			ana := s.join("ana")
			var last wire.JSON
			for range most {
				last = ana.round(wire.CallTool, calling("ask"))
				expect.Equal(t, "result", last.Get("resultType"), `"input_required"`)
			}

			failed(t, ana.round(wire.CallTool, calling("ask")), "limits.parked_calls")
			expect.Equal(t, "another user's call", s.join("bob").call("ask"), string(filled))
			expect.Equal(t, "a parked call", peer.TextOf(ana.round(wire.CallTool, retry(calling("ask"), last, filled))), string(filled))
			expect.Equal(t, "a call in its place", ana.call("ask"), string(filled))
		})
	}
}

func TestAParkedCallWhoseServerDiedEndsInAToolError(t *testing.T) {
	pairingsOf(t, onlyModern, onlyLegacy, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form)}}, nil, nil)
		h := s.join("")
		first := h.round(wire.CallTool, calling("ask"))
		s.server.Stop()
		failed(t, h.round(wire.CallTool, retry(calling("ask"), first, filled)), `server "s"`)
	})
}

func TestAQuestionReturnsToTheQueueWhenItsCarrierEnds(t *testing.T) {
	t.Parallel()
	g := newGate()
	s := pairing{modern, legacy, "stdio"}.serve(t, &peer.Server{Tools: tools{"slow": g.tool()}}, nil, limit("parked_time", "200ms"))
	h := s.join("")
	rounds := make(chan wire.JSON, 2)
	for range 2 {
		go func() {
			result, _ := h.Round(t.Context(), wire.CallTool, calling("slow")) // an error leaves it empty
			rounds <- result
		}()
	}
	g.await(t)
	g.await(t).Conn.Send(string(message(`"q"`, wire.Elicit, form)))

	// The host comes back for neither call, so the first carrier expires.
	contains(t, "one call", harness.Receive(t, "a call to carry the question", rounds).Get("inputRequests"), "[s] Who?")
	contains(t, "the other", harness.Receive(t, "the other to carry it", rounds).Get("inputRequests"), "[s] Who?")
	harness.Eventually(t, "both are cancelled at the server", func() bool { return s.server.Received(wire.Cancelled) >= 2 })
}
