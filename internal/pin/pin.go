// Package pin owns the remembered definitions of tools, and what happens when one changes.
//
// A listing is held against the store once, and the verdict stays with the
// listing, so a call costs a look-up. Under warn no call waits for a verdict.
package pin

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	warn, enforce = "warn", "enforce"
	// ruleName is what the trail calls this guard.
	ruleName = "pinning"
	// longestQueue is of lists that wait to be judged. One that finds it full joins when it is next used.
	longestQueue = 1024
	// closingTime is how long Close works on those.
	closingTime = 2 * time.Second
)

// Options are what Pins needs from the rest of the program.
type Options struct {
	Log *slog.Logger
	// Record puts on the trail what is no call.
	Record func(audit.Event)
	Store  *store.Store
	// Witness returns a server's present list for the capabilities that it was met with, or nil.
	Witness func(ctx context.Context, server string) *wire.Listing
	// Changed is called when Screen would now answer differently for the same list.
	Changed func()
}

// Pins follows the config in force.
type Pins struct {
	options  Options
	settings atomic.Pointer[settings]
	// revision counts the changes to the store that may overturn a verdict.
	revision   atomic.Int64
	queue      chan *sighting
	complaints rate.Sometimes
	cleared    clearances

	ctx             context.Context
	stop            context.CancelFunc
	closing, judged chan struct{}
	watching        sync.Once
	work            sync.WaitGroup
}

type settings struct {
	mode     string
	personal map[string]bool // by server
}

// New puts a config in force.
func New(c *config.Config, options Options) *Pins {
	x := &Pins{
		options: options, queue: make(chan *sighting, longestQueue), complaints: rate.Sometimes{Interval: time.Minute},
		closing: make(chan struct{}), judged: make(chan struct{}),
	}
	x.ctx, x.stop = context.WithCancel(context.Background())
	x.Update(c)
	x.work.Go(x.judgeQueue)
	return x
}

// Update puts another config in force.
func (x *Pins) Update(c *config.Config) {
	next := &settings{mode: c.Pinning, personal: map[string]bool{}}
	for _, s := range c.Servers {
		next.personal[s.Name] = s.Personal()
	}
	if former := x.settings.Swap(next); former != nil && former.mode != next.mode {
		x.options.Changed()
	}
	if next.mode == enforce {
		x.watching.Do(func() { x.work.Go(x.watch) })
	}
}

func (x *Pins) watch() {
	x.options.Store.Watch(x.ctx, store.PinsTopic, func() error {
		x.revision.Add(1)
		x.options.Changed()
		return nil
	})
}

func (x *Pins) judgeQueue() {
	defer close(x.judged)
	for x.ctx.Err() == nil {
		select {
		case s := <-x.queue:
			x.current(s)
			s.queued.Store(false)
		case <-x.closing:
			if len(x.queue) == 0 {
				return
			}
		}
	}
}

// holds returns the tools that are held, by their pinName, and why.
func (x *Pins) holds(caller *wire.Caller, server string, tools *wire.Listing) map[string]hold {
	switch x.settings.Load().mode {
	case enforce:
		return x.current(x.sight(caller, server, tools)).holds
	case warn:
		if s := x.sight(caller, server, tools); s.verdict.Load().due() && s.queued.CompareAndSwap(false, true) {
			select {
			case x.queue <- s:
			default:
				s.queued.Store(false)
			}
		}
	}
	return nil
}

// Step is its place in the chain.
func (x *Pins) Step(next wire.Handler) wire.Handler {
	return wire.HandlerFunc(func(ctx context.Context, call *wire.Call) (wire.Object, error) {
		if call.Tool == nil || call.Tools == nil || call.Tool.Link {
			return next.Handle(ctx, call)
		}
		why := x.holds(call.Caller, call.Server, call.Tools)[pinName(call.Tool.Name)]
		if why == "" {
			return next.Handle(ctx, call)
		}
		call.Decisions = append(call.Decisions, wire.Decision{Rule: ruleName, Action: "deny"})
		if why == unchecked {
			return nil, wire.Denyf("server %q: the tool %.200q %s; try again shortly (the proxy's log has the cause)", call.Server, call.Name, why)
		}
		refusal := wire.Denyf("server %q: the tool %.200q %s, and is held; whoever runs the proxy can see it with patchbay pins diff, and release it with patchbay pins accept", call.Server, call.Name, why)
		refusal.Code = wire.InvalidParams
		return nil, refusal
	})
}

// Screen is a wire.Screen.
func (x *Pins) Screen(caller *wire.Caller, server string, tools *wire.Listing) []bool {
	holds := x.holds(caller, server, tools)
	if len(holds) == 0 {
		return nil
	}
	hidden := make([]bool, len(tools.Items))
	for i, tool := range tools.Items {
		hidden[i] = holds[pinName(tool.Name)] != ""
	}
	return hidden
}

// Close judges the lists that wait, so that a short command pins what it saw, and ends its goroutines.
func (x *Pins) Close() {
	close(x.closing)
	select {
	case <-x.judged:
	case <-time.After(closingTime):
	}
	x.stop()
	x.work.Wait()
}
