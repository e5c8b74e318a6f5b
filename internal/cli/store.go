package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/app"
	"github.com/patchbay-mcp/patchbay/internal/auth"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func storeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "store", Short: "Move a machine's state into PostgreSQL"}
	var asJSON bool
	move := &cobra.Command{
		Use:   "move",
		Short: "Copy the data folder's state and audit trail into the database of store.url",
		Long: "Copy the data folder's keys, accounts, approvals, pins and audit trail into the database of store.url.\n\n" +
			"Stop the proxy that uses the folder, and run this before the replicas start. The folder's state stays as it is,\n" +
			"nothing in the database is replaced, and it is safe to run again.",
		Example: "  patchbay store move -c replicas.yaml --data-dir /var/lib/patchbay",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := config.LoadState(options(cmd))
			if err != nil {
				return err
			} else if c.StoreURL == "" {
				return errors.New("there is no database to move to; set store.url, and for replicas cluster.keys")
			} else if _, err := os.Stat(c.DataDir); err != nil {
				return fmt.Errorf("%w; name the machine's data folder with --data-dir", err)
			}
			return withStore(cmd, func(db openStore) error { return db.move(cmd, asJSON) })
		},
	}
	move.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	cmd.AddCommand(move)
	return cmd
}

func (db openStore) move(cmd *cobra.Command, asJSON bool) error {
	tallies, err := app.MoveState(cmd.Context(), db.config, db.Store)
	if err != nil {
		return fmt.Errorf("nothing was moved: %w", err)
	}
	err = printMoves(cmd.OutOrStdout(), tallies, asJSON)
	var moved wire.Object
	for _, t := range tallies {
		if t.Moved > 0 {
			moved = moved.With(t.Kind, wire.Int(int64(t.Moved)))
		}
		if t.Unreadable > 0 {
			err = errors.Join(err, fmt.Errorf("%d of the %s do not open with keys/accounts.key; restore that file and run this again, or link the accounts anew", t.Unreadable, t.Kind))
		}
	}
	if copyErr := app.CopyTrail(cmd.Context(), db.config, db.Store); copyErr != nil {
		err = errors.Join(err, fmt.Errorf("the state is moved, but the audit trail is not wholly copied; run this again: %w", copyErr))
	} else {
		fmt.Fprintf(cmd.ErrOrStderr(), "The state and the audit trail of %s are in %s. What was skipped was there already, or was moved before.\n", printable(db.config.DataDir), printable(db.Place()))
	}
	if moved == nil {
		return err
	}
	if recordErr := recordEvents(db.config, audit.Event{Method: "store/move", User: auth.Operator.User, Details: moved.JSON()}); recordErr != nil {
		err = errors.Join(err, fmt.Errorf("the state is moved, but the audit trail cannot be written: %w", recordErr))
	}
	return err
}

func printMoves(out io.Writer, tallies []store.Tally, asJSON bool) error {
	table := newTable(out)
	format := `{"state":%q,"moved":%d,"skipped":%d,"unreadable":%d}` + "\n"
	if !asJSON {
		format = "%s\t%d\t%d\t%d\n"
		fmt.Fprintln(table, "STATE\tMOVED\tSKIPPED\tUNREADABLE")
	}
	for _, t := range tallies {
		fmt.Fprintf(table, format, t.Kind, t.Moved, t.Skipped, t.Unreadable)
	}
	return table.Flush()
}
