package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// Limit is a token bucket that each account has. Only PostgreSQL keeps these: a proxy on its own counts in memory.
type Limit struct {
	Name string
	// Interval is the time in which it gains a token, and Depth that in which it fills.
	Interval, Depth time.Duration
}

// Shortage is a limit that has no token for Wait. A zero one is none.
type Shortage struct {
	// Limit is its place among those given.
	Limit int
	Wait  time.Duration
}

// Charge is the number of tokens that are taken from each limit.
type Charge int64

// The charges.
const (
	Refund Charge = iota - 1
	Look
	Take
)

// sweepRates drops the buckets that are full, and waits for no call.
const sweepRates = `DELETE FROM rates WHERE bucket IN (SELECT bucket FROM rates WHERE full_at < ` + postgresNow + ` * 1000000 FOR UPDATE SKIP LOCKED)`

// ChargeLimits charges all of an account's limits, or none and returns the one that would keep it waiting longest.
func (s *Store) ChargeLimits(ctx context.Context, account string, limits []Limit, charge Charge) (short Shortage, err error) {
	var buckets []string
	var steps, depths []int64
	for _, l := range limits {
		buckets = append(buckets, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", l.Name, account))))
		steps, depths = append(steps, int64(l.Interval)), append(depths, int64(l.Depth))
	}
	// A host that gives up must not cost a connection, or leave it open whether it was charged.
	ctx, cancel := s.brief(context.WithoutCancel(ctx))
	defer cancel()
	err = s.db.QueryRowContext(ctx, `SELECT place, wait FROM charge_rates($1, $2, $3, $4, $5)`, account, buckets, steps, depths, int64(charge)).Scan(&short.Limit, &short.Wait)
	if errors.Is(err, sql.ErrNoRows) {
		return short, nil
	} else if errors.Is(err, context.DeadlineExceeded) {
		return short, ErrUnavailable // no connection came free
	}
	return short, err
}
