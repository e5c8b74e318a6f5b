package router

import (
	"context"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/namespace"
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

// found is an item and the list that it is in.
type found struct {
	*wire.Item
	in *wire.Listing
}

// findName looks in what is cached, and asks servers only if the name is not there.
func (s *scope) findName(ctx context.Context, caller *wire.Caller, kind wire.Kind, public string) (*route, found, error) {
	if route := s.claimant(kind, public); route != nil {
		v, err := route.known(ctx, caller, kind), error(nil)
		if v.byPublic[public] == nil {
			v, err = route.view(ctx, caller, kind, wire.Needed)
		}
		if item := v.byPublic[public]; item != nil || err != nil {
			return route, found{item, v.listing}, err
		}
	} else if route, item, err := s.findBareName(ctx, caller, kind, public); route != nil {
		return route, item, err
	}
	if kind == wire.Prompts {
		return nil, found{}, wire.Errorf(wire.InvalidParams, "unknown prompt: %s", clip(public))
	}
	if route, item := s.findAppTool(ctx, caller, public); route != nil {
		return route, item, nil
	}
	return nil, found{}, wire.Errorf(wire.InvalidParams, "unknown tool: %s", clip(public))
}

func (s *scope) findBareName(ctx context.Context, caller *wire.Caller, kind wire.Kind, public string) (*route, found, error) {
	// With one bare server the name can be no other's, so it is worth waiting for.
	retry := wire.Current
	if len(s.routes) == 1 {
		retry = wire.Needed
	}
	var trouble error
	for _, freshness := range []wire.Freshness{wire.Known, retry} {
		for _, route := range s.bare {
			v, err := route.view(ctx, caller, kind, freshness)
			if item := v.byPublic[public]; item != nil {
				return route, found{item, v.listing}, nil
			}
			trouble = err
		}
	}
	if retry == wire.Needed && trouble != nil {
		return s.bare[0], found{}, trouble
	}
	return nil, found{}, nil
}

// findAppTool serves widgets, which call their server's tools by the names that it gave them.
func (s *scope) findAppTool(ctx context.Context, caller *wire.Caller, name string) (owner *route, tool found) {
	if s.claimant(wire.Tools, name) != nil {
		return nil, found{}
	}
	for _, route := range s.routes {
		if v := route.known(ctx, caller, wire.Tools); v.hasApps && v.byOwn[name] != nil {
			if owner != nil {
				return nil, found{}
			}
			owner, tool = route, found{v.byOwn[name], v.listing}
		}
	}
	// A host cannot apply this rule to a name that is not in its list.
	if owner != nil && !tool.VisibleTo("app") {
		return nil, found{}
	}
	return owner, tool
}

// findURI returns a URI's server and its form there. Servers also serve URIs that they do not list.
func (s *scope) findURI(ctx context.Context, caller *wire.Caller, public string) (*route, string, error) {
	scheme, original := namespace.SplitURI(public)
	if route := s.byScheme[scheme]; route != nil {
		return route, original, nil
	}
	if len(s.routes) == 1 && len(s.bare) == 1 {
		return s.bare[0], public, nil
	}
	for _, freshness := range []wire.Freshness{wire.Known, wire.Current} {
		lists := func(r *route) bool { return r.lists(ctx, caller, public, freshness) }
		if i := slices.IndexFunc(s.bare, lists); i >= 0 {
			return s.bare[i], public, nil
		}
	}
	if route := sole(s.routes, func(r *route) bool { return r.lists(ctx, caller, public, wire.Known) }); route != nil {
		return route, public, nil
	}
	if len(s.bare) == 1 {
		return s.bare[0], public, nil
	}
	if route := sole(s.bare, func(r *route) bool { return r.usesScheme(ctx, caller, public) }); route != nil {
		return route, public, nil
	}
	err := wire.Errorf(wire.ResourceNotFound, "resource not found: %s", clip(public))
	err.Data = wire.Fields(wire.Field("uri", wire.Quote(public))).JSON()
	return nil, "", err
}

func (r *route) usesScheme(ctx context.Context, caller *wire.Caller, uri string) bool {
	scheme, _, _ := strings.Cut(uri, ":")
	items := slices.Concat(r.known(ctx, caller, wire.Resources).public, r.known(ctx, caller, wire.Templates).public)
	return slices.ContainsFunc(items, func(item wire.Item) bool { return strings.HasPrefix(item.Name, scheme+":") })
}

// sole returns the route that matches, if exactly one does.
func sole(routes []*route, matches func(*route) bool) *route {
	i := slices.IndexFunc(routes, matches)
	if i < 0 || slices.ContainsFunc(routes[i+1:], matches) {
		return nil
	}
	return routes[i]
}

// clip keeps a host's text short enough for an error message.
func clip(s string) string { return wire.Clip(s, 200) }
