package team

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// The tests here are of what a host keeps and brings back: task ids, tickets and sessions.

// twoKeys gives Ana a second key, with no group.
func twoKeys() object {
	return keys(member("ana", "sales"), member("bob", "sales"), object{"user": "ana", "key": keyOf("ana-at-home")})
}

func atHome(era string) *peer.Host { return &peer.Host{Revision: era, Key: keyOf("ana-at-home")} }

func TestATaskOfAHiddenToolIsUnknown(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		const extension = `"extensions":{"` + wire.TasksExtension + `":{}}`
		const state = `"taskId":"own","status":"working","createdAt":"2026-01-01T00:00:00Z","lastUpdatedAt":"2026-01-01T00:00:00Z"`
		created, params := wire.JSON(`{"resultType":"task",`+state+`}`), named("crm__job")
		if era == legacy {
			created, params = `{"task":{`+state+`}}`, `{"name":"crm__job","task":{}}`
		}
		crm := &peer.Server{
			Revision: era, Capabilities: `{"tools":{},"tasks":{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}},` + extension + `}`,
			Tools:   map[string]peer.Tool{"job": {Members: `{"execution":{"taskSupport":"required"}}`, Run: fixed(created)}},
			Methods: map[string]peer.Handler{wire.GetTask: fixed(`{` + state + `}`)},
		}
		entry := harness.Entry(t, "http", crm, object{"groups": []string{"sales"}, "tools": object{}})
		config := object{"auth": twoKeys(), "servers": object{"crm": entry}, "profiles": object{"calm": object{"tools": object{"deny": []string{"*job"}}}}}
		proxy := harness.Serve(t, config)
		with := func(key, path string) *host {
			return enter(t, proxy, path, &peer.Host{Revision: era, Key: key, Capabilities: `{` + extension + `}`})
		}
		ana := with(keyOf("ana"), "/mcp")
		result := ana.request(wire.CallTool, params)
		task := `{"taskId":` + cmp.Or(result.Get("taskId"), result.Get("task", "taskId")) + `}`
		expect.Equal(t, "the status", ana.request(wire.GetTask, task).Get("status").Text(), "working")

		unknown := with(keyOf("bob"), "/mcp").refusal(wire.GetTask, task)
		expect.Mentions(t, "another user's refusal", unknown, "-32602")
		check := func(what string, h *host) {
			expect.Equal(t, what, h.refusal(wire.GetTask, task), unknown)
			expect.Equal(t, what+", cancelling", h.refusal(wire.CancelTask, task), unknown)
			if era == legacy {
				expect.Equal(t, what+", the result", h.refusal(wire.TaskResult, task), unknown)
				expect.Equal(t, what+", the list", h.request(wire.ListTasks, "").Get("tasks"), "[]")
			}
		}
		check("in a profile without the tool", with(keyOf("ana"), "/mcp/calm"))
		check("at the server alone, in that profile", with(keyOf("ana"), "/servers/crm/mcp?profile=calm"))
		check("with a key outside the group", with(atHome(era).Key, "/mcp"))
		expect.Equal(t, "polls that reached the server", crm.Received(wire.GetTask), 1)
		if era == legacy {
			expect.Equal(t, "tasks that the key with the group still lists", len(ana.request(wire.ListTasks, "").Get("tasks").Elements()), 1)
		}

		entry["tools"] = object{"deny": []string{"job"}}
		reload(t, proxy, config)
		check("after a reload", ana)
	})
}

func TestATicketDoesNotOpenWhatIsHidden(t *testing.T) {
	eras(t, func(t *testing.T, serverEra string) {
		crm := &peer.Server{Revision: serverEra, Tools: map[string]peer.Tool{"ask": {Run: func(r *peer.Request) (wire.JSON, error) {
			_, err := r.Ask(wire.Elicit, `{"message":"Sure?","requestedSchema":{"type":"object","properties":{}}}`)
			return peer.Text("the figures"), err
		}}}}
		entry := harness.Entry(t, "http", crm, object{"groups": []string{"sales"}})
		config := object{"auth": twoKeys(), "servers": object{"crm": entry}, "profiles": object{"none": object{"servers": []string{}}}}
		proxy := harness.Serve(t, config)
		with := func(key, path string) *host {
			return enter(t, proxy, path, &peer.Host{Revision: modern, Key: key, Capabilities: peer.Interactive})
		}
		ana := with(keyOf("ana"), "/mcp")
		retry := func() wire.JSON {
			round, err := ana.Round(harness.Context(t), wire.CallTool, named("crm__ask"))
			expect.Must(t, err)
			answers := wire.Fields(wire.Field(round.Get("inputRequests").Object()[0].Name, `{"action":"accept","content":{}}`))
			return named("crm__ask").Object().With("requestState", round.Get("requestState")).With("inputResponses", answers.JSON()).JSON()
		}
		expect.Equal(t, "the answer to its owner", peer.TextOf(ana.request(wire.CallTool, retry())), "the figures")
		expect.Mentions(t, "another user", with(keyOf("bob"), "/mcp").refusal(wire.CallTool, retry()), "-32602")
		expect.Mentions(t, "another profile", with(keyOf("ana"), "/mcp/none").refusal(wire.CallTool, retry()), "-32602")
		expect.Mentions(t, "a key outside the group", with(atHome(modern).Key, "/mcp").refusal(wire.CallTool, retry()), "-32602")

		// A parked call is in flight, and those finish under the config that they began with.
		if serverEra == modern {
			held := retry()
			entry["groups"] = []string{"hr"}
			reload(t, proxy, config)
			expect.Mentions(t, "after a reload", ana.refusal(wire.CallTool, held), "-32602")
		}
	})
}

func TestASessionServesOnlyTheRightsThatBeganIt(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, object{
		"auth": twoKeys(), "profiles": object{"all": object{}},
		"servers": object{"crm": harness.Entry(t, "http", shop(legacy, "crm", "find"), object{"groups": []string{"sales"}})},
	})
	session := join(t, proxy, legacy, "ana", "/mcp").Session()
	status := func(key, path string) int {
		header := http.Header{"Authorization": {"Bearer " + key}, wire.HeaderSession: {session}}
		return send(t, http.DefaultClient, http.MethodPost, proxy.URL+path, header, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"crm__find"}}`).status
	}
	expect.Equal(t, "its own key", status(keyOf("ana"), "/mcp"), http.StatusOK)
	expect.Equal(t, "another user", status(keyOf("bob"), "/mcp"), http.StatusNotFound)
	expect.Equal(t, "a key outside the group", status(atHome(legacy).Key, "/mcp"), http.StatusNotFound)
	expect.Equal(t, "another profile", status(keyOf("ana"), "/mcp/all"), http.StatusNotFound)
}

func TestAReloadEndsTheStreamsOfAKeyThatItRemovesOrChanges(t *testing.T) {
	t.Parallel()
	crm := shop(legacy, "crm", "find")
	config := object{
		"auth":    keys(member("ana", "sales"), member("bob"), member("cy", "sales")),
		"servers": object{"crm": harness.Entry(t, "ws", crm, nil)},
	}
	proxy := harness.Serve(t, config)
	ended := map[string]<-chan struct{}{}
	var listens []<-chan error
	for _, user := range []string{"bob", "cy"} {
		for _, path := range []string{"/sse", "/ws"} {
			ended[user+path] = join(t, proxy, legacy, user, path).Done()
		}
		ended[user+" GET"] = openStream(t, proxy, user)
		listens = append(listens, join(t, proxy, modern, user, "/mcp").follow())
	}
	ana := []*host{join(t, proxy, legacy, "ana", "/mcp"), join(t, proxy, legacy, "ana", "/sse"), join(t, proxy, legacy, "ana", "/ws"), join(t, proxy, modern, "ana", "/mcp")}
	for _, h := range ana {
		h.list(wire.Tools)
		h.follow()
	}

	config["auth"] = keys(member("ana", "sales"), member("cy"))
	reload(t, proxy, config)
	for what, done := range ended {
		harness.Receive(t, "the end of "+what, done)
	}
	for _, listen := range listens {
		_ = harness.Receive(t, "the end of a listen", listen) // with a closing result or without
	}
	expect.Equal(t, "Bob's next request", turnedAway(t, proxy, "bob", "/mcp").Status, http.StatusUnauthorized)
	crm.SetTool("add", peer.Echo)
	for _, h := range ana {
		h.await(toolsChanged, 1)
	}
}

// openStream opens the GET stream of a new session. The channel is closed when that ends.
func openStream(t *testing.T, proxy *harness.Proxy, user string) <-chan struct{} {
	header := http.Header{"Authorization": {"Bearer " + keyOf(user)}, "Accept": {"text/event-stream"}}
	header.Set(wire.HeaderSession, send(t, http.DefaultClient, http.MethodPost, proxy.URL+"/mcp", header, initialize).header.Get(wire.HeaderSession))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, proxy.URL+"/mcp", nil)
	expect.Must(t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // the goroutine does
	expect.Must(t, err)
	expect.Equal(t, "the stream's status", response.StatusCode, http.StatusOK)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
	}()
	return ended
}

func TestARemovedKeyGetsNoMoreOfACallInFlight(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		arrived, release := make(chan struct{}, 1), make(chan struct{})
		crm := &peer.Server{Revision: legacy, Tools: map[string]peer.Tool{"tail": {Run: func(r *peer.Request) (wire.JSON, error) {
			r.Progress(1, "before")
			arrived <- struct{}{}
			<-release
			r.Progress(2, "after")
			return peer.Text("after"), nil
		}}}}
		config := object{"auth": staff(), "servers": object{"crm": harness.Entry(t, "http", crm, nil)}}
		proxy := harness.Serve(t, config)
		bob := join(t, proxy, era, "bob", "/mcp")
		ended := bob.start(wire.CallTool, `{"name":"crm__tail","_meta":{"progressToken":1}}`)
		harness.Receive(t, "the call", arrived)
		bob.await(wire.Progress, 1)
		config["auth"] = keys(member("ana"))
		reload(t, proxy, config)
		close(release)
		if harness.Receive(t, "the end of the call's stream", ended) == nil {
			t.Error("the removed key got the result")
		}
		expect.Omits(t, "progress", strings.Join(bob.heard(wire.Progress), "\n"), "after")
	})
}
