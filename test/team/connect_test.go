package team

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

const callback = "/oauth/callback"

// leave begins a flow, and returns the URL of its redirect to a path.
func (p *person) leave(path string) string {
	p.t.Helper()
	page := p.open(p.proxy.URL + "/connect/crm")
	return p.until(path).agree(page).header.Get("Location")
}

func TestAForwardedLinkCapturesNothing(t *testing.T) {
	t.Parallel()
	c := newCompany(t, modern)
	ana, bob := c.hire("ana", "sales"), c.hire("bob", "sales")
	link := ana.invitation()
	page := bob.open(link)
	expect.Equal(t, "the status", page.status, http.StatusForbidden)
	expect.Mentions(t, "the page", page.body, "another user")
	expect.Omits(t, "the page", page.body, "<form", ">ana<")
	expect.Equal(t, "the status of a changed link", ana.open(link+"A").status, http.StatusForbidden)
	expect.Equal(t, "accounts with tokens", c.crm.granted(), "")
	expect.Equal(t, "the trail", linksInTrail(c.proxy), "bob denied, ana denied")

	// With its query cut off, the link is anyone's own.
	bob.link(c.proxy.URL + "/connect/crm")
	expect.Equal(t, "Bob's account", bob.host().call("crm__who"), "bob-at-crm")
	expect.Equal(t, "Ana's tools", ana.host().list(wire.Tools), "crm__connect")
}

func TestAForwardedAuthorizationCapturesNothing(t *testing.T) {
	t.Parallel()
	c := newCompany(t, modern)
	ana, bob := c.hire("ana", "sales"), c.hire("bob", "sales")
	bob.open(c.proxy.URL + "/connect/crm")
	for what, visitor := range map[string]*person{"a colleague": bob, "a stranger": c.hire("cy"), "her other browser": c.hire("ana", "sales")} {
		page := visitor.open(ana.leave("/authorize"))
		expect.Equal(t, "the status for "+what, page.status, http.StatusForbidden)
		expect.Equal(t, "where that was", page.from.Path, callback)
		expect.Equal(t, "the status once "+what+" has handed the address back", ana.open(page.from.String()).status, http.StatusBadRequest)
	}
	// Nor can Ana put her own account in Bob's place.
	expect.Equal(t, "the status of a forwarded way back", bob.open(ana.leave(callback)).status, http.StatusForbidden)

	// Bob has signed in at the browser in which Ana began.
	authorization := ana.leave("/authorize")
	address, err := url.Parse(c.proxy.URL + callback)
	expect.Must(t, err)
	for _, cookie := range ana.browser.Jar.Cookies(address) {
		if cookie.Path = "/"; cookie.Name == "patchbay-connect" {
			bob.browser.Jar.SetCookies(address, []*http.Cookie{cookie})
		}
	}
	expect.Equal(t, "the status for another user in the same browser", bob.open(authorization).status, http.StatusForbidden)
	expect.Equal(t, "accounts with tokens", c.crm.granted(), "")
}

func TestLinkingTakesAYesOnTheUsersOwnPage(t *testing.T) {
	t.Parallel()
	c := newCompany(t, modern)
	ana, bob := c.hire("ana", "sales"), c.hire("bob", "sales")
	page := ana.open(ana.invitation())
	expect.Mentions(t, "the page", page.body, "crm", ">ana<")
	expect.Mentions(t, "its policy", page.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	expect.Mentions(t, "its cookies", strings.Join(page.header.Values("Set-Cookie"), "\n"), "HttpOnly; SameSite=Lax")
	style := sha256.Sum256([]byte(between(page.body, "<style>", "</style>")))
	expect.Mentions(t, "the style that it allows", page.header.Get("Content-Security-Policy"), base64.StdEncoding.EncodeToString(style[:]))
	expect.Equal(t, "caching", page.header.Get("Cache-Control"), "no-store")
	expect.Equal(t, "referrers", page.header.Get("Referrer-Policy"), "no-referrer")
	for what, other := range map[string]*person{"Bob": bob, "her other browser": c.hire("ana", "sales")} {
		foreign := other.open(c.proxy.URL + "/connect/crm")
		expect.Equal(t, "the status with the form of "+what, ana.agree(foreign).status, http.StatusForbidden)
	}
	expect.Equal(t, "the status with no form", send(t, ana.browser, http.MethodPost, page.from.String(), nil, "").status, http.StatusForbidden)
	_, traffic := c.crm.seen()
	expect.Equal(t, "what the vendor was sent before a yes", traffic, "")

	// Two tabs do not disturb each other, and a way back works once.
	one, two := ana.leave(callback), ana.leave(callback)
	for _, back := range []string{one, two} {
		expect.Equal(t, "the status", ana.open(back).status, http.StatusOK)
		expect.Equal(t, "the status of a repeat", ana.open(back).status, http.StatusBadRequest)
	}
	expect.Equal(t, "the status with no state", ana.open(c.proxy.URL+callback+"?code=x").status, http.StatusBadRequest)
}

func TestThePageOfAHiddenServerIsThatOfNone(t *testing.T) {
	t.Parallel()
	c := newCompany(t, modern)
	ana, cy := c.hire("ana", "sales"), c.hire("cy", "hr")
	hidden, absent := cy.open(c.proxy.URL+"/connect/crm"), cy.open(c.proxy.URL+"/connect/nothing")
	expect.Equal(t, "the status", hidden.status, http.StatusNotFound)
	expect.Equal(t, "the page", hidden.body, absent.body)

	back := ana.leave(callback)
	c.config["servers"].(object)["crm"].(object)["groups"] = []string{"hr"}
	reload(t, c.proxy, c.config)
	expect.Equal(t, "the status when it was hidden meanwhile", ana.open(back).status, http.StatusForbidden)
	expect.Equal(t, "accounts with tokens", c.crm.granted(), "")
}

func TestOthersWordsStayTextOnThePages(t *testing.T) {
	t.Parallel()
	c := newCompany(t, modern)
	const markup = "<b>no</b>"
	ana := c.hire(markup, "sales")
	back, err := url.Parse(ana.leave(callback))
	expect.Must(t, err)
	back.RawQuery = url.Values{"state": {back.Query().Get("state")}, "error": {"access_denied"}, "error_description": {"<script>stop()</script>"}}.Encode()
	page := ana.open(back.String())
	expect.Equal(t, "the status", page.status, http.StatusForbidden)
	expect.Mentions(t, "the page", page.body, "was not linked", "access_denied", "&lt;script&gt;", "&lt;b&gt;no")
	expect.Omits(t, "the page", page.body, "<script>", markup)
}

// Without auth there is one user, and no sign-in.
func TestOnePersonLinksWithoutSigningIn(t *testing.T) {
	t.Parallel()
	c := newCompany(t, legacy)
	const secret = "k3y-in-the-url-0123456789"
	down := newVendor(t, legacy)
	entry := harness.Entry(t, "http", down.Server, object{"oauth": object{"per_user": true}})
	entry["url"] = down.URL() + "?key=" + secret
	down.Stop()
	c.proxy = harness.Serve(t, object{"servers": object{"crm": object{"url": c.crm.URL(), "oauth": object{"per_user": true}}, "down": entry}})
	me := c.hire("me")
	h := join(t, c.proxy, legacy, "me", "/mcp")
	me.link(linkInText.FindString(h.call("crm__connect")))
	expect.Equal(t, "the account", h.call("crm__who"), "me-at-crm")

	page := me.agree(me.open(c.proxy.URL + "/connect/down"))
	expect.Equal(t, "the status for a server that is down", page.status, http.StatusBadGateway)
	expect.Mentions(t, "its page", page.body, "was not linked", "refused")
	expect.Omits(t, "its page", page.body, secret)
}

func between(text, before, after string) string {
	_, text, _ = strings.Cut(text, before)
	text, _, _ = strings.Cut(text, after)
	return text
}

func TestAKeysUserLinksBehindAnIngressWithTLSAndAPath(t *testing.T) {
	t.Parallel()
	c := newCompany(t, modern)
	target, err := url.Parse(c.proxy.URL)
	expect.Must(t, err)
	ingress := httptest.NewTLSServer(http.StripPrefix("/team", harness.Buffered(httputil.NewSingleHostReverseProxy(target))))
	t.Cleanup(ingress.Close)
	c.config["public_url"], c.config["auth"] = ingress.URL+"/team", keys(member("ana", "sales"), member("bob", "sales"))
	reload(t, c.proxy, c.config)
	h := join(t, c.proxy, legacy, "ana", "/mcp")
	link := linkInText.FindString(h.call("crm__connect"))
	expect.Mentions(t, "the link", link, ingress.URL+"/team/connect/crm")

	signIn := func(user string) (*person, answer) {
		p := c.hire(user)
		p.browser.Transport = ingress.Client().Transport
		form := p.open(link).body
		fields := url.Values{"state": {between(form, `name="state" value="`, `"`)}, "key": {keyOf(user)}}
		return p, send(t, p.browser, http.MethodPost, between(form, `action="`, `"`), formType, fields.Encode())
	}
	_, page := signIn("bob")
	expect.Equal(t, "the status for another key", page.status, http.StatusForbidden)
	ana, page := signIn("ana")
	expect.Mentions(t, "the cookie", page.header.Get("Set-Cookie"), "__Host-", "Secure")
	expect.Mentions(t, "the last page", ana.agree(page).body, "is linked")
	expect.Equal(t, "the account", h.call("crm__who"), "ana-at-crm")
}

// Some providers' codes run to thousands of characters.
func TestALongWayBackIsTaken(t *testing.T) {
	t.Parallel()
	ana := newCompany(t, modern).hire("ana", "sales")
	expect.Mentions(t, "the page", ana.open(ana.leave(callback)+"&session_state="+strings.Repeat("x", 4000)).body, "is linked")
}
