package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// leaseTerm outlasts a request to a token endpoint and the writes around it.
const leaseTerm = requestTime + 25*time.Second

// githubInvalidGrant is what GitHub says instead of invalid_grant.
const githubInvalidGrant = "bad_refresh_token"

// account is a wire.Account that a person links with a browser.
type account struct {
	accounts *Accounts
	server   config.Server
	key      store.AccountKey
	// caller is nil for a shared account.
	caller *wire.Caller
}

// linked returns nil also if the config has since named another issuer, client or resource.
func (c *account) linked() *link {
	l, o := c.accounts.current.Load().links[c.key], &c.server.OAuth
	if l == nil || o.Issuer != "" && !sameIssuer(o.Issuer, l.row.Issuer) || o.ClientID != "" && o.ClientID != l.Client.ID || o.Resource != "" && o.Resource != l.Resource {
		return nil
	}
	return l
}

func (c *account) Token(ctx context.Context) (string, error) {
	l := c.linked()
	if l != nil && l.Refresh != "" && passed(l.Due) {
		// Nobody waits while the former token is good.
		if refreshing := c.refresh(l, false); passed(l.Expires) {
			if err := refreshing.wait(ctx); err != nil {
				return "", err
			}
			l = c.linked()
		}
	}
	switch {
	case l != nil:
		return l.Access, nil
	case c.caller != nil:
		return "", c.unlinked("its account has ended")
	}
	return "", nil
}

func (c *account) Refused(ctx context.Context, token string, status int, header http.Header) error {
	asked := challengeOf(header)
	if status != http.StatusUnauthorized && !asked.lacksScope {
		return wire.ErrNoRemedy
	}
	refused := fmt.Sprintf("it refused the proxy's credentials (HTTP %d)", status)
	l := c.linked()
	switch {
	case l == nil:
		return c.ask(ctx, refused)
	case l.Access != token:
		return nil
	case asked.lacksScope:
		return c.stepUp(ctx, l, asked.scopes)
	case l.futile():
		return c.unlinked(refused + ", though they are new")
	}
	if err := c.refresh(l, true).wait(ctx); err != nil || c.linked() != nil {
		return err
	}
	return c.ask(ctx, refused)
}

// stepUp notes the scopes for the next Begin. Asking again for what was asked for would change nothing.
func (c *account) stepUp(ctx context.Context, l *link, scopes []string) error {
	if len(union(l.Scopes, scopes)) == len(l.Scopes) {
		return fmt.Errorf("it needs a permission that this account was not granted (HTTP 403, scope %q); ask whoever runs that server", excerpt(strings.Join(scopes, " ")))
	}
	row := l.row
	if row.Wanted = strings.Join(union(strings.Fields(row.Wanted), scopes), " "); row.Wanted != l.row.Wanted {
		if err := c.accounts.write(ctx, c.accounts.options.Store.SaveWanted, row); err != nil {
			return err
		}
	}
	return c.ask(ctx, fmt.Sprintf("it needs the scope %q", excerpt(strings.Join(scopes, " "))))
}

// refresh replaces stale tokens, or unlinks the account if they were its last.
func (c *account) refresh(stale *link, refused bool) *flight {
	a, name := c.accounts, digest("refresh", c.key.Server, c.key.Endpoint, c.key.Owner)
	return a.fly(name+stale.Access, func() error {
		release, err := a.options.Store.Lease(a.ctx, name, leaseTerm)
		if err != nil {
			return fmt.Errorf("cannot refresh its token: %w; try again shortly", err)
		}
		defer func() { release() }()
		if err := a.reload(a.ctx); err != nil {
			return err
		}
		l := c.linked()
		if l == nil || l.row.Link != stale.row.Link || !l.same(stale.tokens) {
			return nil // another process was sooner
		}
		// From here on the refresh token may be spent, so not even Close cuts this short.
		ctx := context.WithoutCancel(a.ctx)
		next, row := l.grant, l.row
		if l.Refresh != "" {
			next.tokens, err = l.Client.configured(c.server).request(ctx, c.server, map[string]string{
				"grant_type": "refresh_token", "refresh_token": l.Refresh, "resource": l.Resource,
			})
		}
		switch code := errorCode(err); {
		case l.Refresh == "", code == "invalid_grant", code == githubInvalidGrant, a.dropDisowned(ctx, l.Client, code):
			a.options.Log.Warn("an account has ended, and must be linked again", "server", c.key.Server, "code", code)
			return a.write(ctx, a.options.Store.UnlinkAccount, row)
		case err != nil:
			a.options.Log.Warn("cannot refresh a token; the account is kept", "server", c.key.Server, "error", err)
			return fmt.Errorf("cannot refresh its token: %w; try again later", err)
		case refused:
			next.Replaced = time.Now()
		}
		row.Sealed = sealed(a, next, binding(row)...)
		if err = a.options.Store.SaveTokens(ctx, row); errors.Is(err, store.ErrUnavailable) {
			held := release
			release = func() {}
			a.work.Go(func() {
				defer held()
				a.saveLate(row, l.tokens, next)
			})
		}
		if err != nil {
			return fmt.Errorf("cannot store the account: %w; try again shortly", err)
		}
		return a.reload(ctx)
	})
}

// saveLate stores tokens that came just as the store went away, since the former ones are spent.
func (a *Accounts) saveLate(row store.Account, spent tokens, next grant) {
	for {
		select {
		case <-a.ctx.Done():
			a.options.Log.Warn("refreshed tokens were never stored; the account may have to be linked again", "server", row.Server)
			return
		case <-time.After(100 * time.Millisecond):
		}
		err := a.reload(a.ctx)
		// The write may have gone through after all, and been overtaken.
		if l := a.current.Load().find(row.AccountKey); err == nil && l != nil && l.same(spent) {
			row.Sealed = sealed(a, next, binding(row)...)
			err = a.write(a.ctx, a.options.Store.SaveTokens, row)
		}
		if err == nil {
			return
		}
	}
}

var plainWord = regexp.MustCompile(`^\w[\w./-]*$`)

// unlinked is the error that tells a person how to link the account.
func (c *account) unlinked(why string) error {
	a, name := c.accounts, c.server.Name
	if a.current.Load().unread {
		err := fmt.Errorf("its account cannot be read while %w; try again shortly", store.ErrUnavailable)
		if c.caller != nil {
			return wire.Failf("server %q: %v", name, err)
		}
		return err
	}
	if c.caller != nil && a.options.LinkURL != nil {
		if page := a.options.LinkURL(name, c.caller); page != "" {
			former := a.current.Load().find(c.key).id()
			return &wire.Unlinked{Server: name, URL: page, Wait: func(ctx context.Context) error { return a.awaitLink(ctx, c.key, former) }}
		}
	}
	word := name
	if !plainWord.MatchString(word) {
		word = "-- '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	switch {
	case c.server.OAuth.Person != nil:
		return fmt.Errorf("%s; run `patchbay login --url URL`, or set PATCHBAY_KEY", why)
	case c.caller != nil:
		return wire.Failf("server %q: %s; run `patchbay login %s`", name, why, word)
	}
	return fmt.Errorf("%s; run `patchbay login %s`, or check the headers or oauth of servers.%s", why, word, name)
}
