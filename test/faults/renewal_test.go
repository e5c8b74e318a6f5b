package faults

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestACallThatMayHaveRunIsNotSentAgain(t *testing.T) {
	refusal := func(status int, body string) func(http.ResponseWriter, wire.JSON) {
		return func(w http.ResponseWriter, message wire.JSON) {
			w.WriteHeader(status)
			flush(w, strings.ReplaceAll(body, "ID", string(message.Get("id"))))
		}
	}
	eachCase(t, map[string]func(http.ResponseWriter, wire.JSON){
		"dropped connection": func(http.ResponseWriter, wire.JSON) { panic(http.ErrAbortHandler) },
		"half an answer":     refusal(http.StatusOK, `{"jsonrpc":"2.0","id":ID,"resu`),
		"empty answer":       refusal(http.StatusOK, ""),
		"500":                refusal(http.StatusInternalServerError, "the session store failed"),
		"502":                refusal(http.StatusBadGateway, "<html>Bad Gateway</html>"),
		"503":                refusal(http.StatusServiceUnavailable, ""),
		"400 from the tool":  refusal(http.StatusBadRequest, `{"jsonrpc":"2.0","id":ID,"error":{"code":-32602,"message":"Paid, but checkout session 7 has no address"}}`),
		"404 from the tool":  refusal(http.StatusNotFound, `{"jsonrpc":"2.0","id":ID,"error":{"code":-32602,"message":"Paid, but customer 7 is unknown"}}`),
		"400 in plain words": refusal(http.StatusBadRequest, `{"detail":"no mail was sent"}`),
	}, func(t *testing.T, reply func(http.ResponseWriter, wire.JSON)) {
		var runs [2]atomic.Int32
		servers := Map{}
		for i, era := range harness.Eras {
			server := newServer(era, nil)
			server.Wrap = intercept(wire.CallTool, func(w http.ResponseWriter, _ *http.Request, message wire.JSON) bool {
				if message.Get("params", "name").Text() != "whoami" {
					return false
				}
				runs[i].Add(1)
				reply(w, message)
				return true
			})
			servers[era] = harness.Entry(t, "http", server, nil)
		}
		host := join(harness.Serve(t, Map{"servers": servers}))
		for i, era := range harness.Eras {
			// This leaves an idle connection, on which an HTTP client is most ready to try again.
			call(t, host, era+"__echo").succeeds(t)
			call(t, host, era+"__whoami").fails(t)
			call(t, host, era+"__echo").succeeds(t)
			expect.Equal(t, "runs on "+era, runs[i].Load(), 1)
		}
	})
}

func TestAForgottenSessionIsRenewedOnceForAllWaitingCalls(t *testing.T) {
	eachCase(t, map[string]int{"404": http.StatusNotFound, "400": http.StatusBadRequest}, func(t *testing.T, code int) {
		const calls = 8
		var forgotten atomic.Value
		var refused atomic.Int32
		together, server := make(chan struct{}), newServer(legacy, nil)
		server.Wrap = func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if forgotten.Load() != r.Header.Get(wire.HeaderSession) {
					next.ServeHTTP(w, r)
					return
				}
				if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), wire.CallTool) && refused.Add(1) == calls {
					close(together)
				}
				select {
				case <-together:
				case <-r.Context().Done():
				}
				http.Error(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No valid session ID"}}`, code)
			})
		}
		host := join(serve(t, "http", server, nil))
		forgotten.Store(call(t, host, "s__whoami").succeeds(t))
		handshakes := server.Received(wire.Initialize)
		var waiting []<-chan outcome
		for range calls {
			waiting = append(waiting, begin(t, host, "s__echo"))
		}
		for _, ended := range waiting {
			end(t, ended).succeeds(t)
		}
		expect.Equal(t, "new handshakes", server.Received(wire.Initialize)-handshakes, 1)
		expect.Equal(t, "calls that ran", server.Received(wire.CallTool), calls+1)
	})
}

func TestANewConnectionGetsTheSubscriptionsAndLogLevelOfTheLostOne(t *testing.T) {
	const uri = "file:///notes"
	eachLink(t, func(t *testing.T, l link) {
		server := newServer(l.era, tools{"level": {Run: func(r *peer.Request) (wire.JSON, error) {
			return peer.Text(r.Conn.Level() + r.Params.Get("_meta").Get(wire.MetaLogLevel).Text()), nil
		}}})
		e, host := newEar(legacy)
		serve(t, l.transport, server, nil).Connect("http", host)
		request(t, host, wire.SetLevel, `{"level":"debug"}`).succeeds(t)
		request(t, host, wire.Subscribe, `{"uri":"s+`+uri+`"}`).succeeds(t)
		expect.Equal(t, "level", call(t, host, "s__level").succeeds(t), "debug")

		lost := server.Conns()
		for _, c := range lost {
			c.Close()
		}
		// No call prompts this: a host that only listens must not go deaf.
		harness.Eventually(t, "the subscription is restored", func() bool {
			return slices.ContainsFunc(server.Conns(), func(c *peer.Conn) bool { return !slices.Contains(lost, c) && c.Subscribed(uri) })
		})
		if l.era == legacy {
			harness.Eventually(t, "the level is restored", func() bool {
				return slices.ContainsFunc(server.Conns(), func(c *peer.Conn) bool { return c.Subscribed(uri) && c.Level() == "debug" })
			})
		}
		harness.Eventually(t, "an update reaches the host", func() bool {
			server.Announce(wire.ResourceUpdated, uri)
			return e.count(wire.ResourceUpdated) > 0
		})
		expect.Equal(t, "level", call(t, host, "s__level").succeeds(t), "debug")
	})
}

func TestAServerThatForgetsEverySessionFailsTheCall(t *testing.T) {
	t.Parallel()
	server := newServer(legacy, nil)
	forget := func(w http.ResponseWriter, r *http.Request, _ wire.JSON) bool {
		http.NotFound(w, r)
		return true
	}
	server.Wrap = func(next http.Handler) http.Handler {
		return intercept(wire.CallTool, forget)(intercept(wire.Ping, forget)(next))
	}
	call(t, join(serve(t, "http", server, nil)), "s__echo").fails(t, `server "s"`)
	if handshakes := server.Received(wire.Initialize); handshakes > 5 {
		t.Errorf("one call cost %d handshakes", handshakes)
	}
}

func TestAServerWithNoSessionsAndNoGETStreamWorks(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		message := wire.JSON(body)
		result, known := map[string]wire.JSON{
			wire.Initialize: `{"protocolVersion":"2025-03-26","capabilities":{"tools":{}},"serverInfo":{"name":"bare","version":"1"}}`,
			listTools:       `{"tools":[{"name":"hello","inputSchema":{"type":"object"}}]}`,
			wire.CallTool:   peer.Text("hello"),
		}[message.Get("method").Text()]
		switch {
		case r.Method != http.MethodPost || r.Header.Get(wire.HeaderSession) != "":
			w.WriteHeader(http.StatusMethodNotAllowed)
		case message.Get("id") == "":
			w.WriteHeader(http.StatusAccepted)
		case !known:
			w.WriteHeader(http.StatusBadRequest)
		default:
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, message.Get("id"), result)
		}
	}))
	t.Cleanup(server.Close)
	proxy := harness.Serve(t, only(Map{"url": server.URL}, nil))
	for _, era := range harness.Eras {
		expect.Equal(t, "answer", call(t, proxy.Connect("http", &peer.Host{Revision: era}), "s__hello").succeeds(t), "hello")
	}
}
