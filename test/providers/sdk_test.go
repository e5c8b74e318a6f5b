package providers

import (
	"encoding/json"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// provider is one API, as its SDK has it.
type provider struct {
	// base is the path of the base URL, and history the request's member with the conversation.
	base, history string
	// call is a model's call of the tool NAME. first holds them at CALLS, and last says "Done."
	call, first, last string
	// converse is an application with the SDK's types: it offers tools, has run answer the model's turn, and returns the last word.
	converse func(t *testing.T, baseURL string, tools wire.JSON, run func(turn wire.JSON) wire.JSON) string
	// retype passes a request through the SDK's types.
	retype func(t *testing.T, body wire.JSON) wire.JSON
}

var providers = map[string]provider{
	"openai-chat": {
		base: "/v1", history: "messages", retype: retype[openai.ChatCompletionNewParams],
		call:  `{"id":"id_NAME","type":"function","function":{"name":"NAME","arguments":"{\"sku\":\"A-1\"}"}}`,
		first: `{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","content":"Looking.","tool_calls":[CALLS]}}]}`,
		last:  `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":"Done."}}]}`,
		converse: func(t *testing.T, baseURL string, tools wire.JSON, run func(wire.JSON) wire.JSON) string {
			client := openai.NewClient(openaioption.WithBaseURL(baseURL), openaioption.WithAPIKey(key))
			params := openai.ChatCompletionNewParams{
				Model: modelName, Tools: decode[[]openai.ChatCompletionToolUnionParam](t, tools),
				Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)},
			}
			turn := must(client.Chat.Completions.New(t.Context(), params))(t).Choices[0].Message
			results := decode[[]openai.ChatCompletionMessageParamUnion](t, run(wire.JSON(turn.RawJSON())))
			params.Messages = append(append(params.Messages, turn.ToParam()), results...)
			return must(client.Chat.Completions.New(t.Context(), params))(t).Choices[0].Message.Content
		},
	},
	"openai-responses": {
		base: "/v1", history: "input", retype: retype[responses.ResponseNewParams],
		call:  `{"type":"function_call","call_id":"id_NAME","name":"NAME","arguments":"{\"sku\":\"A-1\"}"}`,
		first: `{"status":"completed","output":[{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"YWJj"},CALLS]}`,
		last:  `{"status":"completed","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]}]}`,
		converse: func(t *testing.T, baseURL string, tools wire.JSON, run func(wire.JSON) wire.JSON) string {
			client := openai.NewClient(openaioption.WithBaseURL(baseURL), openaioption.WithAPIKey(key))
			params := responses.ResponseNewParams{Model: modelName, Tools: decode[[]responses.ToolUnionParam](t, tools)}
			input := &params.Input.OfInputItemList
			message := responses.ResponseInputItemParamOfMessage(prompt, responses.EasyInputMessageRoleUser)
			message.OfMessage.Type = responses.EasyInputMessageTypeMessage
			*input = append(*input, message)
			turn := wire.JSON(must(client.Responses.New(t.Context(), params))(t).JSON.Output.Raw())
			*input = append(*input, decode[[]responses.ResponseInputItemUnionParam](t, turn)...)
			*input = append(*input, decode[[]responses.ResponseInputItemUnionParam](t, run(turn))...)
			return must(client.Responses.New(t.Context(), params))(t).OutputText()
		},
	},
	"anthropic": {
		history: "messages", retype: retype[anthropic.MessageNewParams],
		call:  `{"type":"tool_use","id":"id_NAME","name":"NAME","input":{"sku":"A-1"}}`,
		first: `{"type":"message","role":"assistant","stop_reason":"tool_use","content":[{"type":"thinking","thinking":"Hm.","signature":"YWJj"},CALLS]}`,
		last:  `{"type":"message","role":"assistant","stop_reason":"end_turn","content":[{"type":"text","text":"Done."}]}`,
		converse: func(t *testing.T, baseURL string, tools wire.JSON, run func(wire.JSON) wire.JSON) string {
			client := anthropic.NewClient(anthropicoption.WithBaseURL(baseURL), anthropicoption.WithAPIKey(key))
			params := anthropic.MessageNewParams{
				Model: modelName, MaxTokens: 1000, Tools: decode[[]anthropic.ToolUnionParam](t, tools),
				Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(prompt))},
			}
			turn := must(client.Messages.New(t.Context(), params))(t).ToParam()
			params.Messages = append(params.Messages, turn, decode[anthropic.MessageParam](t, run(encode(t, turn))))
			return must(client.Messages.New(t.Context(), params))(t).Content[0].Text
		},
	},
	"gemini": {
		history: "contents", retype: retype[geminiRequest],
		call:  `{"functionCall":{"id":"id_NAME","name":"NAME","args":{"sku":"A-1"}},"thoughtSignature":"YWJj"}`,
		first: `{"candidates":[{"finishReason":"STOP","content":{"role":"model","parts":[CALLS]}}]}`,
		last:  `{"candidates":[{"finishReason":"STOP","content":{"role":"model","parts":[{"text":"Done."}]}}]}`,
		converse: func(t *testing.T, baseURL string, tools wire.JSON, run func(wire.JSON) wire.JSON) string {
			client := must(genai.NewClient(t.Context(), &genai.ClientConfig{APIKey: key, Backend: genai.BackendGeminiAPI, HTTPOptions: genai.HTTPOptions{BaseURL: baseURL}}))(t)
			config := &genai.GenerateContentConfig{Tools: decode[[]*genai.Tool](t, tools)}
			contents := genai.Text(prompt)
			turn := must(client.Models.GenerateContent(t.Context(), modelName, contents, config))(t).Candidates[0].Content
			contents = append(contents, turn, decode[*genai.Content](t, run(encode(t, turn))))
			return must(client.Models.GenerateContent(t.Context(), modelName, contents, config))(t).Text()
		},
	},
}

// geminiRequest joins the SDK's types, which has none for a whole request.
type geminiRequest struct {
	SystemInstruction *genai.Content          `json:"systemInstruction,omitempty"`
	Contents          []*genai.Content        `json:"contents"`
	Tools             []*genai.Tool           `json:"tools,omitempty"`
	GenerationConfig  *genai.GenerationConfig `json:"generationConfig,omitempty"`
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func decode[T any](t *testing.T, text wire.JSON) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%T does not take %s: %v", value, text, err)
	}
	return value
}

func encode[T any](t *testing.T, value T) wire.JSON {
	t.Helper()
	return wire.JSON(must(json.Marshal(value))(t))
}

func retype[T any](t *testing.T, text wire.JSON) wire.JSON {
	t.Helper()
	return encode(t, decode[T](t, text))
}
