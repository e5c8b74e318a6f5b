package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// userRejected is the code that the specification gives a no to sampling.
const userRejected = -1

// Capabilities are the questions that the conversation can answer.
func (c *Conversation) Capabilities() wire.Capabilities {
	switch {
	case c.Person != nil:
		return wire.CanSample | wire.CanElicitForm | wire.CanElicitURL
	case c.SampleUnasked:
		return wire.CanSample
	}
	return 0
}

// Notify drops the notification: the conversation asks for no progress and no logs.
func (*Conversation) Notify(wire.Notification) {}

// Ask answers a server's question. Several may come at once.
func (c *Conversation) Ask(ctx context.Context, q wire.Question) (wire.Object, error) {
	running := c.running.Load()
	switch needs := q.Needs(); {
	case needs == 0:
		return nil, wire.Errorf(wire.MethodNotFound, "this host does not answer %.100q", q.Method)
	case !c.Capabilities().Has(needs):
		return nil, wire.Lacking(needs, q.Method)
	case running == nil:
		return nil, wire.Errorf(wire.InvalidRequest, "this host answers questions only during a tool call")
	case q.Method == wire.Elicit:
		return c.Person.Elicit(ctx, "A question about the call to "+*running+":", q.Params)
	}
	return c.sample(ctx, "The server of "+*running, q.Params)
}

// sample gives the model the server's messages alone: nothing of the conversation, and no tools.
func (c *Conversation) sample(ctx context.Context, asker string, params wire.Object) (wire.Object, error) {
	r, transcript, err := c.samplingRequest(params)
	if err != nil {
		return nil, wire.Errorf(wire.InvalidParams, "%v", err)
	}
	if c.samples.Add(1) > int64(c.MaxRounds) {
		return nil, wire.Errorf(userRejected, "servers have asked the model %d times for this prompt, which is --max-rounds", c.MaxRounds)
	}
	heading := fmt.Sprintf("%s asks the model for up to %d tokens", asker, r.maxTokens)
	if c.SampleUnasked {
		c.note("%s.", heading)
	} else if err := c.approve(ctx, heading+":\n"+terminal.Quoted(transcript), "Send this to the model?"); err != nil {
		return nil, err
	}
	got, err := c.Model.ask(ctx, r, c.Limits, c.note)
	if err == nil && !got.cut {
		err = got.unfinished()
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		// The cause names the user's endpoint and account, which are not the server's business.
		c.note("Sampling failed: %v", err)
		return nil, wire.Errorf(wire.InternalError, "the host's model gave no answer")
	}
	if !c.SampleUnasked {
		if err := c.approve(ctx, "The model answers:\n"+terminal.Quoted(got.text), "Give this to the server?"); err != nil {
			return nil, err
		}
	}
	reason := "endTurn"
	if got.cut {
		reason = "maxTokens"
	}
	return wire.Fields(
		str("role", "assistant"), wire.Field("content", wire.TextBlock(got.text)),
		str("model", cmp.Or(got.model, c.Model.Model)), str("stopReason", reason),
	), nil
}

func (c *Conversation) approve(ctx context.Context, about, question string) error {
	word, err := c.Person.Choose(ctx, about, question, "yes", "no")
	if word == "no" || errors.Is(err, io.EOF) {
		return wire.Errorf(userRejected, "the user rejected the sampling request")
	}
	return err
}

// samplingRequest also puts the request into words for the person.
func (c *Conversation) samplingRequest(params wire.Object) (r request, transcript string, err error) {
	var lines []string
	if r.system = params.Get("systemPrompt").Text(); r.system != "" {
		lines = append(lines, "system: "+r.system)
	}
	for _, m := range params.Get("messages").Elements() {
		role, blocks := m.Get("role").Text(), m.Get("content").Elements()
		if m.Get("content").IsObject() {
			blocks = []wire.JSON{m.Get("content")}
		}
		if role != "user" && role != "assistant" || len(blocks) == 0 {
			return r, "", errors.New("each message needs content, and the role user or assistant")
		}
		message, err := c.Model.message(role, blocks)
		if err != nil {
			return r, "", err
		}
		r.messages = append(r.messages, message)
		for _, block := range blocks {
			text := block.Get("text").Text()
			if kind := block.Get("type").Text(); kind != "text" {
				text = "[" + kind + " " + block.Get("mimeType").Text() + "]"
			}
			lines = append(lines, role+": "+text)
		}
	}
	if r.maxTokens, _ = params.Get("maxTokens").Int(); r.maxTokens <= 0 || r.messages == nil {
		return r, "", errors.New("sampling needs messages, and a maxTokens above zero")
	}
	if c.MaxTokens > 0 {
		r.maxTokens = min(r.maxTokens, c.MaxTokens)
	}
	if temperature := params.Get("temperature"); temperature.IsNumber() {
		r.temperature = temperature
	}
	if stop := params.Get("stopSequences"); len(stop.Elements()) > 0 {
		r.stop = stop
	}
	return r, strings.Join(lines, "\n"), nil
}
