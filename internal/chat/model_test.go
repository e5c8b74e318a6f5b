package chat

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/llm"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// NewModel contacts nothing, so the providers' own URLs are safe here.
func TestTheKeyGoesOnlyWhereItWasMeantToGo(t *testing.T) {
	const local = "http://127.0.0.1:1/v1"
	for _, c := range []struct{ name, usualKey, urlVariable, baseURL, keyVariable, want, refusal string }{
		{name: "the provider", usualKey: "usual", want: "usual"},
		{name: "the provider, spelt out", usualKey: "usual", baseURL: openAIURL, want: "usual"},
		{name: "the provider without TLS", usualKey: "usual", baseURL: "http://api.openai.com/v1"},
		{name: "another host", usualKey: "usual", baseURL: local},
		{name: "a local server", baseURL: local},
		{name: "the environment's pair", usualKey: "usual", urlVariable: local, want: "usual"},
		{name: "a gateway's key and the provider", usualKey: "usual", urlVariable: local, baseURL: openAIURL},
		{name: "a chosen key", usualKey: "usual", baseURL: local, keyVariable: "CHOSEN", want: "chosen"},
		{name: "no key", refusal: "set OPENAI_API_KEY"},
		{name: "a key in place of a name", baseURL: local, keyVariable: "sk-secret", refusal: "name of a variable"},
		{name: "a key in the URL", baseURL: "http://a:sk-secret@127.0.0.1:1", refusal: "no credentials"},
		{name: "a broken key", usualKey: "sk-secret\nmore", refusal: "no header can carry"},
		{name: "no scheme", baseURL: "localhost:11434", refusal: "http or https"},
	} {
		t.Setenv("OPENAI_API_KEY", c.usualKey)
		t.Setenv("OPENAI_BASE_URL", c.urlVariable)
		t.Setenv("CHOSEN", "chosen\n")
		m, err := NewModel(Endpoint{Format: llm.OpenAIChat, BaseURL: c.baseURL, KeyVariable: c.keyVariable})
		if err != nil && (c.refusal == "" || !strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "sk-secret")) {
			t.Errorf("%s: %v", c.name, err)
		} else if err == nil && (m.key != c.want || c.refusal != "") {
			t.Errorf("%s: the key is %q, want %q or the refusal %q", c.name, m.key, c.want, c.refusal)
		}
	}
}

func TestGeminisVersionCanBeChosen(t *testing.T) {
	for version, want := range map[string]string{"": "v1", "beta": "v1beta", "v1alpha": "v1alpha"} {
		t.Setenv("GOOGLE_GENAI_API_VERSION", version)
		if got := gemini.path("models/m"); got != want+"/models/m:generateContent" {
			t.Errorf("%q: the path is %s", version, got)
		}
	}
}

func TestThePauseIsWhatTheAPIAsksFor(t *testing.T) {
	t.Parallel()
	for want, r := range map[time.Duration]response{
		7 * time.Second:        {header: http.Header{"Retry-After": {"7"}}},
		250 * time.Millisecond: {header: http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}},
		30 * time.Second:       {header: http.Header{"Retry-After": {"Mon, 01 Jan 2001 00:00:30 GMT"}, "Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}}},
		0:                      {header: http.Header{"Retry-After": {"Mon, 01 Jan 2001 00:00:30 GMT"}}},
		1e9 * time.Second:      {header: http.Header{"Retry-After": {"1e30"}}},
		12 * time.Second:       {body: `{"error":{"details":[{},{"retryDelay":"12s"}]}}`},
	} {
		if got := r.pause(0); got != want {
			t.Errorf("%v %s: got %v, want %v", r.header, r.body, got, want)
		}
	}
	for _, text := range []string{"", "soon", "-1", "NaN"} {
		if got := (response{header: http.Header{"Retry-After": {text}}}).pause(3); got.Truncate(time.Second) != 8*time.Second {
			t.Errorf("%q: the fourth pause is %v", text, got)
		}
	}
}

func TestAnUnfinishedReplyIsKnownInEachFormat(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		format llm.Format
		body   wire.JSON
		want   string
	}{
		{llm.OpenAIChat, `{"choices":[{"message":{"content":"a"},"finish_reason":"length"}]}`, "cut off"},
		{llm.OpenAIChat, `{"choices":[{"message":{"refusal":"no"},"finish_reason":"stop"}]}`, "refusal"},
		{llm.OpenAIResponses, `{"output":[],"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"}}`, "cut off"},
		{llm.OpenAIResponses, `{"output":[],"status":"incomplete","incomplete_details":{"reason":"content_filter"}}`, "content_filter"},
		{llm.Anthropic, `{"content":[],"stop_reason":"max_tokens"}`, "cut off"},
		{llm.Anthropic, `{"content":[],"stop_reason":"model_context_window_exceeded"}`, "context_window"},
		{llm.Gemini, `{"candidates":[{"finishReason":"MAX_TOKENS"}]}`, "cut off"},
		{llm.Gemini, `{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`, "MALFORMED_FUNCTION_CALL"},
		{llm.Gemini, `{"promptFeedback":{"blockReason":"SAFETY"}}`, "SAFETY"},
	} {
		if err := dialects[c.format].read(c.body).unfinished(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.body, err, c.want)
		}
	}
}
