package store

import (
	"context"
	"time"
)

// Backlog counts what waits for a person: the Approvals that are Pending, and the Changes.
func (s *Store) Backlog(ctx context.Context) (approvals, changes int, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT (SELECT COUNT(*) FROM approvals WHERE expires > $1 AND state = $2),
		(SELECT COUNT(*) FROM (SELECT DISTINCT server, tool, digest FROM pin_changes) c)`, time.Now().UnixMilli(), Pending).Scan(&approvals, &changes)
	return approvals, changes, err
}
