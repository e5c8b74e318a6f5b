package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const question = `{"message":"Go on?","requestedSchema":{"type":"object","properties":{}}}`

// asking has one tool, named ask, which answers with the action that the host took.
var asking = tools{"ask": {Run: func(r *peer.Request) (wire.JSON, error) {
	answer, err := r.Ask(wire.Elicit, question)
	return peer.Text(answer.Get("action").Text()), err
}}}

func TestConcurrentPOSTsWithOneIDEachGetTheirOwnAnswer(t *testing.T) {
	t.Parallel()
	g := newGate()
	server := newServer(legacy, nil)
	server.Methods = methods{wire.CallTool: g.method}
	s := openSession(t, serve(t, "stdio", server, nil), "{}")
	var responses []response
	for i := range 4 {
		responses = append(responses, s.post(t, callText("s__echo", fmt.Sprintf(`,"arguments":{"n":"call-%d"}`, i))))
		g.await(t)
	}
	g.open()
	for i, r := range responses {
		text := r.text(t)
		expect.Says(t, text, `"id":1`, fmt.Sprint("call-", i))
		expect.Equal(t, "answers", strings.Count(text, `"result"`), 1)
	}
}

func TestAHostWithNoGETStreamIsAskedOnItsCallsStream(t *testing.T) {
	each(t, harness.Eras, func(t *testing.T, era string) {
		s := openSession(t, serve(t, "stdio", newServer(era, asking), nil), `{"elicitation":{}}`)
		stream := s.post(t, callText("s__ask", ""))
		asked := wire.JSON(strings.TrimSpace(strings.TrimPrefix(stream.line(t, wire.Elicit), "data:")))
		s.post(t, `{"jsonrpc":"2.0","id":`+string(asked.Get("id"))+`,"result":{"action":"decline"}}`)
		expect.Says(t, stream.text(t), `"text":"decline"`)
	})
}

func TestALooseAcceptHeaderAndATrailingSlashAreServed(t *testing.T) {
	t.Parallel()
	s := openSession(t, serve(t, "stdio", newServer(legacy, nil), nil), "{}")
	s.address += "/"
	for _, accept := range []string{"", "*/*", "application/json", "text/event-stream", "Application/JSON;q=0.9"} {
		s.header.Set("Accept", accept)
		expect.Says(t, s.post(t, callText("s__echo", `,"arguments":{"served":1}`)).text(t), "served")
	}
}

func TestSilentStreamsGetAComment(t *testing.T) {
	t.Parallel()
	proxy := serve(t, "stdio", newServer(legacy, newGate().tools()), nil)
	s := openSession(t, proxy, "{}")
	for _, stream := range []response{
		s.post(t, callText("s__wait", "")),
		send(t, http.MethodGet, s.address, "", s.header),
		send(t, http.MethodGet, proxy.URL+"/sse", "", nil),
	} {
		stream.line(t, "data:")
		for !strings.HasPrefix(stream.line(t, ":"), ":") {
		}
	}
}

func TestProgressAfterTheResultIsDropped(t *testing.T) {
	each(t, harness.Eras, func(t *testing.T, era string) {
		g := newGate()
		e, host := newEar(era)
		serve(t, "stdio", newServer(legacy, g.tools()), nil).Connect("ws", host)
		ctx, ended := harness.Context(t), make(chan outcome, 1)
		go func() {
			ended <- outcomeOf(host.Request(ctx, wire.CallTool, `{"name":"s__wait","_meta":{"progressToken":"p"}}`))
		}()
		r := g.await(t)
		r.Progress(1, "in time")
		g.open()
		end(t, ended).succeeds(t)
		r.Progress(2, "late")
		// This answer follows the late progress on both links.
		call(t, host, "s__echo").succeeds(t)
		expect.Equal(t, "progress notices", e.count(wire.Progress), 1)
	})
}

func TestArgumentsResultsAndErrorsAreForwardedAsGiven(t *testing.T) {
	t.Parallel()
	s := openSession(t, serve(t, "stdio", newServer(legacy, tools{
		"structured": {Run: func(*peer.Request) (wire.JSON, error) { return `{"structuredContent":{"n":9007199254740993}}`, nil }},
		"broken": {Run: func(*peer.Request) (wire.JSON, error) {
			return "", &wire.Error{Code: 7, Message: "no", Data: `{"why":[1.0]}`}
		}},
	}), nil), "{}")
	expect.Says(t, s.post(t, callText("s__echo", "")).text(t), `"text":""`)
	expect.Says(t, s.post(t, callText("s__echo", `,"arguments":{}`)).text(t), `"text":"{}"`)
	expect.Says(t, s.post(t, callText("s__structured", "")).text(t), `"result":{"structuredContent":{"n":9007199254740993}}`)
	expect.Says(t, s.post(t, callText("s__broken", "")).text(t), `"code":7`, `"data":{"why":[1.0]}`)
}

// large makes a list longer than a socket's buffers. A list is cached, so it costs a busy machine less than a result.
var large = peer.Tool{Members: `{"description":` + wire.Quote(strings.Repeat("x", 8<<20)) + `}`}

const listText = `{"jsonrpc":"2.0","id":2,"method":"tools/list"}`

// openSocket is a legacy host on a WebSocket that reads only when its test does.
func openSocket(t *testing.T, proxy *harness.Proxy, messages ...string) *websocket.Conn {
	t.Helper()
	socket, opened, err := websocket.DefaultDialer.DialContext(harness.Context(t), "ws"+strings.TrimPrefix(proxy.URL, "http")+"/ws", nil)
	if err != nil {
		t.Fatal(err)
	}
	_ = opened.Body.Close()
	t.Cleanup(func() { _ = socket.Close() })
	_ = socket.SetReadDeadline(time.Now().Add(harness.Patience))
	for _, message := range append([]string{initializeText("{}")}, messages...) {
		if err := socket.WriteMessage(websocket.TextMessage, []byte(message)); err != nil {
			t.Fatal(err)
		}
	}
	return socket
}

func TestAHostThatStopsReadingLosesNoticesButNotItsAnswerAndSlowsNobody(t *testing.T) {
	apart(t, []string{"http", "ws"}, func(t *testing.T, transport string) {
		// 32 MiB is well beyond the proxy's backlog and the sockets' buffers together.
		const notices, size = 128, 256 << 10
		flooded := make(chan struct{})
		proxy := serve(t, "stdio", newServer(legacy, tools{"flood": {Run: func(r *peer.Request) (wire.JSON, error) {
			defer close(flooded)
			for i := range int64(notices) {
				r.Progress(i, strings.Repeat("x", size))
			}
			return peer.Text("the end"), nil
		}}}), Map{"isolation": "shared"})
		flood := callText("s__flood", `,"_meta":{"progressToken":1}`)
		var next func() string
		if transport == "http" {
			stream := openSession(t, proxy, "{}").post(t, flood)
			next = func() string { return stream.line(t, "data: ") }
		} else {
			socket := openSocket(t, proxy, flood)
			next = func() string {
				_, frame, err := socket.ReadMessage()
				if err != nil {
					t.Fatal(err)
				}
				return string(frame)
			}
		}
		harness.Receive(t, "the proxy to take all that the server sends", flooded)
		call(t, join(proxy), "s__echo").succeeds(t)

		kept := 0
		for !strings.Contains(next(), "the end") {
			kept++
		}
		if kept > notices*3/4 {
			t.Errorf("%d of %d notices were kept for a host that did not read", kept, notices)
		}
	})
}

func TestAHostThatLeavesAnswersUnreadIsRefusedUntilItReadsThem(t *testing.T) {
	server := newServer(legacy, tools{"large": large})
	proxy := harness.Serve(t, only(harness.Entry(t, "stdio", server, nil), Map{"message_size": "9MiB"}))
	other := join(proxy)
	call(t, other, "s__echo").succeeds(t)
	s := openSession(t, proxy, "{}")
	// Without a stream, the headers say that the answer is being written.
	s.header.Set("Accept", "application/json")
	var unread []response
	for range 3 {
		unread = append(unread, s.post(t, listText))
	}
	small := callText("s__echo", `,"arguments":{"served":1}`)
	expect.Says(t, s.post(t, small).text(t), "has not read", "limits.message_size")
	call(t, other, "s__echo").succeeds(t)
	for _, r := range unread {
		r.text(t)
	}
	harness.Eventually(t, "the host is served again", func() bool { return strings.Contains(s.post(t, small).text(t), "served") })
}

func TestAnIdleSessionExpiresWithItsProcessAndOneWithAStreamDoesNot(t *testing.T) {
	t.Parallel()
	g := newGate()
	g.open()
	entry := harness.Entry(t, "stdio", newServer(legacy, g.tools()), Map{"isolation": "session"})
	proxy := harness.Serve(t, only(entry, Map{"session_idle": "3s"}))
	awaitReadiness(t, proxy, http.StatusOK)
	listening := join(proxy)
	idle := openSession(t, proxy, "{}")
	expect.Says(t, idle.post(t, callText("s__wait", "")).text(t), "done")
	harness.Receive(t, "the idle session's process to end", g.await(t).Conn.Done())
	expect.Equal(t, "status", idle.post(t, pingText).status, http.StatusNotFound)
	request(t, listening, wire.Ping, "").succeeds(t)
}
