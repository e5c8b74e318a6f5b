package llm

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	pngData = "iVBORw0KGgoAAAAA"
	pdfData = "JVBERi0xLjQK"
	// The image's label is wrong.
	picture  = `{"type":"image","mimeType":"image/jpg","data":"` + pngData + `"}`
	pictured = `{"content":[{"type":"text","text":"See"},` + picture + `,{"type":"resource","resource":{"uri":"file:///a.pdf","blob":"` + pdfData + `"}}]}`
)

func replyTo(f Format, result wire.JSON) wire.JSON {
	return f.Adapt(listing()).Reply([]Call{{ID: "c", Name: "n"}}, []wire.Object{result.Object()})
}

func TestMediaTakesTheProvidersForm(t *testing.T) {
	t.Parallel()
	for f, want := range map[Format]wire.JSON{
		OpenAIChat: `[{"role":"tool","tool_call_id":"c","content":"See\n[Not shown: image (image/jpg, 12 bytes), which cannot be given to this model here.]\n` +
			`[Not shown: resource file:///a.pdf (application/pdf, 9 bytes), which cannot be given to this model here.]"}]`,
		OpenAIResponses: `[{"type":"function_call_output","call_id":"c","output":[{"type":"input_text","text":"See"},` +
			`{"type":"input_image","image_url":"data:image/png;base64,` + pngData + `","detail":"auto"},{"type":"input_file","filename":"a.pdf","file_data":"data:application/pdf;base64,` + pdfData + `"}]}]`,
		Anthropic: `{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":[{"type":"text","text":"See"},` +
			`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"` + pngData + `"}},` +
			`{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"` + pdfData + `"},"title":"a.pdf"}]}]}`,
		Gemini: `{"role":"user","parts":[{"functionResponse":{"id":"c","name":"n","response":{"output":"See\n[Attached: image/png]\n[Attached: application/pdf]"},` +
			`"parts":[{"inlineData":{"mimeType":"image/png","data":"` + pngData + `"}},{"inlineData":{"mimeType":"application/pdf","data":"` + pdfData + `"}}]}}]}`,
	} {
		expect.Equal(t, string(f), replyTo(f, pictured), want)
	}
}

func TestAnErrorIsMarkedAndHoldsOnlyText(t *testing.T) {
	t.Parallel()
	for f, want := range map[Format]string{OpenAIChat: `"content":"Error: No`, OpenAIResponses: `"output":"Error: No`, Anthropic: `"is_error":true`, Gemini: `"response":{"error":"No`} {
		reply := string(replyTo(f, `{"isError":true,"content":[{"type":"text","text":"No"},`+picture+`]}`))
		if !strings.Contains(reply, want) || strings.Contains(reply, pngData) {
			t.Errorf("%s: %s", f, reply)
		}
	}
}

var results = map[wire.JSON]string{
	`{}`: "[The tool returned no content.]",
	`{"content":[{"type":"text","text":" \n"}]}`:                                                                   "[The tool returned no content.]",
	`{"content":[{"type":"text","text":"a\ud83d"}]}`:                                                               "a\ufffd",
	`{"content":[{"type":"hologram","data":"AAAA"}]}`:                                                              `[Not shown: content of the type "hologram".]`,
	`{"content":[{"type":"image","data":"?"}]}`:                                                                    "[Not shown: image, whose data is empty or not base64.]",
	`{"content":[{"type":"audio","mimeType":"audio/wav","data":"AAAA"}]}`:                                          "[Not shown: audio (audio/wav, 3 bytes), which cannot be given to this model here.]",
	`{"content":[{"type":"resource","resource":{"uri":"a:b","text":"Hi"}}]}`:                                       "[Resource a:b]\nHi",
	`{"content":[{"type":"resource","resource":{"uri":"a:b","blob":"SGk="}}]}`:                                     "[Resource a:b]\nHi",
	`{"content":[{"type":"resource_link","uri":"a:b","name":"B","description":"D"}]}`:                              "[Link to a resource: a:b, B, D]",
	`{"content":[{"type":"resource_link","uri":"data:image/png;base64,AAAA"}]}`:                                    "[Link to a resource: data:image/png;base64,…]",
	`{"structuredContent":{"z": 9007199254740993, "a": 1.10}}`:                                                     `{"z":9007199254740993,"a":1.10}`,
	`{"content":[{"type":"text","text":"{\"b\": 2, \"a\": 1}"}],"structuredContent":{"a":1,"b":2}}`:                `{"b": 2, "a": 1}`,
	`{"content":[{"type":"text","text":"Hi"}],"structuredContent":{"result":"Hi"}}`:                                "Hi",
	`{"content":[{"type":"text","text":"One"}],"structuredContent":{"ids":[7]}}`:                                   "One\n{\"ids\":[7]}",
	`{"content":[{"type":"text","text":"See"},` + picture + `],"structuredContent":{"content":[` + picture + `]}}`: "See\n[Not shown: image (image/jpg, 12 bytes), which cannot be given to this model here.]\n" + `{"content":[{"type":"image","mimeType":"image/jpg","data":"[as in the content]"}]}`,
}

func TestWhatHasNoFormBecomesAShortText(t *testing.T) {
	t.Parallel()
	for result, want := range results {
		expect.Equal(t, string(result), replyTo(OpenAIChat, result).Elements()[0].Get("content").Text(), want)
	}
}

func TestGeminiGetsAStructuredResultAsAValueIfItWouldReadItRightly(t *testing.T) {
	t.Parallel()
	for result, want := range map[wire.JSON]wire.JSON{
		`{"content":[{"type":"text","text":"{\"a\":1}"}],"structuredContent":{"a":1}}`: `{"a":1}`,
		`{"content":[{"type":"text","text":"One"}],"structuredContent":{"a":1}}`:       `{"text":"One","data":{"a":1}}`,
		`{"structuredContent":{"a":{"$ref":"#/b"}}}`:                                   `"{\"a\":{\"$ref\":\"#/b\"}}"`,
		`{"structuredContent":[9007199254740993]}`:                                     `"[9007199254740993]"`,
	} {
		expect.Equal(t, string(result), replyTo(Gemini, result).Get("parts").Elements()[0].Get("functionResponse", "response", "output"), want)
	}
}

func TestWhatIsTooLargeForTheAPIIsCutOrNamed(t *testing.T) {
	t.Parallel()
	image := base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\n" + strings.Repeat("\x00", 4<<20)))
	if reply := replyTo(Anthropic, `{"content":[{"type":"image","data":`+wire.Quote(image)+`}]}`); !strings.Contains(string(reply), "more than this API takes") {
		t.Errorf("a large image: %.200s", reply)
	}
	text := replyTo(OpenAIResponses, `{"content":[{"type":"text","text":`+wire.Quote(strings.Repeat("é", 6<<20))+`}]}`).Elements()[0].Get("output").Text()
	if len(text) > 10<<20 || !strings.Contains(text, "é\n[The rest is cut") {
		t.Errorf("a long text: %d bytes, ending %q", len(text), text[len(text)-100:])
	}
}
