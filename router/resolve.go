package router

import (
	"context"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// target is what resolve found, for the steps after it.
type target struct {
	route *route
	// public is the name or URI as the host gave it.
	public string
	// task is set for a call about a task.
	task *taskRef
}

type targetKey struct{}

func targetOf(ctx context.Context) *target { return ctx.Value(targetKey{}).(*target) }

// resolve is the step that finds a call's server, and gives the target that server's own name.
func (r *Router) resolve(next wire.Handler) wire.Handler {
	return wire.HandlerFunc(func(ctx context.Context, call *wire.Call) (wire.Object, error) {
		if call.Round.Abandoned != nil {
			// The target is wanted for the record, if it can be told without a wait.
			ended, end := context.WithCancel(ctx)
			end()
			_, _ = r.locate(ended, call)
			return nil, call.Round.Abandoned
		}
		if call.Method == wire.ListTasks {
			return r.tasks.list(ctx, call)
		}
		pinned := call.Server
		t, err := r.locate(ctx, call)
		switch {
		case err != nil:
			return nil, err
		case pinned != "" && pinned != t.route.Name:
			// One server's state and answers must not reach another.
			return nil, wire.Failf("%q has moved from server %q since this call began; call it again", t.public, pinned)
		}
		if call.Resolved != nil {
			if err := call.Resolved(call); err != nil {
				return nil, err
			}
		}
		return next.Handle(context.WithValue(ctx, targetKey{}, t), call)
	})
}

func (r *Router) locate(ctx context.Context, call *wire.Call) (*target, error) {
	if call.Aside != nil {
		return r.table.Load().all.named(call.Server)
	}
	s := r.table.Load().scope(call.Caller)
	switch call.Method {
	case wire.CallTool:
		return s.rename(ctx, call, wire.Tools, "name")
	case wire.GetPrompt:
		return s.rename(ctx, call, wire.Prompts, "name")
	case wire.ReadResource:
		return s.rename(ctx, call, wire.Resources, "uri")
	case wire.Complete:
		ref := call.Params.Get("ref").Object()
		if twin := ref.Twin("type", "name", "uri"); twin != "" {
			return nil, wire.Errorf(wire.InvalidParams, "the member ref.%s is ambiguous; MCP's names are in lower case", twin)
		}
		switch ref.Get("type").Text() {
		case "ref/prompt":
			return s.rename(ctx, call, wire.Prompts, "ref", "name")
		case "ref/resource":
			return s.rename(ctx, call, wire.Resources, "ref", "uri")
		}
		return nil, wire.Errorf(wire.InvalidParams, `ref.type must be "ref/prompt" or "ref/resource"`)
	case wire.GetTask, wire.TaskResult, wire.UpdateTask, wire.CancelTask:
		return r.tasks.locate(s, call)
	}
	return nil, wire.Errorf(wire.MethodNotFound, "method not found: %s", clip(call.Method))
}

func (s *scope) named(server string) (*target, error) {
	if route := s.byName[server]; route != nil {
		return &target{route: route}, nil
	}
	return nil, wire.Failf("server %q is no longer configured", server)
}

// rename resolves the name or URI at path in the call's params.
func (s *scope) rename(ctx context.Context, call *wire.Call, kind wire.Kind, path ...string) (*target, error) {
	given := call.Params.Get(path[0]).Get(path[1:]...)
	if !given.IsString() {
		return nil, wire.Errorf(wire.InvalidParams, "%s needs %s, a string", call.Method, strings.Join(path, "."))
	}
	if arguments := call.Params.Get("arguments"); arguments.Given() && !arguments.IsObject() {
		return nil, wire.Errorf(wire.InvalidParams, "arguments must be an object")
	}
	t := &target{public: given.Text()}
	var err error
	if kind == wire.Resources {
		t.route, call.Name, err = s.findURI(ctx, call.Caller, t.public)
	} else {
		var item found
		if t.route, item, err = s.findName(ctx, call.Caller, kind, t.public); item.Item != nil {
			call.Name = item.Name
		}
		if kind == wire.Tools {
			call.Tool, call.Tools = item.Item, item.in
		}
	}
	if t.route != nil {
		call.Server = t.route.Name
	}
	if err != nil {
		return nil, err
	}
	// It is written anew even if it is the same, so that the server cannot read its escapes differently.
	call.Params = call.Params.Edit(func(wire.JSON) wire.JSON { return wire.Quote(call.Name) }, path...)
	return t, nil
}

// clip keeps a host's text short enough for an error message.
func clip(s string) string { return wire.Clip(s, 200) }
