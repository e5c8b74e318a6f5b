// Package llm owns the forms in which model APIs take tools, ask for calls and read results.
package llm

import (
	"errors"
	"regexp"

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

// dialect is all that differs between the APIs.
type dialect struct {
	// mostTools is 0 where no limit is known.
	mostTools int
	// toolName and propertyName match the names that need no alias. A nil one matches all.
	toolName, propertyName *regexp.Regexp
	// narrow marks an API that takes few keywords, one type to a schema, and in an enum only strings that are not empty.
	narrow bool
	// media gives, for each type that a result may carry, the most bytes of base64.
	media map[string]int

	declare func(name, description string, parameters wire.Object) wire.JSON
	list    func(tools ...wire.JSON) wire.JSON
	// calls leaves Tool unset, and Arguments as the model wrote them.
	calls  func(turn wire.JSON) ([]Call, error)
	answer func(Call, outcome) wire.JSON
	reply  func(answers ...wire.JSON) wire.JSON
}

var dialects = map[Format]*dialect{OpenAIChat: &openAIChat, OpenAIResponses: &openAIResponses, Anthropic: &anthropic, Gemini: &gemini}

// ParseFormat's error lists the formats.
func ParseFormat(name string) (Format, error) {
	if dialects[Format(name)] == nil {
		return "", errors.New("the format must be openai-chat, openai-responses, anthropic or gemini")
	}
	return Format(name), nil
}

// object joins the members whose values are present.
func object(members ...wire.Member) wire.JSON { return wire.Fields(members...).JSON() }

// word is a member that holds a string, and is absent if that is empty.
func word(name, text string) wire.Member {
	if text == "" {
		return wire.Field(name, "")
	}
	return wire.Field(name, wire.Quote(text))
}
