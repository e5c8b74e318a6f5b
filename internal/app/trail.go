package app

import (
	"context"
	"errors"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/store"
)

// CopyTrail copies what the database of store.url lacks of the data folder's journal. It is safe to repeat.
func CopyTrail(_ context.Context, _ *config.Config, _ *store.Store) error {
	return errors.ErrUnsupported
}
