// Package chat owns the terminal host: a conversation with a model's API, and the tool calls
// and servers' questions that come of it.
package chat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"github.com/patchbay-mcp/patchbay/internal/llm"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Conversation is one person's with one model. Set its fields before its first use.
// As the wire.Host of its Tools, it answers servers' questions.
type Conversation struct {
	Model *Model
	Tools wire.Toolbox
	// Person is nil if nobody can be asked.
	Person *terminal.Console
	// Answers gets the model's last word on each prompt, and Notes all else.
	Answers, Notes io.Writer
	System         string
	// MaxTokens, if set, bounds each reply.
	MaxTokens int64
	// MaxRounds bounds one prompt's requests to the model and, apart from those, its servers' requests.
	MaxRounds int
	// RunUnasked is a standing yes to tool calls, and SampleUnasked to sampling.
	RunUnasked, SampleUnasked bool
	Limits                    llm.Limits

	history []wire.JSON
	// trusted holds the tools that the person always allows, and omitted those that they know to be left out.
	trusted, omitted map[string]bool
	// running names the tools that are being called.
	running atomic.Pointer[string]
	samples atomic.Int64
}

// Forget starts the conversation anew, without its standing permissions.
func (c *Conversation) Forget() { c.history, c.trusted = nil, nil }

// Answer takes a prompt through as many rounds as the model needs. After an error the
// conversation can go on: it keeps the rounds whose calls were settled, and nothing else of the prompt.
func (c *Conversation) Answer(ctx context.Context, prompt string) error {
	message, err := c.Model.message("user", []wire.JSON{wire.TextBlock(prompt)})
	if err != nil {
		return err
	}
	c.samples.Store(0)
	messages := extend(c.history, message)
	for round := 1; ; round++ {
		catalog, err := c.catalog(ctx)
		if err != nil {
			return err
		}
		r := request{system: c.System, messages: messages, maxTokens: c.MaxTokens}
		if len(catalog.Tools.Elements()) > 0 {
			r.tools = catalog.Tools
		}
		got, err := c.Model.ask(ctx, r, c.Limits, c.note)
		if err != nil {
			return err
		}
		if err := got.unfinished(); err != nil {
			// Its calls may be incomplete, so none is made.
			c.note("%s", got.text)
			return err
		}
		calls, err := catalog.Calls(got.turn)
		switch {
		case err != nil:
			return fmt.Errorf("cannot read the model's turn: %w; check --format", err)
		case len(calls) == 0 && strings.TrimSpace(got.text) == "":
			// APIs refuse a history with an empty turn.
			c.note("The model ended its turn without a word.")
			return nil
		case len(calls) == 0:
			c.history = extend(messages, got.turn)
			_, err := fmt.Fprintln(c.Answers, terminal.PrintableLines(strings.TrimRight(got.text, "\r\n")))
			return err
		case round >= c.MaxRounds:
			return fmt.Errorf("the model still wanted tools in round %d, and those calls were not made; raise --max-rounds", round)
		}
		c.note("%s", got.text)
		results, err := c.settle(ctx, calls)
		if err != nil {
			return err
		}
		messages = extend(extend(messages, got.turn), catalog.Reply(calls, results))
		if c.history = messages; ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (r reply) unfinished() error {
	switch {
	case r.cut:
		return errors.New("the model's reply was cut off at its limit of tokens; raise --max-tokens, or ask for less")
	case r.stopped != "":
		return fmt.Errorf("the model's API ended the reply early, for the reason %.100q", r.stopped)
	}
	return nil
}

// extend appends one message, or an array of them.
func extend(messages []wire.JSON, more wire.JSON) []wire.JSON {
	if more.IsArray() {
		return append(messages, more.Elements()...)
	}
	return append(messages, more)
}

func (c *Conversation) catalog(ctx context.Context) (*llm.Catalog, error) {
	listing, err := c.Tools.Tools(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the tools: %w", err)
	}
	catalog := c.Model.Format.Adapt(listing)
	if c.omitted == nil && len(listing.Items) == 0 {
		c.note("There are no tools for the model; patchbay check says whether the servers are up.")
	}
	omitted := map[string]bool{}
	for _, o := range catalog.Omitted {
		if omitted[o.Tool] = true; !c.omitted[o.Tool] {
			c.note("The tool %s is left out: %s", terminal.Printable(o.Tool), terminal.Printable(o.Reason))
		}
	}
	c.omitted = omitted
	return catalog, nil
}

func (c *Conversation) note(format string, args ...any) {
	if text := strings.TrimSpace(fmt.Sprintf(format, args...)); text != "" {
		fmt.Fprintln(c.Notes, terminal.PrintableLines(text))
	}
}
