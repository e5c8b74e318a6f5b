package signin

import (
	"fmt"
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/idp"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// linkPage names its visitor, and is for those in sales.
const linkPage = "/connect/own"

func linkable(t *testing.T, auth Map) Map {
	config := team(t, auth)
	config["servers"].(Map)["own"] = harness.Entry(t, "http", &peer.Server{Revision: wire.Modern}, Map{"oauth": Map{"per_user": true}, "groups": []string{"sales"}})
	return config
}

func newBrowser() *http.Client {
	jar, _ := cookiejar.New(nil) // it never fails
	return &http.Client{Jar: jar}
}

func attribute(t *testing.T, page answer, before string) string {
	t.Helper()
	found := regexp.MustCompile(before + `="([^"]*)"`).FindStringSubmatch(page.body)
	if found == nil {
		t.Fatalf("the page has no %s:\n%s", before, page.body)
	}
	return html.UnescapeString(found[1])
}

func submit(t *testing.T, browser *http.Client, page answer, key string, headers ...string) answer {
	t.Helper()
	form := url.Values{"state": {attribute(t, page, `name="state" value`)}, "key": {key}}
	headers = append(headers, "Content-Type", "application/x-www-form-urlencoded")
	return send(t, browser, newRequest(t, http.MethodPost, attribute(t, page, "action"), form.Encode(), headers...))
}

func TestABrowserSignsInAtTheProvider(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, linkable(t, oidc(provider, Map{"client_secret": idp.ClientSecret, "scopes": []string{idp.Scope}})))
	crowded := idp.User{Name: "cy", Groups: []string{"sales"}}
	for i := range 200 {
		crowded.Groups = append(crowded.Groups, fmt.Sprintf("%036d", i))
	}
	for _, user := range []idp.User{ana, crowded} {
		browser := provider.Browser(user)
		page := get(t, browser, proxy.URL+linkPage+"?next=//elsewhere.example")
		expect.Equal(t, "status", page.status, 200)
		expect.Equal(t, "it ends at", page.url, proxy.URL+linkPage+"?next=//elsewhere.example")
		expect.Mentions(t, "the page", page.body, user.Name)
		long := proxy.URL + linkPage + "?x=" + strings.Repeat("x", 3000)
		expect.Equal(t, "the next visit, by a long URL", get(t, oneStep(browser), long).status, 200)
		expect.Equal(t, "a sign-in that would have to carry it", get(t, newBrowser(), long).status, 414)
		expect.Equal(t, "the cookie at an endpoint", get(t, browser, proxy.URL+"/sse").status, 401)
		own, err := url.Parse(proxy.URL)
		expect.Must(t, err)
		for _, cookie := range browser.Jar.Cookies(own) {
			if len(cookie.String()) > 4096 {
				t.Errorf("a browser would drop the cookie %s", cookie.Name)
			}
		}
	}
	expect.Equal(t, "not in sales", get(t, provider.Browser(ben), proxy.URL+linkPage).status, 404)
}

func TestASignInFinishesOnlyWhereItBegan(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, linkable(t, oidc(provider, nil)))
	mine, other := oneStep(provider.Browser(ana)), oneStep(provider.Browser(ben))
	next := func(browser *http.Client, address string) string {
		return get(t, browser, address).header.Get("Location")
	}
	replace := func(address, name, value string) string {
		u, err := url.Parse(address)
		expect.Must(t, err)
		query := u.Query()
		query.Set(name, value)
		u.RawQuery = query.Encode()
		return u.String()
	}
	next(other, proxy.URL+linkPage)
	authorize := next(mine, proxy.URL+linkPage)
	callback := next(mine, authorize)

	expect.Equal(t, "in another browser", get(t, other, callback).status, 400)
	expect.Equal(t, "without cookies", get(t, oneStep(newBrowser()), callback).status, 400)
	expect.Equal(t, "from another issuer", get(t, mine, replace(callback, "iss", "https://other.example")).status, 403)
	expect.Equal(t, "with another nonce", get(t, mine, next(mine, replace(authorize, "nonce", "x"))).status, 403)
	expect.Equal(t, "with another challenge", get(t, mine, next(mine, replace(authorize, "code_challenge", "x"))).status, 403)
	denied := get(t, mine, replace(callback, "error", "<script>"))
	expect.Mentions(t, "a refusal", denied.body, "&lt;script&gt;")
	expect.Mentions(t, "its policy", denied.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")

	done := get(t, mine, callback)
	expect.Equal(t, "it leads to", done.header.Get("Location"), proxy.URL+linkPage)
	expect.Mentions(t, "the cookie", done.header.Get("Set-Cookie"), "HttpOnly", "SameSite=Lax", "Max-Age=900")
	expect.Equal(t, "a second time", get(t, mine, callback).status, 403)
	expect.Mentions(t, "the trail", fmt.Sprint(proxy.Trail()), "auth/refuse", "another browser")
}

func TestABrowserSignsInWithAKeyUntilThatIsRevoked(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, linkable(t, Map{"required": true, "allow_anonymous": true}))
	id, key := newKey(t, proxy.Site, "ana", "--groups", "sales")
	browser := newBrowser()
	form := get(t, browser, proxy.URL+linkPage)
	expect.Equal(t, "a stranger", form.status, 401)
	expect.Equal(t, "another browser's form", submit(t, newBrowser(), form, key).status, 400)
	expect.Equal(t, "from another port's page", submit(t, browser, form, key, "Sec-Fetch-Site", "same-site").status, 400)
	form = submit(t, browser, form, "mistyped")
	expect.Mentions(t, "a wrong key", form.body, "not known")

	page := submit(t, browser, form, key+"\n", "Sec-Fetch-Site", "same-origin")
	expect.Equal(t, "it ends at", page.url, proxy.URL+linkPage)
	expect.Mentions(t, "the page", page.body, "ana")
	proxy.Run("keys", "revoke", id)
	harness.Eventually(t, "the visit ends", func() bool { return get(t, browser, proxy.URL+linkPage).status == 401 })
}

func TestWithKeysAndAProviderThePageOffersBoth(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	auth := oidc(provider, nil)
	const key = "a-key-from-the-config"
	auth["keys"] = []Map{{"user": "cy", "groups": []string{"sales"}, "key": key}}
	proxy := harness.Serve(t, linkable(t, auth))
	byLink, byKey := provider.Browser(ana), newBrowser()
	expect.Mentions(t, "by the link", get(t, byLink, attribute(t, get(t, byLink, proxy.URL+linkPage), "href")).body, "ana")
	expect.Equal(t, "by the form", submit(t, byKey, get(t, byKey, proxy.URL+linkPage), key).status, 200)
}

func TestWithoutAuthABrowserIsLocalButNeverAStranger(t *testing.T) {
	t.Parallel()
	for anonymous, want := range map[bool]int{false: 200, true: 403} {
		config := linkable(t, Map{"allow_anonymous": anonymous})
		delete(config["servers"].(Map)["own"].(Map), "groups")
		page := get(t, newBrowser(), harness.Serve(t, config).URL+linkPage)
		expect.Equal(t, "status", page.status, want)
		expect.Equal(t, "it is local's", strings.Contains(page.body, "local"), !anonymous)
	}
}

func TestCookiesAreSecureBehindTLS(t *testing.T) {
	t.Parallel()
	config := linkable(t, Map{"required": true})
	config["public_url"] = "https://mcp.example.com"
	form := get(t, oneStep(newBrowser()), harness.Serve(t, config).URL+linkPage)
	expect.Mentions(t, "the cookie", form.header.Get("Set-Cookie"), "__Host-", "Secure", "Path=/;")
}

func TestWithoutAClientIDThePagesTakeABearerToken(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, linkable(t, Map{"oidc": Map{"issuer": provider.Issuer, "audience": []string{idp.Audience}, "groups_claim": "groups"}}))
	proxy.AwaitLog("add auth.oidc.client_id")
	browser := newBrowser()
	with := func(token string) answer {
		return get(t, browser, proxy.URL+linkPage, "Authorization", "Bearer "+token)
	}
	expect.Equal(t, "another service's token", with(provider.Token(ana, idp.Claims{"aud": "other"})).status, 401)
	expect.Mentions(t, "ana's page", with(provider.Token(ana, nil)).body, "<bdi>ana</bdi>")
	expect.Mentions(t, "by her cookie alone", get(t, browser, proxy.URL+linkPage).body, "<bdi>ana</bdi>")
	expect.Equal(t, "ben's token beside her cookie", with(provider.Token(ben, nil)).status, 404)

	id, key := newKey(t, proxy.Site, "cy", "--groups", "sales")
	expect.Mentions(t, "by a key", with(key).body, "<bdi>cy</bdi>")
	proxy.Run("keys", "revoke", id)
	harness.Eventually(t, "the visit ends", func() bool { return get(t, browser, proxy.URL+linkPage).status == 401 })
}
