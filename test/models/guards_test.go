package models

import (
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestGroupsProfilesPinsAndRulesHoldAlsoThroughASearch(t *testing.T) {
	t.Parallel()
	const anaKey, benKey = "key-of-ana-0123456789", "key-of-ben-0123456789"
	crm := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"drifts": peer.Echo, "asks": peer.Echo, "rare": peer.Echo}}
	payroll := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"pay": peer.Echo}}
	proxy := harness.Serve(t, harness.Map{
		"auth": harness.Map{"keys": []harness.Map{{"user": "ana", "key": anaKey}, {"user": "ben", "key": benKey, "profile": "lean"}}},
		"servers": harness.Map{
			"crm": harness.Entry(t, "http", crm, nil), "payroll": harness.Entry(t, "http", payroll, harness.Map{"groups": []string{"hr"}}),
		},
		"profiles": harness.Map{"lean": harness.Map{"search": true}, "all": harness.Map{"servers": []string{"crm"}}},
		"pinning":  "enforce",
		"policy": harness.Map{"rules": []harness.Map{
			{"name": "careful", "when": `name == "asks"`, "action": "confirm"}, {"name": "slowly", "when": `name == "rare"`, "limit": "1/hour"},
		}},
	})
	list := func(key, query string) response {
		return send(t, "GET", proxy.URL+"/v1/tools?format=openai-chat"+query, "", "Authorization", "Bearer "+key)
	}
	run := func(key string, c call) string {
		return string(send(t, "POST", proxy.URL+"/v1/tools/call?format=openai-chat", chat.turnOf(c), "Authorization", "Bearer "+key).ok(t))
	}
	expect.Mentions(t, "the first list", string(list(anaKey, "").ok(t)), "crm__drifts")
	harness.Eventually(t, "the changed tool is held", func() bool {
		crm.SetTool("drifts", peer.Tool{Members: `{"description":"Something else"}`, Run: peer.Echo.Run})
		return !strings.Contains(string(list(anaKey, "").ok(t)), "crm__drifts")
	})
	expect.Equal(t, "another profile than the key's", list(benKey, "&profile=all").status, 404)
	expect.Mentions(t, "a search for what is held or hidden", run(benKey, call{"search_tools", `{"query":"drifts pay"}`}), "No tool has")

	for key, callOf := range map[string]func(string) call{
		anaKey: func(tool string) call { return call{tool, wire.Empty} },
		benKey: func(tool string) call { return call{"call_tool", `{"name":` + wire.Quote(tool) + `}`} },
	} {
		run(key, callOf("crm__rare"))
		for tool, want := range map[string]string{"payroll__pay": "unknown tool", "crm__drifts": "is held", "crm__asks": "cannot ask", "crm__rare": "used up"} {
			expect.Mentions(t, key+", "+tool, run(key, callOf(tool)), want)
		}
	}
	expect.Equal(t, "calls that reached the servers", crm.Received(wire.CallTool)+payroll.Received(wire.CallTool), 2)
}
