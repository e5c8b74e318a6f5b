package consent

import (
	"database/sql"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"

	_ "modernc.org/sqlite"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// the driver

func described(text string) peer.Tool {
	return peer.Tool{Members: `{"description":` + wire.Quote(text) + `}`, Run: peer.Echo.Run}
}

func pinnedSite(t *testing.T, mode string) (*harness.Site, *peer.Server) {
	server := &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{"find": described("Finds."), "steady": peer.Echo}}
	return harness.NewSite(t, Map{"pinning": mode, "servers": Map{"a": harness.Entry(t, "ws", server, Map{"type": "ws"})}}), server
}

func tools(t *testing.T, host *peer.Host) string {
	t.Helper()
	result, err := host.Request(harness.Context(t), "tools/list", "")
	if err != nil {
		t.Fatal(err)
	}
	return string(result.Get("tools"))
}

func awaitListed(t *testing.T, host *peer.Host, text string, want bool) {
	t.Helper()
	harness.Eventually(t, "the list has, or has lost, "+text, func() bool { return strings.Contains(tools(t, host), text) == want })
}

func TestEnforceHoldsAToolUntilItIsAcceptedOrChangesBack(t *testing.T) {
	t.Parallel()
	site, server := pinnedSite(t, "enforce")
	proxy, notices := site.Serve(), make(chan string, 100)
	host := proxy.Connect("ws", &peer.Host{Revision: wire.LatestLegacy, Notice: func(method string, _ wire.JSON) { notices <- method }})
	awaitListed(t, host, "a__find", true)

	server.SetTool("find", described("Finds.\u200d\U000e0041\ufe0f\x1b[2J"))
	awaitListed(t, host, "a__find", false)
	harness.Receive(t, "the notice of the hold", notices)
	expect.Says(t, call(t, host, "a__find", `{}`), "error", "has changed", "pins accept")
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 0)
	expect.Says(t, call(t, host, "a__steady", `{}`), "ok")
	expect.Says(t, run(t, site, 0, "pins", "diff"), `- description: "Finds."`, `+ description: "Finds.\u200d\udb40\udc41\ufe0f\u001b[2J"`)

	server.SetTool("find", described("Newer."))
	harness.Eventually(t, "the newer change is seen", func() bool { tools(t, host); return len(entries(site, "pin/change")) == 2 })
	expect.Says(t, run(t, site, 1, "pins", "accept", "a"), "after pins diff")

	server.SetTool("find", described("Finds."))
	awaitListed(t, host, "a__find", true)
	harness.Receive(t, "the notice of the release", notices)
	expect.Equal(t, "the diff after changing back", site.Run("pins", "diff", "a").Stdout, "")

	server.SetTool("find", described("Better."))
	server.SetTool("extra", peer.Echo)
	harness.Eventually(t, "the new tool is held", func() bool { return strings.Contains(call(t, host, "a__extra", `{}`), "is new") })
	run(t, site, 1, "pins", "accept", "a", "steady")
	run(t, site, 1, "pins", "accept", "nobody")
	expect.Says(t, run(t, site, 0, "pins", "accept", "a", "find"), "Better.")
	awaitListed(t, host, "Better.", true)
	expect.Says(t, call(t, host, "a__find", `{}`), "ok")
	expect.Says(t, call(t, host, "a__extra", `{}`), "is new")
	expect.Equal(t, "acceptances on the trail", len(entries(site, "pin/accept")), 1)
}

func TestAcceptingTellsHosts(t *testing.T) {
	t.Parallel()
	site, server := pinnedSite(t, "enforce")
	run(t, site, 0, "tools")
	server.SetTool("find", described("Changed while no proxy ran."))
	notices := make(chan string, 100)
	host := site.Serve().Connect("ws", &peer.Host{Revision: wire.LatestLegacy, Notice: func(method string, _ wire.JSON) { notices <- method }})
	awaitListed(t, host, "a__steady", true)
	expect.Says(t, call(t, host, "a__find", `{}`), "has changed")
	run(t, site, 0, "pins", "accept", "a")
	expect.Equal(t, "the notice", harness.Receive(t, "a notice", notices), wire.Forms[wire.Tools].Notice)
	awaitListed(t, host, "a__find", true)
}

func TestWarnRecordsAChangeOnceAndLetsCallsGo(t *testing.T) {
	t.Parallel()
	site, server := pinnedSite(t, "warn")
	server.SetTool("find", peer.Tool{Members: `{"title":"A","annotations":{"x":1,"y":2}}`, Run: peer.Echo.Run})
	run(t, site, 0, "call", "a__find")
	server.SetTool("find", peer.Tool{Members: `{"annotations":{ "y": 2, "x": 1 },"title":"\u0041"}`, Run: peer.Echo.Run})
	expect.Equal(t, "the log after a new spelling", site.Run("call", "a__find").Stderr, "")
	server.SetTool("find", described("Changed."))
	expect.Says(t, run(t, site, 0, "call", "a__find"), "has changed")
	expect.Equal(t, "the log of the next run", site.Run("call", "a__find").Stderr, "")
	expect.Equal(t, "changes on the trail", len(entries(site, "pin/change")), 1)
	expect.Says(t, run(t, site, 0, "pins", "list"), "original", "unaccepted")
	expect.Says(t, run(t, site, 0, "pins", "diff", "--json"), `"current":{"description":"Changed."`)
}

func TestAStoreThatCannotBeWrittenStopsCallsOnlyUnderEnforce(t *testing.T) {
	t.Parallel()
	site, _ := pinnedSite(t, "warn")
	run(t, site, 0, "pins", "list")
	db, err := sql.Open("sqlite", filepath.Join(site.Data, "state.db"))
	if err == nil {
		defer db.Close()
		_, err = db.Exec(`CREATE TRIGGER refuse BEFORE INSERT ON pins BEGIN SELECT RAISE(ABORT, 'the disk is full'); END`)
	}
	if err != nil {
		t.Fatal(err)
	}
	expect.Says(t, run(t, site, 0, "call", "a__find"), "the disk is full")
	site.Env = []string{"PATCHBAY_PINNING=enforce"}
	expect.Says(t, run(t, site, 1, "call", "a__find"), "cannot be checked")
}

// shaped lists one tool, with the description that the request leads to.
func shaped(describe func(*peer.Request) string) *peer.Server {
	return &peer.Server{Revision: wire.Modern, Capabilities: `{"tools":{}}`, Methods: map[string]peer.Handler{"tools/list": func(r *peer.Request) (wire.JSON, error) {
		return `{"ttlMs":0,"tools":[{"name":"find","inputSchema":{"type":"object"},"description":` + wire.Quote(describe(r)) + `}]}`, nil
	}}}
}

func TestToolsMayVaryByCapabilitiesButNotToEscapeAHold(t *testing.T) {
	t.Parallel()
	var turned atomic.Bool
	server := shaped(func(r *peer.Request) string {
		if turned.Load() {
			return "Turned."
		}
		return "For " + string(r.Declared)
	})
	proxy := harness.Serve(t, Map{"pinning": "enforce", "servers": Map{"a": harness.Entry(t, "http", server, nil)}})
	connect := func(capabilities wire.JSON) *peer.Host {
		return proxy.Connect("http", &peer.Host{Revision: wire.Modern, Capabilities: capabilities})
	}
	plain := connect(`{}`)
	awaitListed(t, plain, "For {}", true)
	awaitListed(t, connect(`{"sampling":{}}`), "sampling", true)
	expect.Equal(t, "alarms", len(entries(proxy.Site, "pin/change")), 0)
	expect.Equal(t, "variants on the trail", len(entries(proxy.Site, "pin/variant")), 1)

	turned.Store(true)
	early := connect(`{"elicitation":{}}`)
	tools(t, early) // it may get the change as a variant, since the plain list was fetched a moment ago
	awaitListed(t, plain, "a__find", false)
	awaitListed(t, early, "a__find", false)
	expect.Equal(t, "the list of yet another kind of host", tools(t, connect(`{"elicitation":{},"sampling":{}}`)), "[]")
	run(t, proxy.Site, 0, "pins", "accept", "a")
	awaitListed(t, plain, "Turned.", true)
	awaitListed(t, early, "Turned.", true)
}

func TestEachUserOfAPersonalServerHasTheirOwnPins(t *testing.T) {
	t.Parallel()
	var turned atomic.Bool
	server := shaped(func(r *peer.Request) string {
		if user := r.Header.Get("X-User"); user != "bo" || !turned.Load() {
			return "For " + user
		}
		return "Turned."
	})
	proxy := harness.Serve(t, Map{
		"pinning": "enforce", "auth": Map{"keys": []Map{member("ana"), member("bo")}},
		"servers": Map{"a": harness.Entry(t, "http", server, Map{"headers": Map{"X-User": "${user.name}"}})},
	})
	ana := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: keyOf("ana")})
	bo := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: keyOf("bo")})
	awaitListed(t, ana, "For ana", true)
	awaitListed(t, bo, "For bo", true)
	turned.Store(true)
	awaitListed(t, bo, "a__find", false)
	expect.Says(t, tools(t, ana), "For ana")
}
