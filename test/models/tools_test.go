package models

import (
	"fmt"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestAListFromOneProxyServesACallOnAnother(t *testing.T) {
	t.Parallel()
	odd := echoing(`{"type":"object","properties":{"rows":{"type":"array","items":{"$ref":"#/$defs/Row"}}},
		"$defs":{"Row":{"type":"object","properties":{"filter[id]":{"type":"integer"}},"required":["filter[id]"],"additionalProperties":false}}}`)
	first, _ := serve(t, map[string]peer.Tool{"3d/find.all": odd}, harness.Map{})
	second, _ := serve(t, map[string]peer.Tool{"3d find all": giving(peer.Text("the wrong tool")), "3d/find.all": odd}, harness.Map{})
	for _, a := range apis {
		tool := a.list(t, first, "")[0]
		key := tool.Value.Get("properties", "rows", "items", "required").Elements()[0]
		output := a.run(t, second, "", call{tool.Name, `{"rows":[{` + key + `:9007199254740993}]}`})
		expect.Equal(t, a.format, output[0], `{"rows":[{"filter[id]":9007199254740993}]}`)
	}
}

func TestToolsThatAreLeftOutAreReportedBesideTheList(t *testing.T) {
	t.Parallel()
	remote := echoing(`{"type":"object","properties":{"a":{"$ref":"other.json"}}}`)
	tools := map[string]peer.Tool{"good": peer.Echo, "a,é\r\nX: y": remote}
	for i := range 300 {
		tools[fmt.Sprint("remote_", i)] = remote
	}
	proxy, _ := serve(t, tools, harness.Map{"allowed_origins": []string{"https://app.example"}})
	for _, a := range apis {
		expect.Equal(t, "the tools", len(a.list(t, proxy, "")), 1)
		address := proxy.URL + "/v1/tools?format=" + a.format
		header := send(t, "GET", address, "", "Origin", "https://app.example").header
		expect.Equal(t, "the count", header.Get("Patchbay-Omitted-Count"), "301")
		if names := header.Get("Patchbay-Omitted"); len(names) > 1024 || !strings.HasPrefix(names, "a%2C%C3%A9%0D%0AX:%20y,remote_0,") {
			t.Errorf("the names: %s", names)
		}
		expect.Mentions(t, "what a page may read", fmt.Sprint(header.Values("Access-Control-Expose-Headers")), "Patchbay-Omitted-Count")
		report := send(t, "GET", address+"&omitted=true", "").ok(t).Elements()
		expect.Equal(t, "the report's length", len(report), 301)
		expect.Equal(t, "the tool", report[0].Get("tool").Text(), "a,é\r\nX: y")
		expect.Mentions(t, "the reason", report[0].Get("reason").Text(), "other.json")
	}
}

func TestAToolForAppsAloneIsNeitherOfferedNorRun(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{
		"pay":  {Members: `{"_meta":{"ui":{"visibility":["app"]}}}`, Run: peer.Echo.Run},
		"cart": {Members: `{"_meta":{"ui":{"resourceUri":"ui://cart"}}}`, Run: peer.Echo.Run},
	}}
	proxy := harness.Serve(t, harness.Map{
		"servers": harness.Map{"shop": harness.Entry(t, "http", server, nil)}, "profiles": harness.Map{"lean": harness.Map{"search": true}},
	})
	for _, a := range apis {
		expect.Equal(t, a.format+" lists", len(a.list(t, proxy, "")), 1)
		for _, query := range []string{"", "&profile=lean"} {
			// An app's page calls a tool by the server's own name for it, so that name leads there too.
			for _, output := range a.run(t, proxy, query, call{"shop__pay", wire.Empty}, call{"pay", wire.Empty}) {
				expect.Mentions(t, a.format+query, output, "unknown tool")
			}
		}
	}
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 0)
}

func TestASearchProfileIsUsableInEveryFormat(t *testing.T) {
	t.Parallel()
	find := echoing(`{"type":"object","properties":{"filter[id]":{"$ref":"#/$defs/Id"}},"$defs":{"Id":{"type":"integer"}}}`)
	proxy, _ := serve(t, map[string]peer.Tool{"find_invoice": find}, harness.Map{"profiles": harness.Map{"lean": harness.Map{"search": true}}})
	for _, a := range apis {
		tools := a.list(t, proxy, "&profile=lean")
		expect.Equal(t, a.format+", free-form arguments", tools.Get("call_tool").Get("properties", "arguments", "additionalProperties"), wire.True)
		outputs := a.run(t, proxy, "&profile=lean", call{"search_tools", `{"query":"invoice"}`},
			call{"call_tool", `{"name":"find_invoice","arguments":{"filter[id]":7}}`},
			call{"call_tool", `{"name":"find_invoice","arguments":{"filter[id]":"seven"}}`})
		expect.Mentions(t, a.format, outputs[0], "find_invoice")
		expect.Equal(t, a.format, outputs[1], `{"filter[id]":7}`)
		expect.Mentions(t, a.format, outputs[2], "not accepted")
	}
}
