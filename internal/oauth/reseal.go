package oauth

import (
	"errors"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/store"
)

// resealPause is between passes while keys rotate. A replica that has not
// taken the step yet goes on sealing with the former key, so one pass is not enough.
const resealPause = 30 * time.Second

func clientBinding(name string) []string { return []string{"client 1", name} }

func unseal(key, former *seal.Key, token string, binding []string) ([]byte, error) {
	content, err := key.Open(token, binding...)
	if err != nil && former != nil {
		return former.Open(token, binding...)
	}
	return content, err
}

// Resealer seals with key's first secret what opens with key or with former, which may be nil.
func Resealer(key, former *seal.Key) store.Resealer {
	again := func(token string, binding []string) string {
		content, err := unseal(key, former, token, binding)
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

// KeepSealed has what is stored sealed with the Key's first secret, from now on. It is for a
// replica alone: a command might be run with keys that the replicas have dropped, or do not have yet.
func (a *Accounts) KeepSealed() {
	a.resealing.Lock()
	a.keeping = true
	a.resealing.Unlock()
	_ = a.reseal() // the store has logged its trouble, and the pass stays due
	a.work.Go(func() {
		for {
			select {
			case <-a.ctx.Done():
				return
			case <-time.After(time.Second):
				_ = a.reseal()
			}
		}
	})
}

// Rotate has the Key take on next's secrets. Until what is stored has been
// resealed it has both's, which are next's and then the former ones.
func (a *Accounts) Rotate(next, both *seal.Key) {
	a.resealing.Lock()
	a.options.Key.Rotate(both)
	a.nextKey, a.resealed = next, time.Time{}
	a.resealing.Unlock()
	if err := errors.Join(a.reseal(), a.reload(a.ctx)); err != nil {
		a.options.Log.Warn("the accounts are not yet sealed with the first of cluster.keys; keep the former key until the log says that they are", "cause", err)
	}
}

// reseal makes a pass if one is due.
func (a *Accounts) reseal() error {
	a.resealing.Lock()
	defer a.resealing.Unlock()
	key, first := a.options.Key, a.resealed.IsZero()
	rotating := len(key.Derive("")) > 1
	if due := first && (rotating || a.options.FormerKey != nil) || rotating && time.Since(a.resealed) >= resealPause; !due || !a.keeping {
		return nil
	}
	changed, err := a.options.Store.Reseal(a.ctx, Resealer(key, a.options.FormerKey))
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
