package store

import (
	"context"
	"time"
)

// Replica is one run of a proxy that serves from this store.
type Replica struct {
	ID, URL string
	// Leaving is set once it takes no new work.
	Leaving bool
}

// Announce says that a replica is there, and returns all that have said so within term, in the order of their ids.
func (s *Store) Announce(ctx context.Context, r Replica, term time.Duration) ([]Replica, error) {
	leaving := 0
	if r.Leaving {
		leaving = 1
	}
	_, err := s.db.ExecContext(ctx, `INSERT INTO replicas VALUES ($1, $2, $3, `+s.now()+`) ON CONFLICT (id) DO UPDATE SET leaving = $3, seen = excluded.seen`, r.ID, r.URL, leaving)
	if err != nil {
		return nil, err
	}
	return selectAll(ctx, s.db, func(r *Replica) []any { return []any{&r.ID, &r.URL, &r.Leaving} },
		`SELECT id, url, leaving FROM replicas WHERE seen >= `+s.now()+` - $1 ORDER BY id`, term.Milliseconds())
}

// Withdraw takes a replica off the list, and with it those that died long ago.
func (s *Store) Withdraw(ctx context.Context, id string) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM replicas WHERE id = $1 OR seen < `+s.now()+` - $2`, id, time.Hour.Milliseconds())
	return err
}

// Spend reports true once for each id, to whichever process asks first.
func (s *Store) Spend(ctx context.Context, id string, expires time.Time) (bool, error) {
	// The hour is for a replica whose clock is behind.
	if _, err := s.db.ExecContext(ctx, `DELETE FROM spent WHERE expires < (SELECT `+s.now()+` - $1)`, time.Hour.Milliseconds()); err != nil {
		return false, err
	}
	result, err := s.db.ExecContext(ctx, `INSERT INTO spent VALUES ($1, $2) ON CONFLICT (id) DO NOTHING`, id, expires.UnixMilli())
	if err != nil {
		return false, err
	}
	added, err := result.RowsAffected()
	return added > 0, err
}
