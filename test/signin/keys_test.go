package signin

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/idp"
)

func TestAStoredKeyCarriesItsUserGroupsAndProfile(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, team(t, Map{"required": true, "admins": []string{"ops"}}))
	expect.Equal(t, "no key", knock(t, proxy.URL+"/mcp", "").status, 401)
	_, seller := newKey(t, proxy.Site, "ana", "--groups", "sales,ops")
	_, confined := newKey(t, proxy.Site, "ana", "--groups", "sales", "--profile", "lean")
	plain := strings.TrimSpace(proxy.Run("keys", "new", "ben").Stdout)

	expect.Equal(t, "in sales", tools(t, proxy, seller), "all__who crm__who")
	expect.Equal(t, "confined", tools(t, proxy, confined), "all__who")
	expect.Equal(t, "in no group", tools(t, proxy, plain), "all__who")
	expect.Equal(t, "user", whoIs(t, proxy, plain), "ben key:ben")
	expect.Equal(t, "mistyped", knock(t, proxy.URL+"/mcp", plain+"x").status, 401)
	for key, want := range map[string]int{seller: 200, plain: 403} {
		expect.Equal(t, "metrics", get(t, http.DefaultClient, proxy.URL+"/metrics", "Authorization", "Bearer "+key).status, want)
	}
	expect.Equal(t, "metadata without oidc", get(t, http.DefaultClient, proxy.URL+wellKnown).status, 404)

	kept := proxy.Run("keys", "list").Stdout + proxy.Run("keys", "list", "--json").Stdout + proxy.Log.String()
	expect.Mentions(t, "the list", kept, "sales,ops", "lean", "active")
	expect.Must(t, filepath.WalkDir(proxy.Data, func(path string, entry fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // a folder has none
		kept += string(content)
		return nil
	}))
	if strings.Contains(kept, seller) || strings.Contains(kept, plain) {
		t.Error("a key was kept or shown again")
	}
}

func TestRevokingEndsThatKeysStreamsAndIsOnRecord(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, team(t, Map{"required": true}))
	id, leaked := newKey(t, proxy.Site, "ana")
	_, other := newKey(t, proxy.Site, "ana", "--expires", "never")
	doomed, spared := streams(t, proxy, leaked), streams(t, proxy, other)
	stillOpen(t, doomed)

	expect.Equal(t, "exit code", proxy.Run("keys", "revoke", id).Code, 0)
	awaitEnd(t, doomed)
	refused := knock(t, proxy.URL+"/mcp", leaked)
	expect.Equal(t, "status", refused.status, 401)
	expect.Mentions(t, "the refusal", refused.body, "revoked")
	expect.Equal(t, "state", wire.JSON(strings.Split(proxy.Run("keys", "list", "--json").Stdout, "\n")[0]).Get("state").Text(), "revoked")

	var actions []string
	for _, entry := range proxy.Trail() {
		if entry.Get("name").Text() == id {
			actions = append(actions, entry.Get("method").Text()+" "+entry.Get("arguments").Get("user").Text())
		}
	}
	expect.Equal(t, "the trail", strings.Join(actions, ", "), "key/new ana, key/revoke ana")
	expect.Equal(t, "audit verify", proxy.Run("audit", "verify").Code, 0)
	stillOpen(t, spared)
}

func TestExpiryEndsStreams(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy := harness.Serve(t, team(t, oidc(provider, nil)))
	_, key := newKey(t, proxy.Site, "ana", "--expires", "8s")
	token := provider.Token(ana, idp.Claims{"exp": fromNow(8)})
	byKey, byToken := streams(t, proxy, key), streams(t, proxy, token)
	awaitEnd(t, byKey)
	awaitEnd(t, byToken)
	for _, secret := range []string{key, token} {
		refused := knock(t, proxy.URL+"/mcp", secret)
		expect.Equal(t, "status", refused.status, 401)
		expect.Mentions(t, "the refusal", refused.body, "expired")
	}
	expect.Mentions(t, "the list", proxy.Run("keys", "list").Stdout, "expired")
}

func TestKeysSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, Map{"servers": Map{}, "profiles": Map{"lean": Map{}}})
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"new"}, 2, "1 arg"},
		{[]string{"new", "a\x1b[2J"}, 2, "control character"},
		{[]string{"new", "ana", "--groups", "a,,b"}, 2, "user or group"},
		{[]string{"new", "ana", "--expires", "30"}, 2, "30d"},
		{[]string{"new", "ana", "--expires", "2001-01-01"}, 2, "--expires"},
		{[]string{"new", "ana", "--profile", "laen"}, 1, "which has lean"},
		{[]string{"revoke", "nothing"}, 1, "keys list"},
		{[]string{"list"}, 0, "No keys"},
		{[]string{"new", "ana"}, 0, "auth.required: true"},
	} {
		result := site.Run(append([]string{"keys"}, c.args...)...)
		expect.Equal(t, strings.Join(c.args, " "), result.Code, c.code)
		expect.Mentions(t, "stderr", result.Stderr, c.want)
	}
}

func TestKeysTokensAndStrangersWorkSideBySide(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	const configured = "a-key.from-the.config-file"
	auth := oidc(provider, nil)
	auth["allow_anonymous"], auth["keys"] = true, []Map{{"user": "ana", "key": configured}}
	proxy := harness.Serve(t, team(t, auth))
	_, stored := newKey(t, proxy.Site, "cy")

	expect.Equal(t, "configured", whoIs(t, proxy, configured), "ana key:ana")
	expect.Equal(t, "stored", whoIs(t, proxy, stored), "cy key:cy")
	expect.Equal(t, "token", whoIs(t, proxy, provider.Token(ana, nil)), "ana "+provider.Issuer+"#id-ana")
	expect.Equal(t, "stranger", knock(t, proxy.URL+"/mcp", "").status, 200)
	expect.Equal(t, "wrong key", knock(t, proxy.URL+"/mcp", "wrong").status, 401)
}
