package router

import (
	"context"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// links is the step that gives the URIs in a result their public form. It
// changes them where the protocol puts a URI, never inside text.
func (r *Router) links(next wire.Handler) wire.Handler {
	return wire.HandlerFunc(func(ctx context.Context, call *wire.Call) (wire.Object, error) {
		result, err := next.Handle(ctx, call)
		t := targetOf(ctx)
		if t.route.names.Prefix() == "" || call.Aside != nil {
			return result, err
		}
		l := linker{ctx, t.route, call.Caller}
		switch call.Method {
		case wire.ReadResource:
			return l.read(call.Name, t.public, result, err)
		case wire.GetPrompt:
			return result.Edit(l.block, "messages", "*", "content"), err
		case wire.CallTool, wire.TaskResult:
			return l.toolResult(result), err
		case wire.GetTask:
			return l.task(result), err
		}
		return result, err
	})
}

type linker struct {
	ctx    context.Context
	route  *route
	caller *wire.Caller
}

// read answers under the URI that was asked for, which may have been a bare one.
func (l linker) read(own, public string, result wire.Object, err error) (wire.Object, error) {
	publish := func(uri wire.JSON) wire.JSON {
		if uri.Text() == own {
			return wire.Quote(public)
		}
		return l.uri(uri)
	}
	if wire.Code(err) != 0 {
		changed := *wire.AsError(err)
		changed.Data = changed.Data.Edit(publish, "uri")
		return nil, &changed
	}
	return result.Edit(publish, "contents", "*", "uri"), err
}

func (l linker) task(task wire.Object) wire.Object {
	return task.Edit(func(result wire.JSON) wire.JSON {
		if !result.IsObject() {
			return result
		}
		return l.toolResult(result.Object()).JSON()
	}, "result")
}

func (l linker) toolResult(result wire.Object) wire.Object {
	if result.MayLink("content") {
		result = result.Edit(l.block, "content", "*")
	}
	return l.route.publishApp(result)
}

func (l linker) block(block wire.JSON) wire.JSON {
	switch block.Get("type").Text() {
	case "resource_link":
		return block.Edit(l.uri, "uri")
	case "resource":
		return block.Edit(l.uri, "resource", "uri")
	}
	return block
}

func (l linker) uri(value wire.JSON) wire.JSON {
	uri := value.Text()
	scheme, _, _ := strings.Cut(uri, ":")
	onWeb := strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")
	if uri == "" || onWeb && !l.route.lists(l.ctx, l.caller, uri, wire.Known) {
		return value
	}
	return wire.Quote(l.route.names.URI(uri))
}
