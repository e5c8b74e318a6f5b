package console

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// numbered joins count parts with commas. The format takes each one's number.
func numbered(format string, count int) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ",")
}

func TestAnOddSchemaGivesAFormOfBoundedSizeThatWorks(t *testing.T) {
	t.Parallel()
	sharing := func(shared string) peer.Tool {
		properties := numbered(`"p%d":{"$ref":"#/$defs/a"}`, 200)
		return peer.Tool{Members: wire.JSON(`{"inputSchema":{"type":"object","$defs":{"a":{` + shared + `}},"properties":{` + properties + `}}}`)}
	}
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{
		"wide":  sharing(`"type":"string",` + numbered(`"k%d":0`, 5000)),
		"enums": sharing(`"type":"integer","enum":[` + numbered("%d", 1000) + `]`),
		"names": {Members: `{"inputSchema":{"type":"object","properties":{"csrf":{"type":"string"},"a\nb":{"type":"string"}}}}`, Run: peer.Echo.Run},
	}}
	admin := signIn(t, awaitReady(t, harness.Serve(t, Map{"servers": Map{"a": harness.Entry(t, "http", server, nil)}})), "")
	for _, tool := range []string{"wide", "enums"} {
		page := admin.page("/ui/catalog/tool?name=a__" + tool)
		expect.Equal(t, tool+" has its last field", strings.Contains(page, `name="arg.p199"`), true)
		expect.Equal(t, tool+" is under 2 MiB", len(page) < 2<<20, true)
	}

	const path = "/ui/catalog/tool?name=a__names"
	expect.Mentions(t, "the result", words(admin.post(path, url.Values{"arg.csrf": {"x"}, "arg.a\r\nb": {"y"}}).ok().body), `{"csrf":"x","a\nb":"y"}`)
}

func TestDeepArgumentsDoNotSwellTheApprovalsPage(t *testing.T) {
	t.Parallel()
	proxy := awaitReady(t, harness.Serve(t, Map{
		"auth": team(), "servers": Map{"a": harness.Entry(t, "http", echoServer("deploy"), nil)},
		"policy": Map{"rules": []Map{{"name": "two", "when": "true", "action": "approve", "approvers": []string{"ops"}}}},
	}))
	admin, host := signIn(t, proxy, keyOf("root")), proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: keyOf("ana")})
	deep := strings.Repeat("[", 25) + strings.Repeat("0,", 50_000) + `"the end"` + strings.Repeat("]", 25)
	ended := make(chan error, 1)
	go func() {
		_, err := host.Request(harness.Context(t), wire.CallTool, wire.JSON(`{"name":"a__deploy","arguments":{"a":`+deep+`}}`))
		ended <- err
	}()
	var requests []wire.JSON
	harness.Eventually(t, "the call waits", func() bool {
		requests = admin.json("/api/approvals").Get("requests").Elements()
		return len(requests) == 1
	})
	page := admin.page("/ui/approvals")
	expect.Equal(t, "the arguments are whole", strings.Contains(page, "the end"), true)
	expect.Equal(t, "the page is under 1 MiB", len(page) < 1<<20, true)
	admin.post("/ui/approvals/"+requests[0].Get("id").Text()+"/deny", nil).ok()
	expect.Must(t, harness.Receive(t, "the call's end", ended))
}
