package policy

import (
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func shop(era string) *peer.Server {
	return &peer.Server{Revision: era, Tools: map[string]peer.Tool{
		"find": {Members: `{"annotations":{"readOnlyHint":true}}`, Run: peer.Echo.Run}, "drop": peer.Echo, "rare": peer.Echo, "pay": peer.Echo,
	}, Methods: map[string]peer.Handler{
		"prompts/list":    fixed(`{"prompts":[{"name":"open"},{"name":"secret"}]}`),
		wire.GetPrompt:    fixed(`{"messages":[]}`),
		wire.Complete:     fixed(`{"completion":{"values":[]}}`),
		wire.ReadResource: fixed(`{"contents":[]}`),
	}}
}

func TestRulesJudgeCallsReadsAndPrompts(t *testing.T) {
	t.Parallel()
	server := shop(legacy)
	rules := []object{
		rule("interns-read", `"interns" in user.groups && !annotations.readOnlyHint`, "deny"),
		rule("no-prod", `has(args.env) && args.env == "prod"`, "deny"),
		rule("vault", `name == "pay" && args.account == 9007199254740993`, "deny"),
		rule("secrets", `name == "secret" || uri.startsWith("doc://secret")`, "deny"),
		rule("seldom", `name == "rare"`, "2/day"),
	}
	config := object{"auth": staff, "servers": object{"crm": harness.Entry(t, "http", server, nil)}, "policy": object{"rules": rules}}
	proxy := harness.Serve(t, config)
	for _, era := range harness.Eras {
		ana, bob := join(t, proxy, era, "ana", ""), join(t, proxy, era, "bob", "")
		expect.Equal(t, "listed", [3]bool{ana.lists("crm__drop"), bob.lists("crm__drop"), bob.lists("crm__find")}, [3]bool{true, false, true})
		expect.Says(t, bob.call("crm__drop", ""), "-32602 ", `"interns-read"`)
		expect.Says(t, bob.call("crm__find", `{"env":"prod"}`), "refused ", `"no-prod"`)
		expect.Says(t, ana.call("crm__find", `{"Env":"prod"}`), "refused ", `"no-prod" could not be evaluated`, "only by case")
		expect.Says(t, ana.call("crm__pay", `{}`), "refused ", `"vault" could not be evaluated`, "account")
		expect.Says(t, ana.call("crm__pay", `{"account":9007199254740993}`), `refused policy rule "vault" denies`)
		expect.Equal(t, "its neighbour", ana.call("crm__pay", `{"account":9007199254740992}`), `ok {"account":9007199254740992}`)
		expect.Says(t, ana.call("crm__rare", ""), "ok ")

		for name, want := range map[wire.JSON]string{"open": "ok ", "secret": `rule "secrets" denies`} {
			expect.Says(t, bob.request(wire.GetPrompt, `{"name":"crm__`+name+`"}`), want)
			expect.Says(t, bob.request(wire.ReadResource, `{"uri":"crm+doc://`+name+`"}`), want)
			for _, ref := range []wire.JSON{`"ref/prompt","name":"crm__` + name + `"`, `"ref/resource","uri":"crm+doc://` + name + `/{id}"`} {
				expect.Says(t, bob.request(wire.Complete, `{"ref":{"type":`+ref+`},"argument":{"name":"id","value":""}}`), want)
			}
		}
	}
	for method, want := range map[string]int{wire.CallTool: 4, wire.GetPrompt: 2, wire.ReadResource: 2, wire.Complete: 4} {
		expect.Equal(t, method+" at the server", server.Received(method), want)
	}

	// A reload keeps an unchanged limit's count, and tells hosts of the tools that it hides.
	changed := make(chan string, 16)
	proxy.Connect("http", &peer.Host{Revision: legacy, Key: keyOf("ana"), Notice: func(method string, _ wire.JSON) { changed <- method }})
	config["policy"] = object{"default": "deny", "rules": []object{rules[4], rule("known", `name in ["rare", "find"]`, "allow")}}
	proxy.Configure(config)
	expect.Equal(t, "notice", harness.Receive(t, "a notice", changed), wire.Forms[wire.Tools].Notice)
	ana, bob := join(t, proxy, modern, "ana", ""), join(t, proxy, modern, "bob", "")
	expect.Says(t, ana.call("crm__rare", ""), `refused policy rule "seldom" limits each user to 2/day`, "try again in 1")
	expect.Says(t, bob.call("crm__rare", ""), "ok ")
	expect.Says(t, ana.call("crm__pay", ""), "-32602 policy.default")
	expect.Says(t, digest(proxy.Trail()),
		"bob tools/call crm drop denied interns-read:deny\n", "bob resources/read crm doc://secret denied secrets:deny\n",
		"ana tools/call crm rare denied known:allow seldom:limit\n", "bob tools/call crm rare ok known:allow\n", "ana tools/call crm pay denied default:deny\n")
}

func TestPolicyTestShowsDecisionsAndReplaysTheTrail(t *testing.T) {
	t.Parallel()
	config := object{"auth": staff, "servers": object{"crm": harness.Entry(t, "http", shop(modern), nil)}}
	config["policy"] = object{"rules": []object{rule("old", `name == "drop"`, "deny")}}
	proxy := harness.Serve(t, config)
	ana, bob := join(t, proxy, modern, "ana", ""), join(t, proxy, modern, "bob", "")
	ana.call("crm__drop", "")
	ana.call("crm__find", `{"env":"prod","token":"abc"}`)
	ana.call("crm__pay", `{"token":"abc"}`)
	ana.call("crm__rare", "")
	ana.call("crm__rare", "")
	bob.call("crm__rare", "")
	ana.call("crm__missing", "")
	harness.Eventually(t, "the tools are pinned", func() bool { return strings.Contains(proxy.Run("pins", "list").Stdout, "find") })
	same := proxy.Run("policy", "test", "--replay")
	expect.Equal(t, "an unchanged config", same, harness.Result{Stderr: same.Stderr})
	expect.Says(t, same.Stderr, "Calls replayed: 6. Would change: 0.")

	config["policy"] = object{"rules": []object{
		rule("interns", `"interns" in user.groups`, "deny"), rule("prod", `has(args.env) && args.env == "prod"`, "confirm"),
		rule("token", `name == "pay" && args.token == "abc"`, "deny"), rule("seldom", `name == "rare"`, "1/day"),
		rule("no-sampling", `method == "sampling/createMessage"`, "deny"), rule("writes", `name in ["find", "drop"] && annotations.destructiveHint`, "confirm"),
	}}
	next := harness.NewSite(t, config)
	replay := proxy.Run("policy", "test", "--replay", "-c", next.Config)
	expect.Equal(t, "exit code", replay.Code, 1)
	expect.Says(t, replay.Stderr, "Would change: 4. Cannot be told: 1.")
	expect.Says(t, replay.Stdout,
		`ana  crm drop: deny (rule "old") -> confirm (rule "writes")`, `ana  crm find: allow -> confirm (rule "prod")`,
		`ana  crm pay: allow -> unknown (rule "token" needs the arguments)`, `ana  crm rare: allow -> limit (rule "seldom")`, `bob  crm rare: allow -> deny (rule "interns")`)

	expect.Equal(t, "by its pin", proxy.Run("policy", "test", "-c", next.Config, "crm", "find").Stdout, "allow (policy.default)\n")
	for command, want := range map[string]harness.Result{
		`--user bob crm find`:                           {Code: 1, Stdout: "deny (rule \"interns\")\nThe tool is not listed to this user, since no arguments would get through.\n"},
		`--user bob --groups ops crm rare`:              {Stdout: "allow (policy.default)\nLimits: seldom (1/day)\n"},
		`--json crm find {"env":"prod"}`:                {Stdout: `{"action":"confirm","rule":"prod"}` + "\n"},
		`--method sampling/createMessage crm summarize`: {Code: 1, Stdout: "deny (rule \"no-sampling\")\n"},
		`crm find`:     {Stdout: "confirm (rule \"writes\")\n"},
		`crm__find {}`: {Code: 2},
		`crm find [1]`: {Code: 2},
	} {
		got := next.Run(append([]string{"policy", "test"}, strings.Fields(command)...)...)
		want.Stderr = got.Stderr
		expect.Equal(t, command, got, want)
	}
}
