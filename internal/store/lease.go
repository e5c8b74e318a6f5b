package store

import (
	"context"
	"crypto/rand"
	"time"
)

// Lease waits until no process holds the name, and then holds it until release
// is called. The term is for a holder that dies, and must outlast the work.
func (s *Store) Lease(ctx context.Context, name string, term time.Duration) (release func(), err error) {
	holder := rand.Text()
	for {
		result, err := s.db.ExecContext(ctx, `INSERT INTO leases VALUES ($1, $2, `+s.now()+` + $3) ON CONFLICT (name)
			DO UPDATE SET holder = $2, expires = excluded.expires WHERE leases.expires <= `+s.now(), name, holder, term.Milliseconds())
		if err != nil {
			return nil, err
		}
		if taken, err := result.RowsAffected(); err != nil {
			return nil, err
		} else if taken > 0 {
			return func() {
				// If this fails, the term ends it.
				_, _ = s.db.ExecContext(context.WithoutCancel(ctx), `DELETE FROM leases WHERE name = $1 AND holder = $2`, name, holder)
			}, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}
