package config

import (
	"errors"
	"net"

	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

// Endpoint is what a host must know of a config in order to reach the proxy.
type Endpoint struct {
	// Path is the config's file, or empty if there is none.
	Path              string
	Listen, PublicURL string
	TLS               bool
	// Key is set if hosts need one of Patchbay's keys, and SignIn if an identity provider admits them.
	Key, SignIn bool
	Profiles    []string
}

// LoadEndpoint needs no file, and reads no secret and no server.
func LoadEndpoint(options Options) (Endpoint, error) {
	r, err := newOptionalReader(options)
	if err != nil {
		return Endpoint{}, err
	}
	for _, s := range settings {
		switch s.key {
		case "listen", "public_url", "auth.required":
			r.readSetting(s)
		}
	}
	c := r.config
	e := Endpoint{Path: c.Path, Listen: c.Listen, PublicURL: c.PublicURL, TLS: r.source("tls.cert") != nil, SignIn: !r.source("auth.oidc").empty()}
	e.Key = !e.SignIn && (c.Auth.Required || !r.source("auth.keys").empty())
	if profiles := r.root.get("profiles"); profiles != nil {
		for _, profile := range profiles.children {
			e.Profiles = append(e.Profiles, profile.key)
		}
	}
	return e, r.err()
}

// URL is that of the merged Streamable HTTP endpoint.
func (e Endpoint) URL() (string, error) {
	if e.PublicURL != "" {
		return e.PublicURL + "/mcp", nil
	}
	if _, port, _ := net.SplitHostPort(e.Listen); port == "0" {
		return "", errors.New("listen has port 0, which is another port at each start; give it a fixed one")
	}
	return weburl.OfListener(e.Listen, e.TLS).String() + "/mcp", nil
}
