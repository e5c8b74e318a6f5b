//go:build unix

package faults

import (
	"context"
	"net/http"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// terminate sends SIGTERM, and returns once the host's new calls are refused.
func terminate(t *testing.T, proxy *harness.Proxy, host *peer.Host) {
	t.Helper()
	expect.Must(t, proxy.Process.Signal(syscall.SIGTERM))
	harness.Eventually(t, "new calls are refused", func() bool { return call(t, host, "s__echo").failed })
	call(t, host, "s__echo").fails(t, "shutting down", "did not run")
}

func TestSIGTERMLetsCallsFinishAndExitsWithZero(t *testing.T) {
	eachLink(t, func(t *testing.T, l link) {
		g := newGate()
		server := newServer(legacy, g.tools())
		e, host := newEar(l.era)
		proxy := start(t, only(harness.Entry(t, "http", server, nil), Map{"shutdown_grace": "1h"}), l.transport, host)
		var listening <-chan outcome
		if l.era == modern {
			listening = e.listen(t, host)
		}
		running, _ := g.enter(t, host)
		terminate(t, proxy, host)
		if l.transport != "stdio" {
			expect.Equal(t, "/readyz", status(t, proxy, "/readyz"), http.StatusServiceUnavailable)
			expect.Equal(t, "/healthz", status(t, proxy, "/healthz"), http.StatusOK)
			expect.Equal(t, "a new session", send(t, http.MethodPost, proxy.URL+"/mcp", initializeText("{}"), nil).status, http.StatusServiceUnavailable)
		}
		g.open()
		expect.Equal(t, "answer", end(t, running).succeeds(t), "done")
		if listening != nil {
			end(t, listening).succeeds(t)
		}
		expect.Equal(t, "exit code", proxy.Wait(), 0)
		harness.Eventually(t, "the server's sessions are deleted", func() bool { return len(server.Conns()) == 0 })
	})
}

func TestACallThatOutlastsTheGraceStillGetsAnAnswer(t *testing.T) {
	eachLink(t, func(t *testing.T, l link) {
		g, host := newGate(), &peer.Host{Revision: l.era}
		proxy := start(t, only(harness.Entry(t, "stdio", newServer(legacy, g.tools()), nil), Map{"shutdown_grace": "200ms"}), l.transport, host)
		running, _ := g.enter(t, host)
		expect.Must(t, proxy.Process.Signal(syscall.SIGTERM))
		end(t, running).fails(t, `server "s"`, "limits.shutdown_grace")
		expect.Equal(t, "exit code", proxy.Wait(), 0)
	})
}

func TestASecondSignalEndsTheGrace(t *testing.T) {
	t.Parallel()
	g, host := newGate(), &peer.Host{Revision: legacy}
	proxy := start(t, only(harness.Entry(t, "stdio", newServer(legacy, g.tools()), nil), Map{"shutdown_grace": "1h"}), "http", host)
	running, _ := g.enter(t, host)
	terminate(t, proxy, host)
	expect.Must(t, proxy.Process.Signal(os.Interrupt))
	end(t, running).fails(t, `server "s"`)
	expect.Equal(t, "exit code", proxy.Wait(), 0)
}

func TestAQuestionCanBeAnsweredDuringTheGrace(t *testing.T) {
	eachCase(t, map[string][2]string{
		"legacy": {legacy, legacy}, "legacy host, modern server": {legacy, modern}, "modern host, legacy server": {modern, legacy},
	}, func(t *testing.T, eras [2]string) {
		asked, decided := make(chan struct{}), make(chan struct{})
		decide := sync.OnceFunc(func() { close(decided) })
		defer decide()
		host := &peer.Host{Revision: eras[0], Capabilities: peer.Interactive, Answer: func(context.Context, string, wire.JSON) (wire.JSON, error) {
			close(asked)
			<-decided
			return `{"action":"decline"}`, nil
		}}
		proxy := start(t, only(harness.Entry(t, "stdio", newServer(eras[1], asking), nil), Map{"shutdown_grace": "1h"}), "http", host)
		running := begin(t, host, "s__ask")
		harness.Receive(t, "the question", asked)
		terminate(t, proxy, host)
		decide()
		expect.Equal(t, "answer", end(t, running).succeeds(t), "decline")
		expect.Equal(t, "exit code", proxy.Wait(), 0)
	})
}

func TestStreamsEndInGoodOrderAtShutdown(t *testing.T) {
	t.Parallel()
	proxy := serve(t, "stdio", newServer(legacy, nil), nil)
	s, socket := openSession(t, proxy, "{}"), openSocket(t, proxy)
	streams := []response{send(t, http.MethodGet, s.address, "", s.header), send(t, http.MethodGet, proxy.URL+"/sse", "", nil)}
	_, _, err := socket.ReadMessage()
	expect.Must(t, err)
	expect.Must(t, proxy.Process.Signal(syscall.SIGTERM))
	for _, stream := range streams {
		stream.text(t)
	}
	for err == nil {
		_, _, err = socket.ReadMessage()
	}
	if !websocket.IsCloseError(err, websocket.CloseGoingAway) {
		t.Errorf("the socket ended with %v", err)
	}
	expect.Equal(t, "exit code", proxy.Wait(), 0)
}

func TestAHostThatStopsReadingDoesNotHoldUpTheShutdown(t *testing.T) {
	apart(t, []string{"http", "ws"}, func(t *testing.T, transport string) {
		server := newServer(legacy, tools{"large": large})
		proxy := harness.Serve(t, only(harness.Entry(t, "stdio", server, nil), Map{"shutdown_grace": "200ms"}))
		call(t, join(proxy), "s__echo").succeeds(t)
		if transport == "http" {
			s := openSession(t, proxy, "{}")
			s.header.Set("Accept", "application/json")
			s.post(t, listText)
		} else {
			socket := openSocket(t, proxy, listText)
			for range 2 {
				_, _, err := socket.NextReader()
				expect.Must(t, err)
			}
		}
		expect.Must(t, proxy.Process.Signal(syscall.SIGTERM))
		expect.Equal(t, "exit code", proxy.Wait(), 0)
	})
}

func TestSIGTERMDoesNotWaitForAServerThatIsStarting(t *testing.T) {
	each(t, peer.Transports, func(t *testing.T, transport string) {
		g, server := newGate(), newServer(legacy, nil)
		server.Methods = methods{wire.Initialize: g.method}
		proxy := serve(t, transport, server, nil)
		g.await(t)
		expect.Must(t, proxy.Process.Signal(syscall.SIGTERM))
		expect.Equal(t, "exit code", proxy.Wait(), 0)
	})
}
