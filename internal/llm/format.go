// Package llm owns the forms in which model APIs take tools, ask for calls and read results.
package llm

import (
	"context"
	"errors"
	"net/http"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Format is one API's way to spell tools.
type Format string

// The formats.
const (
	OpenAIChat      Format = "openai-chat"
	OpenAIResponses Format = "openai-responses"
	Anthropic       Format = "anthropic"
	Gemini          Format = "gemini"
)

// ParseFormat's error lists the formats.
func ParseFormat(name string) (Format, error) {
	switch f := Format(name); f {
	case OpenAIChat, OpenAIResponses, Anthropic, Gemini:
		return f, nil
	}
	return "", errors.New("the format must be openai-chat, openai-responses, anthropic or gemini")
}

// Catalog is a list of tools as one API takes it. It is never changed.
type Catalog struct {
	// Tools is the array to send as a request's tools.
	Tools wire.JSON
	// Omitted are the tools that the API could not take.
	Omitted []Omission
}

// Omission is a tool that was left out, and why.
type Omission struct{ Tool, Reason string }

// Adapt returns a listing's catalog, which it makes once.
func (f Format) Adapt(*wire.Listing) *Catalog { return &Catalog{Tools: wire.Array()} }

// Call is a model's request for a tool.
type Call struct {
	// ID and Name are the model's.
	ID, Name string
	// Tool and Arguments are what to give wire.Toolbox.Call.
	Tool, Arguments string
}

// Calls finds the calls in a model's turn, in order. Its error means that the turn is not of this format.
func (c *Catalog) Calls(turn wire.JSON) ([]Call, error) { return nil, nil }

// Run makes calls side by side, and returns their MCP results in order.
func Run(ctx context.Context, tools wire.Toolbox, calls []Call) []wire.Object { return nil }

// Reply is what to append to the conversation: one result for each call.
func (c *Catalog) Reply(calls []Call, results []wire.Object) wire.JSON { return wire.Null }

// Limits bound a request.
type Limits struct{ MessageSize, Depth int }

// Serve answers /v1/tools and /v1/tools/call for a caller who has been admitted.
func Serve(w http.ResponseWriter, r *http.Request, tools wire.Toolbox, limits Limits) {}
