package audit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
)

const (
	tailPoll = 200 * time.Millisecond
	// tailBatch is how many endings are held at a time.
	tailBatch = 1000
)

var errTailBatchFull = errors.New("the batch is full")

// Tail is Each, and then shows visit each entry that the query chooses as it ends, until ctx does.
// So one that was running at first is shown twice. Idle is called when there is no more for now,
// with what cannot be read of the journal, if anything. An error from either ends it.
func (t *Trail) Tail(ctx context.Context, query Query, visit func(e Entry, depth int) error, idle func(trouble error) error) error {
	if err := query.Validate(); err != nil {
		return err
	}
	filter := query.filter()
	var cursor chain.Cursor
	trouble, err := t.showing(ctx, visit, func(v *trailView, visit func(*record, int) error) (err error) {
		if cursor, err = v.Cursor(); err != nil {
			return err
		}
		return v.Walk(filter, query.Limit, visit)
	})
	if err == nil && t.mirror != nil {
		// From here on the mirror is brought up to date below, where an outage is waited out.
		t.mirror.held = true
		defer func() { t.mirror.held = false }()
	}
	for err == nil {
		outage := t.mirror.poll(ctx)
		ends := nextEndings(t.dir, cursor)
		if len(ends) > 0 {
			trouble, err = t.showing(ctx, visit, func(v *trailView, visit func(*record, int) error) error {
				for _, end := range ends {
					entries, err := v.Entries(end.ID, filter)
					if i := slices.IndexFunc(entries, func(e *record) bool { return e.ended.Equal(end.Time) }); i >= 0 {
						err = visit(entries[i], 0)
					}
					if err != nil {
						return err
					}
				}
				return nil
			})
		}
		if err != nil || len(ends) == tailBatch {
			continue
		}
		if err = idle(errors.Join(outage, trouble)); err == nil {
			select {
			case <-ctx.Done():
				err = ctx.Err()
			case <-time.After(tailPoll):
			}
		}
	}
	return err
}

// nextEndings reads the journal itself, since another reader may be the one to index what is new.
func nextEndings(dir string, cursor chain.Cursor) (ends []Entry) {
	// The index meets the same trouble, and reports it.
	_ = cursor.Advance(dir, func(line chain.Line) error {
		if len(ends) == tailBatch {
			return errTailBatchFull
		}
		if id, r, _ := parseRecord(line.Text); id != "" && (r.Type == typeEnd || r.Type == typeAnswer) {
			ends = append(ends, Entry{ID: id, Time: r.Time})
		}
		return nil
	})
	return ends
}
