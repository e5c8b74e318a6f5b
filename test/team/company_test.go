package team

import (
	"context"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/idp"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// company has an identity provider, and a proxy with the per_user server crm for the group sales.
type company struct {
	t        *testing.T
	provider *idp.Provider
	crm      *vendor
	config   object
	proxy    *harness.Proxy
}

func newCompany(t *testing.T, serverEra string) *company {
	c := &company{t: t, provider: idp.Start(t), crm: newVendor(t, serverEra)}
	c.config = object{"auth": object{"oidc": c.provider.Config()}, "servers": object{
		"crm": harness.Entry(t, "http", c.crm.Server, object{"oauth": object{"per_user": true}, "groups": []string{"sales"}}),
	}}
	c.proxy = harness.Serve(t, c.config)
	return c
}

// person has a browser that is signed in at the provider, and at the vendor as "<name>-at-crm".
type person struct {
	*company
	idp.User
	browser *http.Client
}

func (c *company) hire(name string, groups ...string) *person {
	user := idp.User{Name: name, Groups: groups}
	p := &person{c, user, c.provider.Browser(user)}
	address, err := url.Parse(c.crm.issuer)
	expect.Must(c.t, err)
	p.browser.Jar.SetCookies(address, []*http.Cookie{{Name: accountCookie, Value: name + "-at-crm", Path: "/authorize"}})
	return p
}

// until is the same person, whose browser does not follow a redirect to a path.
func (p *person) until(path string) *person {
	browser := *p.browser
	browser.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path == path {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return &person{p.company, p.User, &browser}
}

func (p *person) open(address string) answer {
	p.t.Helper()
	return send(p.t, p.browser, http.MethodGet, address, nil, "")
}

var (
	consentField = regexp.MustCompile(`name="consent" value="([^"]+)"`)
	formType     = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
)

// agree presses a page's button.
func (p *person) agree(page answer) answer {
	p.t.Helper()
	field := consentField.FindStringSubmatch(page.body)
	if field == nil {
		p.t.Fatalf("%s has no button: %d %s", page.from, page.status, page.body)
	}
	form := url.Values{"consent": {html.UnescapeString(field[1])}}.Encode()
	return send(p.t, p.browser, http.MethodPost, page.from.String(), formType, form)
}

func (p *person) link(address string) {
	p.t.Helper()
	if last := p.agree(p.open(address)); last.status != http.StatusOK || !strings.Contains(last.body, "is linked") {
		p.t.Fatalf("%s cannot link: %d %s", p.Name, last.status, last.body)
	}
}

// host is a scripted one that cannot open URLs.
func (p *person) host() *host {
	p.t.Helper()
	return enter(p.t, p.proxy, "/mcp", &peer.Host{Revision: modern, Key: p.provider.Token(p.User, nil)})
}

var linkInText = regexp.MustCompile(`http\S+/connect/\S+`)

// invitation is the link that a tool's error gives someone who has not linked their account.
func (p *person) invitation() string {
	p.t.Helper()
	text := p.host().call("crm__connect")
	link := linkInText.FindString(text)
	if link == "" {
		p.t.Fatalf("%s got no link: %s", p.Name, text)
	}
	return link
}

// signIn connects the official SDK's client, which knows the proxy's URL and a client id and finds the rest. It also returns its token.
func (p *person) signIn(era string, options *mcp.ClientOptions) (*mcp.ClientSession, string) {
	p.t.Helper()
	// The browser stops at this redirect, where a host would listen.
	const back = "/back-to-the-host"
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		PreregisteredClient: &oauthex.ClientCredentials{ClientID: idp.ClientID}, RedirectURL: p.crm.issuer + back,
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			response, err := p.until(back).browser.Get(args.URL)
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			to, err := response.Location()
			if err != nil {
				return nil, err
			}
			return &auth.AuthorizationResult{Code: to.Query().Get("code"), State: to.Query().Get("state")}, nil
		},
	})
	expect.Must(p.t, err)
	transport := &mcp.StreamableClientTransport{Endpoint: p.proxy.URL + "/mcp", OAuthHandler: handler}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "sdk"}, options).Connect(harness.Context(p.t), transport, &mcp.ClientSessionOptions{ProtocolVersion: era})
	expect.Must(p.t, err)
	p.t.Cleanup(func() { _ = session.Close() })
	expect.Equal(p.t, "the revision", session.InitializeResult().ProtocolVersion, era)
	source, err := handler.TokenSource(p.t.Context())
	expect.Must(p.t, err)
	token, err := source.Token()
	expect.Must(p.t, err)
	return session, token.AccessToken
}
