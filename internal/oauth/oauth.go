// Package oauth owns the proxy's accounts on servers: finding their
// authorization servers, getting tokens, keeping them and refreshing them.
package oauth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Options are what Accounts need from the rest of the program. Store and Key are required.
type Options struct {
	Store *store.Store
	// Key encrypts what is stored.
	Key *seal.Key
	// FormerKey, if set, opens what was stored before there was Key.
	FormerKey *seal.Key
	Log       *slog.Logger
	// Changed is called when an account was linked, granted more or lost, by this process
	// or another, but not when its tokens were refreshed. The owner of a shared account is "".
	Changed func(server, owner string)
	// SubjectToken returns what an owner signed in with, for token exchange.
	SubjectToken func(owner string) (string, bool)
	// LinkURL returns the page where a user links their account. It is "" if this process serves no pages.
	LinkURL func(server string, caller *wire.Caller) string
	// NewState makes a Flow's State. If nil, that is random.
	NewState func() string
}

// Accounts is every account of one store.
type Accounts struct {
	options Options
	ctx     context.Context
	stop    context.CancelFunc
	work    sync.WaitGroup

	// reloading keeps an older reading of the store from replacing a newer one.
	reloading sync.Mutex
	current   atomic.Pointer[snapshot]

	resealing sync.Mutex
	keeping   bool      // set by KeepSealed
	resealed  time.Time // zero while a pass is owed
	nextKey   *seal.Key

	mu      sync.Mutex
	flights map[string]*flight
	minted  map[string]minted
	prompts prompts
}

// New contacts nobody.
func New(ctx context.Context, options Options) (*Accounts, error) {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	if options.NewState == nil {
		options.NewState = rand.Text
	}
	a := &Accounts{options: options, flights: map[string]*flight{}, minted: map[string]minted{}}
	if err := a.reload(ctx); errors.Is(err, store.ErrUnavailable) {
		a.current.Store(&snapshot{unread: true, replaced: make(chan struct{})})
	} else if err != nil {
		return nil, err
	}
	a.ctx, a.stop = context.WithCancel(ctx)
	a.work.Go(func() { options.Store.Watch(a.ctx, store.AccountsTopic, func() error { return a.reload(a.ctx) }) })
	return a, nil
}

// Shared returns the account that all users have on a server on the network. It is nil if the server's config has an Authorization header.
func (a *Accounts) Shared(server config.Server) wire.Account {
	switch {
	case server.HasCredentials():
		return nil
	case server.OAuth.Grant == config.ClientCredentials:
		return a.machine(server, "")
	}
	return &account{accounts: a, server: server, key: keyOf(server, "")}
}

// Personal returns the caller's own account on a server whose OAuth is Personal, or a *wire.Unlinked. It runs for every call.
// Where there is no page to link it on, the error says how else to.
func (a *Accounts) Personal(server config.Server, caller *wire.Caller) (wire.Account, error) {
	if server.OAuth.Grant == config.TokenExchange {
		m := a.machine(server, caller.Owner())
		if _, err := m.subjectToken(); err != nil {
			return nil, err
		}
		return m, nil
	}
	own := &account{accounts: a, server: server, key: keyOf(server, caller.Owner()), caller: caller}
	if own.linked() == nil {
		return nil, own.unlinked("no account is linked")
	}
	return own, nil
}

// Linked reports whether an owner, or with "" everyone, has signed in to a server.
func (a *Accounts) Linked(server config.Server, owner string) bool {
	return (&account{accounts: a, server: server, key: keyOf(server, owner)}).linked() != nil
}

// Known is false while the store has been away since the start, when Linked cannot tell.
func (a *Accounts) Known() bool { return !a.current.Load().unread }

// Close ends its goroutines. It lets a refresh finish, since the former refresh token may be spent.
func (a *Accounts) Close() {
	a.mu.Lock()
	a.stop()
	a.mu.Unlock()
	a.work.Wait()
}

func keyOf(server config.Server, owner string) store.AccountKey {
	return store.AccountKey{Server: server.Name, Endpoint: digest(server.URL), Owner: owner}
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

// setting names one of a server's oauth keys, for an error. The server of stdio --url has flags instead.
func setting(server config.Server, key string) string {
	flags := map[string]string{"client_id": "--client-id", "redirect_url": "--redirect-url", "resource": "--resource", "private_hosts": "--private-host"}
	if flag := flags[key]; flag != "" && server.OAuth.Person != nil {
		return flag
	}
	return fmt.Sprintf("servers.%s.oauth.%s", server.Name, key)
}
