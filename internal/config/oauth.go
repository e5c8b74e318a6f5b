package config

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

// The grants other than the default, in which a person signs in with a browser.
const (
	ClientCredentials = "client_credentials"
	TokenExchange     = "token_exchange"
)

// NoClientMetadata as a ClientMetadataURL has no document used.
const NoClientMetadata = "none"

// OAuth is how the proxy gets tokens for a server.
type OAuth struct {
	PerUser bool
	// Grant is ClientCredentials, TokenExchange or empty.
	Grant                                     string
	ClientID, ClientSecret, ClientMetadataURL string
	Issuer, TokenURL, RedirectURL             string
	Resource, Audience                        string
	Scopes                                    []string
	// PrivateHosts may have private addresses, though the server names them.
	PrivateHosts []string
	// Person, if set, is at this machine and can be asked to sign in. No file sets it.
	Person Person
}

// Person is whoever runs the binary.
type Person interface {
	// SignIn returns nil once their tokens are in the store.
	SignIn(context.Context) error
}

// Personal reports whether each user has tokens of their own.
func (o OAuth) Personal() bool { return o.PerUser || o.Grant == TokenExchange }

// HasCredentials reports whether the config itself says what a server gets as Authorization.
func (s Server) HasCredentials() bool {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return true
		}
	}
	u, err := url.Parse(s.URL)
	return err == nil && u.User != nil
}

// IsLoopbackRedirect reports whether a command can listen at a URL for a browser to come back.
func IsLoopbackRedirect(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Scheme == "http" && weburl.IsLoopback(u.Hostname()) && validPort(u.Port()) && u.Port() != "0" && u.Fragment == ""
}

func (e *entry) readOAuth(n *node) {
	if !e.strict && (n.kind != mapping || n.get("enabled").is("false")) {
		e.skip(n)
		return
	}
	if !e.once("oauth", n) {
		return
	}
	fields := e.oauthFields()
	if !e.strict {
		fields = append(fields, e.hostOAuthFields()...)
	}
	e.readFields(n, fields, e.unknownInHostFile)
	e.checkOAuth(n)
}

func (e *entry) oauthFields() []field {
	o := &e.server.OAuth
	return []field{
		{"per_user", func(n *node) { e.boolean(n, &o.PerUser) }},
		{"grant", func(n *node) {
			if e.choice(n, &o.Grant, "authorization_code", ClientCredentials, TokenExchange); o.Grant == "authorization_code" {
				o.Grant = ""
			}
		}},
		{"client_id", e.readClientID},
		{"client_secret", e.readClientSecret},
		{"client_metadata_url", func(n *node) {
			word, ok := e.word(n)
			u, err := url.Parse(word)
			if ok && word != NoClientMetadata && (err != nil || u.Scheme != "https" || u.Host == "" || len(u.Path) < 2) {
				e.fail(n, "not valid; write none, or an https URL with a path, such as https://example.com/client.json")
			}
			o.ClientMetadataURL = word
		}},
		{"scopes", e.readScopes},
		{"issuer", func(n *node) { e.readOAuthURL(n, &o.Issuer) }},
		{"token_url", func(n *node) { e.readOAuthURL(n, &o.TokenURL) }},
		{"redirect_url", func(n *node) {
			word, ok := e.word(n)
			if o.RedirectURL = word; ok && !IsLoopbackRedirect(word) {
				e.fail(n, "not valid; write an http URL on this machine with a port, such as http://127.0.0.1:7374/callback")
			}
		}},
		{"resource", func(n *node) { o.Resource, _ = e.word(n) }},
		{"audience", func(n *node) { o.Audience, _ = e.word(n) }},
		{"private_hosts", func(n *node) {
			o.PrivateHosts = e.words(n)
			for _, host := range o.PrivateHosts {
				if _, err := netip.ParseAddr(host); err != nil && strings.ContainsAny(host, ":/* ") {
					e.fail(n, "not valid; write host names alone, such as [id.corp.example]")
				}
			}
		}},
	}
}

// hostOAuthFields are the spellings of Claude Code, Gemini CLI and Cursor.
func (e *entry) hostOAuthFields() []field {
	o := &e.server.OAuth
	return []field{
		{"enabled", readElsewhere},
		{"clientId", e.readClientID},
		{"CLIENT_ID", e.readClientID},
		{"clientSecret", e.readClientSecret},
		{"CLIENT_SECRET", e.readClientSecret},
		{"callbackPort", func(n *node) {
			var port int
			e.integer(n, &port, 1, 65535)
			o.RedirectURL = fmt.Sprintf("http://localhost:%d/callback", port)
		}},
		{"redirectUri", func(n *node) {
			if word, _ := e.word(n); IsLoopbackRedirect(word) {
				o.RedirectURL = word
			} else {
				e.skip(n)
			}
		}},
		// These would pass for near misses of ours.
		{"tokenUrl", e.skip},
		{"audiences", e.skip},
	}
}

func (e *entry) readClientID(n *node) {
	if e.once("client_id", n) {
		e.server.OAuth.ClientID, _ = e.word(n)
	}
}

func (e *entry) readClientSecret(n *node) {
	if e.once("client_secret", n) {
		e.server.OAuth.ClientSecret, _ = e.word(n)
		e.secret(e.server.OAuth.ClientSecret)
	}
}

func (e *entry) readScopes(n *node) {
	if n.kind == scalar {
		text, _ := e.word(n)
		e.server.OAuth.Scopes = strings.Fields(text)
	} else {
		e.server.OAuth.Scopes = strings.Fields(strings.Join(e.words(n), " "))
	}
}

func (e *entry) readOAuthURL(n *node, target *string) {
	word, ok := e.word(n)
	u, err := url.Parse(word)
	if ok && (err != nil || u.Host == "" || u.User != nil || !weburl.IsSecure(u)) {
		e.fail(n, "not valid; write an https URL, or an http one on this machine")
	}
	*target = word
}

// checkLinking warns of what would keep users from the page on which they link an account.
func (r *reader) checkLinking() {
	c := r.config
	if !slices.ContainsFunc(c.Servers, func(s Server) bool { return s.OAuth.PerUser }) {
		return
	}
	if c.Auth.OIDC.Issuer != "" && c.Auth.OIDC.ClientID == "" {
		r.warn(r.source("auth.oidc"), "a browser cannot sign in at this provider to link a per_user account; add auth.oidc.client_id")
	}
	if host, _, err := net.SplitHostPort(c.Listen); err == nil && c.PublicURL == "" && weburl.IsWildcard(host) {
		r.warn(r.source("listen"), "the links for per_user accounts will name 127.0.0.1, which other machines cannot open; add public_url")
	}
}

// checkOAuth refuses what is missing, and what would do nothing.
func (e *entry) checkOAuth(n *node) {
	o := &e.server.OAuth
	switch {
	case reflect.ValueOf(*o).IsZero():
	case e.server.HasCredentials() && !e.strict && !o.PerUser && o.Grant == "":
		*o = OAuth{}
		e.skip(n)
	case e.server.HasCredentials():
		e.fail(n, "the server also has an Authorization header, or a password in its url; keep one of the two")
	case o.ClientID == "" && (o.ClientSecret != "" || o.Grant != ""):
		e.fail(n, "client_id is missing; add the one that the authorization server gave you")
	case o.Grant == ClientCredentials && o.ClientSecret == "":
		e.fail(n, "client_credentials needs client_secret; add it")
	case o.Grant == TokenExchange && o.TokenURL == "" && o.Issuer == "":
		e.fail(n, "token_exchange must be told where users' tokens may go; add token_url or issuer")
	case o.Grant != "" && (o.PerUser || o.RedirectURL != "" || o.ClientMetadataURL != ""):
		e.fail(n, "per_user, redirect_url and client_metadata_url are for signing in with a browser; remove them, or grant")
	case o.Grant == "" && (o.TokenURL != "" || o.Audience != ""):
		e.fail(n, "token_url and audience are for client_credentials and token_exchange; remove them, or add grant")
	case o.TokenURL != "" && o.Issuer != "":
		e.fail(n, "has both token_url and issuer; keep one of them")
	case o.ClientID != "" && o.ClientMetadataURL != "":
		e.fail(n, "has both client_id and client_metadata_url; keep one of them")
	}
}
