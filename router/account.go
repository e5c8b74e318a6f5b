package router

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// linkTime is how long a call waits for a person who has agreed to open the page.
const linkTime = 5 * time.Minute

// linkAccounts is the step that sends a user to link their account when a
// server needs it, and then makes the call. It is outside borders, since the question is the proxy's own.
func linkAccounts(next wire.Handler) wire.Handler {
	return wire.HandlerFunc(func(ctx context.Context, call *wire.Call) (wire.Object, error) {
		if !call.Caller.Capabilities.Has(wire.CanElicitURL) || !wire.HasRounds(call.Method) {
			return next.Handle(ctx, call)
		}
		again := *call
		result, err := next.Handle(ctx, call)
		unlinked, ok := errors.AsType[*wire.Unlinked](err)
		if !ok || !visit(ctx, again.Host, unlinked) {
			return result, err
		}
		if call.Tool != nil && call.Tool.Link {
			text := fmt.Sprintf("The account is linked, and the tools of %q are now listed.", unlinked.Server)
			return wire.TextResult(text), nil
		}
		*call = again
		return next.Handle(ctx, call)
	})
}

// visit reports whether the user went and linked the account.
func visit(ctx context.Context, host wire.Host, unlinked *wire.Unlinked) bool {
	id := wire.Field("elicitationId", wire.Quote(wire.NewID()))
	answer, err := host.Ask(ctx, wire.Question{ID: wire.NewID(), Method: wire.Elicit, Params: wire.Fields(
		wire.Field("mode", `"url"`), wire.Field("url", wire.Quote(unlinked.URL)), id,
		wire.Field("message", wire.Quote(fmt.Sprintf("Link your account on %q, so that Patchbay can use it as you.", unlinked.Server))),
	)})
	if err != nil || answer.Get("action").Text() != "accept" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, linkTime)
	defer cancel()
	if unlinked.Wait(ctx) != nil {
		return false
	}
	host.Notify(wire.Notification{Method: wire.ElicitationComplete, Params: wire.Fields(id)})
	return true
}
