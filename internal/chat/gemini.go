package chat

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

var gemini = dialect{
	baseURL: "https://generativelanguage.googleapis.com", urlVariable: "GOOGLE_GEMINI_BASE_URL", keyVariables: []string{"GOOGLE_API_KEY", "GEMINI_API_KEY"},
	path: func(model string) string {
		// As in the SDK, since some models are in the beta version alone.
		version := cmp.Or(os.Getenv("GOOGLE_GENAI_API_VERSION"), "v1")
		if version == "beta" {
			version = "v1beta"
		}
		return url.PathEscape(version) + "/models/" + url.PathEscape(strings.TrimPrefix(model, "models/")) + ":generateContent"
	},
	sign: func(h http.Header, key string) {
		if key != "" {
			h.Set("X-Goog-Api-Key", key)
		}
	},
	message: func(role string, blocks []wire.JSON) (wire.JSON, error) {
		list, err := parts(blocks, func(kind string, block wire.JSON) wire.JSON {
			switch kind {
			case "text":
				return object(wire.Field("text", block.Get("text")))
			case "image", "audio":
				return object(wire.Field("inlineData", object(wire.Field("mimeType", block.Get("mimeType")), wire.Field("data", block.Get("data")))))
			}
			return ""
		})
		if role == "assistant" {
			role = "model"
		}
		return object(str("role", role), wire.Field("parts", list)), err
	},
	body: func(_ string, r request) wire.Object {
		var system wire.JSON
		if r.system != "" {
			system = object(str("role", "user"), wire.Field("parts", wire.Array(object(str("text", r.system)))))
		}
		settings := wire.Fields(wire.Field("maxOutputTokens", r.limit()), wire.Field("temperature", r.temperature), wire.Field("stopSequences", r.stop))
		return wire.Fields(
			wire.Field("systemInstruction", system), wire.Field("contents", wire.Array(r.messages...)),
			wire.Field("tools", r.tools), wire.Field("generationConfig", settings.Filled()),
		)
	},
	read: func(body wire.JSON) reply {
		candidate := append(body.Get("candidates").Elements(), "")[0]
		r := reply{turn: candidate.Get("content"), model: body.Get("modelVersion").Text(), stopped: body.Get("promptFeedback", "blockReason").Text()}
		// A model with nothing to say leaves out the parts, or the whole content.
		if candidate != "" && !r.turn.Get("parts").Given() {
			r.turn = `{"role":"model","parts":[]}`
		}
		for _, part := range r.turn.Get("parts").Elements() {
			if part.Get("thought") != wire.True {
				r.text += part.Get("text").Text()
			}
		}
		switch reason := candidate.Get("finishReason").Text(); reason {
		case "", "STOP":
		case "MAX_TOKENS", "CONTINUATION":
			r.cut = true
		default:
			r.stopped = reason
		}
		return r
	},
}
