package app

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/redact"
)

// secrets are the values that the config took from variables, and those that it has under secret-like names.
func secrets(c *config.Config) []string {
	all := slices.Clone(c.Secrets)
	for _, s := range c.Servers {
		all = slices.Concat(all, namedSecrets(s), namedSecrets(config.Server{URL: s.OpenAPI.URL}))
	}
	for _, p := range c.Plugins {
		all = append(all, namedSecrets(config.Server{Env: p.Env})...)
	}
	return all
}

func namedSecrets(s config.Server) []string {
	const shortest = 8
	var found []string
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for name, value := range values {
			// "Bearer x" and "Basic x" may turn up as x alone.
			if value = value[strings.LastIndexByte(value, ' ')+1:]; redact.SecretName(name) && len(value) >= shortest {
				found = append(found, value)
			}
		}
	}
	// Hosted servers put keys in their URL's path or query.
	if address, err := url.Parse(s.URL); err == nil {
		password, _ := address.User.Password()
		parts := strings.FieldsFunc(address.Path+"/"+address.RawQuery, func(r rune) bool { return strings.ContainsRune("/&=", r) })
		for _, part := range append(parts, password) {
			if len(part) >= 2*shortest && strings.ContainsAny(part, "0123456789") || part == password && len(part) >= shortest {
				found = append(found, part)
			}
		}
	}
	return found
}

// sharesCredential reports whether the server would take several people for one.
func sharesCredential(c *config.Config, s config.Server, signedIn bool) bool {
	otherUser := func(key config.Key) bool { return key.User != c.Auth.Keys[0].User }
	several := c.Auth.AllowAnonymous || c.Auth.Required || c.Auth.OIDC.Issuer != "" || slices.ContainsFunc(c.Auth.Keys, otherUser)
	if !several || s.Personal() {
		return false
	}
	if address, err := url.Parse(s.URL); err != nil || address.User != nil || address.RawQuery != "" {
		return true
	}
	texts := slices.AppendSeq(append([]string{s.URL}, s.Args...), maps.Values(s.Env))
	holdsSecret := func(text string) bool {
		return slices.ContainsFunc(c.Secrets, func(secret string) bool { return strings.Contains(text, secret) })
	}
	return signedIn || s.Isolation == "shared" || !reflect.ValueOf(s.OAuth).IsZero() || len(s.Headers) > 0 || namedSecrets(s) != nil || slices.ContainsFunc(texts, holdsSecret)
}
