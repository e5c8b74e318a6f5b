package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/app"
	"github.com/patchbay-mcp/patchbay/internal/config"
)

// copyWait is how long a command that records a change gives the store to take the record.
const copyWait = 5 * time.Second

// commandJournal is the journal of a command that records a change and starts no server.
type commandJournal struct {
	*audit.Journal
	config *config.Config
}

// openJournal prunes nothing: how long the trail is kept is for a proxy to apply, which has the whole config.
func openJournal(c *config.Config) (commandJournal, error) {
	journal, err := audit.Open(audit.Options{Dir: config.AuditDir(c.DataDir), Settings: audit.Settings{Secrets: c.Secrets, Sync: "always", Retention: century}})
	return commandJournal{journal, c}, err
}

// Close also copies the records to the database of store.url. They are on the disk by then, so trouble with that fails nothing.
func (j commandJournal) Close() error {
	if err := j.Journal.Close(); err != nil || j.config.StoreURL == "" {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), copyWait)
	defer cancel()
	state, err := app.OpenStore(ctx, j.config)
	if err == nil {
		err = app.CopyTrail(ctx, j.config, state)
		_ = state.Close() // all that was written is committed
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "Warning: audit records wait in %s for the next command or proxy there to copy them: %s\n", printable(j.config.DataDir), printable(err.Error()))
	}
	return nil
}

// recordEvents opens a journal for just these.
func recordEvents(c *config.Config, events ...audit.Event) error {
	journal, err := openJournal(c)
	if err != nil {
		return err
	}
	for _, event := range events {
		err = errors.Join(err, journal.Record(event))
	}
	return errors.Join(err, journal.Close())
}

// recordDecisions puts what a person decided on the trail. It comes before the decision takes effect.
func recordDecisions(c *config.Config, events ...audit.Event) error {
	if err := recordEvents(c, events...); err != nil {
		return fmt.Errorf("nothing was changed, since the audit trail cannot be written: %w", err)
	}
	return nil
}
