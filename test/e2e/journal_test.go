package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// trail returns some members of each entry, as one line an entry.
func trail(site *harness.Site, members ...string) (rows []string) {
	for _, entry := range site.Trail() {
		if entry.Get("method").Text() == "auth/refuse" {
			continue
		}
		var cells []string
		for _, member := range members {
			cells = append(cells, entry.Get(member).Text())
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	return rows
}

// holding is a server whose tool reports that it runs, and answers once it is released.
func holding() (server *peer.Server, running, release chan struct{}) {
	server, running, release = signing("s"), make(chan struct{}, 1), make(chan struct{})
	server.Tools["hold"] = peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
		running <- struct{}{}
		select {
		case <-release:
			return peer.Text("released"), nil
		case <-r.Context.Done():
			return "", peer.ErrSilence
		}
	}}
	return server, running, release
}

// The proxy is killed at each point, so it has no chance to catch up on its writing.
func TestACallIsOnRecordBeforeItIsForwardedAndItsOutcomeBeforeItIsAnswered(t *testing.T) {
	t.Parallel()
	for _, era := range harness.Eras {
		for point, want := range map[string]string{"forwarded": "s hold unknown", "answered": "s hold ok"} {
			t.Run(era+"/"+point, func(t *testing.T) {
				t.Parallel()
				server, running, release := holding()
				proxy := harness.Serve(t, only(t, "http", server))
				host, ctx, ended := proxy.Connect("ws", &peer.Host{Revision: era}), harness.Context(t), make(chan error, 1)
				go func() {
					_, err := host.Call(ctx, "s__hold", "{}")
					ended <- err
				}()
				harness.Receive(t, "the tool to run", running)
				if point == "answered" {
					listed(t, "the trail meanwhile", trail(proxy.Site, "outcome"), "unknown")
					close(release)
					expect.Must(t, harness.Receive(t, "the answer", ended))
				}
				expect.Must(t, proxy.Process.Kill())
				proxy.Wait()
				listed(t, "the trail", trail(proxy.Site, "server", "name", "outcome"), want)
			})
		}
	}
}

func TestTheTrailTellsWhoCalledWhatAndHowItEnded(t *testing.T) {
	t.Parallel()
	for _, era := range harness.Eras {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			server, running, _ := holding()
			server.Revision = era
			server.Tools["echo"] = peer.Echo
			server.Tools["fail"] = peer.Tool{Run: fixed(`{"content":[],"isError":true}`)}
			server.Tools["break"] = peer.Tool{Run: func(*peer.Request) (wire.JSON, error) { return "", wire.Errorf(4711, "broken") }}
			server.Tools["ask"] = peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
				_, err := r.Ask(wire.Elicit, `{"message":"Sure?","requestedSchema":{"type":"object","properties":{}}}`)
				return peer.Text("asked"), err
			}}
			proxy := harness.Serve(t, only(t, "http", server))
			host := proxy.Connect("http", &peer.Host{Revision: era, Name: "desk", Capabilities: `{"elicitation":{}}`,
				Answer: func(context.Context, string, wire.JSON) (wire.JSON, error) { return `{"action":"decline"}`, nil }})

			const arguments, trace = `{"n":9007199254740993,"password":"open sesame"}`, "0af7651916cd43dd8448eb211c80319c"
			echoed := request(t, host, wire.CallTool, `{"name":"s__echo","arguments":`+arguments+`,"_meta":{"traceparent":"00-`+trace+`-b7ad6b7169203331-01"}}`)
			expect.Equal(t, "what the server got", peer.TextOf(echoed), arguments)
			call(t, host, "s__fail")
			expect.Equal(t, "the server's code", refusal(t, host, wire.CallTool, named("s__break")).Code, 4711)
			expect.Equal(t, "the code for an unknown name", refusal(t, host, wire.CallTool, named("nobody")).Code, -32602)
			call(t, host, "s__ask")
			catalog(t, host, wire.Tools)
			ctx, cancel := context.WithCancel(t.Context())
			go func() { _, _ = host.Call(ctx, "s__hold", "{}") }()
			harness.Receive(t, "the tool to run", running)
			cancel()
			harness.Eventually(t, "every call has ended", func() bool { return !slices.Contains(trail(proxy.Site, "outcome"), "unknown") })

			listed(t, "the trail", trail(proxy.Site, "method", "server", "name", "outcome"),
				"tools/call s echo ok", "tools/call s fail tool_error", "tools/call s break error", "tools/call  nobody error",
				"tools/call s ask ok", "elicitation/create s ask ok", "tools/call s hold cancelled")
			if t.Failed() {
				return
			}
			entries := proxy.Trail()
			expect.Equal(t, "the caller", trail(proxy.Site, "user", "client", "protocol")[0], "local desk "+era)
			expect.Equal(t, "the arguments", entries[0].Get("arguments"), `{"n":9007199254740993,"password":"[redacted]"}`)
			expect.Equal(t, "the trace", entries[0].Get("trace_id").Text(), trace)
			expect.Equal(t, "there is a duration", entries[0].Get("duration_ms").IsNumber(), true)
			expect.Equal(t, "the question's parent", entries[5].Get("parent"), entries[4].Get("id"))

			table := proxy.Run("audit", "list", "--limit", "1").Stdout
			expect.Equal(t, "the lines of a table of one", strings.Count(table, "\n"), 2)
			expect.Mentions(t, "the table", table, "OUTCOME", "hold", "cancelled")
		})
	}
}
