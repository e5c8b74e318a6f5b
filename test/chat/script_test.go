package chat

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestTheLoopRunsInEachFormatAndKeepsTheModelsTurnVerbatim(t *testing.T) {
	t.Parallel()
	// The turn stands at TURN in the first reply.
	for format, c := range map[string]struct{ turn, first, last wire.JSON }{
		"openai-chat": {
			`{"role":"assistant","reasoning_content":"hm\u00e9","tool_calls":[{"id":"c","type":"function","function":{"name":"s__echo","arguments":"{\"n\":9007199254740993}"}}]}`,
			`{"choices":[{"message":TURN}]}`, `{"choices":[{"message":{"role":"assistant","content":"Done."}}]}`,
		},
		"openai-responses": {
			`{"type":"reasoning","id":"r","summary":[],"encrypted_content":"abc"},{"type":"function_call","call_id":"c","name":"s__echo","arguments":"{\"n\":9007199254740993}"}`,
			`{"error":null,"output":[TURN]}`, `{"output":[{"type":"message","content":[{"type":"output_text","text":"Done."}]}]}`,
		},
		"anthropic": {
			`[{"type":"thinking","thinking":"hm","signature":"abc"},{"type":"tool_use","id":"c","name":"s__echo","input":{"n":9007199254740993}}]`,
			`{"content":TURN,"stop_reason":"tool_use"}`, `{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"Done."}]}`,
		},
		"gemini": {
			`{"role":"model","parts":[{"functionCall":{"name":"s__echo","args":{"n":9007199254740993}},"thoughtSignature":"YWJj"}]}`,
			`{"candidates":[{"content":TURN}]}`, `{"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"Done."}]}}]}`,
		},
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			site, _ := newSite(t, wire.Modern)
			m := newModel(t, status(200, wire.JSON(strings.Replace(string(c.first), "TURN", string(c.turn), 1))), status(200, c.last))
			if got := site.Run(m.args("--format", format, "--yes", "--system", "Be kind", "Count", "them")...); got.Code != 0 || got.Stdout != "Done.\n" {
				t.Fatalf("got %+v", got)
			}
			body, header := m.request(t, 1)
			before, after, _ := strings.Cut(string(body), string(c.turn))
			expect.Says(t, before, "Count them")
			expect.Says(t, after, "9007199254740993", "s__other")
			expect.Says(t, string(body), "Be kind")
			if header.Get("Authorization") != "" {
				t.Error("a key was sent that was meant for the provider")
			}
			if trail := site.Trail(); len(trail) != 1 || trail[0].Get("client").Text() != "patchbay-chat" || trail[0].Get("outcome").Text() != "ok" {
				t.Errorf("the trail has %s", trail)
			}
		})
	}
}

func TestAPromptComesFromStdinAndOthersTextStaysText(t *testing.T) {
	t.Parallel()
	site, _ := newSite(t, wire.Modern)
	for want, words := range map[string][]string{"user:the log": nil, "user:Explain: \nthe log": {"Explain:", "-"}} {
		m := newModel(t, calls("no\x1b[2Jtool {\x1b"), says("a\x1b]0;title\a\nb"))
		cmd := site.Command(harness.Context(t), m.args(append(words, "--yes")...)...)
		var notes strings.Builder
		cmd.Stdin, cmd.Stderr = strings.NewReader("the log\n"), &notes
		answer, err := cmd.Output()
		if err != nil || string(answer) != "a\\x1b]0;title\\a\nb\n" || m.said(t, 0) != want || strings.Contains(notes.String(), "\x1b") {
			t.Errorf("got %q, %v for %q, with the notes %q", answer, err, m.said(t, 0), &notes)
		}
	}
}

func TestAToolThatAppearsIsOfferedInTheNextRound(t *testing.T) {
	t.Parallel()
	site, server := newSite(t, wire.Modern)
	server.SetTool("unlock", peer.Tool{Run: func(*peer.Request) (wire.JSON, error) {
		server.SetTool("fresh", peer.Echo)
		return peer.Text("unlocked"), nil
	}})
	var m *model
	m = newModel(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := m.request(t, m.asked()-1); strings.Contains(string(body.Get("tools")), "s__fresh") {
			says("Seen.")(w, r)
		} else {
			calls("s__unlock {}")(w, r)
		}
	})
	if got := site.Run(m.args("--yes", "--max-rounds", "500", "Go")...); got.Stdout != "Seen.\n" {
		t.Errorf("got %+v", got)
	}
}

func TestNothingRunsUnaskedAndRoundsAreBounded(t *testing.T) {
	t.Parallel()
	site, server := newSite(t, wire.Modern)
	m := newModel(t, calls("s__echo {}"))
	got := site.Run(m.args("Go")...)
	if expect.Says(t, got.Stderr, "s__echo", "no terminal", "--yes"); got.Code != 1 || server.Received(wire.CallTool) != 0 {
		t.Errorf("got %+v after %d calls", got, server.Received(wire.CallTool))
	}
	got = site.Run(m.args("--yes", "--max-rounds", "3", "Go")...)
	if expect.Says(t, got.Stderr, "round 3", "--max-rounds"); got.Code != 1 || got.Stdout != "" || server.Received(wire.CallTool) != 2 || m.asked() != 4 {
		t.Errorf("got %+v after %d calls and %d requests", got, server.Received(wire.CallTool), m.asked())
	}
}

func TestSamplingNeedsAYesOfItsOwn(t *testing.T) {
	t.Parallel()
	for _, era := range harness.Eras {
		site, _ := newSite(t, era)
		m := newModel(t, calls(sampling), says("Done."))
		if got := site.Run(m.args("--yes", "Go")...); got.Stdout != "Done.\n" || m.asked() != 2 || !strings.HasPrefix(m.said(t, 1), "user:Go") {
			t.Errorf("%s: got %+v after %d requests", era, got, m.asked())
		}
		m = newModel(t, calls(sampling), says("In short"), says("Done."))
		site.Run(m.args("--yes", "--allow-sampling", "--max-tokens", "900", "Go")...)
		if body, _ := m.request(t, 1); m.said(t, 1) != "system:Be brief|user:Sum up" || body.Get("tools") != "" || body.Get("max_completion_tokens") != "50" {
			t.Errorf("%s: the model was asked %s", era, body)
		}
		expect.Says(t, m.said(t, 2), `{"role":"assistant","content":{"type":"text","text":"In short"},"model":"scripted-1","stopReason":"endTurn"}`)
	}
}

func TestSamplingIsBounded(t *testing.T) {
	t.Parallel()
	site, _ := newSite(t, wire.Modern)
	m := newModel(t, calls(sampling, sampling, sampling), says("Done."))
	site.Run(m.args("--yes", "--allow-sampling", "--max-rounds", "2", "Go")...)
	if m.asked() != 4 {
		t.Fatalf("the model was asked %d times, want 2 rounds and 2 samples", m.asked())
	}
	expect.Says(t, m.said(t, 3), "--max-rounds")
}

func TestABusyAPIIsAskedAgainNoSoonerThanItSays(t *testing.T) {
	t.Parallel()
	site, _ := newSite(t, wire.Modern)
	times := make(chan time.Time, 2)
	timed := func(step http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			times <- time.Now()
			step(w, r)
		}
	}
	m := newModel(t, status(529, "", "Retry-After", "0"), status(503, "", "Retry-After", "Mon, 01 Jan 2001 00:00:00 GMT"),
		timed(status(429, "", "Retry-After", "1")), timed(says("Done.")))
	if got := site.Run(m.args("Go")...); got.Stdout != "Done.\n" {
		t.Fatalf("got %+v", got)
	}
	if refused, again := <-times, <-times; again.Sub(refused) < time.Second {
		t.Errorf("it asked again after %v", again.Sub(refused))
	}
}

func TestAFailureNamesItsCauseAndNeverTheKey(t *testing.T) {
	t.Parallel()
	elsewhere := newModel(t, says("Followed."))
	for want, c := range map[string]struct {
		step     http.HandlerFunc
		requests int
	}{
		"401 Unauthorized (bad key [key]); check the key in OPENAI_API_KEY": {status(401, `{"error":{"message":"bad key sk-secret"}}`), 1},

		"(no such model); check --model": {status(404, `{"error":"no such model"}`), 1},
		"is not valid JSON":              {status(200, `<html>`), 1},
		"not in the format openai-chat":  {status(200, `{"content":[]}`), 1},
		"broke off":                      {status(200, `{"choices":`, "Content-Length", "99"), 1},
		"raise --max-tokens":             {status(200, `{"choices":[{"finish_reason":"length","message":{"content":"Half"}}]}`), 1},
		"redirects are not followed":     {status(307, "", "Location", elsewhere.url), 1},
		"it did so 6 times":              {status(429, "", "Retry-After", "0"), 6},
		"a wait of 1h0m0s":               {status(429, "", "Retry-After", "3600"), 1},
		"(pay up)":                       {status(429, `{"error":{"code":"insufficient_quota","message":"pay up"}}`), 1},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			site, _ := newSite(t, wire.Modern)
			m := newModel(t, c.step)
			got := site.Run(m.args("--key-env", "OPENAI_API_KEY", "--log-level", "debug", "Go")...)
			if expect.Says(t, got.Stderr, want); got.Code != 1 || got.Stdout != "" || strings.Contains(got.Stderr, "sk-secret") || m.asked() != c.requests || elsewhere.asked() > 0 {
				t.Errorf("got %+v after %d requests", got, m.asked())
			}
			if _, header := m.request(t, 0); header.Get("Authorization") != "Bearer sk-secret" {
				t.Errorf("the request had %v", header)
			}
		})
	}
}

func TestASilentModelAndAWrongCallAreNamed(t *testing.T) {
	t.Parallel()
	site, _ := newSite(t, wire.Modern)
	m := newModel(t, hangs)
	for _, c := range []struct {
		args, want string
		code       int
	}{
		{"--timeout 200ms Go", "raise --timeout", 1},
		{"--profile lean Go", `no profile "lean"`, 1},
		{"--format bard Go", "openai-responses", 2},
		{"--model= Go", "--model", 2},
		{"--max-rounds 0 Go", "more than zero", 2},
		{"", "the prompt is empty", 2},
	} {
		if got := site.Run(m.args(strings.Fields(c.args)...)...); got.Code != c.code || !strings.Contains(got.Stderr, c.want) {
			t.Errorf("%s: got %+v", c.args, got)
		}
	}
}

func TestTheToolsOfARunningProxyAreUsedWithItsKey(t *testing.T) {
	t.Parallel()
	const key = "a-key-that-is-long-enough-0123456789"
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"echo": peer.Echo}}
	remote := harness.Serve(t, harness.Map{
		"servers": harness.Map{"s": harness.Entry(t, "http", server, nil)},
		"auth":    harness.Map{"keys": []harness.Map{{"user": "ana", "key": key}}},
	})
	site := harness.NewSite(t, nil)
	site.Env = []string{"PATCHBAY_KEY=" + key, "BROWSER=none"}
	m := newModel(t, calls(`s__echo {"a":1}`), says("Done."))
	if got := site.Run(m.args("--url", remote.URL+"/mcp", "--yes", "Go")...); got.Code != 0 {
		t.Fatalf("got %+v", got)
	}
	expect.Says(t, m.said(t, 1), `tool:{"a":1}`)
	if trail := remote.Trail(); len(trail) != 1 || trail[0].Get("user").Text() != "ana" {
		t.Errorf("the remote trail has %s", trail)
	}
}
