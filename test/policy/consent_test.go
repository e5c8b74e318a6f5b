package policy

import (
	"fmt"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// asker asks one question some times, and then says "answered".
func asker(times int, method string, params wire.JSON) peer.Tool {
	return peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
		for range times {
			if _, err := r.Ask(method, params); err != nil {
				return "", err
			}
		}
		return peer.Text("answered"), nil
	}}
}

func TestPeopleAreAskedAndQuestionsAreJudgedInEveryPairing(t *testing.T) {
	t.Parallel()
	const form, sampling = `{"message":"Which?","requestedSchema":{"type":"object","properties":{}}}`, `{"messages":[],"maxTokens":5}`
	servers, entries := map[string]*peer.Server{}, object{}
	for name, era := range map[string]string{"old": legacy, "new": modern} {
		servers[name] = &peer.Server{Revision: era, Tools: map[string]peer.Tool{
			"drop": peer.Echo, "chat": asker(2, wire.Elicit, form), "counted": asker(2, wire.Elicit, form),
			"think": asker(1, wire.Sample, sampling), "snoop": asker(1, wire.Sample, sampling),
		}}
		entries[name] = harness.Entry(t, "stdio", servers[name], nil)
	}
	proxy := harness.Serve(t, object{"auth": staff, "servers": entries, "policy": object{"default": "deny", "rules": []object{
		rule("sure", `name in ["drop", "chat"]`, "confirm"),
		rule("others", `name in ["think", "snoop", "counted"]`, "allow"),
		rule("may-sample", `method == "sampling/createMessage" && name == "think" && args.maxTokens < 10`, "confirm"),
		rule("no-sampling", `method == "sampling/createMessage"`, "deny"),
		rule("rounds", `name == "counted" && server == "new"`, "4/day"),
	}}})

	for name, server := range servers {
		for _, era := range harness.Eras {
			t.Run(name+" server, "+era+" host", func(t *testing.T) {
				yes, before := join(t, proxy, era, "ana", "accept"), server.Received(wire.CallTool)
				for _, action := range []string{"decline", "cancel", "Accept", ""} {
					expect.Says(t, join(t, proxy, era, "ana", action).call(name+"__drop", ""), `refused policy rule "sure" needs the user to confirm`)
				}
				expect.Equal(t, "calls without a yes", server.Received(wire.CallTool), before)

				expect.Says(t, yes.call(name+"__drop", "{\"id\":\"7\u202e\"}"), "ok ")
				asked := wire.Array(yes.questions()...).Elements()
				if expect.Equal(t, "questions", len(asked), 1); len(asked) == 1 {
					expect.Equal(t, "form", asked[0].Get("requestedSchema"), `{"type":"object","properties":{}}`)
					expect.Equal(t, "message", asked[0].Get("message").Text(),
						fmt.Sprintf("Patchbay asks, by rule \"sure\": allow this call to the tool \"drop\" of server %q?\n\nArguments:\nid: \"7\\u202e\"", name))
				}
				expect.Equal(t, "a call of several rounds", yes.call(name+"__chat", ""), "ok answered")
				expect.Equal(t, "one confirmation and the server's two questions", len(yes.questions()), 3)

				expect.Says(t, yes.call(name+"__snoop", ""), `policy rule "no-sampling" denies`)
				expect.Equal(t, "questions of a denied sampling", len(yes.questions()), 0)
				expect.Equal(t, "a confirmed sampling", yes.call(name+"__think", ""), "ok answered")
				asked = yes.questions()
				if expect.Equal(t, "a confirmation and the sampling", len(asked), 2); len(asked) == 2 {
					expect.Says(t, asked[0].Get("message").Text(), wire.Sample, name, "maxTokens: 5")
				}
				no := join(t, proxy, era, "ana", "decline")
				expect.Says(t, no.call(name+"__think", ""), `"may-sample" needs the user to confirm`)
				expect.Equal(t, "questions of a declined sampling", len(no.questions()), 1)
			})
		}
	}

	t.Run("each round is charged", func(t *testing.T) {
		bob := join(t, proxy, modern, "bob", "accept")
		expect.Equal(t, "three rounds", bob.call("new__counted", ""), "ok answered")
		expect.Says(t, bob.call("new__counted", ""), `"rounds" limits`)
		expect.Equal(t, "questions", len(bob.questions()), 3)
	})

	t.Run("a yes is for one call", func(t *testing.T) {
		ana, params := join(t, proxy, modern, "ana", "accept"), wire.JSON(`{"name":"new__chat"}`)
		// The second ticket is of a server's round, and no call is parked behind it.
		for range 2 {
			result, err := ana.Round(harness.Context(t), wire.CallTool, params)
			if err != nil || !wire.NeedsInput(result.Object()) {
				t.Fatal(result, err)
			}
			answers := wire.Fields(wire.Field(result.Get("inputRequests").Object()[0].Name, `{"action":"accept"}`))
			params = params.Object().With("requestState", result.Get("requestState")).With("inputResponses", answers.JSON()).JSON()
		}
		expect.Equal(t, "its first use", ana.request(wire.CallTool, params), "ok answered")
		expect.Says(t, ana.request(wire.CallTool, params), "has been used")
	})

	t.Run("a question outside any call meets the default", func(t *testing.T) {
		bob := join(t, proxy, legacy, "bob", "accept")
		conns := make(chan *peer.Conn, 1)
		servers["old"].SetTool("counted", peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) { conns <- r.Conn; return peer.Text(""), nil }})
		expect.Equal(t, "the call", bob.call("old__counted", ""), "ok ")
		expect.Says(t, outcome(harness.Receive(t, "the connection", conns).Ask(harness.Context(t), wire.Elicit, form)), "policy.default denies")
		expect.Equal(t, "questions", len(bob.questions()), 0)
	})

	trail := digest(proxy.Trail())
	expect.Says(t, trail, "bob elicitation/create old  denied", "bob policy/question old  denied default:deny\n")
	for name := range servers {
		expect.Says(t, trail,
			"ana tools/call "+name+" drop denied sure:confirm\n", "ana tools/call "+name+" chat ok sure:confirm\n",
			"snoop > ana sampling/createMessage "+name+" snoop denied no-sampling:deny\n",
			"think > ana sampling/createMessage "+name+" think denied may-sample:confirm\n",
			"think > ana policy/question "+name+" think ok may-sample:confirm\n")
	}
}

func TestAServersQuestionCanWaitForASecondPerson(t *testing.T) {
	t.Parallel()
	for serverEra, hostEra := range map[string]string{legacy: modern, modern: legacy} {
		t.Run(serverEra+" server", func(t *testing.T) { approveSampling(t, serverEra, hostEra) })
	}
}

func approveSampling(t *testing.T, serverEra, hostEra string) {
	t.Parallel()
	server := &peer.Server{Revision: serverEra, Tools: map[string]peer.Tool{"think": asker(1, wire.Sample, `{"messages":[],"maxTokens":5}`)}}
	proxy := harness.Serve(t, object{"auth": staff, "servers": object{"crm": harness.Entry(t, "http", server, nil)}, "policy": object{"rules": []object{
		{"name": "two", "when": `method == "sampling/createMessage"`, "action": "approve", "approvers": []string{"sales"}},
	}}})
	bob, done := join(t, proxy, hostEra, "bob", "accept"), make(chan string, 1)
	go func() { done <- bob.call("crm__think", "") }()
	proxy.AwaitLog("waits for approval")
	proxy.Env = append(proxy.Env, "PATCHBAY_KEY="+keyOf("ana"))
	waiting := proxy.Run("approvals", "list", "--json").Stdout
	expect.Says(t, waiting, wire.Sample, "maxTokens")
	expect.Equal(t, "questions before the yes", len(bob.questions()), 0)
	expect.Equal(t, "exit code", proxy.Run("approvals", "approve", wire.JSON(waiting).Get("id").Text()).Code, 0)
	expect.Equal(t, "the call", harness.Receive(t, "the call", done), "ok answered")
	expect.Says(t, string(wire.Array(proxy.Trail()...)), `{"name":"two","action":"approve","by":"ana"}`)
}
