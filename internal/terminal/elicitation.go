package terminal

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"unicode"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Elicit puts the params of elicitation/create to the person, under a heading, and returns the result.
func (c *Console) Elicit(ctx context.Context, heading string, params wire.Object) (wire.Object, error) {
	ask, err := c.elicitation(params)
	if err != nil {
		return nil, wire.Errorf(wire.InvalidParams, "%v", err)
	}
	release, err := c.begin(ctx, Printable(heading)+"\n"+Quoted(params.Get("message").Text()))
	if err != nil {
		return nil, err
	}
	defer release()
	answer, err := ask(ctx)
	switch {
	case errors.Is(err, io.EOF):
		return action("cancel"), nil
	case ctx.Err() != nil:
		c.say("(The question is withdrawn.)")
	}
	return answer, err
}

func (c *Console) elicitation(params wire.Object) (func(context.Context) (wire.Object, error), error) {
	switch params.Get("mode").Text() {
	case "", "form":
		fields, err := parseFields(params.Get("requestedSchema"))
		return func(ctx context.Context) (wire.Object, error) { return c.form(ctx, fields) }, err
	case "url":
		// Other schemes start programs or open files.
		address := params.Get("url").Text()
		u, err := url.Parse(address)
		if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, errors.New("the url must be an http or https URL")
		}
		return func(ctx context.Context) (wire.Object, error) { return c.visit(ctx, address, u) }, nil
	}
	return nil, errors.New("the mode must be form or url")
}

// action is the result for one of the person's words.
func action(word string) wire.Object {
	name := map[string]string{"yes": "accept", "no": "decline", "cancel": "cancel"}[word]
	return wire.Fields(wire.Field("action", wire.Quote(name)))
}

func (c *Console) form(ctx context.Context, fields []field) (wire.Object, error) {
	question := "Answer?"
	if len(fields) == 0 {
		question = "Accept?"
	}
	word, err := c.choose(ctx, question, "yes", "no", "cancel")
	if err != nil {
		return nil, err
	}
	var content wire.Object
	for again := word == "yes" && len(fields) > 0; again; again = word == "edit" {
		if content, err = c.fill(ctx, fields); err != nil {
			return nil, err
		}
		c.say("%s", Quoted(string(content.JSON())))
		if word, err = c.choose(ctx, "Send this?", "yes", "edit", "no", "cancel"); err != nil {
			return nil, err
		}
	}
	if word != "yes" {
		return action(word), nil
	}
	return action(word).With("content", wire.Fields(content...).JSON()), nil
}

// fill asks for each field, and leaves each answer as its field's preset for an edit.
func (c *Console) fill(ctx context.Context, fields []field) (wire.Object, error) {
	content := wire.Object{}
	for i := range fields {
		f := &fields[i]
		c.say("%s", f.heading())
		for {
			text, err := c.line(ctx, f.prompt())
			if err != nil {
				return nil, err
			}
			value, err := f.answer(text)
			if err != nil {
				c.say("  Not taken: %v.", err)
				continue
			}
			if f.preset = value; value != "" {
				content = content.With(f.name, value)
			}
			break
		}
	}
	return content, nil
}

func (c *Console) visit(ctx context.Context, address string, u *url.URL) (wire.Object, error) {
	host := u.Hostname()
	c.say("  URL:  %s\n  Host: %s", Printable(address), Printable(host))
	if strings.Contains(strings.ToLower(host), "xn--") || strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) {
		c.say("  Take care: the host's name has letters that may imitate others.")
	}
	if u.User != nil {
		c.say("  Take care: what stands before the @ is not the host.")
	}
	word, err := c.choose(ctx, "Open it?", "yes", "no", "cancel")
	if err != nil || word != "yes" {
		return action(word), err
	}
	if c.Open != nil {
		c.Open(address)
	}
	// The call goes on as soon as it has the answer, and would find nothing done.
	if _, err := c.line(ctx, "If no browser opened, go there yourself. Press Enter when you are done: "); err != nil {
		return nil, err
	}
	return action(word), nil
}
