package e2e

import (
	"slices"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

var revisions = []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"}

func TestEveryRevisionIsServedAndDetectedOnEveryTransport(t *testing.T) {
	t.Parallel()
	servers := harness.Map{}
	var rows [][]string
	for _, transport := range peer.Transports {
		for _, revision := range revisions {
			if name := transport + revision; transport != "sse" || revision != wire.Modern {
				server := signing(name, "who")
				server.Revision = revision
				servers[name], rows = harness.Entry(t, transport, server, nil), append(rows, []string{name, "up", transport, revision, "1", "0", "0"})
			}
		}
	}
	proxy := harness.Serve(t, harness.Map{"servers": servers})
	for _, row := range rows {
		awaitRow(t, proxy, row...)
	}

	// All are connected before any calls, so that no host's revision can pass for another's.
	var hosts []*peer.Host
	for _, transport := range networked {
		for _, revision := range revisions {
			hosts = append(hosts, proxy.Connect(transport, &peer.Host{Revision: revision}))
		}
	}
	for _, host := range hosts {
		var resultType wire.JSON
		if host.Revision == wire.Modern {
			resultType = `"complete"`
		} else {
			expect.Equal(t, "the agreed revision", host.Greeting.Get("protocolVersion").Text(), host.Revision)
		}
		for name := range servers {
			result := request(t, host, wire.CallTool, named(name+"__who"))
			expect.Equal(t, "the text for "+host.Revision, peer.TextOf(result), name+" who")
			expect.Equal(t, "resultType for "+host.Revision+" from "+name, result.Get("resultType"), resultType)
		}
	}
}

func TestEachEraGetsItsOwnOpeningAndMembers(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, only(t, "http", signing("s", "who")))
	modern, legacy := proxy.Connect("http", &peer.Host{Revision: wire.Modern}), proxy.Connect("http", &peer.Host{Revision: wire.LatestLegacy})

	var supported []string
	for _, revision := range request(t, modern, wire.Discover, "").Get("supportedVersions").Elements() {
		supported = append(supported, revision.Text())
	}
	slices.Sort(supported)
	listed(t, "the discovered revisions", supported, revisions...)
	for _, form := range wire.Forms {
		hinted, plain := request(t, modern, form.Method, ""), request(t, legacy, form.Method, "")
		for _, member := range []string{"ttlMs", "cacheScope", "resultType"} {
			expect.Equal(t, "a modern "+form.Method+" has "+member, hinted.Get(member).Given(), true)
			expect.Equal(t, "a legacy "+form.Method+" has "+member, plain.Get(member).Given(), false)
		}
	}
	expect.Equal(t, "a modern host's session", modern.Session(), "")
	expect.Equal(t, "the answer to a legacy ping", request(t, legacy, wire.Ping, ""), "{}")
	expect.Equal(t, "the error for a modern ping", refusal(t, modern, wire.Ping, "").Code, -32601)

	unknown := proxy.Connect("ws", &peer.Host{Revision: "2023-01-01"})
	expect.Equal(t, "the revision offered for an unknown one", unknown.Greeting.Get("protocolVersion").Text(), "2025-11-25")
}
