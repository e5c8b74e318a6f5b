package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

var ana = &wire.Caller{User: "ana", Client: "editor", Session: "s-1", Version: wire.LatestLegacy}

func open(t testing.TB, dir string, secrets ...string) *Journal {
	t.Helper()
	j, err := Open(Options{Dir: dir, Settings: Settings{Secrets: secrets}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := j.Close(); err != nil {
			t.Error(err)
		}
	})
	return j
}

func list(t *testing.T, dir string) []Entry {
	t.Helper()
	entries, err := unindexed(dir, Query{})
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

// expect compares the trail with lines of "method server name outcome", which open with "- " for a child of the last that does not.
func expect(t *testing.T, dir string, want ...string) []Entry {
	t.Helper()
	entries := list(t, dir)
	var got []string
	root := ""
	for _, e := range entries {
		line := strings.Join(strings.Fields(strings.Join([]string{e.Method, e.Server, e.Name, e.Outcome}, " ")), " ")
		switch e.Parent {
		case "":
			root = e.ID
		case root:
			line = "- " + line
		default:
			line = "-- " + line
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the trail is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return entries
}

func object(text string) wire.Object { return wire.JSON(text).Object() }

func toolCall(name, arguments string) *wire.Call {
	params := wire.Fields(wire.Field("name", wire.Quote("crm__"+name)), wire.Field("arguments", wire.JSON(arguments)))
	return &wire.Call{ID: wire.NewID(), Method: wire.CallTool, Params: params, Caller: ana}
}

func resolve(call *wire.Call) {
	call.Server, call.Name = "crm", strings.TrimPrefix(call.Params.Get("name").Text(), "crm__")
}

// routed stands for the rest of the chain: it resolves a call, and forwards it to server.
func routed(server wire.HandlerFunc) wire.Handler {
	return wire.HandlerFunc(func(ctx context.Context, call *wire.Call) (wire.Object, error) {
		resolve(call)
		if err := call.Round.Abandoned; err != nil {
			return nil, err
		}
		if err := call.Forwarding(call); err != nil {
			return nil, err
		}
		return server(ctx, call)
	})
}

func replying(result string, err error) wire.HandlerFunc {
	parsed := object(result)
	return func(context.Context, *wire.Call) (wire.Object, error) { return parsed, err }
}

func run(t testing.TB, j *Journal, next wire.Handler, call *wire.Call) wire.Object {
	t.Helper()
	result, err := j.Step(next).Handle(t.Context(), call)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// person is a host that answers questions.
type person func(wire.Question) (wire.Object, error)

func (person) Notify(wire.Notification) {}

func (p person) Ask(_ context.Context, q wire.Question) (wire.Object, error) { return p(q) }

func TestTheStartIsOnRecordBeforeTheServerHearsAndTheEndBeforeTheHost(t *testing.T) {
	dir := t.TempDir()
	call := toolCall("find", "{\n \"id\": 12345678901234567890123, \"price\": 1.50\n}")
	call.Meta = object(`{"traceparent":"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"}`)
	result := run(t, open(t, dir), routed(func(context.Context, *wire.Call) (wire.Object, error) {
		if e := expect(t, dir, "tools/call crm find unknown")[0]; e.DurationMS != nil {
			t.Errorf("a running call has the duration %v", *e.DurationMS)
		}
		return object(`{"content":[]}`), nil
	}), call)
	if result.JSON() != `{"content":[]}` {
		t.Errorf("the result became %s", result.JSON())
	}
	e := expect(t, dir, "tools/call crm find ok")[0]
	got := fmt.Sprint([]string{e.ID, e.User, e.Client, e.Session, e.Protocol, e.TraceID, string(e.Arguments)})
	want := "[" + call.ID + ` ana editor s-1 2025-11-25 4bf92f3577b34da6a3ce929d0e0e4736 {"id":12345678901234567890123,"price":1.50}]`
	if got != want || e.DurationMS == nil {
		t.Errorf("got %s in %v ms, want %s", got, e.DurationMS, want)
	}
}

func TestEachWayToEndHasItsOutcome(t *testing.T) {
	for _, c := range []struct {
		result  string
		err     error
		outcome string
	}{
		{`{"isError":false}`, nil, "ok"},
		{`{"isError":true}`, nil, "tool_error"},
		{"", fmt.Errorf("rule: %w", wire.Denyf("no")), "denied"},
		{"", fmt.Errorf("host: %w", context.Canceled), "cancelled"},
		{"", wire.Failf("down"), "error"},
		{"", context.DeadlineExceeded, "error"},
		{"", wire.Errorf(wire.InvalidParams, "bad"), "error"},
	} {
		dir := t.TempDir()
		if _, err := open(t, dir).Step(routed(replying(c.result, c.err))).Handle(t.Context(), toolCall("x", "")); !errors.Is(err, c.err) {
			t.Errorf("the error %v became %v", c.err, err)
		}
		if e := expect(t, dir, "tools/call crm x "+c.outcome)[0]; c.err != nil && e.Error != c.err.Error() {
			t.Errorf("the error on record is %q, want %q", e.Error, c.err)
		}
	}
}

func TestCallsThatReachNoServerAreRecordedByTheNameGiven(t *testing.T) {
	dir := t.TempDir()
	step := open(t, dir).Step(replying("", wire.Errorf(wire.InvalidParams, "unknown")))
	for _, request := range [][2]string{
		{wire.CallTool, `{"name":"` + strings.Repeat("n", 1<<20) + `"}`},
		{wire.CallTool, `{"name":7,"arguments":[1]}`},
		{wire.ReadResource, `{"uri":"db://ana:hunter2@db/x"}`},
		{wire.Complete, `{"ref":{"type":"ref/prompt","name":"p"}}`},
		{wire.Complete, `{"ref":{"type":"ref/resource","uri":"file:///{x}"}}`},
		{wire.GetPrompt, ``},
	} {
		_, err := step.Handle(t.Context(), &wire.Call{ID: wire.NewID(), Method: request[0], Params: object(request[1]), Caller: ana})
		if wire.Code(err) != wire.InvalidParams {
			t.Errorf("got %v", err)
		}
	}
	expect(t, dir,
		"tools/call "+strings.Repeat("n", longestName)+"… error",
		"tools/call error",
		"resources/read db://ana:[redacted]@db/x error",
		"completion/complete p error",
		"completion/complete file:///{x} error",
		"prompts/get error")
}

func TestArgumentsAreRecordedAsForwarded(t *testing.T) {
	dir := t.TempDir()
	run(t, open(t, dir), wire.HandlerFunc(func(ctx context.Context, call *wire.Call) (wire.Object, error) {
		call.Params = call.Params.With("arguments", `{"n":2}`)
		return routed(replying(`{}`, nil)).Handle(ctx, call)
	}), toolCall("x", `{"n":1}`))
	if got := string(list(t, dir)[0].Arguments); got != `{"n":2}` {
		t.Errorf("got %s", got)
	}
}

func TestAnEarlierForwardingHookStillRefuses(t *testing.T) {
	dir := t.TempDir()
	call := toolCall("x", "")
	call.Forwarding = func(*wire.Call) error { return wire.Denyf("no") }
	if _, err := open(t, dir).Step(routed(replying(`{}`, nil))).Handle(t.Context(), call); err == nil {
		t.Error("the call went through")
	}
	expect(t, dir, "tools/call crm x denied")
}

func TestSecretsReachTheServerButNotTheFiles(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir, "configured-0001")
	arguments := `{"login":{"password":"typed-0002"},"note":"use configured-0001","city":"Recife"}`
	_, err := j.Step(routed(func(_ context.Context, call *wire.Call) (wire.Object, error) {
		return nil, fmt.Errorf("cannot use %s", call.Params.Get("arguments"))
	})).Handle(t.Context(), toolCall("x", arguments))
	if err == nil || !strings.HasSuffix(err.Error(), arguments) {
		t.Errorf("the server said %v", err)
	}
	j.Update(Settings{Secrets: []string{"reloaded-0003"}})
	run(t, j, routed(replying(`{"text":"returned-0004"}`, nil)), toolCall("y", `{"a":"reloaded-0003"}`))
	if kept := journalText(t, dir); strings.Contains(kept, "ed-000") || !strings.Contains(kept, `"city":"Recife"`) {
		t.Errorf("the journal holds\n%s", kept)
	}
}

func TestHugeArgumentsAreCutAndDigested(t *testing.T) {
	dir := t.TempDir()
	arguments := `{"body":"` + strings.Repeat("x", 1<<20) + `","to":"bo"}`
	run(t, open(t, dir), routed(replying(`{}`, nil)), toolCall("send", arguments))
	if e := list(t, dir)[0]; !e.ArgumentsCut || !strings.HasSuffix(string(e.Arguments), `x…","to":"bo"}`) {
		t.Errorf("got %s", e.Arguments)
	}
	if kept := journalText(t, dir); len(kept) > 16<<10 || !strings.Contains(kept, digestOf(t, dir, arguments)) {
		t.Errorf("the journal holds %d bytes, or lacks the digest", len(kept))
	}
}

func TestOnlyAValidTraceparentGivesATraceID(t *testing.T) {
	const trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	for traceparent, want := range map[string]string{
		"00-" + trace + "-" + span + "-01":      trace,
		"01-" + trace + "-" + span + "-00-more": trace,
		"00-" + trace + "-" + span + "-01-more": "",
		"ff-" + trace + "-" + span + "-01":      "",
		"00-" + trace + "-0000000000000000-01":  "",
		"00-" + trace + "-" + span:              "",

		"00-" + strings.ToUpper(trace) + "-" + span + "-01":  "",
		"00-" + strings.Repeat("0", 32) + "-" + span + "-01": "",
	} {
		if got := traceID(traceparent); got != want {
			t.Errorf("%s gives %q, want %q", traceparent, got, want)
		}
	}
}

// BenchmarkStep is the whole cost of a call's two records, writes included.
func BenchmarkStep(b *testing.B) {
	small := `{"content":[{"type":"text","text":"Ana Souza, Recife, 3 open orders"}]}`
	large := `{"content":[{"type":"text","text":"` + strings.Repeat("x", 1<<20) + `"}]}`
	arguments := `{"query":"customers in Recife with open orders","limit":20,"password":"hunter2"}`
	for _, c := range []struct{ name, arguments, result string }{
		{"small", arguments, small},
		{"1MiB result", arguments, large},
		{"1MiB arguments", large, small},
	} {
		b.Run(c.name, func(b *testing.B) {
			step := open(b, b.TempDir(), "configured-secret-0001", "configured-secret-0002").Step(routed(replying(c.result, nil)))
			call := toolCall("find", c.arguments)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := step.Handle(b.Context(), call); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
