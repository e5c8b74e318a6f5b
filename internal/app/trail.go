package app

import (
	"context"
	"fmt"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/store"
)

// TrailCopy is the trail in the database of store.url, for a command that starts no server.
func TrailCopy(c *config.Config, state *store.Store) (_ audit.Copy, err error) {
	var key *seal.Key
	if len(c.Cluster.Keys) > 0 {
		key, err = sealKey(c, "")
	}
	return trailCopy(c, state, key), err
}

// trailCopy follows the key through its rotations. A data folder's own key vouches for nothing, since no other has it.
func trailCopy(c *config.Config, state *store.Store, key *seal.Key) audit.Copy {
	return audit.Copy{Store: state.Trail(), Secrets: func() [][]byte {
		if len(c.Cluster.Keys) == 0 {
			return nil
		}
		return key.Derive("audit signing keys")
	}}
}

// CopyTrail copies what the database of store.url lacks of the data folder's journal. It is safe to repeat.
func CopyTrail(ctx context.Context, c *config.Config, state *store.Store) error {
	to, err := TrailCopy(c, state)
	if err == nil {
		err = to.Take(ctx, config.AuditDir(c.DataDir))
	}
	if err != nil {
		return fmt.Errorf("cannot copy the audit trail: %w", err)
	}
	return nil
}
