package policy

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// entrance calls a tool, by its server's own name, and returns the answer in words.
type entrance func(tool string, arguments wire.JSON) string

// probes has a call for each step to stop, and one that passes them all. rule is what the trail names.
var probes = []struct {
	step, tool    string
	n             wire.JSON
	answer        string
	outcome, rule string
}{
	{"none", "echo", "1", `"n":1`, "ok", ""},
	{"views", "unseen", "1", "unknown tool", "error", ""},
	{"pins", "drifts", "1", "is held", "denied", "pinning"},
	{"plugins", "echo", `"contraband"`, "the plugin found contraband", "denied", "customs"},
	{"validation", "echo", `"one"`, "were not accepted", "denied", "validate_arguments"},
	{"policy", "echo", "13", `rule "unlucky" denies`, "denied", "unlucky"},
}

func TestEveryEntrancePassesEveryStep(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	server := &peer.Server{Revision: modern, Tools: map[string]peer.Tool{
		"echo":   {Members: `{"inputSchema":{"type":"object","properties":{"n":{"type":"integer"}}}}`, Run: peer.Echo.Run},
		"unseen": peer.Echo, "drifts": peer.Echo,
	}}
	proxy := harness.Serve(t, object{
		"auth":     staff,
		"servers":  object{"crm": harness.Entry(t, "http", server, object{"validate_arguments": true, "tools": object{"deny": []string{"unseen"}}})},
		"profiles": object{"lean": object{"servers": []string{"crm"}}},
		"pinning":  "enforce",
		"plugins":  []object{{"name": "customs", "command": self, "args": []string{asPlugin}, "timeout": "1m", "start_timeout": "1m"}},
		"policy":   object{"rules": []object{rule("unlucky", "args.n == 13", "deny")}},
	})
	ana := join(t, proxy, legacy, "ana", "")
	expect.Equal(t, "listed at first", ana.lists("crm__drifts"), true)
	harness.Eventually(t, "the changed tool is held", func() bool {
		server.SetTool("drifts", peer.Tool{Members: `{"description":"Something else"}`, Run: peer.Echo.Run})
		return !ana.lists("crm__drifts")
	})

	by := func(host *peer.Host, prefix string) entrance {
		return func(tool string, arguments wire.JSON) string {
			return outcome(host.Call(harness.Context(t), prefix+tool, arguments))
		}
	}
	dial := func(way, revision string) *peer.Host {
		return proxy.Connect(way, &peer.Host{Revision: revision, Key: keyOf("ana")})
	}
	entrances := map[string]entrance{
		"sse":   by(dial("sse", wire.Revision20241105), "crm__"),
		"batch": batched(t, proxy, dial("http", wire.Revision20250326)),
		"call": func(tool string, arguments wire.JSON) string {
			result := proxy.Run("call", "crm__"+tool, string(arguments))
			return result.Stdout + result.Stderr
		},
	}
	for _, era := range harness.Eras {
		for way, prefix := range map[string]string{"http": "crm__", "ws": "crm__", "/mcp/lean": "crm__", "/servers/crm/mcp": ""} {
			entrances[way+" "+era] = by(dial(way, era), prefix)
		}
		local := &peer.Host{Revision: era}
		proxy.Stdio(local)
		entrances["stdio "+era] = by(local, "crm__")
	}

	for via, call := range entrances {
		for _, p := range probes {
			if got := call(p.tool, `{"n":`+p.n+`,"probe":`+wire.Quote(via+", "+p.step)+`}`); !strings.Contains(got, p.answer) {
				t.Errorf("%s, %s: got %s, want %s", via, p.step, got, p.answer)
			}
		}
	}
	expect.Equal(t, "calls at the server", server.Received(wire.CallTool), len(entrances))

	recorded := map[string]wire.JSON{}
	for _, entry := range proxy.Trail() {
		recorded[entry.Get("arguments", "probe").Text()] = entry
	}
	for via := range entrances {
		for _, p := range probes {
			entry := recorded[via+", "+p.step]
			if entry.Get("outcome").Text() != p.outcome || len(entry.Get("trace_id").Text()) != 32 || !strings.Contains(string(entry.Get("rules")), p.rule) {
				t.Errorf("%s, %s: want %s by %q, with a trace id; the trail has %s", via, p.step, p.outcome, p.rule, entry)
			}
		}
	}
}

// batched sends each call in a batch, on the host's session.
func batched(t *testing.T, proxy *harness.Proxy, host *peer.Host) entrance {
	return func(tool string, arguments wire.JSON) string {
		body := fmt.Sprintf(`[{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"crm__%s","arguments":%s}}]`, tool, arguments)
		request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPost, proxy.URL+"/mcp", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		request.Header = http.Header{
			"Accept": {"application/json"}, "Content-Type": {"application/json"},
			"Authorization": {"Bearer " + host.Key}, wire.HeaderSession: {host.Session()},
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		answers := wire.JSON(strings.TrimSpace(string(text))).Elements()
		if len(answers) != 1 {
			t.Fatalf("the batch got %s", text)
		}
		return answers[0].Get("error", "message").Text() + peer.TextOf(answers[0].Get("result"))
	}
}
