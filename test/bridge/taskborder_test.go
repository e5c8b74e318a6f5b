package bridge

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestAHostFromBeforeTasksIsNotShownAToolThatRequiresOne(t *testing.T) {
	t.Parallel()
	s, _ := pairing{wire.Revision20250618, legacy, "http"}.tasked(t, "", nil, nil, nil)
	expect.Equal(t, "listed", s.join("").tools()["s__job"], "")
}

func TestWordOfAnEndedTaskDoesNotReachAnotherUser(t *testing.T) {
	pairingsOf(t, onlyLegacy, onlyLegacy, func(t *testing.T, p pairing) {
		g := newGate()
		s, b := p.tasked(t, "", tools{"slow": g.tool()}, shared, twoUsers)
		ana, bob := s.joinForTasks("ana"), s.connect("ws", &peer.Host{Key: keyOf("bob"), Capabilities: pollsTasks})
		ana.request(wire.CancelTask, ana.task())
		result, _ := bob.start(wire.CallTool, with(calling("slow"), "task", "{}"))
		conn := g.await(t).Conn

		conn.Send(string(message("", wire.LegacyTaskStatus, b.state("own-1"))))
		if answer, err := conn.Ask(harness.Context(t), wire.Elicit, related(form, "own-1")); err == nil && len(ana.asked()) == 0 {
			t.Errorf("the server got %s from someone else", answer)
		}
		close(g.open)
		harness.Receive(t, "Bob's result", result)
		expect.Equal(t, "Bob's questions", len(bob.asked()), 0)
		for _, notice := range bob.heard(wire.LegacyTaskStatus) {
			state, err := bob.Round(harness.Context(t), wire.GetTask, `{"taskId":`+notice.Get("taskId")+`}`)
			t.Errorf("Bob heard of Ana's task, and tasks/get gives him %s, %v", state, err)
		}
	})
}

func TestACallRelatedToATaskNamesItAsTheServerDoes(t *testing.T) {
	t.Parallel()
	s, _ := pairing{legacy, legacy, "http"}.tasked(t, "", tools{"spy": spy}, shared, twoUsers)
	ana, bob := s.joinForTasks("ana"), s.joinForTasks("bob")
	seen := func(h *host, id string) string {
		result, _ := h.Round(harness.Context(t), wire.CallTool, related(calling("spy"), id)) // a refusal shows the server nothing
		return wire.JSON(peer.TextOf(result)).Get("params", "_meta", wire.MetaRelatedTask, "taskId").Text()
	}
	expect.Equal(t, "Ana's own task", seen(ana, ana.task().Get("taskId").Text()), "own-1")
	expect.Equal(t, "Bob's guess at it", seen(bob, "own-1"), "")
}

func TestALegacyTaskMayAskBeforeItsResultIsRequested(t *testing.T) {
	pairingsOf(t, onlyLegacy, onlyLegacy, func(t *testing.T, p pairing) {
		s, b := p.tasked(t, "", nil, shared, twoUsers)
		ana, bob := s.joinForTasks("ana"), s.joinForTasks("bob")
		task := ana.task()
		bob.task()
		answer, err := b.job("own-1").call.Conn.Ask(harness.Context(t), wire.Elicit, related(form, "own-1"))
		if err != nil || answer.Get("content") != filled.Get("content") {
			t.Errorf("got %s, %v", answer, err)
		}
		expect.Equal(t, "Ana's question", each(ana.asked(), "_meta", wire.MetaRelatedTask), string(task))
		expect.Equal(t, "Bob's questions", len(bob.asked()), 0)
	})
}

// The specification lets a host open no GET stream, and fetch a task's questions by tasks/result.
func TestATasksQuestionWaitsForAHostThatHasNoOpenStream(t *testing.T) {
	pairingsOf(t, onlyLegacy, onlyLegacy, func(t *testing.T, p pairing) {
		s, b := p.tasked(t, "", nil, nil, nil)
		session := s.session(legacy)
		created := s.send(http.MethodPost, session, message("1", wire.CallTool, with(calling("job"), "task", "{}"))).rest()[0]
		conn := b.job("own-1").call.Conn
		conn.Send(string(message(`"early"`, wire.Elicit, related(form, "own-1"))))
		if _, err := conn.Ask(harness.Context(t), wire.Ping, "{}"); err != nil {
			t.Fatal(err)
		}
		b.end("own-1", "input_required", "")
		b.holds.Store(true)

		fetch := s.send(http.MethodPost, session, message("2", wire.TaskResult, `{"taskId":`+created.Get("result", "task", "taskId")+`}`))
		question, _ := fetch.next()
		expect.Equal(t, "question", question.Get("params", "message").Text(), "[s] Who?")
	})
}

func TestATasksQuestionsPassTheBorders(t *testing.T) {
	withinEras(t, func(t *testing.T, p pairing) {
		s, _ := p.tasked(t, `{"method":"elicitation/create","params":`+visitFor(p.server)+`}`, nil, shared, twoUsers)
		h := s.connect("http", &peer.Host{Key: keyOf("ana"), Capabilities: with(pollsTasks, "elicitation", `{"url":{}}`)})
		result, err := h.Round(harness.Context(t), map[string]string{legacy: wire.TaskResult, modern: wire.GetTask}[p.host], h.task())
		contains(t, "refusal", fmt.Sprint(result, err), "shared_url_elicitation")
		expect.Equal(t, "questions", len(h.asked()), 0)
	})
}
