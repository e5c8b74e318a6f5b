package search

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestWhatIsHiddenIsNeitherFoundNorCalled(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{
		"report_open": peer.Echo, "report_filtered": peer.Echo, "report_narrowed": peer.Echo, "report_ruled": peer.Echo,
		"report_widget": {Run: peer.Echo.Run, Members: `{"_meta":{"ui":{"visibility":["app"]}}}`},
	}}
	payroll := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"report_pay": peer.Echo}}
	const anaKey, benKey = "key-of-ana-0123456789", "key-of-ben-0123456789"
	p := harness.Serve(t, Map{
		"auth": Map{"keys": []Map{{"user": "ana", "key": anaKey, "groups": []string{"hr"}}, {"user": "ben", "key": benKey}}},
		"servers": Map{
			"erp":     harness.Entry(t, "http", server, Map{"tools": Map{"deny": []string{"*filtered"}}}),
			"payroll": harness.Entry(t, "http", payroll, Map{"groups": []string{"hr"}}),
		},
		"profiles": Map{"lean": Map{"search": true, "tools": Map{"deny": []string{"*narrowed"}}}},
		"policy":   Map{"rules": []Map{{"name": "hr-only", "when": `name == "report_ruled" && !("hr" in user.groups)`, "action": "deny"}}},
	})
	connect := func(key string) *peer.Host {
		return p.Connect("/mcp/lean", &peer.Host{Revision: wire.Modern, Key: key, Capabilities: `{"extensions":{"` + wire.AppsExtension + `":` + wire.AppsSettings + `}}`})
	}
	ana, ben := connect(anaKey), connect(benKey)
	expect.Equal(t, "ana finds", names(find(t, ana, "report")), "erp__report_open erp__report_ruled payroll__report_pay")
	expect.Equal(t, "ben finds", names(find(t, ben, "report")), "erp__report_open")
	expect.Says(t, string(list(t, ana)), "tools for: erp, payroll.")
	expect.Says(t, string(list(t, ben)), "tools for: erp.")
	for _, wrapper := range []string{"call_tool", "call_read_only_tool"} {
		answer := func(name string) string {
			return strings.Replace(call(t, ben, wrapper, `{"name":`+wire.Quote(name)+`}`), name, "X", 1)
		}
		for _, name := range []string{"erp__report_filtered", "erp__report_narrowed", "erp__report_widget", "payroll__report_pay"} {
			expect.Equal(t, name, answer(name), answer("erp__invented"))
		}
		expect.Says(t, answer("erp__report_ruled"), "refused: ")
	}
	expect.Equal(t, "calls at the servers", server.Received(wire.CallTool)+payroll.Received(wire.CallTool), 0)
}

func TestSearchFollowsServersAndReloads(t *testing.T) {
	t.Parallel()
	server := shop(wire.LatestLegacy)
	servers := Map{"shop": harness.Entry(t, "stdio", server, nil)}
	p := harness.Serve(t, Map{"servers": servers, "profiles": lean})
	notices := make(chan string, 100)
	host := &peer.Host{Revision: wire.LatestLegacy, Notice: func(method string, _ wire.JSON) { notices <- method }}
	if err := host.Dial(harness.Context(t), "ws", p.URL+"/ws?profile=lean"); err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	expect.Says(t, string(find(t, host, "refund")), `"tools":[]`, "Try synonyms")
	server.SetTool("refund", peer.Echo)
	harness.Eventually(t, "the new tool is found", func() bool { return names(find(t, host, "refund")) == "shop__refund" })

	for _, c := range []struct {
		search bool
		want   string
	}{{false, "shop__cancelOrder shop__findOrder shop__refund"}, {true, wrappers}} {
		p.Configure(Map{"servers": servers, "profiles": Map{"lean": Map{"search": c.search}}})
		expect.Equal(t, "the notice", harness.Receive(t, "a notice", notices), wire.Forms[wire.Tools].Notice)
		expect.Equal(t, "the list", names(list(t, host)), c.want)
	}
}

func TestTheCommandLineTakesAProfile(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, Map{"servers": Map{"shop": harness.Entry(t, "http", shop(wire.Modern), nil)}, "profiles": lean})
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"tools"}, 0, "call_read_only_tool"},
		{[]string{"call", "search_tools", `{"query":"cancel"}`}, 0, "shop__cancelOrder"},
		{[]string{"call", "call_tool", `{"name":"shop__cancelOrder","arguments":{"id":7}}`}, 0, `{"id":7}`},
		{[]string{"call", "call_tool", `{"name":"shop__invented"}`}, 1, "unknown tool"},
	} {
		result := site.Run(slices.Concat(c.args, []string{"--profile", "lean"})...)
		expect.Equal(t, "the exit code", result.Code, c.code)
		expect.Says(t, result.Stdout, c.want)
	}
	expect.Says(t, site.Run("tools", "--profile", "laen").Stderr, `there is no profile "laen"; the config has lean`)
}

func TestCheckWarnsOfListsOverHostsCaps(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{}}
	for i := range 101 {
		server.Tools[fmt.Sprintf("t%03d", i)] = peer.Echo
	}
	without := func(patterns ...string) Map { return Map{"tools": Map{"deny": patterns}} }
	result := harness.NewSite(t, Map{
		"servers":  Map{"erp": harness.Entry(t, "http", server, nil)},
		"profiles": Map{"lean": Map{"search": true}, "hundred": without("*t100"), "eighty": without("*t100", "*t09*", "*t08*")},
	}).Run("check")
	expect.Equal(t, "the exit code", result.Code, 0)
	expect.Says(t, result.Stderr,
		"the full list has 101 tools, over the cap of Cursor (80), Windsurf (100); connect such hosts to a profile that has search: true",
		`profile "hundred" has 100 tools, over the cap of Cursor (80); set profiles.hundred.search`)
	expect.Equal(t, "warnings", strings.Count(result.Stderr, "Warning:"), 2)
}
