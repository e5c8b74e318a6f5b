package store

import (
	"context"
	"database/sql"
	"time"
)

// Topic is a part of the state that running proxies keep a copy of.
type Topic string

// pollInterval lets a command's change reach a running proxy well within two seconds.
const pollInterval = 400 * time.Millisecond

// touch tells every Watch of the topic, once tx is committed.
func touch(ctx context.Context, tx *sql.Tx, topic Topic) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO revisions VALUES ($1, 1) ON CONFLICT (topic) DO UPDATE SET revision = revisions.revision + 1`, string(topic))
	return err
}

// Watch calls reload at once, and then after each change to the topic by any
// process and each outage, until ctx ends. A reload that fails is tried again.
func (s *Store) Watch(ctx context.Context, topic Topic, reload func() error) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for seen := int64(-1); ; {
		var revision int64
		err := s.db.QueryRowContext(ctx, `SELECT COALESCE(MAX(revision), 0) FROM revisions WHERE topic = $1`, string(topic)).Scan(&revision)
		if err != nil {
			seen = -1 // what was decided without the store is looked at again
		} else if revision != seen && reload() == nil {
			seen = revision
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
