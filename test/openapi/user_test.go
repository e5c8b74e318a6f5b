package openapi

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/oauth/oauthtest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/idp"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestSigningInReachesARunningProxy(t *testing.T) {
	t.Parallel()
	issuer := oauthtest.Start(t, httptest.NewServer)
	for _, perUser := range []bool{false, true} {
		site, _ := newSite(t, issuer.Protect(http.HandlerFunc(echo)), harness.Map{"oauth": harness.Map{"issuer": issuer.URL, "per_user": perUser}})
		site.Env = []string{"BROWSER=" + os.Args[0] + " browse %s", "DISPLAY=", "WAYLAND_DISPLAY="}
		host := connect(site)
		if perUser {
			expect(t, host, "connect", `{}`, "link their own account")
		} else {
			expect(t, host, "all", `{}`, "patchbay login api")
		}
		if got := site.Run("login", "api"); got.Code != 0 {
			t.Fatalf("got %+v", got)
		}
		awaitEcho(t, host, "api__all")
	}
}

func TestTheUserAndTheTraceGoInHeaders(t *testing.T) {
	t.Parallel()
	site, _ := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("X-User"), " ", r.Header.Get("Traceparent"))
	}), harness.Map{"headers": harness.Map{"X-User": "${user.name}"}})
	const trace = "00-0af7651916cd43dd8448eb211c80319c-"
	host := site.Serve().Connect("http", &peer.Host{Revision: wire.Modern, Header: http.Header{"Traceparent": {trace + "b7ad6b7169203331-01"}}})
	expect(t, host, "all", `{}`, "local "+trace)
}

func TestLimitsHoldAndCancellingEndsTheRequest(t *testing.T) {
	t.Parallel()
	began, ended := make(chan struct{}, 1), make(chan struct{}, 1)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/items/all" {
			fmt.Fprintf(w, "%9000s", "")
			return
		}
		began <- struct{}{}
		<-r.Context().Done()
		ended <- struct{}{}
	}))
	t.Cleanup(api.Close)
	site, file := newSite(t, http.NotFoundHandler(), nil)
	site.Configure(harness.Map{
		"servers": harness.Map{"api": harness.Map{"openapi": file, "base_url": api.URL}},
		"limits":  harness.Map{"calls_per_server": 1, "message_size": "8KiB"},
	})
	host := connect(site)
	expect(t, host, "post", `{"id":"1"}`, "limits.message_size")
	ctx, cancel := context.WithCancel(t.Context())
	go func() { _, _ = host.Call(ctx, "api__all", `{}`) }()
	harness.Receive(t, "the request", began)
	expect(t, host, "post", `{"id":"1"}`, "limits.calls_per_server")
	cancel()
	harness.Receive(t, "the request's end", ended)
}

func TestGroupsDecideWhoSeesAndCallsAnAPI(t *testing.T) {
	t.Parallel()
	site, file := newSite(t, http.NotFoundHandler(), nil)
	api := httptest.NewServer(http.HandlerFunc(echo))
	t.Cleanup(api.Close)
	const member, other = "the-key-of-ana-in-sales", "the-key-of-ben-in-nothing"
	site.Configure(harness.Map{
		"servers": harness.Map{"api": harness.Map{"openapi": file, "base_url": api.URL, "groups": []string{"sales"}}},
		"auth":    harness.Map{"keys": []harness.Map{{"user": "ana", "key": member, "groups": []string{"sales"}}, {"user": "ben", "key": other}}},
	})
	proxy := site.Serve()
	expect(t, proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: member}), "all", `{}`, "GET /items/all")
	ben := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: other})
	if listed, err := ben.Round(harness.Context(t), "tools/list", `{}`); err != nil || listed.Get("tools") != "[]" {
		t.Errorf("outside the group, the list is %s, %v", listed, err)
	}
	if result, err := ben.Call(harness.Context(t), "api__all", `{}`); wire.Code(err) != wire.InvalidParams {
		t.Errorf("outside the group, a call gives %s, %v", result, err)
	}
}

func TestEachUsersTokenIsExchangedForOneOfTheAPIs(t *testing.T) {
	t.Parallel()
	provider, issuer := idp.Start(t), oauthtest.Start(t, httptest.NewServer)
	api := httptest.NewServer(issuer.Protect(http.HandlerFunc(echo)))
	t.Cleanup(api.Close)
	site, file := newSite(t, http.NotFoundHandler(), nil)
	site.Configure(harness.Map{
		"auth": harness.Map{"oidc": provider.Config()},
		"servers": harness.Map{"api": harness.Map{
			"openapi": file, "base_url": api.URL, "oauth": harness.Map{"grant": "token_exchange", "client_id": "ours", "issuer": issuer.URL},
		}},
	})
	proxy := site.Serve()
	for i, name := range []string{"ana", "ben"} {
		token := provider.Token(idp.User{Name: name}, nil)
		host := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: token})
		for range 2 {
			expect(t, host, "all", `{}`, "GET /items/all") // the API takes the issuer's tokens alone
		}
		if got := issuer.Requests("urn:ietf:params:oauth:grant-type:token-exchange"); len(got) != i+1 || got[i].Get("subject_token") != token {
			t.Errorf("after the calls of %s, the exchanges are %v", name, got)
		}
	}
}
