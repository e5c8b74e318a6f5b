package faults

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// revisionOf returns the revision that check finds the one server to speak.
func revisionOf(t *testing.T, entry Map) string {
	t.Helper()
	result := harness.NewSite(t, only(entry, nil)).Run("check", "--json", "--timeout", "50s")
	if result.Code != 0 {
		t.Fatalf("check: %s%s", result.Stdout, result.Stderr)
	}
	return wire.JSON(strings.TrimSpace(result.Stdout)).Get("revision").Text()
}

func TestALegacyServerIsFoundHoweverItMeetsTheProbe(t *testing.T) {
	eachCase(t, map[string]peer.Handler{
		"an odd error": func(*peer.Request) (wire.JSON, error) { return "", wire.Errorf(-1, "what?") },
		"silence": func(r *peer.Request) (wire.JSON, error) {
			<-r.Context.Done()
			return silence(r)
		},
		"exit":            crash.Run,
		"an empty result": func(*peer.Request) (wire.JSON, error) { return wire.Empty, nil },
		"legacy revisions": func(*peer.Request) (wire.JSON, error) {
			return `{"supportedVersions":["2025-11-25","2025-06-18"],"capabilities":{"tools":{}}}`, nil
		},
	}, func(t *testing.T, discover peer.Handler) {
		for _, transport := range []string{"stdio", "ws"} {
			server := newServer(wire.Revision20250618, nil)
			server.Methods = methods{wire.Discover: discover}
			expect.Equal(t, "revision on "+transport, revisionOf(t, harness.Entry(t, transport, server, nil)), wire.Revision20250618)
		}
	})
}

func TestAnHTTPServerThatDiscoversOnlyLegacyRevisionsGetsAHandshake(t *testing.T) {
	t.Parallel()
	server := newServer(legacy, nil)
	server.Wrap = intercept(wire.Discover, func(w http.ResponseWriter, _ *http.Request, message wire.JSON) bool {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"supportedVersions":["2025-11-25"],"capabilities":{}}}`, message.Get("id"))
		return true
	})
	expect.Equal(t, "revision", revisionOf(t, harness.Entry(t, "http", server, nil)), legacy)
}

func TestALateModernAnswerToTheProbeIsAccepted(t *testing.T) {
	t.Parallel()
	// Like a program that npx is still fetching, it reads both openings at once when it starts.
	g, server := newGate(), newServer(modern, nil)
	open := sync.OnceFunc(g.open)
	server.Methods = methods{wire.Discover: g.method, wire.Initialize: func(r *peer.Request) (wire.JSON, error) {
		open()
		return r.Default()
	}}
	expect.Equal(t, "revision", revisionOf(t, harness.Entry(t, "stdio", server, nil)), modern)
}

func TestAServerThatComesBackInTheOtherEraIsFollowed(t *testing.T) {
	eachCase(t, map[string][2]string{"upgrade": {legacy, modern}, "downgrade": {modern, legacy}}, func(t *testing.T, eras [2]string) {
		var successor atomic.Pointer[http.Handler]
		var handler http.Handler
		before, after := newServer(eras[0], nil), newServer(eras[1], nil)
		after.Wrap = func(own http.Handler) http.Handler {
			handler = own
			return own
		}
		before.Wrap = func(own http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				(*cmp.Or(successor.Load(), &own)).ServeHTTP(w, r)
			})
		}
		harness.Entry(t, "http", after, nil)
		host := join(serve(t, "http", before, nil))
		call(t, host, "s__echo").succeeds(t)
		successor.Store(&handler)
		for _, c := range before.Conns() {
			c.Close()
		}
		harness.Eventually(t, "a call succeeds", func() bool { return !call(t, host, "s__echo").failed })
		expect.Equal(t, "calls that the new server ran", after.Received(wire.CallTool), 1)
	})
}
