package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func keyOf(user string) string { return user + "-0123456789abcdef" }

// withUsers gives ana and bo a key each.
func withUsers(config Map) Map {
	config["auth"] = Map{"keys": []Map{{"user": "ana", "key": keyOf("ana")}, {"user": "bo", "key": keyOf("bo")}}}
	return config
}

func joinAs(proxy *harness.Proxy, user string) *peer.Host {
	return proxy.Connect("http", &peer.Host{Revision: legacy, Key: keyOf(user)})
}

// excesses are values just beyond tightLimits, by the limit that each passes.
var (
	tightLimits = Map{"message_size": "8KiB", "depth": 16}
	excesses    = map[string]wire.JSON{
		"limits.message_size": wire.Quote(strings.Repeat("x", 8<<10)),
		"limits.depth":        wire.JSON(strings.Repeat("[", 16) + strings.Repeat("]", 16)),
	}
)

func TestAHostsMessagePastALimitFailsAlone(t *testing.T) {
	each(t, peer.Transports, func(t *testing.T, transport string) {
		server, host := newServer(legacy, nil), &peer.Host{Revision: legacy}
		start(t, only(harness.Entry(t, "stdio", server, nil), tightLimits), transport, host)
		for limit, value := range excesses {
			outcomeOf(host.Call(harness.Context(t), "s__echo", `{"a":`+value+`}`)).fails(t, limit)
		}
		outcomeOf(host.Call(harness.Context(t), "s__echo", `{"a":[[[[`+wire.Quote(strings.Repeat("x", 7<<10))+`]]]]}`)).succeeds(t)
		expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 1)
	})
}

func TestABodyPastTheDefaultSizeIsRefusedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	proxy := serve(t, "http", newServer(modern, nil), nil)
	conn := dial(t, proxy, fmt.Sprintf("POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", 32<<20+1))
	reply, _ := io.ReadAll(conn)
	expect.Says(t, string(reply), "413", "limits.message_size")
}

func TestAServersAnswerPastALimitFailsThatCallAlone(t *testing.T) {
	each(t, peer.Transports, func(t *testing.T, transport string) {
		g := newGate()
		server := newServer(legacy, g.tools())
		server.Tools["excess"] = peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
			// As in the TypeScript SDK's answers, the id comes last.
			r.Send(string(`{"result":{"content":[],"structuredContent":{"a":` + excesses[r.Argument("limit").Text()] + `}},"jsonrpc":"2.0","id":` + r.ID + `}`))
			return silence(r)
		}}
		host := join(harness.Serve(t, only(harness.Entry(t, transport, server, nil), tightLimits)))
		bystander, _ := g.enter(t, host)
		for limit := range excesses {
			outcomeOf(host.Call(harness.Context(t), "s__excess", `{"limit":`+wire.Quote(limit)+`}`)).fails(t, `server "s"`, limit)
		}
		g.open()
		end(t, bystander).succeeds(t)
	})
}

func TestSessionsAreLimitedForEachUserAndInAll(t *testing.T) {
	each(t, []string{"http", "sse", "ws"}, func(t *testing.T, transport string) {
		entry := harness.Entry(t, "stdio", newServer(legacy, nil), nil)
		proxy := harness.Serve(t, withUsers(only(entry, Map{"sessions": 3, "sessions_per_user": 2})))
		connect := func(user string) (*peer.Host, outcome) {
			host := &peer.Host{Revision: legacy, Key: keyOf(user)}
			err := host.Dial(harness.Context(t), transport, proxy.URL+map[string]string{"http": "/mcp", "sse": "/sse", "ws": "/ws"}[transport])
			t.Cleanup(host.Close)
			return host, outcomeOf("", err)
		}
		try := func(user string) outcome {
			_, got := connect(user)
			return got
		}
		first, got := connect("ana")
		got.succeeds(t)
		try("ana").succeeds(t)
		try("ana").fails(t, "HTTP 429", "limits.sessions_per_user")
		try("bo").succeeds(t)
		try("bo").fails(t, "HTTP 429", "limits.sessions;")
		first.Close()
		harness.Eventually(t, "the place is free again", func() bool { return !try("bo").failed })
	})
}

func TestCallsInFlightAreLimitedForEachUserAndServer(t *testing.T) {
	t.Parallel()
	g := newGate()
	server := newServer(legacy, g.tools())
	proxy := harness.Serve(t, withUsers(Map{
		"servers": Map{"s": harness.Entry(t, "http", server, nil), "other": harness.Entry(t, "http", newServer(legacy, nil), nil)},
		"limits":  Map{"calls_per_user": 2, "calls_per_server": 3},
	}))
	ana, bo := joinAs(proxy, "ana"), joinAs(proxy, "bo")
	var running []<-chan outcome
	for _, host := range []*peer.Host{ana, ana, bo} {
		ended, _ := g.enter(t, host)
		running = append(running, ended)
	}
	call(t, ana, "other__echo").fails(t, "limits.calls_per_user")
	call(t, proxy.Connect("http", &peer.Host{Revision: modern, Key: keyOf("ana")}), "other__echo").fails(t, "limits.calls_per_user")
	call(t, bo, "s__echo").fails(t, `server "s"`, "limits.calls_per_server")
	call(t, bo, "other__echo").succeeds(t)
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 3)
	g.open()
	for _, ended := range running {
		end(t, ended).succeeds(t)
	}
	harness.Eventually(t, "the places are free again", func() bool { return !call(t, ana, "s__echo").failed })
}

func TestSubscriptionsAreLimitedForEachHost(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, only(harness.Entry(t, "stdio", newServer(legacy, nil), nil), Map{"subscriptions": 1}))
	host := join(proxy)
	request(t, host, wire.Subscribe, `{"uri":"s+file:///a"}`).succeeds(t)
	request(t, host, wire.Subscribe, `{"uri":"s+file:///b"}`).fails(t, "limits.subscriptions")
	request(t, host, wire.Unsubscribe, `{"uri":"s+file:///a"}`).succeeds(t)
	request(t, host, wire.Subscribe, `{"uri":"s+file:///b"}`).succeeds(t)
	request(t, proxy.Connect("http", &peer.Host{Revision: modern}), wire.Listen,
		`{"notifications":{"resourceSubscriptions":["s+file:///a","s+file:///b"]}}`).fails(t, "limits.subscriptions")
}

// park leaves a modern host's call of s__ask waiting for its answer.
func park(t *testing.T, host *peer.Host) (state wire.JSON) {
	t.Helper()
	result, err := host.Round(harness.Context(t), wire.CallTool, `{"name":"s__ask"}`)
	if err != nil || !wire.NeedsInput(result.Object()) {
		t.Fatalf("got %s, %v; want a question", result, err)
	}
	return result.Get("requestState")
}

func TestParkedCallsAreLimited(t *testing.T) {
	t.Parallel()
	host := &peer.Host{Revision: modern, Capabilities: peer.Interactive}
	start(t, only(harness.Entry(t, "http", newServer(legacy, asking), nil), Map{"parked_calls": 1}), "http", host)
	park(t, host)
	call(t, host, "s__ask").fails(t, "limits.parked_calls")
}

func TestAQuestionThatNobodyAnswersEndsItsCall(t *testing.T) {
	each(t, harness.Eras, func(t *testing.T, era string) {
		over := make(chan struct{})
		server := newServer(legacy, tools{"ask": {Run: func(r *peer.Request) (wire.JSON, error) {
			defer close(over)
			return asking["ask"].Run(r)
		}}})
		host := &peer.Host{Revision: era, Capabilities: peer.Interactive, Answer: func(ctx context.Context, _ string, _ wire.JSON) (wire.JSON, error) {
			<-ctx.Done()
			return "", ctx.Err()
		}}
		start(t, only(harness.Entry(t, "stdio", server, nil), Map{"parked_time": "500ms"}), "http", host)
		if era == legacy {
			call(t, host, "s__ask").fails(t, "limits.parked_time")
			return
		}
		state := park(t, host)
		harness.Receive(t, "the server to stop waiting", over)
		request(t, host, wire.CallTool, `{"name":"s__ask","inputResponses":{},"requestState":`+state+`}`).fails(t, "limits.parked_time")
	})
}

func TestRoundsOfQuestionsAreLimitedOnBothBridges(t *testing.T) {
	eachCase(t, map[string][2]string{"legacy host": {legacy, modern}, "modern host": {modern, legacy}}, func(t *testing.T, eras [2]string) {
		server := newServer(eras[1], tools{"nag": {Run: func(r *peer.Request) (wire.JSON, error) {
			for {
				if _, err := r.Ask(wire.Elicit, question); err != nil {
					return "", err
				}
			}
		}}})
		var asked atomic.Int32
		host := &peer.Host{Revision: eras[0], Capabilities: peer.Interactive, Answer: func(context.Context, string, wire.JSON) (wire.JSON, error) {
			asked.Add(1)
			return `{"action":"decline"}`, nil
		}}
		start(t, only(harness.Entry(t, "stdio", server, nil), Map{"rounds": 3}), "http", host)
		call(t, host, "s__nag").fails(t, "limits.rounds")
		expect.Equal(t, "questions", asked.Load(), 3)
	})
}

func TestARequestThatStopsHalfwayIsCutOff(t *testing.T) {
	const halfBody = " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 100\r\n\r\n{"
	type stall struct {
		limit, text string
		reply       []string
	}
	eachCase(t, map[string]stall{
		"in the headers":       {"header_timeout", "POST /mcp HTTP/1.1\r\nHost: localhost\r\n", nil},
		"in the body":          {"body_timeout", "POST /mcp" + halfBody, []string{"408", "limits.body_timeout"}},
		"in a body not wanted": {"body_timeout", "POST /elsewhere" + halfBody, nil},
		"at the health check":  {"body_timeout", "POST /healthz" + halfBody, nil},
	}, func(t *testing.T, c stall) {
		limits := Map{"header_timeout": "1h", "body_timeout": "1h"}
		limits[c.limit] = "300ms"
		proxy := harness.Serve(t, only(harness.Entry(t, "http", newServer(modern, nil), nil), limits))
		reply, err := io.ReadAll(dial(t, proxy, c.text))
		if errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("the connection stayed open")
		}
		expect.Says(t, string(reply), c.reply...)
	})
}

func TestReadTimeoutsDoNotCutACallThatOutlastsThem(t *testing.T) {
	t.Parallel()
	server := newServer(modern, tools{"slow": {Run: func(*peer.Request) (wire.JSON, error) {
		time.Sleep(3 * time.Second)
		return peer.Text("done"), nil
	}}})
	host := &peer.Host{Revision: modern}
	start(t, only(harness.Entry(t, "http", server, nil), Map{"header_timeout": "2s", "body_timeout": "2s"}), "http", host)
	call(t, host, "s__slow").succeeds(t)
}
