package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// printVisibleJSON prints one object on one line.
func printVisibleJSON(out io.Writer, members ...wire.Member) error {
	_, err := fmt.Fprintln(out, visible(string(wire.Fields(members...).JSON())))
	return err
}

// recordDecisions puts what a person decided on the trail. It comes before the decision takes effect.
func recordDecisions(c *config.Config, events ...audit.Event) error {
	journal, err := openJournal(c)
	if err == nil {
		for _, event := range events {
			err = errors.Join(err, journal.Record(event))
		}
		err = errors.Join(err, journal.Close())
	}
	if err != nil {
		return fmt.Errorf("nothing was changed, since the audit trail cannot be written: %w", err)
	}
	return nil
}
