package audit

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
)

const (
	// copySink is the copy's name among the sinks.
	copySink = "store"
	// lookInterval is how soon a process sees other folders' chains, and a database that was set back while it wrote nothing.
	lookInterval = 5 * time.Second
	copyRetry    = time.Second
	// When the process ends, the store gets lastLook to show that it is there, and then lastCopy.
	lastLook = time.Second
	lastCopy = 10 * time.Second
)

// copying is a Journal's work on the Copy.
type copying struct {
	*Journal
	secrets func() [][]byte
	copier  *chain.Copier
	path    string
	lock    *flock.Flock
	known   atomic.Pointer[chain.Cursor]
	stop    context.CancelFunc
	done    chan struct{}

	vouched        [][]byte
	saved          chain.Cursor
	looked, pruned time.Time // looked is zero while the store is failing
	reported       string
}

// CopyTo keeps the Copy up to date with all of the folder's chains, off the path of any call, and
// applies the retention to it. Call it once, and close the Journal before the Copy's Store.
// lag tells how many bytes of the journal's files the Copy has yet to take.
func (j *Journal) CopyTo(to Copy) (lag func() int64) {
	path := positionPath(j.dir, copySink)
	ctx, stop := context.WithCancel(context.Background())
	c := &copying{Journal: j, secrets: to.Secrets, copier: chain.NewCopier(j.dir, j.key, to.Store, to.Secrets), path: path, lock: flock.New(path + ".lock"), stop: stop, done: make(chan struct{})}
	// The file says what may be pruned, and the lag until the store answers. It never says where to resume.
	saved, _ := loadPosition(path)
	c.known.Store(&saved)
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // without it, nothing is pruned
	j.copying.Store(c)
	go c.run(ctx)
	return c.lag
}

func (c *copying) lag() int64 { return c.known.Load().Lag(c.dir) }

func (c *copying) run(ctx context.Context) {
	defer close(c.done)
	for failing := false; ; {
		delay, err := sinkPoll, c.step(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			c.log.Warn("the audit trail cannot be copied to the database; its records wait in the journal", "cause", err)
		case err == nil && failing:
			c.log.Info("the audit trail is copied to the database again")
		}
		if failing = err != nil; failing {
			delay, c.looked = copyRetry, time.Time{}
			_ = c.lock.Unlock()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

func (c *copying) step(ctx context.Context) error {
	s := c.scribe.Load()
	prunes := time.Since(c.pruned) >= max(s.upkeepInterval(), syncInterval)
	// The lock only spares processes that share a folder from racing each other. Each still takes a turn when it looks.
	held, _ := c.lock.TryLock()
	if prunes || time.Since(c.looked) >= lookInterval || !slices.EqualFunc(c.vouched, c.secrets(), bytes.Equal) {
		if err := c.look(ctx); err != nil {
			return err
		}
	} else if !held {
		return nil
	}
	if err := c.copy(ctx); err != nil || !prunes {
		return err
	}
	c.pruned = time.Now()
	if err := c.copier.Prune(ctx, time.Now().Add(-s.Retention)); err != nil && ctx.Err() == nil {
		c.log.Warn("cannot prune the audit trail's copy; this is tried again", "error", err)
	}
	return nil
}

func (c *copying) look(ctx context.Context) error {
	secrets := c.secrets()
	if err := c.copier.Look(ctx); err != nil {
		return err
	}
	c.looked, c.vouched = time.Now(), secrets
	_ = c.chain.WitnessPeers(c.copier) // the journal reports its own trouble, and the next look tries again
	return nil
}

func (c *copying) copy(ctx context.Context) error {
	trouble, err := c.copier.Copy(ctx, func(cursor chain.Cursor) { c.known.Store(&cursor) })
	if chains := c.copier.SetBack(); chains > 0 {
		c.log.Warn("the database has lost audit records that it had, as after a restore; those of this data folder are copied again", "chains", chains)
	}
	if err != nil {
		return err
	}
	if trouble != nil && trouble.Error() != c.reported {
		c.reported = trouble.Error()
		c.log.Error("part of the audit trail is not copied to the database; compare patchbay audit verify with and without --local", "cause", trouble)
	}
	if cursor := *c.known.Load(); !maps.Equal(cursor, c.saved) {
		c.saved = cursor
		savePosition(c.path, cursor)
	}
	return nil
}

// halt ends the work in the background, and has the chain witness the others a last time.
func (c *copying) halt() {
	c.stop()
	<-c.done
	ctx, cancel := context.WithTimeout(context.Background(), lastLook)
	defer cancel()
	if c.look(ctx) != nil {
		c.looked = time.Time{}
	}
}

// finish copies the chain's last records and its head.
func (c *copying) finish() {
	defer c.lock.Close()
	patience := lastCopy
	if c.looked.IsZero() {
		patience = lastBatches
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var err error
	if c.looked.IsZero() {
		time.Sleep(copyRetry / 2) // a store that has just come back takes a moment to be used again
		err = c.copier.Look(ctx)
	}
	if err == nil {
		err = c.copy(ctx)
	}
	if err != nil {
		c.log.Warn("the end of the audit trail is not in the database; keep the data folder, and the next start there copies it", "bytes", c.lag(), "cause", err)
	}
}
