package team

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`

type answer struct {
	status int
	header http.Header
	body   string
	// from is where the last redirect led.
	from *url.URL
}

func send(t *testing.T, client *http.Client, method, address string, header http.Header, body string) answer {
	t.Helper()
	request, err := http.NewRequestWithContext(harness.Context(t), method, address, strings.NewReader(body))
	expect.Must(t, err)
	request.Header.Set("Content-Type", "application/json")
	for name, values := range header {
		request.Header[name] = values
	}
	request.Host = cmp.Or(header.Get("Host"), request.Host)
	response, err := client.Do(request)
	expect.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	expect.Must(t, err)
	return answer{response.StatusCode, response.Header, string(text), response.Request.URL}
}

func TestOnlyPagesOfAllowedOriginsGetIn(t *testing.T) {
	t.Parallel()
	const page = "https://app.example.com"
	config := object{"auth": staff(), "allowed_origins": []string{"https://App.example.com:443/"}, "servers": object{}}
	proxy := harness.Serve(t, config)
	from := func(origin, method string, header http.Header) answer {
		header.Set("Origin", origin)
		return send(t, http.DefaultClient, method, proxy.URL+"/mcp", header, initialize)
	}
	asking := func() http.Header {
		return http.Header{"Access-Control-Request-Method": {"DELETE"}, "Access-Control-Request-Headers": {"authorization,mcp-param-region"}}
	}
	signed := func() http.Header { return http.Header{"Authorization": {"Bearer " + keyOf("ana")}} }

	preflight := from(page, http.MethodOptions, asking())
	expect.Equal(t, "the preflight's status", preflight.status, http.StatusNoContent)
	expect.Mentions(t, "allowed methods", preflight.header.Get("Access-Control-Allow-Methods"), "POST", "GET", "DELETE")
	expect.Mentions(t, "allowed headers", preflight.header.Get("Access-Control-Allow-Headers"), "authorization", "mcp-param-region")
	for status, got := range map[int]answer{204: preflight, 200: from(page, http.MethodPost, signed()), 401: from(page, http.MethodPost, http.Header{})} {
		expect.Equal(t, "the status", got.status, status)
		expect.Equal(t, "the allowed origin", got.header.Get("Access-Control-Allow-Origin"), page)
		expect.Equal(t, "whether cookies may be sent", got.header.Get("Access-Control-Allow-Credentials"), "")
		expect.Mentions(t, "exposed headers", got.header.Get("Access-Control-Expose-Headers"), "Mcp-Session-Id", "WWW-Authenticate")
		expect.Mentions(t, "Vary", got.header.Get("Vary"), "Origin")
	}
	enter(t, proxy, "/ws", &peer.Host{Revision: legacy, Key: keyOf("ana"), Header: http.Header{"Origin": {page}}})

	for _, origin := range []string{"http://app.example.com", page + ":8443", page + ".example.net", "https://sub.app.example.com", "null", ""} {
		for _, got := range []answer{from(origin, http.MethodOptions, asking()), from(origin, http.MethodPost, signed())} {
			expect.Equal(t, "the status for "+origin, got.status, http.StatusForbidden)
			expect.Equal(t, "the allowed origin for "+origin, got.header.Get("Access-Control-Allow-Origin"), "")
		}
		if _, err := dial(t, proxy.URL, "/ws", &peer.Host{Revision: legacy, Key: keyOf("ana"), Header: http.Header{"Origin": {origin}}}); err == nil {
			t.Errorf("a socket from %q was let in", origin)
		}
	}
	delete(config, "allowed_origins")
	reload(t, proxy, config)
	expect.Equal(t, "the status once the origin is removed", from(page, http.MethodPost, signed()).status, http.StatusForbidden)
}

func TestPublicURLAdmitsAnIngress(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"", "/team"} {
		proxy := harness.Serve(t, object{
			"auth": staff(), "public_url": "https://mcp.example.com" + prefix,
			"servers": object{"crm": harness.Entry(t, "http", shop(legacy, "crm", "find"), nil)},
		})
		target, err := url.Parse(proxy.URL)
		expect.Must(t, err)
		ingress := httptest.NewServer(http.StripPrefix(prefix, harness.Buffered(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = "mcp.example.com"
		}})))
		t.Cleanup(ingress.Close)
		for _, path := range []string{"/mcp", "/sse", "/ws"} {
			h, err := dial(t, ingress.URL+prefix, path, &peer.Host{Revision: legacy, Key: keyOf("ana"), Header: http.Header{"Origin": {"https://mcp.example.com"}}})
			if err != nil {
				t.Errorf("%s%s through the ingress: %v", prefix, path, err)
				continue
			}
			expect.Equal(t, "the tools at "+prefix+path, h.list(wire.Tools), "crm__find")
		}
		for _, path := range []string{"/mcp", "/connect/crm", "/oauth/callback"} {
			header := http.Header{"Host": {"other.example.com"}, "X-Forwarded-Host": {"mcp.example.com"}, "Authorization": {"Bearer " + keyOf("ana")}}
			expect.Equal(t, "another name at "+path, send(t, http.DefaultClient, http.MethodGet, proxy.URL+path, header, "").status, http.StatusForbidden)
		}
	}
}
