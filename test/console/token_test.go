package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

// oneStep has a visitor stop at each redirect.
func oneStep(v *visitor) *visitor {
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return v
}

// refusedPaths returns the path of each refusal on the trail.
func refusedPaths(proxy *harness.Proxy) string {
	var paths []string
	for _, entry := range proxy.Trail() {
		if entry.Get("method").Text() == "auth/refuse" {
			paths = append(paths, entry.Get("name").Text())
		}
	}
	return strings.Join(paths, " ")
}

func TestWithoutAuthThePrintedTokenIsTheWayIn(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]Map{"no auth": {}, "strangers allowed": {"auth": Map{"allow_anonymous": true}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := harness.Serve(t, config)
			token, v := tokenOf(t, proxy), stranger(t, proxy)
			form := v.get("/ui/")
			expect.Equal(t, "a stranger", form.status, 401)
			expect.Omits(t, "the form", form.body, token, "is wrong", "Sign out")
			expect.Equal(t, "a script", v.get("/api/overview").status, 401)
			expect.Equal(t, "the token in the API's query", v.get("/api/overview?token="+token).status, 401)
			expect.Mentions(t, "a wrong link", v.get("/ui/catalog?token=x").body, "is wrong")
			expect.Mentions(t, "a wrong form", v.post("/ui/sign-in", url.Values{"token": {token + "x"}}).body, "is wrong")
			expect.Equal(t, "a wrong Bearer", v.api("GET", "/api/overview", "").status, 401)
			expect.Equal(t, "the refusals", refusedPaths(proxy), "/ui/catalog /ui/sign-in /api/overview")

			expect.Equal(t, "the link leads to", v.get("/ui/trail?user=ana&token="+token).ok().path, "/ui/trail?user=ana")
			v.get("/api/overview", "Authorization", "Basic Zm9yIGFuIGluZ3Jlc3M=").ok()
			expect.Equal(t, "a wrong Bearer beside the cookie", v.api("GET", "/api/overview", "").status, 401)
			expect.Equal(t, "without its slash", stranger(t, proxy).get("/ui?token="+token).ok().path, "/ui/")
			stranger(t, proxy).post("/ui/sign-in", url.Values{"token": {" " + proxy.URL + "/ui/?token=" + token + "\n"}}).ok()
			stranger(t, proxy).get("/api/overview", "Authorization", "Bearer "+token).ok()
			expect.Equal(t, "a form's proof as the token", stranger(t, proxy).get("/api/overview", "Authorization", "Bearer "+v.get("/ui/").field("csrf")).status, 401)

			expect.Omits(t, "a page", v.page("/ui/"), token)
			expect.Omits(t, "the log and the trail", proxy.Log.String()+fmt.Sprint(proxy.Trail()), token)
			expect.Mentions(t, "signing out", v.post("/ui/sign-out", nil).ok().body, "Signed out")
			expect.Equal(t, "afterwards", v.get("/ui/").status, 401)
		})
	}
}

func TestATokenEndsWithItsProcessOrWhenAuthIsTurnedOn(t *testing.T) {
	t.Parallel()
	first := harness.Serve(t, Map{})
	old := signIn(t, first, "")
	expect.Must(t, first.Process.Kill())
	first.Wait()
	second := first.Serve()
	old.origin = second.URL
	expect.Equal(t, "the old token", old.api("GET", "/api/overview", "").status, 401)
	expect.Mentions(t, "the old link", old.get("/ui/?token="+old.secret).body, "before the last start")

	v := signIn(t, second, "")
	second.Configure(Map{"auth": team()})
	second.AwaitLog("config reloaded")
	expect.Equal(t, "the cookie", v.get("/ui/").status, 401)
	expect.Equal(t, "the token", v.api("GET", "/api/overview", "").status, 401)
	expect.Equal(t, "the form", v.post("/ui/sign-in", url.Values{"token": {v.secret}}).status, 401)
}

func TestTwoProxiesOnOneHostKeepTheirOwnVisits(t *testing.T) {
	t.Parallel()
	one, other := harness.Serve(t, Map{}), harness.Serve(t, Map{})
	v := signIn(t, one, "")
	v.origin = other.URL
	expect.Equal(t, "at the other", v.get("/ui/?token="+v.secret).status, 401)
	v.get("/ui/?token=" + tokenOf(t, other)).ok()
	v.origin = one.URL
	v.page("/ui/")
}

func TestReplicasTakeEachOthersTokensCookiesAndForms(t *testing.T) {
	t.Parallel()
	config := Map{"store": Map{"url": storetest.Start(t).URL}, "cluster": Map{"keys": []string{"a key for the replicas of a test"}}}
	one, other := harness.Serve(t, config), harness.Serve(t, config)
	// A load balancer gives them one name.
	balanced := []string{"Host", "localhost:1"}
	cookie, _, _ := strings.Cut(oneStep(stranger(t, one)).get("/ui/?token="+tokenOf(t, one), balanced...).header.Get("Set-Cookie"), ";")
	balanced = append(balanced, "Cookie", cookie)
	v := stranger(t, other)
	v.secret, v.proof = tokenOf(t, one), stranger(t, one).get("/ui/", balanced...).ok().field("csrf")
	v.json("/api/overview")
	expect.Equal(t, "a form that passes the gate", v.post("/ui/none", nil, balanced...).status, 404)
}
