package console

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/console"
	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/idp"
)

type route struct{ method, pattern, path string }

// guardedRoutes returns the console's own table, less the few routes that need no sign-in.
func guardedRoutes(t *testing.T) (routes []route) {
	public := []string{"GET /ui", "GET /ui/static/{file}", "POST /ui/sign-in", "POST /ui/sign-out"}
	wildcard := regexp.MustCompile(`\{[^}]*\}`)
	for _, text := range console.New(console.Options{Config: func() *config.Config { return new(config.Config) }}).Routes() {
		if method, pattern, named := strings.Cut(text, " "); named && !slices.Contains(public, text) {
			routes = append(routes, route{method, pattern, wildcard.ReplaceAllString(strings.TrimSuffix(pattern, "{$}"), "x")})
		}
	}
	if len(routes) < 12 {
		t.Fatalf("too few routes: %v", routes)
	}
	return routes
}

// ask comes as a page or a script would.
func (v *visitor) ask(r route, headers ...string) answer {
	v.t.Helper()
	switch {
	case strings.HasPrefix(r.path, "/api/") && v.secret != "":
		return v.api(r.method, r.path, "")
	case r.method == http.MethodPost:
		return v.post(r.path, nil, headers...)
	}
	return v.send(r.method, r.path, "", headers...)
}

func TestEveryRouteButOnesOwnAccountsIsForAdmins(t *testing.T) {
	t.Parallel()
	auth := team()
	auth["allow_anonymous"] = true
	auth["keys"] = append(auth["keys"].([]Map), Map{"user": "agent", "key": keyOf("agent"), "groups": []string{"ops"}, "profile": "lean"})
	proxy := harness.Serve(t, Map{"auth": auth, "profiles": Map{"lean": Map{}}})
	nobody, tokenless := stranger(t, proxy), stranger(t, harness.Serve(t, Map{}))
	members := map[string]*visitor{"ana": signIn(t, proxy, keyOf("ana")), "an admin's confined key": signIn(t, proxy, keyOf("agent"))}
	own := regexp.MustCompile(`^/(ui|api)/accounts`)
	for _, r := range guardedRoutes(t) {
		what := r.method + " " + r.pattern + " for "
		expect.Equal(t, what+"a stranger", nobody.ask(r).status, 401)
		expect.Equal(t, what+"a stranger without auth", tokenless.ask(r).status, 401)
		for name, member := range members {
			if got := member.ask(r); r.path == "/ui/" {
				expect.Equal(t, what+name+" leads to", got.ok().path, "/ui/accounts")
				expect.Omits(t, "their navigation", got.body, "/ui/trail")
			} else {
				expect.Equal(t, what+name+" is forbidden", got.status == 403 && strings.Contains(got.body, "admins"), !own.MatchString(r.path))
			}
		}
	}
}

func TestEveryChangeNeedsTheProofOfItsOwnUserAndOrigin(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, Map{"auth": team()})
	root, ana := oneStep(signIn(t, proxy, keyOf("root"))), signIn(t, proxy, keyOf("ana"))
	foreign := map[string][]string{
		"another site": {"Sec-Fetch-Site", "cross-site"}, "another port": {"Sec-Fetch-Site", "same-site"},
		"another port, by an old browser": {"Origin", "http://127.0.0.1:1"}, "a sandbox": {"Origin", "null"},
	}
	for _, r := range guardedRoutes(t) {
		if r.method == http.MethodGet {
			continue
		}
		refused := func(what string, got answer, reason string) {
			t.Helper()
			expect.Equal(t, r.pattern+", "+what, got.status == 403 && strings.Contains(got.body, reason), true)
		}
		refused("no proof", root.send(r.method, r.path, "{}"), "load the page again")
		refused("the proof in the query", root.send(r.method, r.path+"?csrf="+root.proof, ""), "load the page again")
		refused("another user's", root.post(r.path, url.Values{"csrf": {ana.proof}}, "Patchbay-Csrf", ana.proof), "load the page again")
		for name, headers := range foreign {
			refused(name, root.post(r.path, nil, append(headers, "Patchbay-Csrf", root.proof)...), "another site")
			// An ingress may add this to whatever a browser sends.
			refused(name+", with Bearer", root.post(r.path, nil, append(headers, "Authorization", "Bearer "+root.secret)...), "another site")
		}
		expect.Omits(t, r.pattern+" with its proof", root.post(r.path, nil, "Origin", proxy.URL, "Patchbay-Csrf", root.proof).body, "load the page again", "another site")
	}
	expect.Equal(t, "signing out from another site", root.post("/ui/sign-out", nil, foreign["another site"]...).status, 403)
	root.page("/ui/")
	root.post("/ui/sign-out", nil).ok()
	expect.Equal(t, "signed out", root.get("/ui/").status, 401)
}

func TestAVisitEndsWithItsKeyAndAnOpenPageThenLeavesTheTrailAlone(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, Map{"auth": team()})
	made := wire.JSON(strings.TrimSpace(proxy.Run("keys", "new", "cy", "--groups", "ops", "--json").Stdout))
	cy, root := signIn(t, proxy, made.Get("key").Text()), signIn(t, proxy, keyOf("root"))
	cy.page("/ui/trail")
	cy.json("/api/overview")
	proxy.Run("keys", "revoke", made.Get("id").Text())
	harness.Eventually(t, "the visit ends", func() bool { return cy.get("/ui/trail", "Patchbay-Refresh", "1").status == 401 })

	demoted := team()
	demoted["admins"] = []string{"sales"}
	proxy.Configure(Map{"auth": demoted})
	proxy.AwaitLog("config reloaded")
	for range 3 {
		expect.Equal(t, "a former admin's page", root.get("/ui/", "Patchbay-Refresh", "1").status, 403)
		expect.Equal(t, "a revoked key's page", cy.get("/ui/", "Patchbay-Refresh", "1").status, 401)
	}
	expect.Equal(t, "the refusals so far", refusedPaths(proxy), "")
	expect.Equal(t, "the former admin", root.get("/ui/pins").status, 403)
	expect.Mentions(t, "the revoked key", cy.api("GET", "/api/pins", "").body, "was revoked")
	expect.Equal(t, "the refusals", refusedPaths(proxy), "/ui/pins /api/pins")
}

func TestAnAdminSignsInAtTheProvider(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, Map{"auth": Map{"oidc": provider.Config(), "admins": []string{"ops"}}})
	expect.Omits(t, "the greeting", proxy.Stdout.String(), "token=")
	arrive := func(user idp.User) *visitor {
		return &visitor{t: t, origin: proxy.URL, client: provider.Browser(user), secret: provider.Token(user, nil)}
	}
	admin, member := arrive(idp.User{Name: "root", Groups: []string{"ops"}}), arrive(idp.User{Name: "ana"})
	expect.Equal(t, "a page's script is not sent to the provider", admin.get("/ui/", "Patchbay-Refresh", "1").status, 401)
	expect.Equal(t, "the sign-in leads back to", admin.get("/ui/trail?user=ana").ok().path, "/ui/trail?user=ana")
	admin.json("/api/overview")
	expect.Equal(t, "a member lands on", member.get("/ui/").ok().path, "/ui/accounts")
	expect.Equal(t, "a member's token", member.api("GET", "/api/overview", "").status, 403)

	admin.secret = provider.Token(idp.User{Name: "root", Groups: []string{"ops"}}, idp.Claims{"aud": "another-service"})
	refused := admin.api("GET", "/api/overview", "")
	expect.Equal(t, "another service's token", refused.status, 401)
	expect.Mentions(t, "its challenge", refused.header.Get("WWW-Authenticate"), "resource_metadata")
	expect.Mentions(t, "signing out", admin.post("/ui/sign-out", nil).ok().body, "identity provider")
	expect.Equal(t, "afterwards", admin.get("/api/overview").status, 401)
}
