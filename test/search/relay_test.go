package search

import (
	"context"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestAToolIsFoundAndCalledAndTheTrailHasItsOwnName(t *testing.T) {
	t.Parallel()
	for _, era := range harness.Eras {
		server := shop(wire.Modern)
		p := harness.Serve(t, Map{"servers": Map{"shop": harness.Entry(t, "http", server, nil)}, "profiles": lean})
		host := p.Connect("/mcp/lean", &peer.Host{Revision: era})
		expect.Equal(t, "the list", names(list(t, host)), wrappers)
		for i, tool := range list(t, host).Get("tools").Elements() {
			expect.Equal(t, "read-only", tool.Get("annotations", "readOnlyHint") == wire.True, i != 1)
		}
		if era != wire.Modern {
			expect.Says(t, host.Greeting.Get("instructions").Text(), "search_tools", "Start with findOrder.")
		}
		found := find(t, host, "looking up orders")
		expect.Equal(t, "the search", names(found), "shop__findOrder shop__cancelOrder")
		expect.Says(t, string(found), `"description":"Looks up an order.","readOnly":true,"inputSchema":{"type":"object","properties":{"region"`)

		// The host sends no Mcp-Param-Region, since it does not know the schema.
		const arguments = `{"region":"eu","n":9007199254740993}`
		expect.Equal(t, "a read", call(t, host, "call_read_only_tool", `{"name":"shop__findOrder","arguments":`+arguments+`}`), "ok: "+arguments)
		expect.Says(t, call(t, host, "call_read_only_tool", `{"name":"shop__cancelOrder"}`), "refused: ", "not marked read-only", "use call_tool")
		expect.Equal(t, "a string", call(t, host, "call_tool", `{"name":"shop__cancelOrder","arguments":"{\"id\":\n7}"}`)[:3], "ok:")
		expect.Equal(t, "a direct call", call(t, host, "shop__cancelOrder", `{}`), "ok: {}")
		expect.Equal(t, "calls at the server", server.Received(wire.CallTool), 3)
		expect.Equal(t, "the trail", calls(p.Site), "/search_tools ok\nshop/findOrder ok\nshop/cancelOrder denied\nshop/cancelOrder ok\nshop/cancelOrder ok")

		plain := p.Connect("http", &peer.Host{Revision: era})
		expect.Equal(t, "the full list", names(list(t, plain)), "shop__cancelOrder shop__findOrder")
		expect.Says(t, call(t, plain, "call_tool", `{"name":"shop__findOrder"}`), "error: unknown tool: call_tool")
	}
}

func TestAModelsMistakesAreExplainedAndOnRecord(t *testing.T) {
	t.Parallel()
	server := shop(wire.LatestLegacy)
	p := harness.Serve(t, Map{"servers": Map{"shop": harness.Entry(t, "http", server, Map{"validate_arguments": true})}, "profiles": lean})
	host := p.Connect("/mcp/lean", &peer.Host{Revision: wire.Modern})
	const order = `{"name":"shop__findOrder",`
	cases := []struct{ tool, arguments, want string }{
		{"call_tool", ``, `needs "name"`},
		{"call_tool", `{"name":7}`, `needs "name"`},
		{"call_tool", order + `"Name":"shop__cancelOrder"}`, `not "Name"`},
		{"call_tool", order + `"region":"eu"}`, `inside "arguments"`},
		{"call_tool", order + `"arguments":[]}`, "one JSON object"},
		{"call_tool", order + `"arguments":"[]"}`, "one JSON object"},
		{"call_tool", order + `"arguments":"{\"a\":"}`, "not valid JSON"},
		{"call_tool", order + `"arguments":"{\"a\":1,\"a\":2}"}`, "two members have the same name"},
		{"call_tool", order + `"arguments":"` + strings.Repeat("[", 5000) + `"}`, "limits.depth"},
		{"call_tool", order + `"arguments":{"region":1}}`, "want string"},
		{"call_tool", `{"name":"shop__invented"}`, "unknown tool: shop__invented; search_tools"},
		{"call_read_only_tool", `{"name":"call_tool","arguments":{"name":"shop__cancelOrder"}}`, "unknown tool: call_tool"},
		{"search_tools", `{"query":" "}`, `needs "query"`},
		{"search_tools", `{"query":"` + strings.Repeat("a", 1001) + `"}`, "longer than 1000"},
		{"search_tools", `{"query":"order","limit":21}`, "from 1 to 20"},
	}
	for _, c := range cases {
		expect.Says(t, call(t, host, c.tool, wire.JSON(c.arguments)), "refused: ", c.want)
	}
	expect.Equal(t, "calls at the server", server.Received(wire.CallTool), 0)
	expect.Equal(t, "calls in the trail", len(strings.Split(calls(p.Site), "\n")), len(cases))
}

func TestQuestionsProgressAndConsentPassThroughAsOneCall(t *testing.T) {
	t.Parallel()
	for _, serverEra := range harness.Eras {
		for _, hostEra := range harness.Eras {
			t.Run(hostEra+" to "+serverEra, func(t *testing.T) {
				t.Parallel()
				server := &peer.Server{Revision: serverEra, Tools: map[string]peer.Tool{"refund": {Run: func(r *peer.Request) (wire.JSON, error) {
					r.Progress(1, "begun")
					answer, err := r.Ask(wire.Elicit, `{"message":"Why?","requestedSchema":{"type":"object","properties":{}}}`)
					return peer.Text(answer.Get("action").Text() + string(r.Params.Get("arguments"))), err
				}}}}
				p := harness.Serve(t, Map{
					"servers": Map{"shop": harness.Entry(t, "http", server, nil)}, "profiles": lean,
					"policy": Map{"rules": []Map{{"name": "large", "when": `server == "shop" && args.amount > 100`, "action": "confirm"}}},
				})
				asked, progress := make(chan string, 10), make(chan string, 10)
				host := p.Connect("/mcp/lean", &peer.Host{
					Revision: hostEra, Capabilities: `{"elicitation":{"form":{}}}`,
					Answer: func(_ context.Context, _ string, params wire.JSON) (wire.JSON, error) {
						asked <- params.Get("message").Text()
						return `{"action":"accept","content":{"confirm":true}}`, nil
					},
					Notice: func(method string, params wire.JSON) {
						if method == wire.Progress {
							progress <- params.Get("message").Text()
						}
					},
				})
				result, err := host.Request(harness.Context(t), wire.CallTool,
					`{"name":"call_tool","arguments":{"name":"shop__refund","arguments":{"amount":500}},"_meta":{"progressToken":1}}`)
				expect.Equal(t, "the error", err, nil)
				expect.Equal(t, "the result", peer.TextOf(result), `accept{"amount":500}`)
				expect.Equal(t, "questions", len(asked), 2)
				expect.Says(t, harness.Receive(t, "the rule's question", asked), "refund", "500")
				expect.Equal(t, "the server's question", harness.Receive(t, "the server's question", asked), "[shop] Why?")
				expect.Equal(t, "progress", harness.Receive(t, "progress", progress), "begun")
				expect.Equal(t, "the trail", calls(p.Site), "shop/refund ok")
			})
		}
	}
}

func TestAServersOwnToolMayHaveAWrappersName(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"search_tools": peer.Echo, "call_tool": peer.Echo}}
	p := harness.Serve(t, Map{"servers": Map{"inner": harness.Entry(t, "http", server, nil)}, "profiles": lean})
	host := p.Connect("/servers/inner/mcp?profile=lean", &peer.Host{Revision: wire.LatestLegacy})
	expect.Equal(t, "the list", names(list(t, host)), wrappers)
	expect.Equal(t, "the search", names(find(t, host, "search")), "search_tools")
	for _, name := range []string{"search_tools", "call_tool"} {
		expect.Equal(t, name, call(t, host, "call_tool", `{"name":`+wire.Quote(name)+`,"arguments":{"name":"x"}}`), `ok: {"name":"x"}`)
	}
}

func TestStructuredResultsTakeTheFormOfTheHostsEra(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"count": {
		Members: `{"outputSchema":{"type":"array"}}`,
		Run:     func(*peer.Request) (wire.JSON, error) { return `{"content":[],"structuredContent":[1]}`, nil },
	}}}
	p := harness.Serve(t, Map{"servers": Map{"shop": harness.Entry(t, "http", server, nil)}, "profiles": lean})
	for era, want := range map[string]wire.JSON{wire.Modern: `[1]`, wire.LatestLegacy: `{"result":[1]}`} {
		result, err := p.Connect("/mcp/lean", &peer.Host{Revision: era}).Call(harness.Context(t), "call_tool", `{"name":"shop__count"}`)
		expect.Equal(t, "the error", err, nil)
		expect.Equal(t, era, result.Get("structuredContent"), want)
	}
}
