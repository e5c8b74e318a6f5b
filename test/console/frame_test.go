package console

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func TestOddRequestsGetPlainAnswersUnderThePolicy(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, Map{})
	v := oneStep(signIn(t, proxy, ""))
	check := func(what string, got answer, status int) answer {
		t.Helper()
		expect.Equal(t, what, got.status, status)
		policy := got.header.Get("Content-Security-Policy")
		expect.Mentions(t, what+": the policy", policy, "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "form-action 'self'")
		expect.Omits(t, what+": the policy", policy, "unsafe", "*")
		expect.Equal(t, what+": sniffing", got.header.Get("X-Content-Type-Options"), "nosniff")
		return got
	}
	expect.Equal(t, "caching", check("a page", v.get("/ui/"), 200).header.Get("Cache-Control"), "no-store")
	expect.Equal(t, "a body", check("HEAD", v.send("HEAD", "/ui/", ""), 200).body, "")
	check("a stranger", stranger(t, proxy).get("/ui/"), 401)
	expect.Omits(t, "the error page", check("no page", v.get("/ui/%3Cb%3E"), 404).body, "<b>")
	expect.Mentions(t, "the API's error", wire.JSON(check("no route", v.api("GET", "/api/none", ""), 404).body).Get("error").Text(), "nothing")
	expect.Equal(t, "Allow", check("DELETE", v.api("DELETE", "/api/overview", ""), 405).header.Get("Allow"), "GET, HEAD")
	expect.Equal(t, "Allow", check("signing out by a link", v.get("/ui/sign-out"), 405).header.Get("Allow"), "POST")
	preflight := stranger(t, proxy).send("OPTIONS", "/api/overview", "", "Origin", "http://127.0.0.1:1", "Access-Control-Request-Method", "GET")
	expect.Equal(t, "CORS", check("a preflight", preflight, 401).header.Get("Access-Control-Allow-Origin"), "")
	check("a broken form", v.send("POST", "/ui/sign-in", "token=%zz", "Content-Type", "application/x-www-form-urlencoded"), 400)

	script := check("the script", stranger(t, proxy).get("/ui/static/console.js"), 200)
	expect.Mentions(t, "its type", script.header.Get("Content-Type"), "text/javascript")
	check("the script again", v.get("/ui/static/console.js", "If-None-Match", script.header.Get("Etag")), 304)
	check("a template", v.get("/ui/static/..%2Ftemplates%2Flayout.html"), 404)
	check("the folder", v.get("/ui/static/%2E"), 404)

	large := strings.Repeat("x", 1<<20)
	check("a large token", v.post("/ui/sign-in", url.Values{"token": {large}}), 413)
	for _, r := range guardedRoutes(t) {
		if r.method == http.MethodPost && strings.HasPrefix(r.path, "/ui/") {
			check("a large form for "+r.path, v.post(r.path, url.Values{"x": {large}}), 413)
		}
	}
}

func TestTheConsoleAnswersNoOtherNameAndLeadsNowhereElse(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, Map{})
	v, token := oneStep(stranger(t, proxy)), tokenOf(t, proxy)
	for _, path := range []string{"/ui/?token=" + token, "/api/overview", "/ui/static/console.js"} {
		expect.Equal(t, "a rebound name at "+path, v.get(path, "Host", "rebound.example", "Authorization", "Bearer "+token).status, 403)
	}
	for _, path := range []string{"/ui//else.example", "/ui/..//else.example", `/ui/../\else.example`, "/ui/%2E%2E/%2Felse.example", "/ui/..%2F%5Celse.example"} {
		to := v.get(path + "?token=" + token).header.Get("Location")
		expect.Equal(t, path+" leads to a path, not to "+to, regexp.MustCompile(`^/[^/\\]`).MatchString(to), true)
	}
}

func TestUnderAPublicURLsPathEveryLinkStaysBelowIt(t *testing.T) {
	t.Parallel()
	for key, auth := range map[string]Map{"": {}, keyOf("root"): team()} {
		ingress := httptest.NewUnstartedServer(nil)
		public := "http://" + ingress.Listener.Addr().String() + "/team"
		proxy := harness.Serve(t, Map{"public_url": public, "auth": auth})
		behind, err := url.Parse(proxy.URL)
		expect.Must(t, err)
		// As nginx does by default, this replaces Host.
		ingress.Config.Handler = http.StripPrefix("/team", harness.Buffered(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(behind) }}))
		ingress.Start()
		t.Cleanup(ingress.Close)
		expect.Mentions(t, "the greeting", proxy.Stdout.String(), public+"/ui/")

		proxy.URL = public
		v := signIn(t, proxy, key)
		expect.Equal(t, "without its slash", v.get("/ui").ok().path, "/team/ui/")
		expect.Equal(t, "a form that passes the gate", v.post("/ui/none", nil, "Origin", ingress.URL).status, 404)
		for _, path := range []string{"/ui/", "/ui/catalog", "/ui/trail", "/ui/approvals", "/ui/pins", "/ui/accounts"} {
			for _, link := range regexp.MustCompile(`(?:href|src|action)="(/[^"]*)"`).FindAllStringSubmatch(v.page(path), -1) {
				expect.Equal(t, path+" links to "+link[1], strings.HasPrefix(link[1], "/team/"), true)
			}
		}
	}
}

func TestOverHTTPSTheTokensCookieIsKeptFromScriptsAndPlainHTTP(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, Map{"public_url": "https://mcp.example.com"})
	expect.Mentions(t, "the cookie", oneStep(stranger(t, proxy)).get("/ui/?token="+tokenOf(t, proxy)).header.Get("Set-Cookie"), "HttpOnly", "Secure", "SameSite=Lax")
}

func TestTheManualHasEveryRouteOfTheAPIAndNoOther(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/console.md")
	expect.Must(t, err)
	documented := map[string]bool{}
	for _, match := range regexp.MustCompile("`((?:GET|POST) /api/[^`?]*)").FindAllStringSubmatch(string(manual), -1) {
		documented[match[1]] = true
	}
	for _, r := range guardedRoutes(t) {
		name := r.method + " " + r.pattern
		if strings.HasPrefix(r.pattern, "/api/") && !documented[name] {
			t.Errorf("docs/console.md lacks `%s`", name)
		}
		delete(documented, name)
	}
	for name := range documented {
		t.Errorf("docs/console.md has `%s`, which is no route", name)
	}
}
