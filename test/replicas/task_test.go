package replicas

import (
	"cmp"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// stageTask waits for the answer to one question. Only the connection that made it knows it.
type stageTask struct {
	id     string
	conn   *peer.Conn
	status atomic.Value
}

func (task *stageTask) state() wire.JSON {
	status := task.status.Load().(string)
	state := `{"taskId":` + wire.Quote(task.id) + `,"status":` + wire.Quote(status) + `,"createdAt":"2026-01-01T00:00:00Z","lastUpdatedAt":"2026-01-01T00:00:00Z","ttl":null,"ttlMs":null`
	if status == "input_required" && task.conn.PID != 0 {
		state += `,"inputRequests":{"k":{"method":"elicitation/create","params":` + whoQuestion + `}}`
	}
	return state + "}"
}

func (s *stage) createTask(r *peer.Request) (wire.JSON, error) {
	task := &stageTask{id: r.Argument("id").Text(), conn: r.Conn}
	task.status.Store("input_required")
	s.tasks.Store(task.id, task)
	if r.Params.Get("task").Given() {
		return `{"task":` + task.state() + `}`, nil
	}
	return task.state().Object().With("resultType", `"task"`).JSON(), nil
}

func (s *stage) task(id string) *stageTask {
	found, _ := s.tasks.Load(id)
	task, _ := found.(*stageTask)
	return task
}

func (s *stage) serveTask(r *peer.Request) (wire.JSON, error) {
	task := s.task(r.Params.Get("taskId").Text())
	if task == nil || task.conn != r.Conn {
		return "", wire.Errorf(wire.InvalidParams, "no such task on this connection")
	}
	switch r.Method {
	case wire.CancelTask:
		task.status.Store("cancelled")
	case wire.UpdateTask:
		if r.Params.Get("inputResponses").Get("k", "content", "name").Given() {
			task.status.Store("completed")
		}
	case wire.TaskResult:
		related := `{"` + wire.MetaRelatedTask + `":{"taskId":` + wire.Quote(task.id) + `}}`
		answer, err := r.Ask(wire.Elicit, wire.JSON(whoQuestion).Object().With("_meta", related).JSON())
		return peer.Text(answer.Get("content", "name").Text()), err
	}
	return task.state(), nil
}

func (s *stage) listen(r *peer.Request) (wire.JSON, error) {
	if r.Params.Get("notifications").Get("taskIds").Given() {
		s.listens <- r
	}
	return r.Default()
}

// beginTask returns the params of a request about a new task, whose server knows it as id.
func beginTask(t *testing.T, host *peer.Host, id string) wire.JSON {
	t.Helper()
	params := `{"name":"old__job","task":{},"arguments":{"id":` + wire.Quote(id) + `}}`
	if host.Revision == wire.Modern {
		params = `{"name":"process__job","arguments":{"id":` + wire.Quote(id) + `}}`
	}
	result, err := host.Round(harness.Context(t), wire.CallTool, params)
	public := cmp.Or(result.Get("task", "taskId"), result.Get("taskId"))
	if public == "" {
		t.Fatalf("no task: %s, %v", result, err)
	}
	return `{"taskId":` + public + `}`
}

// taskStatus is the task's, or the error.
func taskStatus(t *testing.T, host *peer.Host, method string, task wire.JSON) string {
	t.Helper()
	state, err := host.Round(harness.Context(t), method, task)
	if err != nil {
		return err.Error()
	}
	says(t, "the task's id", state.Get("taskId"), task.Get("taskId").Text())
	return state.Get("status").Text()
}

func aTaskIsReachedFromAnyReplica(t *testing.T, f *fleet, _ *stage) {
	for _, era := range harness.Eras {
		task := beginTask(t, hostAt(t, f.replicas[0], era, "ana"), "reached "+era)
		second, third := hostAt(t, f.replicas[1], era, "ana"), hostAt(t, f.replicas[2], era, "ana")
		says(t, era+" get", taskStatus(t, second, wire.GetTask, task), "input_required")
		says(t, era+" cancel by another user", taskStatus(t, hostAt(t, f.replicas[1], era, "bob"), wire.CancelTask, task), "unknown task")
		if era == wire.Modern {
			state, _ := second.Round(t.Context(), wire.GetTask, task)
			says(t, "its question", state.Get("inputRequests"), "[process] Who?")
			_, _ = third.Round(t.Context(), wire.UpdateTask, task.Object().With("inputResponses", `{"k":{"action":"accept","content":{"name":"ana"}}}`).JSON())
			says(t, "once answered", taskStatus(t, second, wire.GetTask, task), "completed")
		} else if got := said(third.Round(harness.Context(t), wire.TaskResult, task)); got != "ana" {
			t.Errorf("its result: %s", got)
		}
		_, _ = third.Round(t.Context(), wire.CancelTask, task)
		says(t, era+" cancel", taskStatus(t, second, wire.GetTask, task), "cancelled")
	}
}

func theListHasTheTasksOfAllReplicas(t *testing.T, f *fleet, _ *stage) {
	var made []string
	for i, count := range []int{55, 1, 55} {
		host := hostAt(t, f.replicas[i], wire.LatestLegacy, "cy")
		for range count {
			made = append(made, beginTask(t, host, wire.NewID()).Get("taskId").Text())
		}
	}
	slices.Sort(made)
	host := hostAt(t, f.replicas[1], wire.LatestLegacy, "cy")
	var listed []string
	for params, pages := wire.Empty, 0; pages < 10; pages++ {
		page, err := host.Round(harness.Context(t), wire.ListTasks, params)
		if err != nil {
			t.Fatal(err)
		}
		for _, task := range page.Get("tasks").Elements() {
			listed = append(listed, task.Get("taskId").Text())
		}
		if params = `{"cursor":` + page.Get("nextCursor") + `}`; !page.Get("nextCursor").Given() {
			break
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, made) {
		t.Errorf("%d tasks are listed, want the %d that were made", len(listed), len(made))
	}
}

func aTaskIsFollowedFromAnotherReplica(t *testing.T, f *fleet, s *stage) {
	task, notices := beginTask(t, hostAt(t, f.replicas[0], wire.Modern, "ana"), "followed"), make(chan wire.JSON, 16)
	host := stageHost(wire.Modern, "ana")
	host.Notice = func(_ string, params wire.JSON) { notices <- params }
	join(t, "http", f.replicas[1].URL, host)
	go func() {
		_, _ = host.Round(t.Context(), wire.Listen, `{"notifications":{"taskIds":[`+task.Get("taskId")+`]}}`)
	}()
	says(t, "what is granted", harness.Receive(t, "the acknowledgement", notices), task.Get("taskId").Text())

	listen := harness.Receive(t, "the server to be asked", s.listens)
	s.task("followed").status.Store("completed")
	listen.Notify(wire.TaskStatus, s.task("followed").state().Object().With("_meta", `{"`+wire.MetaSubscription+`":`+listen.ID+`}`).JSON())
	says(t, "the notice", harness.Receive(t, "a notice", notices), task.Get("taskId").Text(), "completed")
	host.Vanish()
	harness.Receive(t, "the server's listen to end", listen.Context.Done())
}
