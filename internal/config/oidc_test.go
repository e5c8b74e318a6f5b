package config

import (
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

func TestOIDCIsRead(t *testing.T) {
	isolate(t)
	c := loadText(t, "a.yaml", `
listen: 0.0.0.0:7373
servers: {a: {command: x}}
auth:
  oidc:
    issuer: https://id.example.com/
    audience: patchbay
    resource: https://mcp.example.com/mcp
    scopes: ["a b", c]
    groups_claim: roles
    user_claim: email
    client_id: hosts
    client_secret: a-long-secret
`)
	expect.Alike(t, "oidc", c.Auth.OIDC, OIDC{
		Issuer: "https://id.example.com/", Audience: []string{"patchbay", "https://mcp.example.com/mcp"}, Resource: "https://mcp.example.com/mcp",
		Scopes: []string{"a", "b", "c"}, GroupsClaim: "roles", UserClaim: "email", ClientID: "hosts", ClientSecret: "a-long-secret",
	})
	expect.Alike(t, "secrets", c.Secrets, []string{"a-long-secret"})
	expect.Alike(t, "warnings", c.Warnings, nil)

	c = loadText(t, "a.yaml", "servers: {}\nauth: {oidc: {issuer: 'https://a', audience: [x], client_id: x}}")
	expect.Says(t, strings.Join(c.Warnings, "\n"), "ID tokens pass as access tokens")
}

func TestOIDCMistakesAreNamed(t *testing.T) {
	isolate(t)
	const valid = "issuer: 'https://a', audience: [x], "
	for section, want := range map[string]string{
		"":                    "the issuer is missing",
		"audience: [x]":       "the issuer is missing",
		"issuer: 'https://a'": "the audience is missing",
		"issuer: a.example":   "auth.oidc.issuer: not valid",
		"issuer: 'http://a'":  "use https",
		"issuer: 'https://a/.well-known/openid-configuration'": "leave out /.well-known/",
		valid + "resource: mcp":                                "absolute URI",
		valid + "scopes: ['a\"']":                              "no quotes",
		valid + "scopes: [offline_access]":                     "remove it",
		valid + "client_secret: s":                             "no client_id",
		valid + "group_claim: g":                               `did you mean "groups_claim"?`,
	} {
		expect.Says(t, refusal(t, "a.yaml", "servers: {}\nauth: {oidc: {"+section+"}}"), want)
	}
}
