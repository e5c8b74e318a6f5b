package policy

import (
	"maps"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// mostAccounts is how many users one limit counts for at a time.
const mostAccounts = 100_000

// meter is one limit's token buckets. A bucket is kept as the time when it will be full, so a full one needs no entry.
type meter struct {
	interval, depth time.Duration
	full            map[string]time.Time // by account
	swept           time.Time
}

func newMeter(rate config.Rate) *meter {
	interval := rate.Per / time.Duration(rate.Count)
	return &meter{interval: interval, depth: interval * time.Duration(rate.Count), full: map[string]time.Time{}}
}

// wait returns how long it is until the account has a token.
func (m *meter) wait(account string, now time.Time) time.Duration {
	if now.Sub(m.swept) >= time.Minute {
		maps.DeleteFunc(m.full, func(_ string, full time.Time) bool { return !full.After(now) })
		m.swept = now
	}
	full, known := m.full[account]
	switch {
	case known:
		return full.Sub(now) + m.interval - m.depth
	case len(m.full) >= mostAccounts:
		// To forget another user would be to fill their bucket.
		return time.Minute
	}
	return 0
}

// till guards every meter, so that a call is charged to all of its limits or to none.
type till struct{ mu sync.Mutex }

// shortage is a limit that is used up.
type shortage struct {
	rule *rule
	wait time.Duration
}

// check returns the limit that would keep a call waiting longest, if any would.
func (t *till) check(limits []*rule, account string, now time.Time) *shortage {
	t.mu.Lock()
	defer t.mu.Unlock()
	return worst(limits, account, now)
}

func worst(limits []*rule, account string, now time.Time) (s *shortage) {
	for _, r := range limits {
		if wait := r.meter.wait(account, now); wait > 0 && (s == nil || wait > s.wait) {
			s = &shortage{r, wait}
		}
	}
	return s
}

// charge is check, and then takes a token from each limit if all have one.
func (t *till) charge(limits []*rule, account string, now time.Time) *shortage {
	if len(limits) == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := worst(limits, account, now); s != nil {
		return s
	}
	for _, r := range limits {
		full := r.meter.full[account]
		if full.Before(now) {
			full = now
		}
		r.meter.full[account] = full.Add(r.meter.interval)
	}
	return nil
}

func (t *till) refund(limits []*rule, account string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range limits {
		if full, known := r.meter.full[account]; known {
			r.meter.full[account] = full.Add(-r.meter.interval)
		}
	}
}

// limited is the action on record for a call that a limit refused.
const limited = "limit"

func (s *shortage) decision() wire.Decision { return wire.Decision{Rule: s.rule.Name, Action: limited} }

func (s *shortage) denial() *wire.Failure {
	wait := (s.wait + time.Second - 1).Truncate(time.Second)
	return wire.Denyf("policy rule %q limits each user to %s, which is used up; try again in %s", s.rule.Name, s.rule.Limit, wait)
}
