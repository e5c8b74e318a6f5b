package llm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// A turn may hold mostCalls, of which mostAtOnce run at a time.
const mostCalls, mostAtOnce = 256, 16

// Call is a model's request for a tool.
type Call struct {
	// ID and Name are the model's.
	ID, Name string
	// Tool and Arguments are what to give wire.Toolbox.Call.
	Tool, Arguments string
}

// Calls finds the calls in a model's turn, in order. Its error means that the turn is not of this format, or holds too many.
func (c *Catalog) Calls(turn wire.JSON) ([]Call, error) {
	calls, err := c.dialect.calls(turn)
	if err != nil {
		return nil, err
	} else if len(calls) > mostCalls {
		return nil, fmt.Errorf("the turn holds %d calls, and the limit is %d; none was made", len(calls), mostCalls)
	}
	for i, call := range calls {
		// An invented name goes on as it is, so that its refusal is on record.
		calls[i].Tool = call.Name
		if tool, ok := c.known[call.Name]; ok {
			calls[i].Tool, calls[i].Arguments = tool.name, tool.aliases().restore(call.Arguments)
		}
	}
	return calls, nil
}

// callOf takes arguments as a value or as text, since servers that imitate an API mix the two up.
func callOf(id, name, arguments wire.JSON) Call {
	text := string(arguments)
	if arguments.IsString() {
		text = arguments.Text()
	}
	if bare := strings.TrimSpace(text); bare == "" || bare == string(wire.Null) {
		text = string(wire.Empty)
	}
	if id.IsNumber() {
		id = wire.Quote(string(id))
	}
	return Call{ID: id.Text(), Name: name.Text(), Arguments: text}
}

// given makes null absent, as which the Python SDKs write every member that is unset.
func given(value wire.JSON) wire.JSON {
	if value == wire.Null {
		return ""
	}
	return value
}

func isList(value wire.JSON) bool { return !value.Given() || value.IsArray() }

// isTurn reports whether a message has the model's role, or else none and one of the members.
func isTurn(message wire.JSON, role string, members ...string) bool {
	if said := message.Get("role"); said.Given() {
		return said.Text() == role
	}
	return slices.ContainsFunc(members, func(name string) bool { return message.Get(name) != "" })
}

// Run makes calls side by side, no more at a time than l.Calls, and returns their MCP results in order.
func (l Limits) Run(ctx context.Context, tools wire.Toolbox, calls []Call) []wire.Object {
	results, slots := make([]wire.Object, len(calls)), make(chan struct{}, min(mostAtOnce, cmp.Or(l.Calls, mostAtOnce)))
	var running sync.WaitGroup
	for i, call := range calls {
		slots <- struct{}{}
		if ctx.Err() != nil {
			// Whoever asked has gone, so nothing more is begun.
			results[i], _ = wire.Settle(wire.CallTool, nil, wire.Failf("the call was not made, since its turn was cancelled"))
			<-slots
			continue
		}
		running.Go(func() {
			results[i] = tools.Call(ctx, call.Tool, call.Arguments)
			<-slots
		})
	}
	running.Wait()
	return results
}

// Reply is what to append to the conversation: one result for each call.
func (c *Catalog) Reply(calls []Call, results []wire.Object) wire.JSON {
	answers := make([]wire.JSON, len(calls))
	for i, call := range calls {
		answers[i] = c.dialect.answer(call, outcomeOf(results[i], c.media))
	}
	return c.dialect.reply(answers...)
}
