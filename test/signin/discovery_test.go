package signin

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/idp"
)

const (
	wellKnown = "/.well-known/oauth-protected-resource"
	// hostRedirect is never fetched.
	hostRedirect = "http://127.0.0.1/callback"
)

// signIn connects the official SDK's client, which registers unless it is given a client, and returns whom the server sees.
func signIn(t *testing.T, browser *http.Client, endpoint string, client *oauthex.ClientCredentials) string {
	t.Helper()
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		PreregisteredClient:             client,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{hostRedirect}}},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			back, err := url.Parse(get(t, oneStep(browser), args.URL).header.Get("Location"))
			if err != nil {
				return nil, err
			}
			return &auth.AuthorizationResult{Code: back.Query().Get("code"), State: back.Query().Get("state")}, nil
		},
	})
	expect.Must(t, err)
	ctx := harness.Context(t)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "sdk", Version: "1"}, nil).Connect(ctx, &mcp.StreamableClientTransport{Endpoint: endpoint, OAuthHandler: handler}, nil)
	expect.Must(t, err)
	defer session.Close()
	listed, err := session.ListTools(ctx, nil)
	expect.Must(t, err)
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: listed.Tools[0].Name})
	expect.Must(t, err)
	return result.Content[0].(*mcp.TextContent).Text
}

// oneStep is the same browser, but follows no redirect.
func oneStep(browser *http.Client) *http.Client {
	return &http.Client{Jar: browser.Jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func TestTheSDKSignsInWithAClientOfItsOwn(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, team(t, oidc(provider, Map{"client_id": nil, "scopes": []string{idp.Scope}})))
	for _, user := range []idp.User{ana, ben} {
		got := signIn(t, provider.Browser(user), proxy.URL+"/mcp", &oauthex.ClientCredentials{ClientID: idp.ClientID, Issuer: provider.Issuer})
		expect.Equal(t, "what the server saw, with no token", got, user.Name+" "+provider.Issuer+"#id-"+user.Name)
	}
	expect.Equal(t, "registration", send(t, http.DefaultClient, post(t, proxy.URL+"/oauth/register", "", "{}")).status, 404)
	expect.Mentions(t, "for hosts of 2025-03-26", get(t, http.DefaultClient, proxy.URL+"/.well-known/oauth-authorization-server").body, provider.Issuer+"/token")
}

func TestAHostThatMustRegisterGetsTheConfiguredClient(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, team(t, oidc(provider, Map{"scopes": []string{idp.Scope}})))
	for _, path := range []string{"/mcp", "/mcp/", "/mcp/lean", "/mcp?profile=lean", "/servers/all/mcp"} {
		expect.Mentions(t, path, signIn(t, provider.Browser(ana), proxy.URL+path, nil), "#id-ana")
	}
	expect.Equal(t, "a malformed registration", send(t, http.DefaultClient, post(t, proxy.URL+"/oauth/register", "", "[")).status, 400)
}

// behindIngress serves the proxy under /team, and returns that URL. Nothing at the root is passed on.
func behindIngress(t *testing.T, config Map) (*harness.Proxy, string) {
	ingress := httptest.NewUnstartedServer(nil)
	public := "http://" + ingress.Listener.Addr().String() + "/team"
	config["public_url"] = public
	proxy := harness.Serve(t, config)
	target, err := url.Parse(proxy.URL)
	expect.Must(t, err)
	ingress.Config.Handler = http.StripPrefix("/team", harness.Buffered(httputil.NewSingleHostReverseProxy(target)))
	ingress.Start()
	t.Cleanup(ingress.Close)
	return proxy, public
}

func TestSignInWorksBehindAnIngressWithAPath(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy, public := behindIngress(t, linkable(t, oidc(provider, nil)))
	expect.Mentions(t, "user", signIn(t, provider.Browser(ana), public+"/mcp/lean", nil), "#id-ana")
	page := get(t, provider.Browser(ana), public+linkPage)
	expect.Equal(t, "the browser ends at", page.url, public+linkPage)
	expect.Mentions(t, "the page", page.body, "ana")

	inserted := wire.JSON(get(t, http.DefaultClient, proxy.URL+wellKnown+"/team/mcp").body)
	expect.Equal(t, "by RFC 9728's path", inserted.Get("resource").Text(), public+"/mcp")
	bound := provider.Token(ana, idp.Claims{"aud": public + "/mcp/lean"})
	expect.Equal(t, "a token for this endpoint", knock(t, public+"/mcp/lean", bound).status, 200)
	expect.Equal(t, "a token for another", knock(t, public+"/mcp", bound).status, 401)
	whole := wire.JSON(get(t, http.DefaultClient, proxy.URL+wellKnown).body).Get("resource").Text()
	expect.Equal(t, "a token for what the root's metadata names", knock(t, public+"/mcp", provider.Token(ana, idp.Claims{"aud": whole})).status, 200)
	expect.Equal(t, "with a slash, as a URL parser writes it", knock(t, public+"/mcp", provider.Token(ana, idp.Claims{"aud": whole + "/"})).status, 200)
	expect.Equal(t, "a token for the host, which others share", knock(t, public+"/mcp", provider.Token(ana, idp.Claims{"aud": strings.TrimSuffix(whole, "/team")})).status, 401)
}

func TestEvery401PointsToMetadataThatAnyPageCanRead(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, team(t, oidc(provider, Map{"client_secret": idp.ClientSecret, "scopes": []string{"a", "b"}})))
	for path, resource := range map[string]string{
		"/mcp": "/mcp", "/sse?sessionId=x": "/sse", "/ws?profile=lean": "/ws?profile=lean", "/mcp/absent": "/mcp/absent", "/servers/a%20b/mcp": "/servers/a%20b/mcp", "/metrics": "",
	} {
		challenges, err := oauthex.ParseWWWAuthenticate(get(t, http.DefaultClient, proxy.URL+path).header.Values("WWW-Authenticate"))
		expect.Must(t, err)
		params := challenges[0].Params
		expect.Equal(t, "scope and error", params["scope"]+params["error"], "a b")
		got := get(t, http.DefaultClient, params["resource_metadata"], "Origin", "https://host.example")
		expect.Equal(t, "CORS", got.header.Get("Access-Control-Allow-Origin"), "*")
		expect.Mentions(t, path, got.body, `"resource":"`+proxy.URL+resource+`"`, `"authorization_servers":["`+provider.Issuer+`"]`, `"scopes_supported":["a","b"]`)
	}
	preflight := send(t, http.DefaultClient, newRequest(t, http.MethodOptions, proxy.URL+wellKnown, "", "Origin", "https://host.example"))
	expect.Equal(t, "preflight", preflight.header.Get("Access-Control-Allow-Headers"), "*")
	expect.Equal(t, "no endpoint", get(t, http.DefaultClient, proxy.URL+wellKnown+"/other").status, 404)
	expect.Equal(t, "a client with a secret", send(t, http.DefaultClient, post(t, proxy.URL+"/oauth/register", "", "{}")).status, 404)
}

func TestAProviderThatNamesItselfInRedirectsIsNamedToHosts(t *testing.T) {
	t.Parallel()
	keys := idp.Start(t).Issuer + "/.well-known/jwks.json"
	private := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer":"https://%s","jwks_uri":%q,"authorization_response_iss_parameter_supported":true}`, r.Host, keys)
	}))
	t.Cleanup(private.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	expect.Must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw}), 0o600))
	section := Map{"issuer": private.URL, "resource": "https://mcp.example.com/mcp", "client_id": "hosts"}
	proxy := harness.Serve(t, Map{"servers": Map{}, "auth": Map{"oidc": section}})
	expect.Equal(t, "without ca_file", get(t, http.DefaultClient, proxy.URL+wellKnown).status, 503)

	section["ca_file"] = authority
	proxy.Configure(Map{"servers": Map{}, "auth": Map{"oidc": section}})
	harness.Eventually(t, "the provider is named", func() bool {
		body := get(t, http.DefaultClient, proxy.URL+wellKnown).body
		return strings.Contains(body, `["`+private.URL+`"]`) && strings.Contains(body, `"resource":"https://mcp.example.com/mcp"`)
	})
}
