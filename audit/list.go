package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/patchbay-mcp/patchbay/audit/internal/index"
)

// TrailOptions are what a Trail is made with.
type TrailOptions struct {
	// Dir is the journal's folder. One that does not exist holds no entries.
	Dir string
	// IndexDir is a folder for the index alone. Without one, the index lasts until Close.
	IndexDir string
	// Reindex reads the whole journal anew at the first query.
	Reindex bool
	// Progress, if set, hears how many bytes are indexed of those that must be. A total of zero
	// means that another reader is at it. It is not called for short work.
	Progress func(done, total int64)
	// Fallback, if set, hears why IndexDir cannot be used. Queries then go on without it.
	Fallback func(error)
	// Copy, if set, is read in the journal's place, through a mirror in IndexDir. Each query first copies what it lacks of Dir.
	Copy *Copy
	// Fetched, if set, hears how many bytes of the Copy have come. Uncopied hears why part of Dir is not in it.
	Fetched  func(bytes int64)
	Uncopied func(error)
}

// Trail answers queries, whether or not processes are writing to the journal. Each query first
// brings the index up to the journal's end. A Trail is for one goroutine; many may share an IndexDir.
//
// If part of the journal cannot be read, a query gives the rest along with an error.
type Trail struct {
	dir     string
	index   *index.Index[*record]
	reindex bool
	mirror  *mirror // nil without a Copy
}

type trailView = index.View[*record]

// NewTrail reads nothing until the first query.
func NewTrail(options TrailOptions) *Trail {
	if options.Progress == nil {
		options.Progress = func(int64, int64) {}
	}
	if options.Fallback == nil {
		options.Fallback = func(error) {}
	}
	t := &Trail{dir: options.Dir, reindex: options.Reindex}
	o := index.Options{Journal: options.Dir, Dir: options.IndexDir, Progress: options.Progress, Fallback: options.Fallback}
	if options.Copy != nil {
		t.mirror, o.Dir = newMirror(options)
		t.dir, o.Journal = t.mirror.Dir, t.mirror.Dir
	}
	t.index = index.New(o, indexFormat)
	return t
}

// Close releases the index.
func (t *Trail) Close() error { return errors.Join(t.index.Close(), t.mirror.close()) }

// Each shows visit the entries that the query chooses, oldest first, except that each is
// followed by its children. Depth counts the entries that one is under. An error from visit ends it.
func (t *Trail) Each(ctx context.Context, query Query, visit func(e Entry, depth int) error) error {
	if err := query.Validate(); err != nil {
		return err
	}
	return t.show(ctx, visit, func(v *trailView, visit func(*record, int) error) error {
		return v.Walk(query.filter(), query.Limit, visit)
	})
}

// Tree shows visit the entry whose id is or alone starts with id, and all that are under it.
func (t *Trail) Tree(ctx context.Context, id string, visit func(e Entry, depth int) error) error {
	return t.show(ctx, visit, func(v *trailView, visit func(*record, int) error) error {
		ids, err := v.IDs(id, 5)
		switch {
		case err != nil:
			return err
		case len(ids) == 0 || id == "":
			if t.mirror != nil {
				return fmt.Errorf("no entry in the database has an id that starts with %q", id)
			}
			return fmt.Errorf("no entry in %s has an id that starts with %q", t.dir, id)
		case len(ids) > 1 && ids[0] != id:
			return fmt.Errorf("several ids start with %q, such as %s; give more of it", id, strings.Join(ids, ", "))
		}
		return v.Tree(ids[0], visit)
	})
}

// show hands visit the entries that walk finds.
func (t *Trail) show(ctx context.Context, visit func(Entry, int) error, walk func(*trailView, func(*record, int) error) error) error {
	trouble, err := t.showing(ctx, visit, walk)
	return errors.Join(err, trouble)
}

func (t *Trail) showing(ctx context.Context, visit func(Entry, int) error, walk func(*trailView, func(*record, int) error) error) (trouble, _ error) {
	shown := false
	return t.query(ctx, &shown, func(v *trailView) error {
		return walk(v, func(r *record, depth int) error {
			e := r.Entry
			// A question that a step asked was recorded before the call's server was known.
			if r.Type == typeQuestion && r.Server == "" && r.Parent != "" {
				parents, err := v.Entries(r.Parent, index.Filter{})
				if err != nil {
					return err
				} else if len(parents) > 0 {
					e.Server, e.Name = parents[0].Server, parents[0].Name
				}
			}
			shown = true
			return visit(e, depth)
		})
	})
}

// query calls look with an index that is up to date. If that proves damaged, it is
// rebuilt, and look is called again unless it has shown something.
func (t *Trail) query(ctx context.Context, shown *bool, look func(*trailView) error) (trouble, err error) {
	if err := t.mirror.update(ctx, t.reindex); err != nil {
		return nil, err
	}
	update := t.index.Update
	if t.reindex {
		update, t.reindex = t.index.Rebuild, false
	}
	for range 2 {
		if trouble, err = update(ctx); err != nil {
			return nil, fmt.Errorf("cannot index the audit trail: %w", err)
		}
		if err = t.index.View(ctx, look); !index.Damaged(err) {
			break
		}
		if update = t.index.Rebuild; *shown {
			_, err := update(ctx)
			return nil, cmp.Or(err, errors.New("the listing is incomplete, because the index was damaged; it has been rebuilt, so ask again"))
		}
	}
	if trouble != nil {
		trouble = fmt.Errorf("part of the audit trail cannot be read: %w", trouble)
	}
	return trouble, err
}
