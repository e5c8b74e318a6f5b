package chat

import (
	"cmp"
	"net/http"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// The API wants a limit in every request.
const anthropicTokens wire.JSON = "8192"

var anthropic = dialect{
	baseURL: "https://api.anthropic.com", urlVariable: "ANTHROPIC_BASE_URL", keyVariables: []string{"ANTHROPIC_API_KEY"},
	path: func(string) string { return "v1/messages" },
	sign: func(h http.Header, key string) {
		h.Set("Anthropic-Version", "2026-10-21")
		bearer(h, key)
	},
	message: func(role string, blocks []wire.JSON) (wire.JSON, error) {
		content, err := parts(blocks, func(kind string, block wire.JSON) wire.JSON {
			switch kind {
			case "text":
				return wire.TextBlock(block.Get("text").Text())
			case "image":
				source := object(str("type", "base64"), wire.Field("media_type", block.Get("mimeType")), wire.Field("data", block.Get("data")))
				return object(str("type", "image"), wire.Field("source", source))
			}
			return ""
		})
		return object(str("role", role), wire.Field("content", content)), err
	},
	// This version of the API has no temperature.
	body: func(model string, r request) wire.Object {
		var system wire.JSON
		if r.system != "" {
			system = wire.Array(wire.TextBlock(r.system))
		}
		return wire.Fields(
			str("model", model), wire.Field("max_tokens", cmp.Or(r.limit(), anthropicTokens)), wire.Field("system", system),
			wire.Field("messages", wire.Array(r.messages...)), wire.Field("tools", r.tools), wire.Field("stop_sequences", r.stop),
		)
	},
	read: func(body wire.JSON) reply {
		content := body.Get("content")
		if !content.IsArray() {
			return reply{}
		}
		r := reply{turn: object(str("role", "assistant"), wire.Field("content", content)), text: textOf(content, "text"), model: body.Get("model").Text()}
		switch reason := body.Get("stop_reason").Text(); reason {
		case "", "end_turn", "tool_use", "stop_sequence":
		case "max_tokens":
			r.cut = true
		default:
			r.stopped = reason
		}
		return r
	},
}
