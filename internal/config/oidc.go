package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

// NoGroups is the groups_claim of a provider whose users are in no group.
const NoGroups = "none"

// OIDC is the identity provider whose tokens hosts may present. Issuer is empty for none.
type OIDC struct {
	Issuer string
	// Audience holds what a token may be for. Resource is among them.
	Audience []string
	// Resource replaces each endpoint's URL as what hosts ask a token for.
	Resource string
	// Scopes must all be in a token.
	Scopes []string
	// GroupsClaim and UserClaim are empty unless the file names them.
	GroupsClaim, UserClaim string
	ClientID, ClientSecret string
	// CA is the PEM text of further authorities to trust.
	CA string
}

func (r *reader) readOIDC(n *node) {
	o, before := &r.config.Auth.OIDC, len(r.mistakes)
	r.readFields(n, []field{
		{"issuer", func(n *node) { o.Issuer = r.issuerURL(n) }},
		{"audience", func(n *node) { o.Audience = r.wordOrWords(n) }},
		{"resource", func(n *node) {
			var ok bool
			o.Resource, ok = r.word(n)
			if u, err := url.Parse(o.Resource); ok && (err != nil || u.Scheme == "" || strings.ContainsAny(o.Resource, "# ")) {
				r.fail(n, "not valid; write an absolute URI with no fragment, such as https://mcp.example.com/mcp")
			}
		}},
		{"scopes", func(n *node) { o.Scopes = r.requiredScopes(n) }},
		{"groups_claim", func(n *node) { o.GroupsClaim, _ = r.word(n) }},
		{"user_claim", func(n *node) { o.UserClaim, _ = r.word(n) }},
		{"client_id", func(n *node) { o.ClientID, _ = r.word(n) }},
		{"client_secret", func(n *node) {
			o.ClientSecret, _ = r.word(n)
			r.secret(o.ClientSecret)
		}},
		{"ca_file", func(n *node) { r.authorities(n, &o.CA) }},
	}, r.unknown)
	if o.Resource != "" {
		o.Audience = append(o.Audience, o.Resource)
	}
	switch {
	case len(r.mistakes) > before:
	case o.Issuer == "":
		r.fail(n, "the issuer is missing; add it, as in issuer: https://id.example.com")
	case len(o.Audience) == 0:
		r.fail(n, "the audience is missing, so a token for any other service would do; add it, as in audience: [patchbay]")
	case o.ClientSecret != "" && o.ClientID == "":
		r.fail(n, "has a client_secret but no client_id; add the id")
	case len(o.Scopes) == 0 && slices.Contains(o.Audience, o.ClientID):
		r.warn(n, "the client_id is an audience, so its ID tokens pass as access tokens; add scopes, which those lack")
	}
}

func (r *reader) issuerURL(n *node) string {
	word, ok := r.word(n)
	u, err := url.Parse(word)
	switch {
	case !ok:
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(word, "?#"):
		r.fail(n, "not valid; write the URL that tokens have as iss, such as https://id.example.com")
	case u.Scheme == "http" && !weburl.IsLoopback(u.Hostname()):
		r.fail(n, "signing keys that come over http could be anyone's; use https")
	case strings.Contains(u.Path, "/.well-known/"):
		r.fail(n, "this is the address of a document; leave out /.well-known/ and what follows")
	}
	return word
}

func (r *reader) wordOrWords(n *node) []string {
	if n.kind != scalar {
		return r.words(n)
	}
	word, _ := r.word(n)
	return []string{word}
}

func (r *reader) requiredScopes(n *node) []string {
	scopes := strings.Fields(strings.Join(r.wordOrWords(n), " "))
	if strings.ContainsFunc(strings.Join(scopes, ""), func(c rune) bool { return c < '!' || c > '~' || c == '"' || c == '\\' }) {
		r.fail(n, "a scope travels in a header; use ASCII with no quotes or backslashes")
	} else if slices.Contains(scopes, "offline_access") {
		r.fail(n, "offline_access is for hosts to ask for, and no access token needs it; remove it")
	}
	return scopes
}
