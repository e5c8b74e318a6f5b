package search

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// relay turns a call of one of the two wrappers into a call of the tool that it names.
// It does so once: a wrapper's name inside a wrapper can only be a server's own tool.
func (f front) relay(ctx context.Context, call *wire.Call, wrapper string) (wire.Object, error) {
	name, arguments, err := unwrap(wrapper, call.Params.Get("arguments"), f.search.config.Load().Limits.Depth)
	if err != nil {
		call.Round.Abandoned = cmp.Or(call.Round.Abandoned, err)
		return f.Source.Handle(ctx, call)
	}
	call.Params = call.Params.With("name", wire.Quote(name)).With("arguments", arguments)
	unknown := wire.Failf("unknown tool: %s; %s gives the names that %s takes", wire.Clip(name, longestName), searchTools, wrapper)
	// This replaces the check of Mcp-Param headers: the host sent those of the wrapper, which has none.
	call.Resolved = func(call *wire.Call) error {
		switch {
		case !call.Tool.VisibleTo("model"):
			return unknown
		case wrapper == callTool || readOnly(call.Tool):
			return nil
		case !f.lists(ctx, call.Caller, name):
			return unknown
		}
		return wire.Denyf("%s is not marked read-only, so it was not run; use %s", name, callTool)
	}
	result, err := f.Source.Handle(ctx, call)
	// To the host the tool exists and an argument is wrong, which its model should get to read.
	if wire.Code(err) == wire.InvalidParams && call.Tool == nil && call.Round.Abandoned == nil {
		return nil, unknown
	}
	if hidden, ok := errors.AsType[*wire.Failure](err); ok && hidden.Code == wire.InvalidParams {
		return nil, &wire.Failure{Message: hidden.Message, Denied: hidden.Denied}
	}
	return result, err
}

func (f front) lists(ctx context.Context, caller *wire.Caller, name string) bool {
	tools, err := f.Source.List(ctx, caller, wire.Tools, wire.Known)
	return err == nil && slices.ContainsFunc(tools.Items, func(tool wire.Item) bool { return tool.Name == name })
}

func unwrap(wrapper string, given wire.JSON, depth int) (name string, arguments wire.JSON, err error) {
	members := given.Object()
	// A stray member is a twin such as Name, or an argument that the tool would silently go without.
	if strays := members.Without("name", "arguments"); len(strays) > 0 {
		return "", "", wire.Failf(`%s takes "name" and "arguments", not %q; put the tool's own arguments inside "arguments"`, wrapper, wire.Clip(strays[0].Name, longestName))
	}
	if name = members.Get("name").Text(); name == "" {
		return "", "", wire.Failf(`%s needs "name", a string; %s gives the names`, wrapper, searchTools)
	}
	switch arguments = members.Get("arguments"); {
	case !arguments.Given():
		return name, wire.Empty, nil
	case arguments.IsString():
		if arguments, err = wire.CheckArguments(arguments.Text(), depth); err != nil {
			return "", "", wire.Failf(`the "arguments" of %s must be one JSON object, but %v`, wrapper, err)
		}
	}
	if !arguments.IsObject() {
		return "", "", wire.Failf(`the "arguments" of %s must be one JSON object`, wrapper)
	}
	return name, arguments, nil
}

func readOnly(tool *wire.Item) bool {
	return tool.Definition.Get("annotations", "readOnlyHint") == wire.True
}
