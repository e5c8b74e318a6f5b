package store

import (
	"context"
	"database/sql"
)

// Change is a definition that waits to be accepted.
type Change struct {
	Server, Tool, Digest string
	// Pinned is what it would replace. It is empty for a new tool.
	Pinned, Current string
	// Unseen is set if the server's changes have been reviewed, and this one was not among them.
	Unseen bool
}

func changes(ctx context.Context, tx *sql.Tx, server string) ([]Change, error) {
	columns := func(c *Change) []any { return []any{&c.Server, &c.Tool, &c.Digest, &c.Pinned, &c.Current, &c.Unseen} }
	return selectAll(ctx, tx, columns, `SELECT c.server, c.tool, c.digest, COALESCE(MIN(former.content), ''), MIN(d.content),
			c.server IN (SELECT server FROM pin_reviews) AND (c.server, c.digest) NOT IN (SELECT server, digest FROM pin_reviews)
		FROM pin_changes c JOIN definitions d ON d.server = c.server AND d.digest = c.digest
		LEFT JOIN pins p ON p.server = c.server AND p.audience = c.audience AND p.tool = c.tool
		LEFT JOIN definitions former ON former.server = p.server AND former.digest = p.digest
		WHERE $1 IN ('', c.server) GROUP BY c.server, c.tool, c.digest ORDER BY c.server, c.tool, c.digest`, server)
}

// ReviewChanges returns the changes of one server, or of all for "", and notes that a person has seen them.
func (s *Store) ReviewChanges(ctx context.Context, server string) (all []Change, err error) {
	err = s.exclusively(ctx, PinsTopic, func(tx *sql.Tx) error {
		w := script{ctx: ctx, tx: tx}
		all, w.err = changes(ctx, tx, server)
		w.run(`DELETE FROM pin_reviews WHERE $1 IN ('', server)`, server)
		w.run(`INSERT INTO pin_reviews SELECT DISTINCT server, digest FROM pin_changes WHERE $1 IN ('', server)`, server)
		return w.err
	})
	return all, err
}

// Changes is ReviewChanges for all servers, but notes nothing, and so does not widen what a later pins accept covers.
func (s *Store) Changes(ctx context.Context) (all []Change, err error) {
	err = s.view(ctx, func(tx *sql.Tx) error {
		all, err = changes(ctx, tx, "")
		return err
	})
	return all, err
}

// AcceptChanges pins those of a server's changes that choose returns, unless it fails.
func (s *Store) AcceptChanges(ctx context.Context, server string, choose func([]Change) ([]Change, error)) error {
	return s.exclusively(ctx, PinsTopic, func(tx *sql.Tx) error {
		all, err := changes(ctx, tx, server)
		if err != nil {
			return err
		}
		w := script{ctx: ctx, tx: tx}
		all, w.err = choose(all)
		for _, c := range all {
			w.run(`UPDATE definitions SET standing = $3 WHERE server = $1 AND digest = $2`, server, c.Digest, string(Accepted))
			w.run(`INSERT INTO pins SELECT server, audience, tool, digest FROM pin_changes WHERE server = $1 AND digest = $2
				ON CONFLICT (server, audience, tool) DO UPDATE SET digest = $2`, server, c.Digest)
			w.run(`DELETE FROM pin_changes WHERE server = $1 AND digest = $2`, server, c.Digest)
		}
		w.run(`DELETE FROM pin_reviews WHERE server = $1 AND server NOT IN (SELECT server FROM pin_changes)`, server)
		return finishPins(&w, server)
	})
}
