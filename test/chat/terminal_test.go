//go:build unix

package chat

import (
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
	"github.com/patchbay-mcp/patchbay/test/internal/seat"
)

const ctrlC, ctrlD = "\x03", "\x04"

func sit(t *testing.T, site *harness.Site, args []string) *seat.Seat {
	return seat.Take(t, site.Command(harness.Context(t), args...))
}

func TestEachCallIsAskedAboutAndAlwaysIsForOneTool(t *testing.T) {
	t.Parallel()
	site, server := newSite(t, wire.Modern)
	m := newModel(t, calls(`s__other {"n":1}`, `s__other {"n":2}`, `s__echo {"n":3}`, `s__echo {"n":4}`), says("One."),
		calls(`s__echo {"n":5}`, `s__other {"n":6}`), says("Two."), calls(`s__echo {"n":7}`), says("Three."))
	s := sit(t, site, m.args())
	s.At("> ", "First\n")
	expect.Says(t, s.At("Run s__other?", "n\n"), `"n": 1`)
	s.At("Run s__other?", "y\n")
	s.At("Run s__echo?", "a\n")
	s.At("One.\r\n> ", "Second\n")
	s.At("Run s__other?", ctrlD)
	s.At("Two.\r\n> ", "/clear\n")
	s.At("> ", "Third\n")
	s.At("Run s__echo?", "no\n")
	s.At("Three.\r\n> ", ctrlD)
	s.Ends(0)
	expect.Says(t, m.said(t, 3), "did not allow", `|tool:{"n":2}|tool:{"n":3}|tool:{"n":4}|assistant:One.|user:Second|assistant:|tool:{"n":5}|tool:`)
	if m.said(t, 4) != "user:Third" || server.Received(wire.CallTool) != 4 {
		t.Errorf("after %d calls, the new conversation is %s", server.Received(wire.CallTool), m.said(t, 4))
	}
}

func TestAlwaysThroughASearchProfileIsForTheToolThatIsNamed(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"echo": peer.Echo, "other": peer.Echo}}
	site := harness.NewSite(t, harness.Map{
		"servers":  harness.Map{"s": harness.Entry(t, "http", server, nil)},
		"profiles": harness.Map{"lean": harness.Map{"search": true}},
	})
	const echo = `call_tool {"name":"s__echo","arguments":{}}`
	s := sit(t, site, newModel(t, calls(echo, echo, `call_tool {"name":"s__other","arguments":{}}`), says("Done.")).args("--profile", "lean", "Go"))
	s.At("Run call_tool for s__echo?", "a\n")
	s.At("Run call_tool for s__other?", "n\n")
	if s.Ends(0); server.Received(wire.CallTool) != 2 {
		t.Errorf("the server had %d calls", server.Received(wire.CallTool))
	}
}

func TestServersOfBothErasAreAnsweredOneQuestionAtATime(t *testing.T) {
	t.Parallel()
	const form = `s__ask {"method":"elicitation/create","params":{"message":"How many?","requestedSchema":{"type":"object","properties":{"n":{"type":"integer"}}}}}`
	const visit = `s__ask {"method":"elicitation/create","params":{"mode":"url","elicitationId":"e","message":"Pay","url":"http://127.0.0.1:1/pay?id=7"}}`
	for _, era := range harness.Eras {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			site, _ := newSite(t, era)
			m := newModel(t, calls(form, form), calls(visit), calls(sampling), calls(sampling), says("Private"), calls(sampling), says("In short"), says("Done."))
			s := sit(t, site, m.args("--yes", "Go"))
			for _, n := range []string{"41", "42"} {
				s.At("  | [s] How many?\r\nAnswer?", "y\n")
				s.At("a whole number: ", n+"\n")
				s.At("Send this?", "y\n")
			}
			expect.Says(t, s.At("Open it?", "y\n"), "URL:  http://127.0.0.1:1/pay?id=7")
			s.At("when you are done", "\n")
			expect.Says(t, s.At("Send this to the model?", "n\n"), "The server of s__ask", "| system: Be brief", "| user: Sum up")
			for _, word := range []string{"n\n", "y\n"} {
				s.At("Send this to the model?", "y\n")
				s.At("Give this to the server?", word)
			}
			s.Ends(0)
			last := m.said(t, 7)
			expect.Says(t, last, `{"action":"accept","content":{"n":41}}`, `{"action":"accept","content":{"n":42}}`, `tool:{"action":"accept"}`, "In short")
			if strings.Count(last, "rejected") != 2 || strings.Contains(last, "Private") {
				t.Errorf("the model was told %s", last)
			}
		})
	}
}

func TestYesDoesNotAnswerARulesConfirmation(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"echo": peer.Echo}}
	site := harness.NewSite(t, harness.Map{
		"servers": harness.Map{"s": harness.Entry(t, "http", server, nil)},
		"policy":  harness.Map{"rules": []harness.Map{{"name": "careful", "when": "true", "action": "confirm"}}},
	})
	s := sit(t, site, newModel(t, calls("s__echo {}"), calls("s__echo {}"), says("Done.")).args("--yes", "Go"))
	expect.Says(t, s.At("Accept?", "n\n"), `by rule "careful"`)
	s.At("Accept?", "y\n")
	if s.Ends(0); server.Received(wire.CallTool) != 1 {
		t.Errorf("the server had %d calls", server.Received(wire.CallTool))
	}
}

func TestCtrlCEndsTheTurnAndTheConversationGoesOn(t *testing.T) {
	t.Parallel()
	site, server := newSite(t, wire.LatestLegacy)
	events := make(chan string, 2)
	server.SetTool("slow", peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
		events <- "started"
		<-r.Context.Done()
		events <- "cancelled"
		return "", peer.ErrSilence
	}})
	m := newModel(t, hangs, status(429, "", "Retry-After", "100"), calls("s__slow {}"), calls("s__slow {}"), says("Still here."))
	s := sit(t, site, m.args())
	s.At("> ", "While it thinks\n")
	m.request(t, 0)
	s.At("", ctrlC)
	s.At("Interrupted.\r\n> ", "While it waits\n")
	s.At("trying again", ctrlC)
	s.At("Interrupted.\r\n> ", "While it asks\n")
	s.At("Run s__slow?", ctrlC)
	s.At("Interrupted.\r\n> ", "While it runs\n")
	s.At("Run s__slow?", "y\n")
	harness.Receive(t, "the call", events)
	s.At("", ctrlC)
	harness.Receive(t, "its cancellation", events)
	s.At("Interrupted.\r\n> ", "Well?\n")
	s.At("Still here.\r\n> ", "/exit\n")
	s.Ends(0)
	// The call that ran has its result, as the APIs demand, and the other turns have left nothing.
	if said := m.said(t, 4); !strings.HasPrefix(said, "user:While it runs|assistant:|tool:") || !strings.HasSuffix(said, "|user:Well?") {
		t.Errorf("the conversation is %s", said)
	}
}

func TestCtrlCEndsAOneShotPrompt(t *testing.T) {
	t.Parallel()
	site, _ := newSite(t, wire.Modern)
	m := newModel(t, hangs)
	s := sit(t, site, m.args("Go"))
	m.request(t, 0)
	s.At("", ctrlC)
	s.At("interrupted", "")
	s.Ends(1)
}
