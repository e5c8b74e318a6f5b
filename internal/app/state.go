package app

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/oauth"
	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/store"
)

// attachStore is OpenStore for a proxy, which starts without a PostgreSQL that is away.
func (a *App) attachStore(c *config.Config) (*store.Store, error) {
	if c.StoreURL != "" {
		return store.Attach(a.ctx, c.StoreURL, a.log.Logger)
	}
	return store.Open(a.ctx, c.DataDir)
}

// StoreState says where the state is, and why it cannot be used at present.
func (a *App) StoreState() (place string, trouble error) { return a.store.Place(), a.store.Trouble() }

// warnUnmoved logs it if the data folder has state that PostgreSQL lacks, now or once that is back.
func (a *App) warnUnmoved(dataDir string) {
	if !a.store.Shared() {
		return
	}
	kinds, err := a.store.Unmoved(a.ctx, dataDir)
	switch {
	case kinds != nil:
		a.log.Warn("the data folder holds state that is not used, since store.url is set; patchbay store move brings it over", "state", strings.Join(kinds, ", "))
	case errors.Is(err, store.ErrUnavailable):
		a.work.Go(func() {
			select {
			case <-a.ctx.Done():
			case <-time.After(3 * time.Second):
				a.warnUnmoved(dataDir)
			}
		})
	case err != nil && a.ctx.Err() == nil:
		a.log.Warn("cannot tell whether the data folder's state was moved", "cause", err)
	}
}

// MoveState copies the data folder's state into the PostgreSQL of store.url.
func MoveState(ctx context.Context, c *config.Config, to *store.Store) ([]store.Tally, error) {
	key, former, err := accountKeys(c)
	if err != nil {
		return nil, err
	}
	return to.Move(ctx, c.DataDir, oauth.Resealer(key, former))
}

// accountKeys returns the key of accounts and registrations. Where that is cluster.keys, former is the data folder's, if it has one.
func accountKeys(c *config.Config) (key, former *seal.Key, err error) {
	path := filepath.Join(c.DataDir, "keys", "accounts.key")
	if !c.Replicated() {
		key, err = seal.Load(path)
		return key, nil, err
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		if former, err = seal.Load(path); err != nil {
			return nil, nil, err
		}
	}
	key, err = sealKey(c, "")
	return key, former, err
}

// rotateAccounts reseals the accounts while the former keys are still at hand. key is next's.
func (a *App) rotateAccounts(former, next *config.Config, key *seal.Key) error {
	if !next.Replicated() {
		return nil
	}
	both, err := sealKey(&config.Config{Cluster: config.Cluster{Keys: slices.Concat(next.Cluster.Keys, former.Cluster.Keys)}}, "")
	if err == nil {
		a.accounts.Rotate(key, both)
	}
	return err
}

// OpenStore opens the store that a config names.
func OpenStore(ctx context.Context, c *config.Config) (*store.Store, error) {
	if c.StoreURL != "" {
		return store.Connect(ctx, c.StoreURL)
	}
	return store.Open(ctx, c.DataDir)
}

// OpenAccounts is for a command that uses accounts and starts no server. Close them before the store.
func OpenAccounts(ctx context.Context, c *config.Config, options oauth.Options) (*oauth.Accounts, error) {
	var err error
	if options.Key, options.FormerKey, err = accountKeys(c); err != nil {
		return nil, err
	}
	return oauth.New(ctx, options)
}
