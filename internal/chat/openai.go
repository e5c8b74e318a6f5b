package chat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const openAIURL = "https://api.openai.com/v1"

var openAIChat = dialect{
	baseURL: openAIURL, urlVariable: "OPENAI_BASE_URL", keyVariables: []string{"OPENAI_API_KEY"},
	path: func(string) string { return "chat/completions" },
	sign: bearer,
	message: openAIMessage("", func(kind string, block wire.JSON) wire.JSON {
		audio := map[string]string{"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}[block.Get("mimeType").Text()]
		switch {
		case kind == "text":
			return wire.TextBlock(block.Get("text").Text())
		case kind == "image":
			return object(str("type", "image_url"), wire.Field("image_url", object(str("url", dataURL(block)))))
		case kind == "audio" && audio != "":
			return object(str("type", "input_audio"), wire.Field("input_audio", object(wire.Field("data", block.Get("data")), str("format", audio))))
		}
		return ""
	}),
	body: func(model string, r request) wire.Object {
		if r.system != "" {
			r.messages = append([]wire.JSON{object(str("role", "system"), str("content", r.system))}, r.messages...)
		}
		return wire.Fields(
			str("model", model), wire.Field("messages", wire.Array(r.messages...)), wire.Field("tools", r.tools),
			wire.Field("max_completion_tokens", r.limit()), wire.Field("temperature", r.temperature), wire.Field("stop", r.stop),
		)
	},
	read: func(body wire.JSON) reply {
		choice := append(body.Get("choices").Elements(), "")[0]
		r := reply{turn: choice.Get("message"), model: body.Get("model").Text()}
		r.text = cmp.Or(r.turn.Get("content").Text(), textOf(r.turn.Get("content"), "text"))
		switch reason, refusal := choice.Get("finish_reason").Text(), r.turn.Get("refusal").Text(); {
		case refusal != "":
			r.text, r.stopped = refusal, "refusal"
		case reason == "length":
			r.cut = true
		case reason == "content_filter", reason == "error":
			r.stopped = reason
		}
		return r
	},
}

var openAIResponses = dialect{
	baseURL: openAIURL, urlVariable: "OPENAI_BASE_URL", keyVariables: []string{"OPENAI_API_KEY"},
	path: func(string) string { return "responses" },
	sign: bearer,
	message: openAIMessage("message", func(kind string, block wire.JSON) wire.JSON {
		switch kind {
		case "text":
			return object(str("type", "input_text"), wire.Field("text", block.Get("text")))
		case "image":
			return object(str("type", "input_image"), str("image_url", dataURL(block)), str("detail", "auto"))
		}
		return ""
	}),
	body: func(model string, r request) wire.Object {
		// The provider is asked to keep nothing, since the history has it all, the encrypted reasoning too.
		return wire.Fields(
			str("model", model), str("instructions", r.system), wire.Field("input", wire.Array(r.messages...)), wire.Field("tools", r.tools),
			wire.Field("max_output_tokens", r.limit()), wire.Field("temperature", r.temperature),
			wire.Field("store", "false"),
		)
	},
	read: func(body wire.JSON) reply {
		r := reply{turn: body.Get("output"), model: body.Get("model").Text()}
		var texts []string
		for _, item := range r.turn.Elements() {
			if item.Get("type").Text() != "message" {
				continue
			}
			text := textOf(item.Get("content"), "output_text")
			for _, part := range item.Get("content").Elements() {
				if refusal := part.Get("refusal").Text(); refusal != "" {
					text, r.stopped = text+refusal, "refusal"
				}
			}
			texts = append(texts, text)
		}
		r.text = strings.Join(texts, "\n")
		switch status, reason := body.Get("status").Text(), body.Get("incomplete_details", "reason").Text(); {
		case reason == "max_output_tokens":
			r.cut = true
		case status != "" && status != "completed":
			r.stopped = cmp.Or(reason, status)
		}
		return r
	},
}

// openAIMessage sends text alone as a string, which compatible servers all take, and which the assistant's role needs.
// Only the Responses API gives a message a type.
func openAIMessage(messageType string, form func(string, wire.JSON) wire.JSON) func(string, []wire.JSON) (wire.JSON, error) {
	return func(role string, blocks []wire.JSON) (wire.JSON, error) {
		if slices.ContainsFunc(blocks, func(block wire.JSON) bool { return block.Get("type").Text() != "text" }) {
			content, err := parts(blocks, form)
			return object(str("type", messageType), str("role", role), wire.Field("content", content)), err
		}
		var texts []string
		for _, block := range blocks {
			texts = append(texts, block.Get("text").Text())
		}
		return object(str("type", messageType), str("role", role), wire.Field("content", wire.Quote(strings.Join(texts, "\n")))), nil
	}
}

func dataURL(block wire.JSON) string {
	return "data:" + block.Get("mimeType").Text() + ";base64," + block.Get("data").Text()
}
