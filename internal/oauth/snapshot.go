package oauth

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/store"
)

// snapshot is the store's accounts at one moment. It is never changed.
type snapshot struct {
	links map[store.AccountKey]*link
	// unread is set if the store has been away since the start.
	unread bool
	// replaced is closed once there is a newer one.
	replaced chan struct{}
}

// link is a stored account, opened.
type link struct {
	row store.Account
	grant
}

// grant is what is sealed of an account.
type grant struct {
	tokens
	Client   client `json:"client"`
	Resource string `json:"resource"`
	// Scopes are those that were asked for.
	Scopes    []string `json:"scopes"`
	RevokeURL string   `json:"revoke_url"`
}

type tokens struct {
	Access  string `json:"access"`
	Refresh string `json:"refresh"`
	// Due is when to get others, shortly before Expires. Both are zero if nobody said.
	Due     time.Time `json:"due,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Replaced is when these were got, if that was because the server refused the former.
	Replaced time.Time `json:"replaced,omitzero"`
}

func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

// same reports whether they come of one answer. What is sealed differs with the key too.
func (t tokens) same(u tokens) bool {
	return t.Access == u.Access && t.Refresh == u.Refresh && t.Due.Equal(u.Due) && t.Replaced.Equal(u.Replaced)
}

// futile reports whether the server refuses tokens as fast as they are issued.
func (t tokens) futile() bool { return time.Since(t.Replaced) < 2*time.Second }

func binding(row store.Account) []string {
	return []string{"account 1", row.Server, row.Endpoint, row.Owner, row.Issuer}
}

func sealed[T grant | client](a *Accounts, content T, binding ...string) string {
	encoded, _ := json.Marshal(content) // strings, and times within 68 years of now
	return a.options.Key.Seal(encoded, binding...)
}

func opened[T grant | client](a *Accounts, token string, binding ...string) (content T, ok bool) {
	encoded, err := unseal(a.options.Key, a.options.FormerKey, token, binding)
	ok = err == nil && json.Unmarshal(encoded, &content) == nil
	return content, ok
}

// reload reads the store, and tells of the accounts that came or went.
func (a *Accounts) reload(ctx context.Context) error {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	rows, err := a.options.Store.Accounts(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the accounts: %w", err)
	}
	former := a.current.Load()
	next := &snapshot{links: make(map[store.AccountKey]*link, len(rows)), replaced: make(chan struct{})}
	for _, row := range rows {
		if known := former.find(row.AccountKey); known != nil && known.row == row {
			next.links[row.AccountKey] = known
		} else if g, ok := opened[grant](a, row.Sealed, binding(row)...); ok {
			next.links[row.AccountKey] = &link{row, g}
		} else if former == nil || former.unread {
			a.options.Log.Warn("an account does not open; restore keys/accounts.key, or on replicas its key in cluster.keys, or link the account again", "server", row.Server)
		}
	}
	if a.current.Store(next); former == nil {
		return nil
	}
	defer close(former.replaced)
	if a.options.Changed == nil {
		return nil
	}
	for key, l := range next.links {
		if former.find(key).id() != l.id() {
			a.options.Changed(key.Server, key.Owner)
		}
	}
	for key := range former.links {
		if next.links[key] == nil {
			a.options.Changed(key.Server, key.Owner)
		}
	}
	return nil
}

func (s *snapshot) find(key store.AccountKey) *link {
	if s == nil {
		return nil
	}
	return s.links[key]
}

func (l *link) id() string {
	if l == nil {
		return ""
	}
	return l.row.Link
}

// awaitLink returns once an account has a link other than former, and Changed has told of it.
func (a *Accounts) awaitLink(ctx context.Context, key store.AccountKey, former string) error {
	for {
		a.reloading.Lock()
		s := a.current.Load()
		a.reloading.Unlock()
		if id := s.find(key).id(); id != "" && id != former {
			return nil
		}
		select {
		case <-s.replaced:
		case <-ctx.Done():
			return ctx.Err()
		case <-a.ctx.Done():
			return errClosed
		}
	}
}

// write makes a change in the store, and has it in force at once.
func (a *Accounts) write(ctx context.Context, change func(context.Context, store.Account) error, row store.Account) error {
	ctx = context.WithoutCancel(ctx)
	if err := change(ctx, row); err != nil {
		return fmt.Errorf("cannot store the account: %w", err)
	}
	return a.reload(ctx)
}
