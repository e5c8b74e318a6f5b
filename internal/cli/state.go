package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/app"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/store"
)

// openStore is one command's use of the store.
type openStore struct {
	*store.Store
	config *config.Config
}

func withStore(cmd *cobra.Command, use func(openStore) error) error {
	c, err := config.LoadState(options(cmd))
	if err != nil {
		return err
	}
	state, err := app.OpenStore(cmd.Context(), c)
	if err != nil {
		return err
	}
	return errors.Join(use(openStore{state, c}), state.Close())
}
