package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/app"
	"github.com/patchbay-mcp/patchbay/internal/config"
)

const localRemedy = "--local reads this data folder's journal alone"

// trailSource is where a command finds the trail.
type trailSource struct {
	dataDir, dir string
	// copy is nil without store.url, and with --local.
	copy *audit.Copy
	// vouches is whether there are cluster.keys.
	vouches bool
}

func addLocal(cmd *cobra.Command) {
	cmd.Flags().Bool("local", false, "use the data folder alone, and not the database of store.url")
}

func withTrailSource(cmd *cobra.Command, use func(trailSource) error) error {
	if local, _ := cmd.Flags().GetBool("local"); local {
		// The store's settings are not read, so their variables need not be set.
		data, err := config.DataDir(options(cmd))
		if err != nil {
			return err
		}
		return use(trailSource{dataDir: data, dir: config.AuditDir(data)})
	}
	c, err := config.LoadState(options(cmd))
	if err != nil {
		return err
	}
	source := trailSource{dataDir: c.DataDir, dir: config.AuditDir(c.DataDir), vouches: len(c.Cluster.Keys) > 0}
	if c.StoreURL == "" {
		return use(source)
	}
	state, err := app.OpenStore(cmd.Context(), c)
	if err != nil {
		return fmt.Errorf("%w\nThe cluster's trail is in that database; %s", err, localRemedy)
	}
	defer state.Close()
	shared, err := app.TrailCopy(c, state)
	if err != nil {
		return err
	}
	source.copy = &shared
	return use(source)
}
