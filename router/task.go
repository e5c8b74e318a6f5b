package router

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	// tasks/list remembers this many tasks of an owner, and of this many owners.
	listedTasks  = 1000
	listedOwners = 10000
	tasksPerPage = 50
)

// taskRef is what a public task id holds.
type taskRef struct {
	server, connection string
	call, tool         string // that made it
	id                 string // the server's own
	home               string // of the replica that has the connection
}

// tasks keeps servers' task ids from hosts, and each user's tasks from the others.
type tasks struct {
	key    *seal.Key
	home   func() string
	router *Router

	mu     sync.Mutex
	issued map[string][]string // by owner; only the legacy era lists tasks
}

func newTasks(key *seal.Key, home func() string, router *Router) *tasks {
	return &tasks{key: key, home: home, router: router, issued: map[string][]string{}}
}

func taskBinding(caller *wire.Caller) []string {
	return []string{"task", caller.Owner(), strconv.FormatBool(caller.IsModern())}
}

func (t *tasks) seal(caller *wire.Caller, ref taskRef) wire.JSON {
	parts := []string{ref.server, ref.connection, ref.call, ref.tool, ref.id}
	if t.home != nil && ref.connection != "" {
		parts = append(parts, t.home())
	}
	return wire.Quote(t.key.Seal([]byte(wire.Strings(parts)), taskBinding(caller)...))
}

// unseal returns nil for an id that the caller was not given.
func (t *tasks) unseal(caller *wire.Caller, public string) *taskRef {
	content, err := t.key.Open(public, taskBinding(caller)...)
	parts := append(wire.JSON(content).Elements(), "") // a proxy on its own names no home
	if err != nil || len(parts) < 6 {
		return nil
	}
	return &taskRef{parts[0].Text(), parts[1].Text(), parts[2].Text(), parts[3].Text(), parts[4].Text(), parts[5].Text()}
}

func (t *tasks) open(s *scope, caller *wire.Caller, public string) (*target, error) {
	if ref := t.unseal(caller, public); ref != nil {
		if route := s.byName[ref.server]; route != nil && route.admits(ref.tool) {
			return &target{route: route, public: public, task: ref}, nil
		}
	}
	return nil, wire.Errorf(wire.InvalidParams, "unknown task: %s", clip(public))
}

func (t *tasks) locate(s *scope, call *wire.Call) (*target, error) {
	found, err := t.open(s, call.Caller, call.Params.Get("taskId").Text())
	if err != nil {
		return nil, err
	}
	ref := found.task
	call.Server, call.Name, call.Connection, call.Parent = ref.server, ref.tool, ref.connection, ref.call
	call.Params = call.Params.With("taskId", wire.Quote(ref.id))
	call.Meta = call.Meta.Edit(func(wire.JSON) wire.JSON { return wire.Quote(ref.id) }, wire.MetaRelatedTask, "taskId")
	return found, nil
}

// step gives task ids their public form, in results and in what the server says meanwhile.
func (t *tasks) step(next wire.Handler) wire.Handler {
	return wire.HandlerFunc(func(ctx context.Context, call *wire.Call) (wire.Object, error) {
		ref := targetOf(ctx).task
		if related := call.Meta.Get(wire.MetaRelatedTask); ref == nil && related.Given() {
			found, err := t.open(targetOf(ctx).route.scope, call.Caller, related.Get("taskId").Text())
			if err != nil || found.route != targetOf(ctx).route {
				return nil, wire.Errorf(wire.InvalidParams, "the request is related to an unknown task")
			}
			call.Meta = call.Meta.With(wire.MetaRelatedTask, related.Object().With("taskId", wire.Quote(found.task.id)).JSON())
		}
		asked := call.Params.Get("task").Given() || call.Caller.Capabilities.Has(wire.CanPollTasks)
		if ref == nil && (call.Method != wire.CallTool || !asked) {
			return next.Handle(ctx, call)
		}
		if ref == nil {
			ref = &taskRef{server: call.Server, call: call.ID, tool: call.Name}
		}
		host := &taskHost{Host: call.Host, tasks: t, caller: call.Caller, ref: *ref}
		if ref.id != "" {
			host.public = targetOf(ctx).public
		}
		call.Host = host
		call.Connected = host.connected
		result, err := next.Handle(ctx, call)
		if err != nil {
			return nil, err
		}
		result = host.publish(result)
		if created := wire.CreatedTask(result); call.Method == wire.CallTool && created != nil && !call.Caller.IsModern() {
			t.remember(call.Caller.Owner(), created.Get("taskId").Text())
		}
		return result, nil
	})
}

type taskHost struct {
	wire.Host
	tasks  *tasks
	caller *wire.Caller
	ref    taskRef

	mu sync.Mutex
	// public is the id that the host has for ref.id. A key that has rotated since would seal it differently.
	public string
}

// connected is wire.Call.Connected.
func (h *taskHost) connected(connection string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ref.connection = connection
}

// publicID takes the first id that it is given for that of the call's own task.
func (h *taskHost) publicID(id wire.JSON) wire.JSON {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.public != "" && h.ref.id == id.Text() {
		return wire.Quote(h.public)
	}
	ref := h.ref
	ref.id = id.Text()
	sealed := h.tasks.seal(h.caller, ref)
	if h.public == "" {
		h.ref.id, h.public = strings.Clone(ref.id), sealed.Text()
	}
	return sealed
}

func (h *taskHost) publish(holder wire.Object) wire.Object {
	return holder.Edit(h.publicID, "taskId").Edit(h.publicID, "task", "taskId").Edit(h.publicID, "_meta", wire.MetaRelatedTask, "taskId")
}

func (h *taskHost) Notify(n wire.Notification) {
	n.Params = h.publish(n.Params)
	h.Host.Notify(n)
}

func (h *taskHost) Ask(ctx context.Context, q wire.Question) (wire.Object, error) {
	own := q.Params.Get("_meta").Get(wire.MetaRelatedTask, "taskId")
	q.Params = h.publish(q.Params)
	answer, err := h.Host.Ask(ctx, q)
	if own == "" {
		return answer, err
	}
	return answer.Edit(func(wire.JSON) wire.JSON { return own }, "_meta", wire.MetaRelatedTask, "taskId"), err
}

func (t *tasks) remember(owner, id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ids, known := t.issued[owner]
	for other := range t.issued {
		if known || len(t.issued) < listedOwners {
			break
		}
		delete(t.issued, other)
	}
	t.issued[owner] = append(ids[max(len(ids)+1-listedTasks, 0):], id)
}

// list answers tasks/list from the ids that the caller was given, since a
// server's own list would hold the tasks of everyone on its connection.
func (t *tasks) list(ctx context.Context, call *wire.Call) (wire.Object, error) {
	owner := call.Caller.Owner()
	t.mu.Lock()
	ids := slices.Clone(t.issued[owner])
	t.mu.Unlock()
	if cursor := call.Params.Get("cursor"); cursor.Given() {
		start := slices.Index(ids, cursor.Text())
		if start < 0 {
			return nil, wire.Errorf(wire.InvalidParams, "unknown cursor; list again from the start")
		}
		ids = ids[start:]
	}
	var next wire.JSON
	if len(ids) > tasksPerPage {
		ids, next = ids[:tasksPerPage], wire.Quote(ids[tasksPerPage])
	}

	states := make([]wire.JSON, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() {
			state, _ := t.poll(ctx, call.Caller, call.Host, id)
			states[i] = state.Without("_meta").JSON()
		})
	}
	asking.Wait()
	states = slices.DeleteFunc(states, func(state wire.JSON) bool { return state == "" })
	return wire.Fields(wire.Field("tasks", wire.Array(states...)), wire.Field("nextCursor", next)), ctx.Err()
}

func (t *tasks) hidden(caller *wire.Caller, public string) bool {
	table := t.router.table.Load()
	_, unseen := t.open(table.scope(caller), caller, public)
	_, gone := t.open(table.all, caller, public)
	return unseen != nil && gone == nil
}

// poll gets a task's state through the whole chain.
func (t *tasks) poll(ctx context.Context, caller *wire.Caller, host wire.Host, public string) (wire.Object, error) {
	params := wire.Fields(wire.Field("taskId", wire.Quote(public)))
	state, err := t.router.Handle(ctx, &wire.Call{ID: wire.NewID(), Method: wire.GetTask, Params: params, Caller: caller, Host: host})
	// What is only hidden from this caller stays listed for the user's others.
	if wire.Code(err) == wire.InvalidParams && !t.hidden(caller, public) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if ids, known := t.issued[caller.Owner()]; known {
			t.issued[caller.Owner()] = slices.DeleteFunc(ids, func(id string) bool { return id == public })
		}
	}
	return state, err
}
