package plugins

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// server answers as a call's arguments say.
func server(revision string) *peer.Server {
	const times = `"createdAt":"2026-01-01T00:00:00Z","lastUpdatedAt":"2026-01-01T00:00:00Z"`
	// A task's id is its result.
	state := func(id wire.JSON) wire.JSON { return `{"taskId":` + id + `,"status":"completed",` + times + `}` }
	return &peer.Server{
		Revision:     revision,
		Capabilities: `{"tools":{},"tasks":{"requests":{"tools":{"call":{}}}},"extensions":{"` + wire.TasksExtension + `":{}}}`,
		Tools: map[string]peer.Tool{
			"echo":  peer.Echo,
			"reply": {Run: func(r *peer.Request) (wire.JSON, error) { return r.Argument("with"), nil }},
			"fail":  {Run: func(r *peer.Request) (wire.JSON, error) { return "", wire.ParseErrorObject(r.Argument("with")) }},
			"ask": {Run: func(r *peer.Request) (wire.JSON, error) {
				answer, err := r.Ask(wire.Elicit, r.Argument("with"))
				return peer.Text(answer.Get("content", "heard").Text() + r.Argument("also").Text()), err
			}},
			"job": {Members: `{"execution":{"taskSupport":"optional"}}`, Run: func(r *peer.Request) (wire.JSON, error) {
				task := state(wire.Quote(string(r.Argument("with"))))
				if revision == wire.Modern {
					return task.Object().With("resultType", `"task"`).JSON(), nil
				}
				return `{"task":` + task + `}`, nil
			}},
		},
		Methods: map[string]peer.Handler{
			wire.TaskResult: func(r *peer.Request) (wire.JSON, error) { return wire.JSON(r.Params.Get("taskId").Text()), nil },
			wire.GetTask: func(r *peer.Request) (wire.JSON, error) {
				id := r.Params.Get("taskId")
				return state(id).Object().With("result", wire.JSON(id.Text())).JSON(), nil
			},
		},
	}
}

// servers returns one of each name. Those named old are of the legacy era.
func servers(t *testing.T, names ...string) harness.Map {
	entries := harness.Map{}
	for _, name := range names {
		entries[name] = harness.Entry(t, "http", server(cmp.Or(map[string]string{"old": wire.LatestLegacy}[name], wire.Modern)), nil)
	}
	return entries
}

// newHost answers a question with its message.
func newHost(revision string) *peer.Host {
	return &peer.Host{
		Revision: revision, Name: "desk", Capabilities: `{"elicitation":{"form":{}},"extensions":{"` + wire.TasksExtension + `":{}}}`,
		Answer: func(_ context.Context, _ string, params wire.JSON) (wire.JSON, error) {
			return `{"action":"accept","content":{"heard":` + params.Get("message") + `}}`, nil
		},
	}
}

// call returns the text of a tool's result or of its error.
func call(t *testing.T, host *peer.Host, tool string, arguments wire.JSON) string {
	result, err := host.Call(harness.Context(t), tool, arguments)
	if err != nil {
		return "error: " + err.Error()
	}
	return peer.TextOf(result)
}

// rewrite is the order to replace a message's body with text.
func rewrite(text string) wire.JSON { return `{"rewrite":` + wire.Quote(text) + `}` }

// result is a tool's result with an order for the plugin.
func result(text string, order wire.JSON) wire.JSON {
	return peer.Text(text).Object().With("on_result", order).JSON()
}

func question(order wire.JSON) wire.JSON {
	return `{"message":"a word","requestedSchema":{"type":"object","properties":{}},"on_question":` + order + `}`
}

// pidOf asks the plugin that guards a server.
func pidOf(t *testing.T, host *peer.Host, server string) int {
	t.Helper()
	text := call(t, host, server+"__echo", `{"on_request":"self"}`)
	match := regexp.MustCompile(`pid=(\d+)`).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no process id in %q", text)
	}
	pid, _ := strconv.Atoi(match[1])
	return pid
}

// entry returns the last entry of the trail that holds text.
func entry(t *testing.T, trail []wire.JSON, text string) (found wire.JSON) {
	t.Helper()
	for _, e := range trail {
		if strings.Contains(string(e), text) {
			found = e
		}
	}
	if found == "" {
		t.Fatalf("the trail lacks %s", text)
	}
	return found
}

func contains[S ~string](t *testing.T, got S, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(got), part) {
			t.Errorf("got %.2000s\nwant it to hold %s", got, part)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
