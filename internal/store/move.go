package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Tally is what became of one kind of state in a move.
type Tally struct {
	Kind string
	// Skipped were there already, or had been moved before. Unreadable did not open with the keys at hand.
	Moved, Skipped, Unreadable int
}

// The kinds of state, in the order of a move.
const (
	movedKeys        = "keys"
	movedRevocations = "revocations"
	movedAccounts    = "accounts"
	movedClients     = "registrations"
	movedApprovals   = "approvals"
	movedPins        = "pinned servers"
)

// parcel is what moves whole or not at all.
type parcel struct {
	kind, id string
	// deliver reports false if the like is there already.
	deliver func(*script, Resealer) (bool, error)
}

func (p parcel) mark() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(p.kind+"\x00"+p.id)))
}

var errUnreadable = errors.New("it does not open")

// Move copies a data folder's state into PostgreSQL, in one transaction. It replaces
// nothing, though a key that is revoked in the folder becomes so here. The folder is only read.
func (s *Store) Move(ctx context.Context, dataDir string, r Resealer) (tallies []Tally, err error) {
	parcels, err := pack(ctx, dataDir)
	if err != nil {
		return nil, err
	}
	for _, kind := range []string{movedKeys, movedRevocations, movedAccounts, movedClients, movedApprovals, movedPins} {
		tallies = append(tallies, Tally{Kind: kind})
	}
	ctx = patiently(ctx, time.Minute)
	return tallies, s.exclusively(ctx, PinsTopic, func(tx *sql.Tx) error {
		w := script{ctx: ctx, tx: tx, err: s.lock(ctx, tx, ApprovalsTopic)}
		done, err := marks(ctx, tx)
		if err = errors.Join(w.err, err); err != nil {
			return err
		}
		for _, p := range parcels {
			tally, moved := &tallies[slices.IndexFunc(tallies, func(t Tally) bool { return t.Kind == p.kind })], false
			if !done[p.mark()] {
				if moved, err = p.deliver(&w, r); errors.Is(err, errUnreadable) {
					tally.Unreadable++
					continue
				} else if err != nil {
					return err
				}
				w.run(`INSERT INTO moved VALUES ($1)`, p.mark())
			}
			if moved {
				tally.Moved++
			} else {
				tally.Skipped++
			}
		}
		return w.finish(KeysTopic, AccountsTopic, ApprovalsTopic, PinsTopic)
	})
}

// Unmoved returns the kinds of state in a data folder that Move has yet to deal with.
func (s *Store) Unmoved(ctx context.Context, dataDir string) (kinds []string, _ error) {
	parcels, err := pack(ctx, dataDir)
	if parcels == nil {
		return nil, err
	}
	done, err := marks(ctx, s.db)
	if err != nil {
		return nil, err
	}
	for _, p := range parcels {
		if !done[p.mark()] && !slices.Contains(kinds, p.kind) {
			kinds = append(kinds, p.kind)
		}
	}
	return kinds, nil
}

func marks(ctx context.Context, from querier) (map[string]bool, error) {
	items, err := selectAll(ctx, from, func(item *string) []any { return []any{item} }, `SELECT item FROM moved`)
	done := map[string]bool{}
	for _, item := range items {
		done[item] = true
	}
	return done, err
}

// pack reads a data folder's state as it is at one moment. A folder may have none.
func pack(ctx context.Context, dataDir string) ([]parcel, error) {
	path := filepath.Join(dataDir, fileName)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	db, err := sql.Open("sqlite", fileURL(path, "mode=ro&_pragma=busy_timeout(10000)"))
	if err != nil {
		return nil, err
	}
	defer db.Close()
	var f folder
	if err := transact(ctx, db, func(tx *sql.Tx) error { return f.read(ctx, tx) }); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return f.parcels, nil
}
