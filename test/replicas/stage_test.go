package replicas

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const (
	stageCapabilities = `{"elicitation":{},"extensions":{"` + wire.TasksExtension + `":{}}}`
	whoQuestion       = `{"message":"Who?","requestedSchema":{"type":"object","properties":{"name":{"type":"string"}}}}`
)

// stage is the servers that the tests of routing share. Each has the same tools.
type stage struct {
	servers map[string]*peer.Server
	// gates has a channel for each name that the tool hold is called with, and tasks a *stageTask for each id.
	gates, tasks sync.Map
	// listens gets each subscriptions/listen that follows a task.
	listens chan *peer.Request
}

func stageKey(user string) string { return "the-key-on-the-stage-of-" + user }

// newStage also returns the config, in which the tool sure needs its user's yes.
func newStage(t testing.TB) (*stage, harness.Map) {
	s, entries := &stage{servers: map[string]*peer.Server{}, listens: make(chan *peer.Request, 16)}, harness.Map{}
	add := func(name, revision, transport, isolation string) {
		s.servers[name] = &peer.Server{
			Revision:     revision,
			Capabilities: `{"tools":{"listChanged":true},"tasks":{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}},"extensions":{"` + wire.TasksExtension + `":{}}}`,
			Tools: map[string]peer.Tool{
				"echo": peer.Echo, "ask": {Run: askTwice}, "hold": {Run: s.hold}, "where": {Run: nameConnection}, "sure": {Run: askAndNameConnection},
				"job": {Members: `{"execution":{"taskSupport":"required"}}`, Run: s.createTask},
			},
			Methods: map[string]peer.Handler{wire.GetTask: s.serveTask, wire.CancelTask: s.serveTask, wire.UpdateTask: s.serveTask, wire.TaskResult: s.serveTask, wire.Listen: s.listen},
		}
		entries[name] = harness.Entry(t, transport, s.servers[name], harness.Map{"isolation": isolation})
	}
	add("old", wire.LatestLegacy, "http", "user")
	add("new", wire.Modern, "http", "auto")
	add("process", wire.Modern, "stdio", "shared")
	add("kept", wire.LatestLegacy, "http", "session")
	add("socket", wire.Modern, "ws", "session")
	var keys []harness.Map
	for _, user := range []string{"ana", "bob", "cy"} {
		keys = append(keys, harness.Map{"user": user, "key": stageKey(user)})
	}
	return s, harness.Map{
		"servers": entries, "auth": harness.Map{"keys": keys},
		"policy": harness.Map{"rules": []harness.Map{{"name": "sure", "when": `name.endsWith("sure")`, "action": "confirm"}}},
	}
}

func nameConnection(r *peer.Request) (wire.JSON, error) { return peer.Text("on " + r.Conn.ID), nil }

func askAndNameConnection(r *peer.Request) (wire.JSON, error) {
	if _, err := r.Ask(wire.Elicit, whoQuestion); err != nil {
		return "", err
	}
	return nameConnection(r)
}

// askTwice answers with the two names that it is told.
func askTwice(r *peer.Request) (wire.JSON, error) {
	var names []string
	for range 2 {
		answer, err := r.Ask(wire.Elicit, whoQuestion)
		if err != nil {
			return "", err
		}
		names = append(names, answer.Get("content", "name").Text())
	}
	return peer.Text(strings.Join(names, " and ")), nil
}

// gate gets a call of hold when it begins. A send lets that end.
func (s *stage) gate(name string) chan *peer.Request {
	gate, _ := s.gates.LoadOrStore(name, make(chan *peer.Request))
	return gate.(chan *peer.Request)
}

func (s *stage) hold(r *peer.Request) (wire.JSON, error) {
	gate := s.gate(r.Argument("gate").Text())
	r.Progress(1, "held")
	select {
	case gate <- r:
	case <-r.Context.Done():
	}
	select {
	case <-gate:
		return peer.Text("let go"), nil
	case <-r.Context.Done():
		return "", peer.ErrSilence
	}
}

// holding is the params of a call of hold. One that has progress is answered with a stream.
func holding(server, gate string, progress bool) wire.JSON {
	params := `{"name":"` + wire.JSON(server) + `__hold","arguments":{"gate":` + wire.Quote(gate) + `}`
	if progress {
		params += `,"_meta":{"progressToken":1}`
	}
	return params + "}"
}

// stageHost answers each question with its user's name.
func stageHost(era, user string) *peer.Host {
	return &peer.Host{
		Revision: era, Key: stageKey(user), Capabilities: stageCapabilities,
		Answer: func(context.Context, string, wire.JSON) (wire.JSON, error) {
			return `{"action":"accept","content":{"name":` + wire.Quote(user) + `}}`, nil
		},
	}
}

// hostAt is a stageHost whose requests all go to one replica.
func hostAt(t testing.TB, replica *harness.Proxy, era, user string) *peer.Host {
	t.Helper()
	return join(t, "http", replica.URL, stageHost(era, user))
}

// said is a result's text, or the error.
func said(result wire.JSON, err error) string {
	if err != nil {
		return "error: " + err.Error()
	} else if result.Get("isError") == wire.True {
		return "tool error: " + peer.TextOf(result)
	}
	return peer.TextOf(result)
}

// says fails the test unless the text holds every part.
func says(t testing.TB, what string, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("%s: got %v, want %q in it", what, got, part)
		}
	}
}

// paused calls a tool as a modern host, and returns the params of the retry that answers its nth question.
func paused(t testing.TB, host *peer.Host, tool string, n int) wire.JSON {
	t.Helper()
	params := wire.Fields(wire.Field("name", wire.Quote(tool)))
	for range n {
		result, err := host.Round(harness.Context(t), wire.CallTool, params.JSON())
		answers := result.Get("inputRequests").Object()
		if len(answers) != 1 {
			t.Fatalf("%s asked nothing: %s", tool, said(result, err))
		}
		answers[0].Value, _ = host.Answer(t.Context(), "", "")
		params = params.With("inputResponses", answers.JSON()).With("requestState", result.Get("requestState"))
	}
	return params.JSON()
}

// rawSession is a legacy session whose every request the test writes, and aims at a replica.
type rawSession struct {
	t       testing.TB
	client  *http.Client
	key, id string
}

func openSession(t testing.TB, client *http.Client, owner *harness.Proxy, key, revision string) rawSession {
	t.Helper()
	s := rawSession{t: t, client: client, key: key}
	response := s.send(owner, http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":`+wire.Quote(revision)+`,"capabilities":{"elicitation":{}}}}`) //nolint:bodyclose // send does
	if s.id = response.Header.Get(wire.HeaderSession); s.id == "" {
		t.Fatalf("no session: %s", whole(response))
	}
	return s
}

// send takes headers as names and values in turn.
func (s rawSession) send(to *harness.Proxy, method string, body wire.JSON, headers ...string) *http.Response {
	s.t.Helper()
	request, _ := http.NewRequestWithContext(harness.Context(s.t), method, to.URL+"/mcp", strings.NewReader(string(body)))
	headers = append(headers, "Authorization", "Bearer "+s.key, wire.HeaderSession, s.id)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.client.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// post returns the status and the body.
func (s rawSession) post(to *harness.Proxy, body wire.JSON) string {
	s.t.Helper()
	return whole(s.send(to, http.MethodPost, body)) //nolint:bodyclose // send does
}

type streamEvent struct{ ID, Data string }

// stream returns a function that gives a response's next event, or an empty one at its end.
func (s rawSession) stream(to *harness.Proxy, method string, body wire.JSON, headers ...string) (next func() streamEvent, hangUp func() error) {
	s.t.Helper()
	response := s.send(to, method, body, headers...) //nolint:bodyclose // send does
	events := wire.NewEventReader(response.Body)
	return func() streamEvent {
		event, err := events.Next(1 << 20)
		for err == nil && event.Data == "" {
			event, err = events.Next(1 << 20)
		}
		if err != nil {
			return streamEvent{}
		}
		return streamEvent{events.LastID, event.Data}
	}, response.Body.Close
}

func whole(response *http.Response) string {
	body, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(body)
}

func toolCall(params wire.JSON) wire.JSON {
	return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":` + params + `}`
}

var echoCall = toolCall(`{"name":"new__echo","arguments":{"word":"seven"}}`)
