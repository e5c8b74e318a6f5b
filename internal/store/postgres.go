package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver
)

// Connect uses the PostgreSQL database at a URL, and brings it up to this version.
func Connect(ctx context.Context, url string) (*Store, error) {
	db, err := sql.Open("pgx", url)
	if err != nil {
		return nil, fmt.Errorf("store.url: %w", err)
	}
	s := &Store{db: db}
	err = s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(7373)`); err != nil {
			return err
		}
		return migrate(ctx, tx)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use the database of store.url: %w", err), db.Close())
	}
	return s, nil
}
