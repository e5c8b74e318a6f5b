package audit

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
)

// mirrorPoll is how often a tail asks the store for more.
const mirrorPoll = 500 * time.Millisecond

// mirror is a Trail's view of the Copy. A nil one has nothing to do.
type mirror struct {
	chain.Mirror
	options   TrailOptions
	temporary bool
	broken    error // there is no folder

	// held is set while updates are left to poll.
	held     bool
	polled   time.Time
	outage   error
	reported string
}

// newMirror also returns the folder for its index, which is apart from that of the journal's own.
func newMirror(options TrailOptions) (_ *mirror, indexDir string) {
	m := &mirror{Mirror: chain.Mirror{From: options.Copy.Store, Fetched: options.Fetched}, options: options}
	if m.Fetched == nil {
		m.Fetched = func(int64) {}
	}
	if options.IndexDir != "" {
		m.Dir = filepath.Join(options.IndexDir, "cluster")
		err := m.Prepare()
		if err == nil {
			return m, m.Dir
		}
		options.Fallback(err)
	}
	m.Dir, m.broken = os.MkdirTemp("", "patchbay-trail-")
	m.temporary = m.broken == nil
	return m, ""
}

func (m *mirror) update(ctx context.Context, anew bool) error {
	if m == nil || m.held {
		return nil
	}
	return m.refresh(ctx, anew)
}

// poll returns why the mirror is behind, if it is.
func (m *mirror) poll(ctx context.Context) error {
	if m == nil {
		return nil
	}
	if time.Since(m.polled) >= mirrorPoll {
		if m.outage = m.refresh(ctx, false); ctx.Err() != nil {
			m.outage = nil
		}
	}
	return m.outage
}

func (m *mirror) refresh(ctx context.Context, anew bool) error {
	defer func() { m.polled = time.Now() }()
	if m.broken != nil {
		return fmt.Errorf("there is no folder to read the database's audit trail into: %w; choose a writable one with --data-dir", m.broken)
	}
	uncopied := m.options.Copy.Take(ctx, m.options.Dir)
	if err := m.Update(ctx, anew); err != nil {
		return fmt.Errorf("cannot fetch the audit trail from the database: %w; --local reads this data folder's journal alone", err)
	}
	if uncopied != nil && m.options.Uncopied != nil && uncopied.Error() != m.reported {
		m.reported = uncopied.Error()
		m.options.Uncopied(uncopied)
	}
	return nil
}

func (m *mirror) close() error {
	if m == nil || !m.temporary {
		return nil
	}
	return os.RemoveAll(m.Dir)
}
