package app

import (
	"maps"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/openapi"
	"github.com/patchbay-mcp/patchbay/internal/redact"
	"github.com/patchbay-mcp/patchbay/proxy"
	"github.com/patchbay-mcp/patchbay/upstream"
)

// The functions here give each part its share of the config.

func (a *App) proxySettings(c *config.Config) proxy.Settings {
	l := c.Limits
	return proxy.Settings{
		Authenticate:   a.auth.Authenticate,
		Private:        c.Shared(),
		Loopback:       c.OnLoopback(),
		AllowedOrigins: c.AllowedOrigins,
		PublicURL:      c.PublicURL,
		Limits: proxy.Limits{
			MessageSize: l.MessageSize, Depth: l.Depth, BodyTimeout: l.BodyTimeout,
			Sessions: l.Sessions, SessionsPerUser: l.SessionsPerUser, SessionIdle: l.SessionIdle,
			CallsPerUser: l.CallsPerUser, Subscriptions: l.Subscriptions,
			ParkedCalls: l.ParkedCalls, ParkedTime: l.ParkedTime, Rounds: l.Rounds,
		},
	}
}

func auditDir(c *config.Config) string { return filepath.Join(c.DataDir, "audit") }

func auditSettings(c *config.Config, secrets []string) audit.Settings {
	a := c.Audit
	return audit.Settings{
		Secrets: secrets, Arguments: a.Arguments, Results: a.Results, Answers: a.Answers, ValueSize: a.ValueSize,
		Sync: a.Sync, SegmentSize: a.SegmentSize, Retention: a.Retention, Sinks: slices.Concat(a.Sinks, c.PluginSinks()),
	}
}

// upstreamConfig holds all that a connection depends on, so a change elsewhere in an entry restarts nothing.
func upstreamConfig(s config.Server) upstream.Config {
	return upstream.Config{
		Name: s.Name, Command: s.Command, Args: s.Args, Env: s.Env, Cwd: s.Cwd,
		URL: s.URL, Headers: s.Headers, CA: s.CA, Transport: s.Type, Protocol: s.Protocol,
		Isolation: s.Isolation, MaxProcesses: s.MaxProcesses, IdleTimeout: s.IdleTimeout, Timeout: s.Timeout,
		HostRoots: s.Roots.Host, Folders: s.Roots.Folders,
	}
}

func apiConfig(s config.Server) openapi.Config {
	shared := maps.Clone(s.Headers)
	maps.DeleteFunc(shared, func(name, value string) bool {
		return config.Server{Headers: map[string]string{name: value}}.Personal()
	})
	return openapi.Config{
		Name: s.Name, DocumentFile: s.OpenAPI.File, DocumentURL: s.OpenAPI.URL, BaseURL: s.URL,
		Headers: s.Headers, SharedHeaders: shared, CA: s.CA, Timeout: s.Timeout,
	}
}

func upstreamLimits(c *config.Config) upstream.Limits {
	l := c.Limits
	return upstream.Limits{
		MessageSize: l.MessageSize, Depth: l.Depth, Calls: l.CallsPerServer, Connections: l.Sessions,
		ListPages: l.ListPages, ListItems: l.ListItems, Rounds: l.Rounds,
	}
}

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
