package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// The ways from the hosts to a server.
const (
	direct      = "direct"
	viaReverse  = "reverse-proxy"
	viaPatchbay = "patchbay"
	// fromMemory takes the reverse proxy's place where the hosts ask for a list.
	fromMemory = "from-memory"
	// viaTenth takes it where the question is how Patchbay scales.
	viaTenth = "patchbay-tenth"
)

// pathNames are those that a user chooses among.
var pathNames = []string{direct, viaReverse, viaPatchbay}

// path is one of those ways, with its hosts and what was measured on it.
type path struct {
	name, url string
	tools     []string
	// middle is the process between the hosts and the server, if there is one.
	middle *child
	// patchbay is that process too, where it is one.
	patchbay *patchbay
	hosts    []*host
	// listing is what the hosts ask for in place of calls, if anything.
	listing *listing
	idlers  *idlers

	// calls counts those of the warm-up too.
	calls int
	turns []turn
	// idle is read before any host connects, and rested once the idlers have, before the load.
	idle, rested, latest usage
}

// turn is a path's share of one round.
type turn struct {
	calls                  int
	elapsed, p50, p99, cpu time.Duration
}

// usage is a process's CPU time and resident bytes so far. It is zero where unknown.
type usage struct {
	cpu            time.Duration
	resident, peak int64
	// anonymous and mapped are the parts of resident that have no file behind them, and that have one.
	anonymous, mapped int64
}

// connect opens the hosts that make the load.
func (p *path) connect(ctx context.Context, s scenario) error {
	for i := range s.connections {
		h := newHost(fmt.Sprintf("%s-%d", p.name, i), p.url+endpoint, s.host)
		p.hosts = append(p.hosts, h)
		h.tools, h.skip, h.bulk = p.tools, i*len(p.tools)/s.connections, s.bulk
		if s.guarded {
			h.header.Set("Authorization", "Bearer "+keyOf(i))
		}
		if p.name == fromMemory { // it has no handshake
			h.header = p.listing.header.Clone()
		} else if err := h.open(ctx); err != nil {
			return err
		}
	}
	return nil
}

// rest lets the middle process come to rest, and reads its size.
func (p *path) rest(ctx context.Context, moment time.Duration) error {
	if p.patchbay != nil {
		if err := wait(ctx, moment); err != nil {
			return err
		}
	}
	err := p.account()
	p.rested = p.latest
	return err
}

// account charges the middle process's CPU time since the last reading to the latest turn.
func (p *path) account() error {
	if p.middle == nil {
		return nil
	}
	now, err := usageOf(p.middle.cmd.Process.Pid)
	if err != nil {
		return fmt.Errorf("%s: reading its CPU time and memory: %w", p.name, err)
	}
	if len(p.turns) > 0 {
		p.turns[len(p.turns)-1].cpu = now.cpu - p.latest.cpu
	}
	p.latest = now
	return nil
}

// patience is how long past its turn a call may take before it counts as unanswered.
const patience = 30 * time.Second

func (p *path) ask(ctx context.Context, h *host) (time.Duration, error) {
	if p.listing != nil {
		return p.listing.fetch(ctx, h)
	}
	return h.call(ctx)
}

// load has each host make one call after another, for length and at least so many times. A call under way at the end is finished.
func (p *path) load(ctx context.Context, length time.Duration, least int) (turn, error) {
	ctx, cancel := context.WithTimeout(ctx, length+patience)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	perHost := make([][]time.Duration, len(p.hosts))
	began := time.Now()
	for i, h := range p.hosts {
		group.Go(func() error {
			for {
				latency, err := p.ask(ctx, h)
				if perHost[i] = append(perHost[i], latency); err != nil || time.Since(began) >= length && len(perHost[i]) >= least {
					return err
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		return turn{}, fmt.Errorf("%s: %w", p.name, err)
	}
	elapsed := time.Since(began)
	latencies := slices.Concat(perHost...)
	slices.Sort(latencies)
	p.calls += len(latencies)
	return turn{calls: len(latencies), elapsed: elapsed, p50: percentile(latencies, 50), p99: percentile(latencies, 99)}, nil
}

// percentile takes the nearest rank.
func percentile(sorted []time.Duration, percent int) time.Duration {
	return sorted[int(math.Ceil(float64(len(sorted)*percent)/100))-1]
}
