// Package auth owns the question of who a request is from: by a key, by an
// identity provider's token, or by a sign-in in a browser.
package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

var (
	// Local is every caller when there is no auth.
	Local = wire.Identity{User: "local", Admin: true}
	// Operator is whoever runs the binary.
	Operator = wire.Identity{User: "local", Admin: true, Operator: true}
)

// Options are what an Authenticator needs from the rest of the program.
type Options struct {
	Store *store.Store
	// Key seals what browsers are given to bring back.
	Key *seal.Key
	Log *slog.Logger
	// Changed is called when credentials that were good may no longer be.
	Changed func()
	// Refused hears of a failed sign-in in a browser.
	Refused func(*http.Request, error)
}

// Authenticator checks requests against the config in force.
type Authenticator struct {
	options Options
	current atomic.Pointer[rules]
	stored  atomic.Pointer[map[digest]store.Key]
	origin  func(*http.Request) string
	// changed is passed on by a goroutine of its own, since Changed authenticates, which may wait for the provider's.
	changed chan struct{}

	ctx  context.Context
	stop context.CancelFunc
	work sync.WaitGroup
}

type digest = [sha256.Size]byte

// rules are one config's.
type rules struct {
	config.Auth
	keys map[digest]config.Key
	// groups are those that the config names.
	groups []string
	// tokens is nil without auth.oidc.
	tokens *verifier
}

// New returns an authenticator. It waits for no provider.
func New(ctx context.Context, c *config.Config, options Options) (*Authenticator, error) {
	a := &Authenticator{options: options, changed: make(chan struct{}, 1)}
	// Until the store is back, its keys get a 503.
	a.stored.Store(new(map[digest]store.Key))
	if err := a.loadKeys(ctx); err != nil && !errors.Is(err, store.ErrUnavailable) {
		return nil, fmt.Errorf("cannot read the stored keys: %w", err)
	}
	// Calls that are finishing still need their credentials checked, so only Close ends this.
	a.ctx, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	a.Update(c)
	a.work.Go(func() { options.Store.Watch(a.ctx, store.KeysTopic, func() error { return a.loadKeys(a.ctx) }) })
	a.work.Go(func() {
		for {
			select {
			case <-a.changed:
				options.Changed()
			case <-a.ctx.Done():
				return
			}
		}
	})
	return a, nil
}

// Update puts another config in force. Calls must not overlap each other or Close.
func (a *Authenticator) Update(c *config.Config) {
	next := &rules{Auth: c.Auth, keys: map[digest]config.Key{}}
	for _, key := range c.Auth.Keys {
		next.keys[key.SHA256] = key
	}
	for _, server := range c.Servers {
		next.groups = append(next.groups, server.Groups...)
	}
	for _, profile := range c.Profiles {
		next.groups = append(next.groups, profile.Groups...)
	}
	var source *provider
	if former := a.current.Load(); former != nil && former.tokens != nil {
		// Its keys are kept if they can be, since the provider may be down.
		if source = former.tokens.provider; former.OIDC.Issuer != next.OIDC.Issuer || former.OIDC.CA != next.OIDC.CA {
			defer source.stop()
			source = nil
		}
	}
	if next.OIDC.Issuer != "" {
		if source == nil {
			source = a.startProvider(next.OIDC)
		}
		next.tokens = newVerifier(source, c)
	}
	next.groups = append(next.groups, next.Admins...)
	a.current.Store(next)
}

// Close ends its goroutines.
func (a *Authenticator) Close() {
	a.stop()
	a.work.Wait()
}

// Routes adds the metadata and the sign-in pages, and comes before any request.
// origin gives the proxy's own URL, with no slash at its end.
func (a *Authenticator) Routes(mux *http.ServeMux, origin func(*http.Request) string) {
	a.origin = origin
	a.metadataRoutes(mux)
	mux.HandleFunc("GET "+signInPath, a.finishAtProvider)
	mux.HandleFunc("POST "+signInPath, a.finishWithKey)
}

// SubjectToken returns the latest token of the issuer's that an owner has presented, if it is still good.
func (a *Authenticator) SubjectToken(owner string) (string, bool) {
	if tokens := a.current.Load().tokens; tokens != nil {
		return tokens.provider.latest.get(owner)
	}
	return "", false
}

// Authenticate refuses wrong credentials even where none are needed, so that a typing mistake does not pass as a stranger.
func (a *Authenticator) Authenticate(r *http.Request) (wire.Identity, error) {
	rules, header := a.current.Load(), r.Header.Get("Authorization")
	switch {
	case rules.AllowAnonymous && (header == "" || !rules.On()):
		return wire.Identity{User: "anonymous", Anonymous: true}, nil
	case !rules.On():
		return Local, nil
	}
	who, err := a.identify(r, rules, header)
	if err != nil {
		return wire.Identity{}, a.reject(r, rules, err)
	}
	return rules.rank(who), nil
}

func (a *Authenticator) identify(r *http.Request, rules *rules, header string) (wire.Identity, error) {
	secret := bearerSecret(header)
	if secret == "" {
		if rules.tokens != nil {
			return wire.Identity{}, errNoToken
		}
		return wire.Identity{}, errNoKey
	}
	// A lookup's timing can reveal at most something of a hash.
	sum := sha256.Sum256([]byte(secret))
	who, err := a.keyHolder(r.Context(), rules, sum, strings.HasPrefix(secret, keyPrefix))
	switch {
	case rules.tokens == nil || !errors.Is(err, errWrongKey):
		return who, err
	case strings.Count(secret, ".") != 2:
		return who, invalid("the key is not known here, and is no signed token (JWT) of the identity provider's")
	}
	if who, err = rules.tokens.identify(r.Context(), secret, sum, r.URL); err == nil {
		rules.tokens.provider.latest.put(who.Owner(), secret, who.Expires)
	}
	return who, err
}

func bearerSecret(header string) string {
	if scheme, secret, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return ""
}

// rank marks an admin.
func (r *rules) rank(who wire.Identity) wire.Identity {
	who.Admin = slices.ContainsFunc(r.Admins, func(group string) bool { return slices.Contains(who.Groups, group) })
	return who
}

func (a *Authenticator) noteChange() { signal(a.changed) }

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func isPast(t time.Time) bool { return !time.Now().Before(t) }
