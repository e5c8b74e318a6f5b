package oauth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/oauth2"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

// Flow is an authorization that waits for a browser to come back.
type Flow struct {
	// URL is where the browser goes, and State what it brings back to the redirect URL.
	URL, State string

	server                       config.Server
	owner, redirectURL, verifier string
	// grant lacks its tokens.
	grant       grant
	namesItself bool
	used        atomic.Bool
}

// Begin starts to link an owner's account, or with "" the shared one.
func (a *Accounts) Begin(ctx context.Context, server config.Server, owner, redirectURL string) (*Flow, error) {
	found, err := discover(ctx, server)
	if err != nil {
		return nil, err
	}
	meta := found.meta
	if !slices.Contains(meta.CodeChallengeMethodsSupported, "S256") {
		return nil, fmt.Errorf("the authorization server %q does not offer PKCE with S256, which signing in needs", excerpt(meta.Issuer))
	}
	// The first is handed to a browser.
	if !weburl.IsSecure(httpURL(meta.AuthorizationEndpoint)) || !weburl.IsSecure(httpURL(meta.TokenEndpoint)) || strings.HasPrefix(strings.ToLower(meta.AuthorizationEndpoint), "ws") {
		return nil, fmt.Errorf("the authorization server %q has no https endpoints for signing in", excerpt(meta.Issuer))
	}
	c, err := a.clientFor(ctx, server, meta, redirectURL)
	if err != nil {
		return nil, err
	}
	if err := a.reload(ctx); err != nil {
		return nil, err
	}
	scopes := union(found.scopes)
	if l := a.current.Load().find(keyOf(server, owner)); l != nil && l.row.Issuer == meta.Issuer {
		scopes = union(l.Scopes, strings.Fields(l.row.Wanted), scopes)
	}
	// By itself, it would take the place of the issuer's default scopes.
	if len(scopes) > 0 && slices.Contains(meta.ScopesSupported, "offline_access") {
		scopes = union(scopes, []string{"offline_access"})
	}
	flow := &Flow{
		State: a.options.NewState(), server: server, owner: owner, redirectURL: redirectURL, verifier: oauth2.GenerateVerifier(),
		grant:       grant{Client: c, Resource: found.resource, Scopes: scopes, RevokeURL: meta.RevocationEndpoint},
		namesItself: meta.AuthorizationResponseIssParameterSupported,
	}
	asking := oauth2.Config{ClientID: c.ID, RedirectURL: redirectURL, Scopes: scopes, Endpoint: oauth2.Endpoint{AuthURL: httpURL(meta.AuthorizationEndpoint).String()}}
	flow.URL = asking.AuthCodeURL(flow.State, oauth2.S256ChallengeOption(flow.verifier), oauth2.SetAuthURLParam("resource", found.resource))
	return flow, nil
}

// Answers reports whether a query that a browser brought is for this flow.
func (f *Flow) Answers(query url.Values) bool {
	return subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(f.State)) == 1
}

// Finish checks the query that the browser brought back, and gets and stores the tokens. It works once.
func (a *Accounts) Finish(ctx context.Context, flow *Flow, query url.Values) (err error) {
	g := flow.grant
	switch {
	case !flow.Answers(query) || flow.used.Swap(true):
		return errors.New("this answer belongs to no sign-in that is under way; start again")
	// RFC 9207. Nothing else of such an answer may be believed, or shown.
	case (flow.namesItself || query.Has("iss")) && !slices.Equal(query["iss"], []string{g.Client.Issuer}):
		return fmt.Errorf("the answer does not name %q as its issuer, so it was not used", excerpt(g.Client.Issuer))
	case query.Has("error"):
		a.dropDisowned(ctx, g.Client, query.Get("error"))
		return fmt.Errorf("the authorization server refused: %s", excerpt(strings.TrimSpace(query.Get("error")+" "+query.Get("error_description"))))
	case query.Get("code") == "":
		return errors.New("the authorization server sent no code; start again")
	}
	// A code works once, so a browser that leaves does not stop this.
	ctx = context.WithoutCancel(ctx)
	g.tokens, err = g.Client.request(ctx, flow.server, map[string]string{
		"grant_type": "authorization_code", "code": query.Get("code"), "code_verifier": flow.verifier, "redirect_uri": flow.redirectURL, "resource": g.Resource,
	})
	if err != nil {
		a.dropDisowned(ctx, g.Client, errorCode(err))
		return err
	}
	if err := a.pin(ctx, flow.server, g.Client); err != nil {
		return err
	}
	row := store.Account{AccountKey: keyOf(flow.server, flow.owner), Link: rand.Text(), Issuer: g.Client.Issuer}
	row.Sealed = sealed(a, g, binding(row)...)
	return a.write(ctx, a.options.Store.LinkAccount, row)
}

// Unlink removes an owner's account, or with "" the shared one, and asks its
// issuer to revoke the tokens. It reports whether there was one.
func (a *Accounts) Unlink(ctx context.Context, server config.Server, owner string) (bool, error) {
	if err := a.reload(ctx); err != nil {
		return false, err
	}
	l := a.current.Load().find(keyOf(server, owner))
	if l == nil {
		return false, nil
	}
	if err := a.write(ctx, a.options.Store.UnlinkAccount, l.row); err != nil {
		return true, err
	}
	if err := l.revoke(ctx, server); err != nil {
		a.options.Log.Warn("the tokens are gone from here, but their issuer did not revoke them", "server", server.Name, "error", err)
	}
	return true, nil
}

// Unregister has the next Begin register anew. Linked accounts go on with the former registration.
func (a *Accounts) Unregister(ctx context.Context, server config.Server) error {
	return errors.Join(
		a.options.Store.ForgetClient(ctx, registrationName(server, true)),
		a.options.Store.ForgetClient(ctx, registrationName(server, false)),
	)
}
