package chat

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/llm"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// dialect is what one API spells its own way, beyond the tools that package llm adapts.
type dialect struct {
	// baseURL and the variables are those of the provider's SDK.
	baseURL, urlVariable string
	keyVariables         []string
	path                 func(model string) string
	// sign adds the API's headers. The key may be empty.
	sign func(h http.Header, key string)
	// message takes MCP's role and content blocks.
	message func(role string, blocks []wire.JSON) (wire.JSON, error)
	body    func(model string, r request) wire.Object
	read    func(body wire.JSON) reply
}

var dialects = map[llm.Format]dialect{
	llm.OpenAIChat: openAIChat, llm.OpenAIResponses: openAIResponses, llm.Anthropic: anthropic, llm.Gemini: gemini,
}

// request is what to ask a model. Members that are zero are not sent.
type request struct {
	system                   string
	messages                 []wire.JSON
	tools, temperature, stop wire.JSON
	maxTokens                int64
}

func (r request) limit() wire.JSON {
	if r.maxTokens <= 0 {
		return ""
	}
	return wire.Int(r.maxTokens)
}

// reply is what a model made of a request.
type reply struct {
	// turn is verbatim, as llm.Catalog.Calls takes it.
	turn        wire.JSON
	text, model string
	// cut is set if the model ran out of tokens, and stopped is any other reason why it did not finish.
	cut     bool
	stopped string
}

func object(members ...wire.Member) wire.JSON { return wire.Fields(members...).JSON() }

// str is a member with a string, which is absent if that is empty.
func str(name, value string) wire.Member {
	if value == "" {
		return wire.Field(name, "")
	}
	return wire.Field(name, wire.Quote(value))
}

// textOf joins the texts of the blocks of one type.
func textOf(blocks wire.JSON, kind string) string {
	var b strings.Builder
	for _, block := range blocks.Elements() {
		if block.Get("type").Text() == kind {
			b.WriteString(block.Get("text").Text())
		}
	}
	return b.String()
}

// parts converts content blocks. A form that returns nothing has no place for that block.
func parts(blocks []wire.JSON, form func(kind string, block wire.JSON) wire.JSON) (wire.JSON, error) {
	var list []wire.JSON
	for _, block := range blocks {
		kind := block.Get("type").Text()
		part := form(kind, block)
		if part == "" {
			return "", fmt.Errorf("this model's API takes no content of the type %.60q in that place", cmp.Or(block.Get("mimeType").Text(), kind))
		}
		list = append(list, part)
	}
	return wire.Array(list...), nil
}

func bearer(h http.Header, key string) {
	if key != "" {
		h.Set("Authorization", "Bearer "+key)
	}
}
