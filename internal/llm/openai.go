package llm

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// longestDescription is what some deployments of Chat Completions allow a function.
const longestDescription = 1024

var openAIChat = dialect{
	mostTools: 128, toolName: plainName, list: wire.Array, reply: wire.Array,

	declare: func(name, description string, parameters wire.Object) wire.JSON {
		if len(description) > longestDescription {
			// The rest goes where no limit holds.
			head := prefix(description, longestDescription-len("…"))
			if end := strings.LastIndexAny(head, " \n"); end > len(head)/2 {
				head = head[:end]
			}
			rest := "…" + description[len(head):] + "\n" + parameters.Get("description").Text()
			description, parameters = head+"…", parameters.With("description", wire.Quote(strings.TrimSpace(rest)))
		}
		function := object(word("name", name), word("description", description), wire.Field("parameters", parameters.JSON()))
		return object(word("type", "function"), wire.Field("function", function))
	},

	calls: func(turn wire.JSON) (calls []Call, _ error) {
		content := turn.Get("content")
		if !isTurn(turn, "assistant", "tool_calls", "content") || !isList(turn.Get("tool_calls")) ||
			content.IsObject() || slices.ContainsFunc(content.Elements(), isToolUse) {
			return nil, errors.New("openai-chat takes the assistant message, which is choices[0].message of the response")
		}
		for _, call := range turn.Get("tool_calls").Elements() {
			// The API wants an answer to every call, also to one of a custom tool.
			calls = append(calls, callOf(call.Get("id"),
				cmp.Or(given(call.Get("function", "name")), call.Get("custom", "name")),
				cmp.Or(given(call.Get("function", "arguments")), call.Get("custom", "input"))))
		}
		return calls, nil
	},

	answer: func(call Call, o outcome) wire.JSON {
		return object(word("role", "tool"), wire.Field("tool_call_id", wire.Quote(call.ID)), word("content", o.marked()))
	},
}

var openAIResponses = dialect{
	toolName: plainName, list: wire.Array, reply: wire.Array,
	media: map[string]int{png: mostMedia, jpeg: mostMedia, gif: mostMedia, webp: mostMedia, pdf: mostMedia},

	declare: func(name, description string, parameters wire.Object) wire.JSON {
		// Left unsaid, strict is on, and makes every optional property a required one.
		return object(word("type", "function"), word("name", name), word("description", description),
			wire.Field("parameters", parameters.JSON()), wire.Field("strict", "false"))
	},

	calls: func(turn wire.JSON) (calls []Call, _ error) {
		if !turn.IsArray() || slices.ContainsFunc(turn.Elements(), func(item wire.JSON) bool { return !item.Get("type").IsString() }) {
			return nil, errors.New("openai-responses takes the output array of the response")
		}
		for _, item := range turn.Elements() {
			if item.Get("type").Text() == "function_call" {
				calls = append(calls, callOf(item.Get("call_id"), item.Get("name"), item.Get("arguments")))
			}
		}
		return calls, nil
	},

	answer: func(call Call, o outcome) wire.JSON {
		output := wire.Quote(o.marked())
		if o.hasMedia() {
			output = o.blocks(func(p piece) wire.JSON {
				switch address := "data:" + p.mediaType + ";base64," + p.data; p.mediaType {
				case "":
					return object(word("type", "input_text"), word("text", p.text))
				case pdf:
					return object(word("type", "input_file"), word("filename", p.name), word("file_data", address))
				default:
					return object(word("type", "input_image"), word("image_url", address), word("detail", "auto"))
				}
			})
		}
		return object(word("type", "function_call_output"), wire.Field("call_id", wire.Quote(call.ID)), wire.Field("output", output))
	},
}
