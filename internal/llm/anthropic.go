package llm

import (
	"errors"
	"regexp"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const anthropicImage = 5 << 20

var anthropic = dialect{
	toolName: plainName, propertyName: regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`), list: wire.Array,
	media: map[string]int{png: anthropicImage, jpeg: anthropicImage, gif: anthropicImage, webp: anthropicImage, pdf: mostMedia},

	declare: func(name, description string, parameters wire.Object) wire.JSON {
		return object(word("name", name), word("description", description), wire.Field("input_schema", parameters.JSON()))
	},

	calls: func(turn wire.JSON) (calls []Call, _ error) {
		content := turn.Get("content")
		if !isTurn(turn, "assistant", "content") || !content.IsArray() && !content.IsString() || given(turn.Get("tool_calls")) != "" {
			return nil, errors.New(`anthropic takes the assistant message: the response, or {"role": "assistant", "content": […]}`)
		}
		for _, block := range content.Elements() {
			if isToolUse(block) {
				calls = append(calls, callOf(block.Get("id"), block.Get("name"), block.Get("input")))
			}
		}
		return calls, nil
	},

	answer: func(call Call, o outcome) wire.JSON {
		content := o.blocks(func(p piece) wire.JSON {
			source := wire.Field("source", object(word("type", "base64"), word("media_type", p.mediaType), word("data", p.data)))
			switch p.mediaType {
			case "":
				return object(word("type", "text"), word("text", p.text))
			case pdf:
				return object(word("type", "document"), source, word("title", p.name))
			default:
				return object(word("type", "image"), source)
			}
		})
		block := wire.Fields(word("type", "tool_result"), wire.Field("tool_use_id", wire.Quote(call.ID)), wire.Field("content", content))
		if o.failed {
			block = block.With("is_error", wire.True)
		}
		return block.JSON()
	},

	reply: func(answers ...wire.JSON) wire.JSON {
		return object(word("role", "user"), wire.Field("content", wire.Array(answers...)))
	},
}

// isToolUse is false for server_tool_use and mcp_tool_use, which the API answers itself.
func isToolUse(block wire.JSON) bool { return block.Get("type").Text() == "tool_use" }
