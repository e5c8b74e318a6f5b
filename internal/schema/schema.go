// Package schema owns checking a call's arguments against its tool's schema.
package schema

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// toolKey finds a tool's checker on its listing.
type toolKey struct{ tool *wire.Item }

// Step checks the calls to the servers for which wanted is true, and those that ask for it.
func Step(wanted func(server string) bool, log *slog.Logger) wire.Step {
	return func(next wire.Handler) wire.Handler {
		return wire.HandlerFunc(func(ctx context.Context, call *wire.Call) (wire.Object, error) {
			if call.Method != wire.CallTool || call.Tool == nil || call.Tool.Link || !call.Validate && !wanted(call.Server) {
				return next.Handle(ctx, call)
			}
			if err := check(call, log); err != nil {
				call.Decisions = append(call.Decisions, wire.Decision{Rule: "validate_arguments", Action: "deny"})
				return nil, err
			}
			return next.Handle(ctx, call)
		})
	}
}

func check(call *wire.Call, log *slog.Logger) error {
	server, tool := call.Server, call.Tool
	c, err := wire.Derive(call.Tools, toolKey{tool}, func() func() (*checker, error) {
		return sync.OnceValues(func() (*checker, error) {
			c, err := compile(tool.Definition.Get("inputSchema"))
			if err != nil {
				log.Warn("a tool's schema cannot be used, so its calls are refused", "server", server, "tool", tool.Name, "cause", clip(err.Error()))
			}
			return c, err
		})
	})()
	if err != nil {
		return wire.Denyf("server %q: the tool %.200q cannot be called, since its inputSchema cannot be used: %s. "+
			"Have the server mend it, or turn off its validate_arguments", server, tool.Name, clip(err.Error()))
	}
	arguments := call.Params.Get("arguments")
	if !arguments.Given() {
		arguments = wire.Empty
	}
	if err := c.check(arguments); err != nil {
		return wire.Denyf("server %q: the arguments of %.200q were not accepted: %v. Correct them and call again", server, tool.Name, err)
	}
	return nil
}

// Usable returns why Step would refuse every call of a tool with this inputSchema, or nil.
func Usable(input wire.JSON) error {
	if _, err := compile(input); err != nil {
		return errors.New(clip(err.Error()))
	}
	return nil
}
