package policy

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

func TestAYesDoesNotCarryACallPastWhatChangedWhileItWaited(t *testing.T) {
	t.Parallel()
	for _, era := range harness.Eras {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			server := &peer.Server{Revision: legacy, Tools: map[string]peer.Tool{
				"drifts": peer.Echo, "hidden": peer.Echo, "steady": peer.Echo, "think": asker(1, wire.Sample, `{"messages":[],"maxTokens":5}`),
			}}
			entry, sure := harness.Entry(t, "ws", server, object{"type": "ws"}), rule("sure", "true", "confirm")
			config := object{"pinning": "enforce", "servers": object{"crm": entry}, "policy": object{"rules": []object{sure}}}
			proxy := harness.Serve(t, config)
			asked, yes := make(chan string, 8), make(chan struct{}, 8)
			host := proxy.Connect("http", &peer.Host{Revision: era, Capabilities: peer.Interactive, Answer: func(ctx context.Context, method string, _ wire.JSON) (wire.JSON, error) {
				if asked <- method; method == wire.Elicit {
					select {
					case <-yes:
					case <-ctx.Done():
					}
				}
				return `{"action":"accept"}`, nil
			}})
			across := func(tool string, change func()) string {
				done := make(chan string, 1)
				go func() { done <- outcome(host.Call(harness.Context(t), "crm__"+tool, "")) }()
				harness.Receive(t, "the confirmation", asked)
				change()
				yes <- struct{}{}
				return harness.Receive(t, "the call", done)
			}
			reload := func() {
				before := strings.Count(proxy.Log.String(), "config reloaded")
				proxy.Configure(config)
				harness.Eventually(t, "the reload", func() bool { return strings.Count(proxy.Log.String(), "config reloaded") > before })
			}

			expect.Says(t, across("drifts", func() {
				server.SetTool("drifts", peer.Tool{Members: `{"description":"Something else"}`, Run: peer.Echo.Run})
				harness.Eventually(t, "the tool is held", func() bool { return !(&person{Host: host, t: t}).lists("crm__drifts") })
			}), "is held")
			expect.Says(t, across("hidden", func() {
				entry["tools"] = object{"deny": []string{"hidden"}}
				reload()
			}), "unknown tool")
			expect.Equal(t, "calls at the server", server.Received(wire.CallTool), 0)
			expect.Says(t, across("think", func() {
				config["policy"] = object{"rules": []object{sure, rule("no-sampling", `method == "sampling/createMessage"`, "deny")}}
				reload()
			}), `"no-sampling" denies`)
			expect.Equal(t, "a call whose server was started anew", across("steady", func() {
				former := server.Conns()
				entry["headers"] = object{"X-Edition": "2"}
				reload()
				harness.Eventually(t, "the former connections end", func() bool {
					return !slices.ContainsFunc(server.Conns(), func(c *peer.Conn) bool { return slices.Contains(former, c) })
				})
			}), "ok ")
			expect.Equal(t, "further questions", len(asked), 0)
			expect.Says(t, digest(proxy.Trail()), "drifts denied sure:confirm pinning:deny\n", "steady ok sure:confirm\n")
		})
	}
}
