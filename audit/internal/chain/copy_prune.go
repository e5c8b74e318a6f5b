package chain

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/archive"
)

// openingBytes is a place in a segment that its first two records begin before.
const openingBytes = 2048

// Prune removes from the copy what was finished before a time, whichever folder it came from, after a Look.
// As in a folder, ages are signed ones, and an anchor accounts for what goes.
func (c *Copier) Prune(ctx context.Context, before time.Time) error {
	for _, name := range slices.Sorted(maps.Keys(c.chains)) {
		if c.outsider || !beganBefore(name, before) {
			continue
		}
		// What another process has changed is left to the next time.
		if err := c.prune(ctx, name, before); err != nil && !errors.Is(err, archive.ErrMoved) {
			return err
		}
	}
	return nil
}

func (c *Copier) prune(ctx context.Context, name string, before time.Time) error {
	head, err := c.head(c.chains[name])
	if err != nil {
		return nil // verification names it, and its records are evidence
	}
	// One segment at a time keeps transactions small.
	former, _ := ParseMark(c.chains[name].Anchor)
	for number := former.Segment + 2; number <= head.Segment; number++ {
		lines, err := c.fetch(ctx, name, archive.Place{Segment: number}, archive.Place{Segment: number, Start: openingBytes})
		if err != nil {
			return err
		}
		anchor, signed := c.trusted.anchorBefore(name, number, lines[0], lines[1])
		if !signed || !anchor.Time.Before(before) {
			break
		}
		change := archive.Change{From: c.chains[name], To: c.chains[name], Pruned: anchor.Segment}
		change.To.Anchor = anchor.sign(c.key).Text
		if err := c.apply(ctx, change); err != nil {
			return err
		}
	}
	row := c.chains[name]
	if !head.Time.Before(before) {
		return nil
	}
	if !head.ended() {
		// Its folder ends it, unless that is gone. If it is only idle, it is copied anew.
		lines, err := c.fetch(ctx, name, row.Last, row.Last)
		_, stamp := opener(lines[0])
		if at, _ := time.Parse(timeLayout, string(stamp)); err != nil || !at.Before(before) || exists(headPath(c.dir, name)) {
			return err
		}
	}
	if head.Kind = kindPruned; head.Time.After(c.horizon.Time) {
		head = head.sign(c.key)
		if err := c.apply(ctx, archive.Change{From: c.chains[horizonFile], To: archive.Chain{Name: horizonFile, Signer: c.signer, Anchor: head.Text}}); err != nil {
			return err
		}
		c.horizon = head
	}
	delete(c.cursor, name)
	return c.apply(ctx, archive.Change{From: row})
}

// fetch returns the first two records between two places. Those that are not there are empty.
func (c *Copier) fetch(ctx context.Context, name string, from, to archive.Place) (lines [2][]byte, _ error) {
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	n := 0
	for record, err := range c.store.Records(ctx, name, from, to) {
		if err != nil {
			return lines, err
		}
		if lines[n], n = slices.Clone(record.Content), n+1; n == len(lines) {
			break
		}
	}
	return lines, nil
}
