package signin

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/errgroup"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/idp"
)

func fromNow(seconds int64) int64 { return time.Now().Unix() + seconds }

// resigned has a token's claims under another algorithm.
func resigned[K any](t *testing.T, token string, method jwt.SigningMethod, key K) string {
	claims := jwt.MapClaims{}
	_, _, err := jwt.NewParser().ParseUnverified(token, claims)
	expect.Must(t, err)
	signed, err := jwt.NewWithClaims(method, claims).SignedString(key)
	expect.Must(t, err)
	return signed
}

func TestEveryPartOfATokenIsChecked(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, team(t, oidc(provider, Map{"scopes": []string{idp.Scope}})))
	good := provider.Token(ana, nil)
	with := func(changes idp.Claims) string { return provider.Token(ana, changes) }
	bens := provider.Token(ben, nil)
	overflow := idp.Claims{"groups": nil, "_claim_names": Map{"groups": "src1"}, "_claim_sources": Map{"src1": Map{"endpoint": provider.Issuer}}}
	for name, c := range map[string]struct {
		token  string
		status int
		want   string
	}{
		"good":               {good, 200, ""},
		"several audiences":  {with(idp.Claims{"aud": []string{"other", idp.Audience}}), 200, ""},
		"scp as a list":      {with(idp.Claims{"scope": nil, "scp": []string{"x", idp.Scope}}), 200, ""},
		"scp as text":        {with(idp.Claims{"scope": nil, "scp": "x " + idp.Scope}), 200, ""},
		"a clock just ahead": {with(idp.Claims{"nbf": fromNow(20)}), 200, ""},
		"other issuer":       {with(idp.Claims{"iss": provider.Issuer + "/\"\r\n"}), 401, "issuer"},
		"other audience":     {with(idp.Claims{"aud": "other"}), 401, "audience"},
		"the Host as aud":    {with(idp.Claims{"aud": proxy.URL + "/mcp"}), 401, "audience"},
		"no audience":        {with(idp.Claims{"aud": nil}), 401, "audience"},
		"expired":            {with(idp.Claims{"exp": fromNow(-5)}), 401, "expired"},
		"no expiry":          {with(idp.Claims{"exp": nil}), 401, "no expiry"},
		"not yet":            {with(idp.Claims{"nbf": fromNow(240)}), 401, "not valid yet"},
		"no subject":         {with(idp.Claims{"sub": nil}), 401, "subject"},
		"altered":            {good[:strings.LastIndexByte(good, '.')] + bens[strings.LastIndexByte(bens, '.'):], 401, "signature"},
		"unsigned":           {resigned(t, good, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType), 401, "signature"},
		"HMAC":               {resigned(t, good, jwt.SigningMethodHS256, []byte(idp.ClientSecret)), 401, "signature"},
		"opaque":             {"abcdef", 401, "JWT"},
		"too long":           {with(idp.Claims{"x": strings.Repeat("x", 32<<10)}), 401, "32 KiB"},
		"other scope":        {with(idp.Claims{"scope": "mcp2 x/mcp"}), 403, `scope="mcp", error="insufficient_scope"`},
		"no groups":          {with(idp.Claims{"groups": nil}), 403, "groups_claim"},
		"groups of numbers":  {with(idp.Claims{"groups": []int{1}}), 403, "no list of names"},
		"overflow":           {with(overflow), 403, "too many groups"},
		"hasgroups":          {with(idp.Claims{"groups": nil, "hasgroups": true}), 403, "too many groups"},
		"a name with a line": {with(idp.Claims{"preferred_username": "a\nb"}), 403, "control character"},
	} {
		// The second time, it may come from the cache.
		for range 2 {
			got := knock(t, proxy.URL+"/mcp", c.token)
			challenge := got.header.Get("WWW-Authenticate")
			expect.Equal(t, name, got.status, c.status)
			expect.Mentions(t, name, got.body+challenge, c.want)
			if c.status == 401 {
				expect.Mentions(t, name, challenge, `resource_metadata="`+proxy.URL+wellKnown+`/mcp"`, `error="invalid_token"`)
			}
		}
	}
	proxy.AwaitLog("a genuine token was refused")
	expect.Equal(t, "in the query", knock(t, proxy.URL+"/mcp?access_token="+good, "").status, 401)
}

func TestIdentityIsIssuerAndSubject(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, team(t, oidc(provider, nil)))
	expect.Equal(t, "ana's tools", tools(t, proxy, provider.Token(ana, nil)), "all__who crm__who")
	expect.Equal(t, "ben's tools", tools(t, proxy, provider.Token(ben, nil)), "all__who")
	id := " " + provider.Issuer + "#id-ana"
	expect.Equal(t, "verified", whoIs(t, proxy, provider.Token(ana, idp.Claims{"preferred_username": nil})), "ana@example.com"+id)
	expect.Equal(t, "not verified", whoIs(t, proxy, provider.Token(ana, idp.Claims{"preferred_username": nil, "email_verified": false})), "id-ana"+id)

	session := knock(t, proxy.URL+"/mcp", provider.Token(ana, nil)).header.Get("Mcp-Session-Id")
	ping := func(changes idp.Claims) int {
		const body = `{"jsonrpc":"2.0","id":2,"method":"ping"}`
		return send(t, http.DefaultClient, post(t, proxy.URL+"/mcp", provider.Token(ana, changes), body, "Mcp-Session-Id", session)).status
	}
	expect.Equal(t, "a renewed token", ping(idp.Claims{"groups": []string{"ops", "sales"}}), 200)
	expect.Equal(t, "a namesake", ping(idp.Claims{"sub": "another"}), 404)
}

func TestClaimsAreFoundWhereTheConfigSays(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, team(t, oidc(provider, Map{"groups_claim": "realm.roles", "user_claim": "email", "scopes": "api://app/mcp"})))
	claims := idp.Claims{"realm": Map{"roles": []string{"sales"}}, "scope": nil, "scp": "mcp"}
	expect.Equal(t, "tools", tools(t, proxy, provider.Token(ben, claims)), "all__who crm__who")
	expect.Mentions(t, "user", whoIs(t, proxy, provider.Token(ben, claims)), "ben@example.com ")
	claims["email_verified"] = nil
	expect.Mentions(t, "not verified", knock(t, proxy.URL+"/mcp", provider.Token(ben, claims)).body, "no verified email")
}

func TestGroupsAreNeededOnceTheConfigUsesThem(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, Map{"servers": Map{}, "auth": oidc(provider, Map{"groups_claim": nil})})
	token := provider.Token(ana, idp.Claims{"groups": nil})
	expect.Equal(t, "unused", knock(t, proxy.URL+"/mcp", token).status, 200)
	proxy.Configure(team(t, oidc(provider, Map{"groups_claim": nil})))
	harness.Eventually(t, "the token is refused", func() bool { return knock(t, proxy.URL+"/mcp", token).status == 403 })
	proxy.Configure(team(t, oidc(provider, Map{"groups_claim": "none"})))
	harness.Eventually(t, "the token is taken", func() bool { return knock(t, proxy.URL+"/mcp", token).status == 200 })
	expect.Equal(t, "with none", tools(t, proxy, provider.Token(ana, nil)), "all__who")
}

func TestGroupsAreNeededOnceAServerIsToldOfThem(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	config := team(t, oidc(provider, Map{"groups_claim": nil}))
	delete(config["servers"].(Map), "crm")
	config["servers"].(Map)["all"].(Map)["headers"] = Map{"X-User": "${user.groups}"}
	proxy := harness.Serve(t, config)
	expect.Equal(t, "with groups", whoIs(t, proxy, provider.Token(ana, nil)), "ops,sales")
	expect.Equal(t, "without", knock(t, proxy.URL+"/mcp", provider.Token(ana, idp.Claims{"groups": nil})).status, 403)
}

func TestTheFirstTokenAfterAnOutageWorks(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	provider.SetDown(true)
	proxy := harness.Serve(t, team(t, oidc(provider, nil)))
	proxy.AwaitLog("status 502")
	provider.SetDown(false)
	time.Sleep(2 * time.Second) // the least time between two fetches
	expect.Equal(t, "status", knock(t, proxy.URL+"/mcp", provider.Token(ana, nil)).status, 200)
}

func TestANewSigningKeyWorksAtOnceAndAWithdrawnOneEnds(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, team(t, oidc(provider, nil)))
	old := provider.Token(ana, nil)
	open := streams(t, proxy, old)
	provider.Rotate()
	expect.Equal(t, "new", knock(t, proxy.URL+"/mcp", provider.Token(ana, nil)).status, 200)
	expect.Equal(t, "old", knock(t, proxy.URL+"/mcp", old).status, 401)
	awaitEnd(t, open)
}

func TestAnOutageIsNoReasonToSignInAgain(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	provider.SetDown(true)
	proxy := harness.Serve(t, team(t, oidc(provider, nil)))
	status := func(user idp.User) int { return knock(t, proxy.URL+"/mcp", provider.Token(user, nil)).status }
	recovery := func() {
		provider.SetDown(false)
		harness.Eventually(t, "tokens work", func() bool { return status(ana) == 200 })
	}
	expect.Equal(t, "down from the start", status(ana), 503)
	_, key := newKey(t, proxy.Site, "cy")
	expect.Equal(t, "a key meanwhile", knock(t, proxy.URL+"/mcp", key).status, 200)
	proxy.AwaitLog("status 502")
	recovery()

	unseen := provider.Token(ben, nil)
	provider.SetDown(true)
	provider.Rotate()
	expect.Equal(t, "a key that cannot be fetched", status(ana), 503)
	proxy.Configure(team(t, oidc(provider, Map{"user_claim": "sub"})))
	proxy.AwaitLog("config reloaded")
	expect.Equal(t, "a known key, after a reload", knock(t, proxy.URL+"/mcp", unseen).status, 200)
	recovery()
}

func TestMadeUpKeyIDsCauseFewFetches(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	began := time.Now()
	proxy := harness.Serve(t, team(t, oidc(provider, nil)))
	_, rest, _ := strings.Cut(provider.Token(ana, nil), ".")
	var senders errgroup.Group
	for i := range 50 {
		header := new(jwt.Token).EncodeSegment(fmt.Appendf(nil, `{"alg":"RS256","kid":"%d"}`, i))
		request := post(t, proxy.URL+"/mcp", header+"."+rest, "{}")
		senders.Go(func() error {
			time.Sleep(time.Duration(i) * 20 * time.Millisecond) // so that they do not all share one fetch by luck
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return err
			}
			expect.Equal(t, "status", response.StatusCode, 401)
			return response.Body.Close()
		})
	}
	expect.Must(t, senders.Wait())
	if got, most := provider.KeyFetches(), 1+int(time.Since(began)/(2*time.Second)); got > most {
		t.Errorf("%d fetches; want at most %d", got, most)
	}
}

func TestAMisspeltIssuerIsNamedInTheLog(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	harness.Serve(t, Map{"servers": Map{}, "auth": oidc(provider, Map{"issuer": provider.Issuer + "/"})}).AwaitLog("auth.oidc.issuer must be exactly that")
}
