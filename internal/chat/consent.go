package chat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/llm"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const refused = "The user did not allow this call, so it was not made. Do not try it again unless they ask."

// settle asks about each call, then makes those that are allowed side by side. After an error none has been made.
func (c *Conversation) settle(ctx context.Context, calls []llm.Call) ([]wire.Object, error) {
	results := make([]wire.Object, len(calls))
	var allowed []llm.Call
	var places []int
	var names []string
	for i, call := range calls {
		switch ok, err := c.allows(ctx, call); {
		case err != nil:
			return nil, err
		case ok:
			allowed, places, names = append(allowed, call), append(places, i), append(names, c.subject(call))
		default:
			results[i] = wire.TextResult(refused).With("isError", wire.True)
		}
	}
	c.running.Store(new(strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " or ")))
	defer c.running.Store(nil)
	for i, result := range c.Limits.Run(ctx, c.Tools, allowed) {
		if results[places[i]] = result; result.Get("isError") == wire.True && ctx.Err() == nil {
			c.note("%s failed: %s", names[i], terminal.Printable(wire.Clip(textOf(result.Get("content"), "text"), 300)))
		}
	}
	return results, nil
}

func (c *Conversation) allows(ctx context.Context, call llm.Call) (bool, error) {
	name := c.subject(call)
	switch {
	case c.RunUnasked || c.trusted[name]:
		c.note("Calling %s %s", name, terminal.Printable(wire.Clip(call.Arguments, 200)))
		return true, nil
	case c.Person == nil:
		return false, fmt.Errorf("the model wants to call %s, and there is no terminal to ask at; --yes allows calls unasked", name)
	}
	about := "The model wants to call " + name + ":\n" + terminal.Quoted(c.arguments(call))
	// The question repeats the name, which long arguments may have pushed out of sight.
	word, err := c.Person.Choose(ctx, about, "Run "+name+"?", "yes", "no", "always")
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if word == "always" {
		if c.trusted == nil {
			c.trusted = map[string]bool{}
		}
		c.trusted[name] = true
	}
	return word == "yes" || word == "always", err
}

// subject is what a call runs. A search profile's call_tool stands for every tool, so a yes to it is for the one that it names.
func (c *Conversation) subject(call llm.Call) string {
	name := call.Tool
	if arguments, err := wire.Check(call.Arguments, c.Limits.Depth); err == nil && name == "call_tool" {
		name += " for " + arguments.Get("name").Text()
	}
	return terminal.Printable(name)
}

// arguments shows each whole on a line of its own, as JSON, so that no value can pass for another line.
func (c *Conversation) arguments(call llm.Call) string {
	arguments, err := wire.Check(call.Arguments, c.Limits.Depth)
	if err != nil || len(arguments.Object()) == 0 {
		return terminal.Printable(call.Arguments)
	}
	var lines []string
	for _, argument := range arguments.Object() {
		lines = append(lines, terminal.Printable(fmt.Sprintf("%s: %s", wire.Quote(argument.Name), argument.Value.Canonical())))
	}
	return strings.Join(lines, "\n")
}
