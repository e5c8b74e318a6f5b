package config

import (
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

func TestAPageThatUsersCannotOpenIsWarnedOf(t *testing.T) {
	isolate(t)
	const (
		server = "servers: {a: {url: 'https://a.example', oauth: {per_user: true}}}\n"
		oidc   = "auth: {oidc: {issuer: 'https://id.example', audience: [patchbay]"
	)
	warnings := func(text string) string { return strings.Join(loadText(t, "a.yaml", server+text).Warnings, "\n") }
	expect.Says(t, warnings(oidc+"}}"), "add auth.oidc.client_id")
	expect.Says(t, warnings("listen: 0.0.0.0:7373\nauth: {required: true}"), "add public_url")
	if got := warnings("listen: 0.0.0.0:7373\npublic_url: https://mcp.example\n" + oidc + ", client_id: pages}}"); got != "" {
		t.Errorf("a whole config draws %q", got)
	}
}

func TestARuleThatReadsGroupsMakesThemNeeded(t *testing.T) {
	isolate(t)
	for when, want := range map[string]bool{`"temps" in user.groups`: true, `user.name == "groups"`: false} {
		c := loadText(t, "a.yaml", "servers: {a: {command: a}}\npolicy: {rules: [{name: r, action: deny, when: '"+when+"'}]}")
		if c.UsesGroups() != want {
			t.Errorf("%s: UsesGroups is not %v", when, want)
		}
	}
}
