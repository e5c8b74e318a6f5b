package app

import (
	"cmp"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/auth"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/connect"
	"github.com/patchbay-mcp/patchbay/internal/oauth"
	"github.com/patchbay-mcp/patchbay/internal/openapi"
	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/upstream"
)

// access is who may come in, and as whom the proxy goes out.
type access struct {
	key      *seal.Key
	store    *store.Store
	auth     *auth.Authenticator
	accounts *oauth.Accounts
	// bound is the URL of the listener, once there is one.
	bound atomic.Pointer[string]
	// wired is closed when the parts that these call back exist.
	wired chan struct{}
}

func (a *App) openAccess(c *config.Config, key *seal.Key) (err error) {
	a.key, a.wired = key, make(chan struct{})
	if a.store, err = a.attachStore(c); err != nil {
		return err
	}
	a.auth, err = auth.New(a.ctx, c, auth.Options{Store: a.store, Key: key, Log: a.log.Logger, Refused: a.refused, Changed: func() {
		if a.isWired() {
			a.proxy.Recheck()
		}
	}})
	if err != nil {
		return errors.Join(err, a.store.Close())
	}
	a.accounts, err = OpenAccounts(a.ctx, c, oauth.Options{
		Store: a.store, Log: a.log.Logger, Changed: a.accountChanged, SubjectToken: a.auth.SubjectToken, LinkURL: a.linkURL, NewState: a.newState,
	})
	if err != nil {
		a.auth.Close()
		return errors.Join(err, a.store.Close())
	}
	a.warnUnmoved(c.DataDir)
	return nil
}

func (a *App) isWired() bool {
	select {
	case <-a.wired:
		return true
	default:
		return false
	}
}

func (a *App) closeAccess() error {
	a.accounts.Close()
	a.auth.Close()
	return a.store.Close()
}

func (a *App) accountChanged(name, owner string) {
	if !a.isWired() {
		return
	}
	s, _ := a.current.Load().find(name)
	switch source := s.source.(type) {
	case *upstream.Personal:
		source.Renew(owner)
	case *openapi.Server:
		source.Renew(owner)
	case *upstream.Server:
		if owner == "" {
			source.Renew()
		}
	}
}

func (a *App) linkURL(server string, caller *wire.Caller) string {
	bound := a.bound.Load()
	if bound == nil {
		return ""
	}
	return cmp.Or(a.current.Load().config.PublicURL, *bound) + connect.Link(a.key, server, caller)
}

// origin is the proxy's URL as the sender of a request knows it.
func (a *App) origin(r *http.Request) string {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	return cmp.Or(a.current.Load().config.PublicURL, scheme+r.Host)
}

// pages are the routes that have checks of their own.
func (a *App) pages() *http.ServeMux {
	mux := http.NewServeMux()
	a.auth.Routes(mux, a.origin)
	a.accounts.Routes(mux, a.origin)
	connect.Routes(mux, connect.Options{
		Accounts: a.accounts, Key: a.key, Browser: a.auth.Browser, Origin: a.origin,
		Server: func(name string, who wire.Identity) (config.Server, bool) {
			s, _ := a.current.Load().find(name)
			return s.Server, a.linkable(s.Server, who)
		},
		Record: func(who wire.Identity, server string, err error) {
			a.record(audit.Event{Method: "account/link", User: who.User, Server: server, Err: err})
		},
	})
	return mux
}

// credentials fills in what a server gets of one user.
func (a *App) credentials(s config.Server, caller *wire.Caller) (own upstream.Credentials, err error) {
	if s.OAuth.Personal() {
		if own.Account, err = a.accounts.Personal(s, caller); err != nil {
			return own, err
		}
	} else {
		own.Account = a.sharedAccount(s)
	}
	user := config.User{Name: caller.User, ID: cmp.Or(caller.Subject, "key:"+caller.User), Email: caller.Email, Groups: caller.Groups}
	if own.Env, err = user.Fill(s.Env); err == nil {
		own.Headers, err = user.Fill(s.Headers)
	}
	if err != nil {
		return own, wire.Failf("server %q: %v", s.Name, err)
	}
	return own, nil
}

func (a *App) sharedAccount(s config.Server) wire.Account {
	// A REST API cannot say where to sign in, so it has an account only if its config does.
	if s.URL == "" || s.IsAPI() && s.OAuth.Issuer == "" && s.OAuth.TokenURL == "" {
		return nil
	}
	return a.accounts.Shared(s)
}
