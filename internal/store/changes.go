package store

import (
	"context"
	"database/sql"
)

// Changes is ReviewChanges for all servers, but notes nothing, and so does not widen what a later pins accept covers.
func (s *Store) Changes(ctx context.Context) ([]Change, error) {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }() // nothing was written
	return changes(ctx, tx, "")
}
