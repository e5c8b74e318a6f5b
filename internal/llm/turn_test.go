package llm

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

var turns = []struct {
	format Format
	turn   wire.JSON
	want   string
}{
	{OpenAIChat, `{"role":"assistant","content":"Hi","tool_calls":null,"function_call":null,"refusal":null}`, ``},
	{OpenAIChat, `{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"a","arguments":""}},{"id":2,"function":{"name":"b","arguments":{"n":9007199254740993}}},
		{"function":{"name":"c","arguments":"{\"cut"}},null,{"id":"5","type":"custom","function":null,"custom":{"name":"d","input":"text"}},{"id":"6","function":{"name":"e","arguments":"null"}}]}`,
		`1 a {}|2 b {"n":9007199254740993}| c {"cut|  {}|5 d text|6 e {}|`},
	{OpenAIResponses, `[]`, ``},
	{OpenAIResponses, `[{"type":"reasoning","id":"rs","summary":[]},{"type":"mcp_call","name":"x","arguments":"{}"},{"type":"message","content":[]},
		{"type":"function_call","id":"fc","call_id":"1","name":"a","arguments":"{\"b\":1}","status":null}]`, `1 a {"b":1}|`},
	{Anthropic, `{"role":"assistant","content":"Hi"}`, ``},
	{Anthropic, `{"id":"msg","type":"message","role":"assistant","stop_reason":"tool_use","content":[{"type":"thinking","thinking":"","signature":"s"},
		{"type":"server_tool_use","id":"s","name":"web_search","input":{}},{"type":"mcp_tool_use","id":"m","name":"x","input":{}},
		{"type":"tool_use","id":"1","name":"a","input":{"z":1,"a":2}},{"type":"tool_use","id":"2","name":"b","input":[1]}]}`, `1 a {"z":1,"a":2}|2 b [1]|`},
	{Gemini, `{"role":"model"}`, ``},
	{Gemini, `{"parts":[{"text":"Hm","thought":true},{"functionCall":{"name":"a"},"thoughtSignature":"c2ln"},{"executableCode":{"code":"1"}}]}`, ` a {}|`},
	{Gemini, `{"role":"model","parts":[{"text":"Hi","function_call":null},{"text":null,"function_call":{"id":null,"name":"a","args":{"b":1}}}]}`, ` a {"b":1}|`},
}

func TestCallsAreFoundInTurnsAsProvidersGiveThem(t *testing.T) {
	t.Parallel()
	for _, c := range turns {
		calls, err := c.format.Adapt(listing()).Calls(c.turn)
		expect.Equal(t, "the error", err, nil)
		expect.Equal(t, string(c.turn), strings.Join(each(calls, func(c Call) string { return c.ID + " " + c.Tool + " " + c.Arguments + "|" }), ""), c.want)
	}
}

func TestWhatIsNotTheFormatsTurnIsAnErrorRatherThanNoCalls(t *testing.T) {
	t.Parallel()
	for _, f := range formats {
		wrong := []wire.JSON{`{}`, `"a"`, `null`, `{"choices":[]}`, `{"output":[]}`, `{"candidates":[]}`, `{"role":"user","content":"Hi"}`, `{"content":{"parts":[]}}`, `[1]`}
		for _, other := range formats {
			if other != f {
				wrong = append(wrong, turnOf(other, "a", wire.Empty))
			}
		}
		for _, turn := range append(wrong, `[`+turnOf(OpenAIChat, "a", wire.Empty)+`]`) {
			if _, err := f.Adapt(listing()).Calls(turn); err == nil || !strings.Contains(err.Error(), string(f)+" takes") {
				t.Errorf("%s, %s: got %v", f, turn, err)
			}
		}
	}
}

type toolFunc func(name string) wire.Object

func (toolFunc) Tools(context.Context) (*wire.Listing, error)         { return listing(), nil }
func (f toolFunc) Call(_ context.Context, name, _ string) wire.Object { return f(name) }

func TestCallsRunSixteenAtATimeAndReturnInOrder(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		calls := make([]Call, 40)
		for i := range calls {
			calls[i].Tool = fmt.Sprint(i)
		}
		var begun atomic.Int64
		tools := toolFunc(func(name string) wire.Object {
			time.Sleep(time.Hour / time.Duration(begun.Add(1)))
			return wire.Fields(word("name", name))
		})
		go func() {
			synctest.Wait()
			expect.Equal(t, "calls at once", begun.Load(), 16)
		}()
		for i, result := range (Limits{}).Run(t.Context(), tools, calls) {
			expect.Equal(t, "the result", result.Get("name").Text(), calls[i].Tool)
		}
	})
}

func TestACancelledTurnBeginsNoMoreCalls(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	results := Limits{Calls: 1}.Run(ctx, toolFunc(func(string) wire.Object { cancel(); return wire.Object{} }), make([]Call, 3))
	expect.Equal(t, "failures", fmt.Sprint(each(results, func(r wire.Object) bool { return r.Get("isError") == wire.True })), "[false true true]")
}
