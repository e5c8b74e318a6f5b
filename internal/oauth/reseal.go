package oauth

import (
	"context"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/store"
)

// resealPause is between passes while keys rotate. A replica that has not
// taken the step yet goes on sealing with the former key, so one pass is not enough.
const resealPause = 30 * time.Second

func clientBinding(name string) []string { return []string{"client 1", name} }

// Resealer seals with key's first secret what opens with key or with former, which may be nil.
func Resealer(key, former *seal.Key) store.Resealer {
	again := func(token string, binding []string) string {
		content, err := key.Open(token, binding...)
		if err != nil && former != nil {
			content, err = former.Open(token, binding...)
		}
		if err != nil {
			return ""
		}
		return key.Seal(content, binding...)
	}
	return store.Resealer{
		Account: func(row store.Account) string { return again(row.Sealed, binding(row)) },
		Client:  func(name, token string) string { return again(token, clientBinding(name)) },
	}
}

// Rotate has the Key take on next's secrets, and reseals what is stored. Until that
// has worked, it keeps both's, which are next's and then the former ones.
func (a *Accounts) Rotate(next, both *seal.Key) {
	a.resealing.Lock()
	a.options.Key.Rotate(both)
	a.nextKey, a.resealed = next, time.Time{}
	a.resealing.Unlock()
	if err := a.reseal(a.ctx); err != nil {
		a.options.Log.Warn("the accounts are not yet sealed with the first of cluster.keys; keep the former key until the log says that they are", "cause", err)
	}
}

// reseal makes a pass if one is due.
func (a *Accounts) reseal(ctx context.Context) error {
	a.resealing.Lock()
	defer a.resealing.Unlock()
	key, first := a.options.Key, a.resealed.IsZero()
	if several := len(key.Derive("")) > 1; !first && (!several || time.Since(a.resealed) < resealPause) || !several && a.options.FormerKey == nil {
		return nil
	}
	changed, err := a.options.Store.Reseal(ctx, Resealer(key, a.options.FormerKey))
	if err == nil {
		err = a.reload(ctx)
	}
	if err != nil {
		return err
	}
	if a.resealed = time.Now(); a.nextKey != nil {
		key.Rotate(a.nextKey)
	}
	if first || changed > 0 {
		a.options.Log.Info("the accounts are sealed with the first of cluster.keys", "resealed", changed)
	}
	return nil
}

func (a *Accounts) keepSealed() {
	for {
		select {
		case <-a.ctx.Done():
			return
		case <-time.After(time.Second):
			_ = a.reseal(a.ctx) // the store has logged its trouble, and the pass stays due
		}
	}
}
