// Package store owns the state that is not the journal: what must last, and
// what processes on one data folder, or replicas, must agree on.
//
// It is SQLite or PostgreSQL. Statements keep to what both have ($1 parameters,
// ON CONFLICT, RETURNING, times as BIGINT milliseconds), and no SQL leaves the package.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver
)

const fileName = "state.db"

// Store is an open database. Goroutines may share it.
type Store struct {
	db       *sql.DB
	place    string
	postgres *postgres // nil for SQLite
}

// Open makes the database in a data folder, or brings it up to this version.
func Open(ctx context.Context, dataDir string) (*Store, error) {
	path := filepath.Join(dataDir, fileName)
	s, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return s, nil
}

func open(ctx context.Context, path string) (*Store, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// SQLite does not wait for a process that is making the database or changing its mode.
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()
	// SQLite would let everyone read it. Its other files take this one's mode.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	}
	db, err := sql.Open("sqlite", fileURL(path, "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=secure_delete(ON)"))
	if err != nil {
		return nil, err
	}
	// The store is seldom busy, and SQLite keeps the descriptor of each connection that it has had.
	db.SetMaxOpenConns(1)
	s := &Store{db: db, place: filepath.Dir(path)}
	if err := s.transact(ctx, func(tx *sql.Tx) error { return migrate(ctx, tx, false) }); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func fileURL(path, query string) string {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query}
	return address.String()
}

// Close ends the store's use.
func (s *Store) Close() error {
	if s.postgres != nil {
		return errors.Join(s.postgres.close(), s.db.Close())
	}
	return s.db.Close()
}

// Place says where the state is, for a message to the operator.
func (s *Store) Place() string { return s.place }

// Shared reports whether it is PostgreSQL.
func (s *Store) Shared() bool { return s.postgres != nil }

const postgresNow = `(EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::BIGINT`

// now is SQL for the time by the database's clock, on which all replicas agree.
func (s *Store) now() string {
	if s.Shared() {
		return postgresNow
	}
	return `CAST(unixepoch('subsec') * 1000 AS INTEGER)`
}

// brief is for a statement that every call may need. It bounds the wait for a connection too.
func (s *Store) brief(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.Shared() {
		return bounded(ctx)
	}
	return ctx, func() {}
}

// exclusively is transact with no other such writer of the topic between. SQLite lets in one writer anyway.
func (s *Store) exclusively(ctx context.Context, topic Topic, work func(*sql.Tx) error) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if err := s.lock(ctx, tx, topic); err != nil {
			return err
		}
		return work(tx)
	})
}

func (s *Store) lock(ctx context.Context, tx *sql.Tx, topic Topic) (err error) {
	if s.Shared() {
		_, err = tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(`+lockSpace+`, hashtext(current_schema() || $1))`, string(topic))
	}
	return err
}

// transact commits what work does, unless it fails.
func (s *Store) transact(ctx context.Context, work func(*sql.Tx) error) error {
	return transact(ctx, s.db, work)
}

func transact(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // work's error is the one to report
		return err
	}
	return tx.Commit()
}

// view shows read the state of one moment, and waits for no writer.
func (s *Store) view(ctx context.Context, read func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // nothing was written
	return read(tx)
}
