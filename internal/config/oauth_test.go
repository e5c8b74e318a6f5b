package config

import (
	"path/filepath"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

func TestHostsSignInSettingsCarryOver(t *testing.T) {
	isolate(t)
	const back = "http://localhost:8080/callback"
	for entry, want := range map[string]OAuth{
		`"oauth": {"clientId": "a", "callbackPort": 8080, "scopes": "read write"}`:                            {ClientID: "a", RedirectURL: back, Scopes: []string{"read", "write"}},
		`"oauth": {"enabled": true, "clientId": "a", "tokenUrl": "https://b", "redirectUri": "` + back + `"}`: {ClientID: "a", RedirectURL: back},
		`"auth": {"CLIENT_ID": "a", "CLIENT_SECRET": "b", "scopes": ["read"]}`:                                {ClientID: "a", ClientSecret: "b", Scopes: []string{"read"}},
		`"auth": "oauth", "scopes": ["read"]`:                                                                 {Scopes: []string{"read"}},
		`"oauth": {"enabled": false, "clientId": "a"}`:                                                        {},
	} {
		expect.Alike(t, entry, loadText(t, "a.json", `{"mcpServers": {"a": {"url": "https://example.com", `+entry+`}}}`).Servers[0].OAuth, want)
	}
}

func TestAClientSecretIsASecret(t *testing.T) {
	isolate(t)
	config := loadText(t, "a.yaml", "servers: {a: {url: 'https://example.com', oauth: {client_id: a, client_secret: written-out}}}")
	expect.Alike(t, "secrets", config.Secrets, []string{"written-out"})
}

func TestOAuthThatCannotWorkIsRefused(t *testing.T) {
	isolate(t)
	for entry, saying := range map[string]string{
		`oauth: {per_user: true}, headers: {authorization: a}`:                               "keep one of the two",
		`oauth: {client_secret: a}`:                                                          "client_id is missing",
		`oauth: {grant: client_credentials, client_id: a}`:                                   "needs client_secret",
		`oauth: {grant: token_exchange, client_id: a}`:                                       "add token_url or issuer",
		`oauth: {grant: token_exchange, client_id: a, token_url: "http://a.example"}`:        "write an https URL",
		`oauth: {grant: client_credentials, client_id: a, client_secret: b, per_user: true}`: "with a browser",
		`oauth: {audience: a}`:                                                               "add grant",
		`oauth: {redirect_url: "http://a.example:80/back"}`:                                  "on this machine",
		`oauth: {client_metadata_url: "https://a.example"}`:                                  "with a path",
		`oauth: {private_hosts: ["https://a.example"]}`:                                      "host names alone",
		`oauth: {clientId: a}`:                                                               `"client_id"`,
		`auth: {client_id: a}`:                                                               `"oauth"`,
	} {
		_, err := Load(Options{File: write(t, filepath.Join(t.TempDir(), "a.yaml"), "servers: {a: {url: 'https://example.com', "+entry+"}}")})
		if err == nil {
			t.Fatalf("%s loaded", entry)
		}
		expect.Says(t, err.Error(), saying)
	}
}
