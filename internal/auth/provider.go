package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/trust"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

const (
	// fetchGap is the least time between two fetches, whatever tokens come.
	fetchGap = 2 * time.Second
	// refreshInterval is how long a withdrawn key may go on counting.
	refreshInterval = 5 * time.Minute
	retryInterval   = 15 * time.Second
	fetchTimeout    = 10 * time.Second
	outageWait      = 3 * time.Second
	largestDocument = 1 << 20
	mostWithdrawn   = 64
)

// provider keeps a copy of what an issuer publishes. go-oidc's own key set would
// fetch for every made-up key id, and its errors do not tell an outage from a forgery.
type provider struct {
	issuer  string
	client  *http.Client
	log     *slog.Logger
	changed func()
	stop    context.CancelFunc
	wanted  chan struct{}
	state   atomic.Pointer[published]
	// latest has each owner's token.
	latest cache[string, string]
}

// published is what was known after one fetch. It is never changed.
type published struct {
	// discovery is nil until a fetch has worked.
	*discovery
	keys []jose.JSONWebKey
	// withdrawn are the ids of keys that it once had.
	withdrawn []string
	// err is why that fetch failed. The rest is then from an earlier one.
	err error
	// ended is when that fetch did.
	ended time.Time
	// replaced is closed after the next fetch.
	replaced chan struct{}
}

// discovery is the part of an authorization server's metadata that is used or passed on.
type discovery struct {
	Issuer           string   `json:"issuer"`
	AuthorizeURL     string   `json:"authorization_endpoint"`
	TokenURL         string   `json:"token_endpoint"`
	KeysURL          string   `json:"jwks_uri"`
	RegisterURL      string   `json:"registration_endpoint,omitempty"`
	Scopes           []string `json:"scopes_supported,omitempty"`
	ResponseTypes    []string `json:"response_types_supported"`
	GrantTypes       []string `json:"grant_types_supported,omitempty"`
	SubjectTypes     []string `json:"subject_types_supported,omitempty"`
	Algorithms       []string `json:"id_token_signing_alg_values_supported,omitempty"`
	AuthMethods      []string `json:"token_endpoint_auth_methods_supported,omitempty"`
	ChallengeMethods []string `json:"code_challenge_methods_supported,omitempty"`
	// NamesItself is whether its redirects carry iss (RFC 9207).
	NamesItself bool `json:"authorization_response_iss_parameter_supported,omitempty"`
}

func (a *Authenticator) startProvider(settings config.OIDC) *provider {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust.Config(settings.CA), IdleConnTimeout: time.Minute, ForceAttemptHTTP2: true}
	p := &provider{issuer: settings.Issuer, log: a.options.Log.With("issuer", settings.Issuer), changed: a.noteChange, wanted: make(chan struct{}, 1)}
	p.client = &http.Client{Transport: transport, Timeout: fetchTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > 5 {
			return errors.New("too many redirects")
		}
		return checkSecure(next.URL.String())
	}}
	p.state.Store(&published{replaced: make(chan struct{})})
	ctx, stop := context.WithCancel(a.ctx)
	p.stop = stop
	a.work.Go(func() {
		defer transport.CloseIdleConnections()
		p.follow(ctx)
	})
	return p
}

func (p *provider) follow(ctx context.Context) {
	for ctx.Err() == nil {
		interval := refreshInterval
		if !p.refresh(ctx) {
			interval = retryInterval
		}
		select {
		case <-time.After(fetchGap):
		case <-ctx.Done():
		}
		select {
		case <-time.After(interval - fetchGap):
		case <-p.wanted:
		case <-ctx.Done():
		}
	}
	p.refresh(ctx) // this fails at once, and so ends every wait
}

func (p *provider) refresh(ctx context.Context) (worked bool) {
	former := p.state.Load()
	next := *former
	next.replaced = make(chan struct{})
	found, keys, err := p.fetch(ctx)
	next.ended = time.Now()
	lost := false
	if next.err = err; err == nil {
		next.discovery, next.keys, next.withdrawn = found, keys, slices.Clone(former.withdrawn)
		for _, old := range former.keys {
			if !next.has(old.KeyID) {
				next.withdrawn, lost = append(next.withdrawn, old.KeyID), true
			}
		}
		next.withdrawn = next.withdrawn[max(0, len(next.withdrawn)-mostWithdrawn):]
	}
	p.state.Store(&next)
	close(former.replaced)
	switch {
	case ctx.Err() != nil:
	case err != nil && former.err == nil:
		p.log.Warn("cannot get the identity provider's signing keys; those already known go on working, and this is tried again", "known", len(next.keys), "error", err)
	case err == nil && former.err != nil:
		p.log.Info("the identity provider answers again")
	}
	if lost {
		p.changed()
	}
	return err == nil
}

func (s *published) has(id string) bool {
	return slices.ContainsFunc(s.keys, func(key jose.JSONWebKey) bool { return key.KeyID == id })
}

// after returns what is known once the fetch that follows seen is over.
// In an outage it waits briefly, and only for a fetch that can begin at once.
func (p *provider) after(ctx context.Context, seen *published) (*published, error) {
	if seen.discovery != nil || seen.err != nil {
		signal(p.wanted)
	}
	var impatience <-chan time.Time
	if seen.err != nil {
		if time.Since(seen.ended) < fetchGap {
			return nil, errProviderDown
		}
		impatience = time.After(outageWait)
	}
	select {
	case <-seen.replaced:
		if next := p.state.Load(); next.err == nil {
			return next, nil
		}
	case <-impatience:
	case <-ctx.Done():
	}
	return nil, errProviderDown
}

// discover returns the issuer's metadata, however old.
func (p *provider) discover(ctx context.Context) (_ *discovery, err error) {
	state := p.state.Load()
	if state.discovery == nil {
		if state, err = p.after(ctx, state); err != nil {
			return nil, err
		}
	}
	return state.discovery, nil
}

func (p *provider) discoveryURL() string { return strings.TrimSuffix(p.issuer, "/") + discoveryPath }

func (p *provider) fetch(ctx context.Context) (*discovery, []jose.JSONWebKey, error) {
	found, err := document[discovery](ctx, p.client, p.discoveryURL())
	if err != nil {
		return nil, nil, err
	} else if found.Issuer != p.issuer {
		return nil, nil, fmt.Errorf("it calls itself %.200q; auth.oidc.issuer must be exactly that", found.Issuer)
	}
	set, err := document[struct{ Keys []json.RawMessage }](ctx, p.client, found.KeysURL)
	if err != nil {
		return nil, nil, err
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		// One key of an unknown kind does not spoil the others.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return nil, nil, fmt.Errorf("%s holds no public signing key", found.KeysURL)
	}
	return found, keys, nil
}

func document[T any](ctx context.Context, client *http.Client, address string) (*T, error) {
	if err := checkSecure(address); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers with status %d", address, response.StatusCode)
	}
	var content T
	if err := json.NewDecoder(io.LimitReader(response.Body, largestDocument)).Decode(&content); err != nil {
		return nil, fmt.Errorf("%s is not the JSON of at most 1 MiB that was expected: %w", address, err)
	}
	return &content, nil
}

func checkSecure(address string) error {
	if u, err := url.Parse(address); err == nil && weburl.IsSecure(u) {
		return nil
	}
	return fmt.Errorf("the identity provider names %.200q, which is no https URL", address)
}
