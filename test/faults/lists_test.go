package faults

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// paged lists one tool a page, t0 first. next gives the number of the page that follows, or 0 for none.
func paged(next func(page int) int) *peer.Server {
	return &peer.Server{Revision: legacy, Methods: methods{listTools: func(r *peer.Request) (wire.JSON, error) {
		page, _ := strconv.Atoi(r.Params.Get("cursor").Text())
		result := wire.JSON(fmt.Sprintf(`{"tools":[{"name":"t%d","inputSchema":{"type":"object"}}]}`, page))
		if following := next(page); following != 0 {
			result = result.Object().With("nextCursor", wire.Quote(strconv.Itoa(following))).JSON()
		}
		return result, nil
	}}}
}

func TestPagesAreFollowedToTheEndOrToARepeat(t *testing.T) {
	eachCase(t, map[string]func(int) int{
		"end":    func(page int) int { return (page + 1) % 3 },
		"repeat": func(page int) int { return page%2 + 1 },
	}, func(t *testing.T, next func(int) int) {
		server := paged(next)
		expect.Equal(t, "tools", listed(t, join(serve(t, "stdio", server, nil))), "s__t0 s__t1 s__t2")
		if pages := server.Received(listTools); pages > 12 {
			t.Errorf("%d pages were read", pages)
		}
	})
}

func TestEndlessListsAreCutAtTheLimitThatTheLogNames(t *testing.T) {
	each(t, []string{"list_pages", "list_items"}, func(t *testing.T, limit string) {
		server := paged(func(page int) int { return page + 1 })
		proxy := harness.Serve(t, only(harness.Entry(t, "stdio", server, nil), Map{limit: 3}))
		expect.Equal(t, "tools", listed(t, join(proxy)), "s__t0 s__t1 s__t2")
		proxy.AwaitLog("limits." + limit)
	})
}

func TestAMalformedToolIsSkippedAndLogged(t *testing.T) {
	t.Parallel()
	server := newServer(legacy, tools{"crooked": {Members: `{"inputSchema":"a string"}`}, "nameless": {Members: `{"name":7}`}})
	proxy := serve(t, "stdio", server, nil)
	expect.Equal(t, "tools", listed(t, join(proxy)), "s__echo s__whoami")
	proxy.AwaitLog("crooked")
}

func TestAStormOfNoticesReachesHostsAsTheOneChange(t *testing.T) {
	eachLink(t, func(t *testing.T, l link) {
		const storm = 300
		server := newServer(l.era, nil)
		e, host := newEar(legacy)
		serve(t, l.transport, server, nil).Connect("ws", host)
		call(t, host, "s__echo").succeeds(t)
		listed(t, host)
		notices, fetches := e.count(toolsChanged), server.Received(listTools)
		for range storm {
			server.Announce(toolsChanged, "")
		}
		harness.Eventually(t, "the list is fetched again", func() bool { return server.Received(listTools) > fetches })
		server.SetTool("added", peer.Echo)
		harness.Eventually(t, "the host hears of it", func() bool { return e.count(toolsChanged) > notices })
		expect.Equal(t, "tools", listed(t, host), "s__added s__echo s__whoami")
		expect.Equal(t, "notices", e.count(toolsChanged)-notices, 1)
		if fetches = server.Received(listTools) - fetches; fetches > storm/2 {
			t.Errorf("%d notices cost %d fetches", storm, fetches)
		}
	})
}

func TestRemoteSchemaReferencesAreNotFetched(t *testing.T) {
	t.Parallel()
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the reference was fetched") }))
	t.Cleanup(remote.Close)
	schema := `{"type":"object","properties":{"a":{"$ref":` + wire.Quote(remote.URL) + `}}}`
	host := join(serve(t, "stdio", &peer.Server{Revision: legacy, Tools: tools{"echo": {Members: `{"inputSchema":` + schema + `}`, Run: peer.Echo.Run}}}, nil))
	result, err := host.Request(harness.Context(t), listTools, "{}")
	outcomeOf(result, err).succeeds(t)
	expect.Says(t, string(result), string(schema))
	outcomeOf(host.Call(harness.Context(t), "s__echo", `{"a":1}`)).succeeds(t)
}

func TestModernHostsGetCacheHintsThatALegacyServerLacks(t *testing.T) {
	t.Parallel()
	host := &peer.Host{Revision: modern, Key: keyOf("ana")}
	start(t, withUsers(only(harness.Entry(t, "stdio", newServer(legacy, nil), nil), nil)), "http", host)
	for _, form := range wire.Forms[:wire.Instructions] {
		result, err := host.Request(harness.Context(t), form.Method, "{}")
		if err != nil || !result.Get("ttlMs").IsNumber() || result.Get("cacheScope").Text() != "private" {
			t.Errorf("%s: got %s, %v", form.Method, result, err)
		}
	}
}
