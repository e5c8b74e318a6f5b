// Package search drives search profiles in the built binary.
package search

import (
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestMain(m *testing.M) { harness.Main(m) }

type Map = harness.Map

const wrappers = "search_tools call_tool call_read_only_tool"

var lean = Map{"lean": Map{"search": true}}

func shop(revision string) *peer.Server {
	return &peer.Server{Revision: revision, Instructions: "Start with findOrder.", Tools: map[string]peer.Tool{
		"findOrder": {Run: peer.Echo.Run, Members: `{"description":"Looks up an order.","annotations":{"readOnlyHint":true},` +
			`"inputSchema":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}`},
		"cancelOrder": {Run: peer.Echo.Run, Members: `{"description":"Cancels an order."}`},
	}}
}

// call puts the end of a call into words, which start with "ok", "refused" or "error".
func call(t *testing.T, host *peer.Host, tool string, arguments wire.JSON) string {
	result, err := host.Call(harness.Context(t), tool, arguments)
	if err != nil {
		return "error: " + err.Error()
	} else if result.Get("isError") == wire.True {
		return "refused: " + peer.TextOf(result)
	}
	return "ok: " + peer.TextOf(result)
}

func names(holder wire.JSON) string {
	var all []string
	for _, tool := range holder.Get("tools").Elements() {
		all = append(all, tool.Get("name").Text())
	}
	return strings.Join(all, " ")
}

func list(t *testing.T, host *peer.Host) wire.JSON {
	t.Helper()
	result, err := host.Request(harness.Context(t), "tools/list", wire.Empty)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func find(t *testing.T, host *peer.Host, query string) wire.JSON {
	t.Helper()
	text, ok := strings.CutPrefix(call(t, host, "search_tools", `{"query":`+wire.Quote(query)+`}`), "ok: ")
	if !ok {
		t.Fatal(text)
	}
	return wire.JSON(text)
}

// calls gives the server, name and outcome of each tool call in the trail, the oldest first.
func calls(site *harness.Site) string {
	var lines []string
	for _, entry := range site.Trail() {
		if entry.Get("method").Text() == wire.CallTool {
			lines = append(lines, entry.Get("server").Text()+"/"+entry.Get("name").Text()+" "+entry.Get("outcome").Text())
		}
	}
	return strings.Join(lines, "\n")
}
