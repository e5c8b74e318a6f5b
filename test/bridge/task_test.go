package bridge

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const whoQuestion = `{"method":"elicitation/create","params":` + form + `}`

func TestATaskRunsToItsResultUnderASealedID(t *testing.T) {
	withinEras(t, func(t *testing.T, p pairing) {
		s, b := p.tasked(t, "", nil, nil, nil)
		h := s.joinForTasks("")
		task, other := h.task(), h.task()
		expect.Equal(t, "shows the server's id", strings.Contains(string(task), "own-"), false)
		state := h.request(wire.GetTask, task)
		expect.Equal(t, "id", state.Get("taskId"), task.Get("taskId"))
		expect.Equal(t, "status", state.Get("status"), `"working"`)

		h.request(wire.CancelTask, other)
		expect.Equal(t, "a cancelled task", h.request(wire.GetTask, other).Get("status"), `"cancelled"`)

		b.end("own-1", "completed", `{"content":[{"type":"resource_link","name":"n","uri":"note://1"}]}`)
		result := h.outcome(task)
		expect.Equal(t, "its link", each(result.Get("content").Elements(), "uri"), "s+note://1")
		if p.host == legacy {
			expect.Equal(t, "its related task", result.Get("_meta", wire.MetaRelatedTask), task)
		}
		expect.Equal(t, "fetched again", h.outcome(task), result)
	})
}

func TestATaskIsItsUsersAlone(t *testing.T) {
	withinEras(t, func(t *testing.T, p pairing) {
		s, b := p.tasked(t, "", nil, shared, twoUsers)
		ana, bob := s.joinForTasks("ana"), s.joinForTasks("bob")
		task := ana.task()
		for _, method := range []string{wire.GetTask, wire.CancelTask, map[string]string{legacy: wire.TaskResult, modern: wire.UpdateTask}[p.host]} {
			bob.refused(wire.InvalidParams, method, task)
			ana.refused(wire.InvalidParams, method, `{"taskId":"own-1"}`)
			ana.refused(wire.InvalidParams, method, `{"taskId":`+wire.Quote(task.Get("taskId").Text()+"AAAA")+`}`)
			expect.Equal(t, method+" at the server", s.server.Received(method), 0)
		}
		otherEra := s.connect("http", &peer.Host{Revision: map[string]string{legacy: modern, modern: legacy}[p.host], Key: keyOf("ana"), Capabilities: pollsTasks})
		otherEra.refused(wire.InvalidParams, wire.GetTask, task)
		expect.Equal(t, "status", b.job("own-1").status, "working")
	})
}

func TestATaskOutlivesItsHostsSession(t *testing.T) {
	withinEras(t, func(t *testing.T, p pairing) {
		s, _ := p.tasked(t, whoQuestion, nil, nil, twoUsers)
		first := s.connect("ws", &peer.Host{Key: keyOf("ana"), Capabilities: pollsTasks})
		task := first.task()
		first.Close()

		later := s.joinForTasks("ana")
		contains(t, "result", peer.TextOf(later.outcome(task)), `"name":"Ana"`)
		expect.Equal(t, "question", each(later.asked(), "message"), "[s] Who?")
	})
}

func TestATaskKeepsItsConnectionOpen(t *testing.T) {
	withinEras(t, func(t *testing.T, p pairing) {
		if p.server == modern && p.transport == "http" {
			t.Skip("such a server has no connections")
		}
		g := newGate()
		close(g.open)
		s, _ := p.tasked(t, "", tools{"touch": g.tool()}, harness.Map{"idle_timeout": "100ms"}, twoUsers)
		ana := s.joinForTasks("ana")
		task := ana.task()
		s.joinForTasks("bob").call("touch")
		harness.Receive(t, "a younger connection to close as idle", g.await(t).Conn.Done())
		expect.Equal(t, "status", ana.request(wire.GetTask, task).Get("status"), `"working"`)
	})
}

func TestATaskOfAStatelessServerOutlivesTheProxy(t *testing.T) {
	t.Parallel()
	s, _ := pairing{modern, modern, "http"}.tasked(t, "", nil, nil, nil)
	task := s.joinForTasks("").task()
	_ = s.Process.Kill()
	s.Wait()
	s.Proxy = s.Serve()
	expect.Equal(t, "status", s.joinForTasks("").request(wire.GetTask, task).Get("status"), `"working"`)
}

func TestTheListOfTasksHoldsTheUsersOwn(t *testing.T) {
	pairingsOf(t, onlyLegacy, onlyLegacy, func(t *testing.T, p pairing) {
		s, _ := p.tasked(t, "", nil, shared, twoUsers)
		ana, bob := s.joinForTasks("ana"), s.joinForTasks("bob")
		expect.Equal(t, "at first", ana.request(wire.ListTasks, "{}").Get("tasks"), "[]")
		bobs := bob.task()
		var made, listed []wire.JSON
		for range 60 {
			made = append(made, ana.task())
		}
		for params, pages := wire.JSON("{}"), 0; pages < len(made); pages++ {
			page := ana.request(wire.ListTasks, params)
			if listed = append(listed, page.Get("tasks").Elements()...); page.Get("nextCursor") == "" {
				break
			}
			params = with(params, "cursor", page.Get("nextCursor"))
			bob.refused(wire.InvalidParams, wire.ListTasks, params)
		}
		expect.Equal(t, "Ana's", each(listed, "taskId"), each(made, "taskId"))
		expect.Equal(t, "Bob's", each(bob.request(wire.ListTasks, "{}").Get("tasks").Elements(), "taskId"), bobs.Get("taskId").Text())
	})
}

func TestAnonymousHostsDoNotListEachOthersTasks(t *testing.T) {
	t.Parallel()
	s, _ := pairing{legacy, legacy, "http"}.tasked(t, "", nil, shared, strangers)
	one, other := s.joinForTasks(""), s.joinForTasks("")
	one.task()
	expect.Equal(t, "its own", len(one.request(wire.ListTasks, "{}").Get("tasks").Elements()), 1)
	expect.Equal(t, "the other's", other.request(wire.ListTasks, "{}").Get("tasks"), "[]")
}

func TestATasksQuestionFindsItsUserOnASharedConnection(t *testing.T) {
	withinEras(t, func(t *testing.T, p pairing) {
		g := newGate()
		s, _ := p.tasked(t, whoQuestion, tools{"slow": g.tool()}, shared, twoUsers)
		ana, bob := s.joinForTasks("ana"), s.joinForTasks("bob")
		bob.start(wire.CallTool, calling("slow"))
		g.await(t)

		task := ana.task()
		expect.Equal(t, "result", peer.TextOf(ana.outcome(task)), string(filled))
		expect.Equal(t, "Ana's question", each(ana.asked(), "message"), "[s] Who?")
		expect.Equal(t, "Bob's questions", len(bob.asked()), 0)
		if p.host == legacy {
			expect.Equal(t, "its related task", each(ana.asked(), "_meta", wire.MetaRelatedTask), string(task))
		}
	})
}

func TestATaskGetsTheRootsOfItsServersConfig(t *testing.T) {
	t.Parallel()
	for _, era := range anyEra {
		folder := t.TempDir()
		s, _ := pairing{era, era, "stdio"}.tasked(t, `{"method":"roots/list","params":{}}`, nil, harness.Map{"roots": []string{folder}}, twoUsers)
		h := s.joinForTasks("ana")
		contains(t, era+" result", peer.TextOf(h.outcome(h.task())), filepath.Base(folder)+`"`)
		expect.Equal(t, era+" questions", len(h.asked()), 0)
	}
}

func TestALegacyTasksProgressAndStatusReachItsHost(t *testing.T) {
	pairingsOf(t, onlyLegacy, onlyLegacy, func(t *testing.T, p pairing) {
		s, b := p.tasked(t, "", nil, shared, twoUsers)
		ana, bob := s.joinForTasks("ana"), s.joinForTasks("bob")
		anas, bobs := ana.task(), bob.task()
		for _, id := range []string{"own-1", "own-2"} {
			call := b.job(id).call
			progress := `{"progress":1,"progressToken":` + call.Params.Get("_meta").Get("progressToken") + `}`
			call.Conn.Send(string(message("", wire.Progress, related(progress, id))))
			b.end(id, "completed", peer.Text("done"))
			call.Conn.Send(string(message("", wire.LegacyTaskStatus, b.state(id))))
		}
		for h, task := range map[*host]wire.JSON{ana: anas, bob: bobs} {
			expect.Equal(t, "status", each(h.await(wire.LegacyTaskStatus, 1), "taskId"), task.Get("taskId").Text())
			expect.Equal(t, "progress", each(h.await(wire.Progress, 1), "progressToken"), "t")
			expect.Equal(t, "its related task", each(h.heard(wire.Progress), "_meta", wire.MetaRelatedTask), string(task))
		}
	})
}

func TestAModernHostFollowsItsOwnTasks(t *testing.T) {
	pairingsOf(t, onlyModern, onlyModern, func(t *testing.T, p pairing) {
		s, b := p.tasked(t, "", nil, shared, twoUsers)
		ana := s.joinForTasks("ana")
		task := ana.task()
		filter := `{"taskIds":[` + task.Get("taskId") + `]}`
		granted, _ := s.joinForTasks("bob").listen(filter)
		expect.Equal(t, "granted to Bob", granted, "{}")
		granted, _ = ana.listen(filter)
		expect.Equal(t, "granted to Ana", granted, filter)

		listen := harness.Receive(t, "the server to be asked", b.listens)
		expect.Equal(t, "followed at the server", listen.Params.Get("notifications").Get("taskIds"), `["own-1"]`)
		b.end("own-1", "completed", peer.Text("done"))
		listen.Notify(wire.TaskStatus, with(b.state("own-1"), "_meta", `{"`+wire.MetaSubscription+`":`+listen.ID+`}`))
		notice := ana.await(wire.TaskStatus, 1)[0]
		expect.Equal(t, "id", notice.Get("taskId"), task.Get("taskId"))
		expect.Equal(t, "result", peer.TextOf(notice.Get("result")), "done")

		plain := s.join("ana")
		plain.refused(wire.MissingCapability, wire.Listen, `{"notifications":`+filter+`}`)
		plain.refused(wire.MissingCapability, wire.GetTask, task)
	})
}

func TestAcrossErasAToolThatRequiresATaskIsHidden(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		s, _ := p.tasked(t, "", tools{"either": {Members: `{"execution":{"taskSupport":"optional"}}`, Run: spy.Run}}, nil, nil)
		h := s.joinForTasks("")
		expect.Equal(t, "listed", h.tools()["s__job"] != "", p.host == p.server)
		if p.host == p.server {
			return
		}
		h.refused(wire.InvalidParams, wire.CallTool, with(calling("job"), "task", "{}"))
		seen := peer.TextOf(h.request(wire.CallTool, with(calling("either"), "task", "{}")))
		if !strings.Contains(seen, "either") || strings.Contains(seen, "task") {
			t.Errorf("the server saw %s, want a plain call", seen)
		}
	})
}
