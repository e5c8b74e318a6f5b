package bridge

import (
	"slices"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestTheTrailShowsAllRoundsAsOneCall(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"ask": {Run: func(r *peer.Request) (wire.JSON, error) {
			if _, err := r.Ask(wire.Elicit, form); err != nil {
				return "", err
			}
			return asking(wire.Sample, sampling).Run(r)
		}}}}, nil, twoUsers)
		s.join("ana").call("ask")

		trail := s.Trail()
		calls := slices.DeleteFunc(slices.Clone(trail), func(entry wire.JSON) bool { return entry.Get("method").Text() != wire.CallTool })
		expect.Equal(t, "calls", each(calls, "outcome"), "ok")
		questions := slices.DeleteFunc(trail, func(entry wire.JSON) bool { return entry.Get("parent").Text() != each(calls, "id") })
		expect.Equal(t, "its questions", each(questions, "method"), wire.Elicit+" "+wire.Sample)
		expect.Equal(t, "their outcomes", each(questions, "outcome"), "ok ok")
		expect.Equal(t, "their users", each(questions, "user"), "ana ana")
	})
}

func TestTheTrailShowsAQuestionThatCouldNotBeDelivered(t *testing.T) {
	t.Parallel()
	g := newGate()
	s := pairing{legacy, legacy, "stdio"}.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form), "slow": g.tool()}}, shared, twoUsers)
	s.join("bob").start(wire.CallTool, calling("slow"))
	g.await(t)
	failed(t, s.join("ana").request(wire.CallTool, calling("ask")), "isolation")

	questions := slices.DeleteFunc(s.Trail(), func(entry wire.JSON) bool { return entry.Get("method").Text() != wire.Elicit })
	expect.Equal(t, "outcome", each(questions, "outcome"), "denied")
	expect.Equal(t, "server", each(questions, "server"), "s")
}
