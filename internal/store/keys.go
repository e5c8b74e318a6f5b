package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// KeysTopic changes when a key is added or revoked.
const KeysTopic Topic = "keys"

// ErrNoKey is the error for an id or a digest that no key has.
var ErrNoKey = errors.New("there is no such key")

// Key is what is kept of a bearer key, which is never the key itself.
type Key struct {
	ID      string
	Digest  [sha256.Size]byte
	User    string
	Groups  []string
	Profile string
	// Expires and Revoked are zero for never.
	Created, Expires, Revoked time.Time
}

// Expired reports whether the key's time is over.
func (k *Key) Expired() bool { return !k.Expires.IsZero() && !time.Now().Before(k.Expires) }

const keyColumns = `id, digest, holder, member_of, profile, created, expires, revoked`

// AddKey keeps a new key.
func (s *Store) AddKey(ctx context.Context, key Key) error {
	groups, err := json.Marshal(append([]string{}, key.Groups...))
	if err != nil {
		return err
	}
	var expires int64
	if !key.Expires.IsZero() {
		expires = key.Expires.UnixMilli()
	}
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO keys (`+keyColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, 0)`,
			key.ID, hex.EncodeToString(key.Digest[:]), key.User, string(groups), key.Profile, key.Created.UnixMilli(), expires)
		if err != nil {
			return err
		}
		return touch(ctx, tx, KeysTopic)
	})
}

// RevokeKey ends a key, and returns it. One that was revoked before keeps its time.
func (s *Store) RevokeKey(ctx context.Context, id string) (key Key, err error) {
	err = s.transact(ctx, func(tx *sql.Tx) error {
		row := tx.QueryRowContext(ctx, `UPDATE keys SET revoked = CASE revoked WHEN 0 THEN $1 ELSE revoked END WHERE id = $2 RETURNING `+keyColumns, time.Now().UnixMilli(), id)
		if key, err = scanKey(row.Scan); err != nil {
			return err
		}
		return touch(ctx, tx, KeysTopic)
	})
	return key, err
}

// FindKey returns the key with a digest, even if it has ended.
func (s *Store) FindKey(ctx context.Context, digest [sha256.Size]byte) (Key, error) {
	ctx, cancel := s.brief(ctx)
	defer cancel()
	return scanKey(s.db.QueryRowContext(ctx, `SELECT `+keyColumns+` FROM keys WHERE digest = $1`, hex.EncodeToString(digest[:])).Scan)
}

// Keys returns every key, oldest first, with those that have ended.
func (s *Store) Keys(ctx context.Context) ([]Key, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT `+keyColumns+` FROM keys ORDER BY created, id`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var keys []Key
	for rows.Next() {
		key, err := scanKey(rows.Scan)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, rows.Err()
}

func scanKey(scan func(...any) error) (key Key, err error) {
	var digest, groups string
	var created, expires, revoked int64
	if err := scan(&key.ID, &digest, &key.User, &groups, &key.Profile, &created, &expires, &revoked); errors.Is(err, sql.ErrNoRows) {
		return key, ErrNoKey
	} else if err != nil {
		return key, err
	}
	key.Created, key.Expires, key.Revoked = time.UnixMilli(created), timeOrNever(expires), timeOrNever(revoked)
	raw, err := hex.DecodeString(digest)
	copy(key.Digest[:], raw)
	if err := errors.Join(err, json.Unmarshal([]byte(groups), &key.Groups)); err != nil {
		return key, fmt.Errorf("the record of key %s is damaged: %w", key.ID, err)
	}
	return key, nil
}

func timeOrNever(milliseconds int64) time.Time {
	if milliseconds == 0 {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds)
}
