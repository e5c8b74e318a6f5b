package console

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
)

// chartPeriod is a stretch of time that ends now, in slots.
type chartPeriod struct {
	Name, Label string
	// Start and Middle label the axis, and Slot the step.
	Start, Middle, Slot string
	slots               int
	step                time.Duration
}

var chartPeriods = []chartPeriod{
	{"1h", "1 hour", "1 h ago", "30 min ago", "minute", 60, time.Minute},
	{"6h", "6 hours", "6 h ago", "3 h ago", "10 minutes", 36, 10 * time.Minute},
	{"24h", "24 hours", "24 h ago", "12 h ago", "30 minutes", 48, 30 * time.Minute},
	{"7d", "7 days", "7 days ago", "3½ days ago", "3 hours", 56, 3 * time.Hour},
}

// activity is the trail's calls over a period.
type activity struct {
	Period      string     `json:"period"`
	StepSeconds int        `json:"step_seconds"`
	Slots       []callSlot `json:"slots"`
	// Counting says that some slots have yet to be read, or read again.
	Counting bool   `json:"counting,omitzero"`
	Error    string `json:"error,omitempty"`

	period chartPeriod
}

// callSlot is the calls that began in one step of time.
type callSlot struct {
	Start  time.Time `json:"start"`
	Calls  int       `json:"calls"`
	Errors int       `json:"errors"`
	Denied int       `json:"denied"`
	P50MS  *float64  `json:"p50_ms"`
	P95MS  *float64  `json:"p95_ms"`

	// due is when it should be counted again.
	due time.Time
}

// callCounts remembers a period's slots, so that a page that refreshes reads just the newest part of the trail.
type callCounts struct {
	period  chartPeriod
	servers Servers

	mu      sync.Mutex
	slots   map[int64]callSlot // by the Unix time of their start
	trouble error
	// counting is closed when the count under way ends. It is nil if there is none.
	counting chan struct{}
}

func newCallCounts(servers Servers) map[string]*callCounts {
	counts := map[string]*callCounts{}
	for _, period := range chartPeriods {
		counts[period.Name] = &callCounts{period: period, servers: servers}
	}
	return counts
}

// read gives what is known when ctx ends. The count goes on, so a large trail is done by a later request.
func (c *callCounts) read(ctx context.Context) activity {
	a := activity{Period: c.period.Name, StepSeconds: int(c.period.step.Seconds()), period: c.period}
	c.mu.Lock()
	counted, begin := c.counting, c.counting == nil
	if begin {
		counted = make(chan struct{})
		c.counting = counted
	}
	c.mu.Unlock()
	if begin {
		c.servers.Go(func(ctx context.Context) {
			err := c.servers.Trail(ctx, c.count)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.trouble, c.counting = err, nil
			close(counted)
		})
	}
	select {
	case <-counted:
	case <-ctx.Done():
		a.Counting = true
	}
	a.Slots = c.window()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.trouble != nil {
		a.Error = c.trouble.Error()
	}
	return a
}

// window returns the period's slots, oldest first, and forgets those before it.
func (c *callCounts) window() []callSlot {
	c.mu.Lock()
	defer c.mu.Unlock()
	newest := time.Now().UTC().Truncate(c.period.step)
	slots, kept := make([]callSlot, c.period.slots), map[int64]callSlot{}
	for i := range slots {
		start := newest.Add(time.Duration(i+1-len(slots)) * c.period.step)
		slots[i] = c.slots[start.Unix()]
		slots[i].Start = start
		kept[start.Unix()] = slots[i]
	}
	c.slots = kept
	return slots
}

const (
	// A slot may gain calls for settling after its end, as replicas copy theirs. Then it is counted once in each resting.
	settling, resting = time.Minute, 5 * time.Minute
	// A slot with manyCalls is left for restFactor times as long as it took to count.
	manyCalls, restFactor = 5000, 30
)

func (c *callCounts) count(ctx context.Context, trail *audit.Trail) (trouble error) {
	for _, former := range slices.Backward(c.window()) {
		began, end := time.Now(), former.Start.Add(c.period.step)
		if began.Before(former.due) {
			continue
		}
		tallies, err := trail.Stats(ctx, audit.Query{Since: former.Start, Until: end}, "method", nil)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			// Any tallies are of the part that can be read.
			if trouble = err; tallies == nil {
				continue
			}
		}
		slot, running := callSlot{Start: former.Start}, false
		for _, t := range tallies {
			if t.Kind == "call" && t.Total {
				slot.Calls, slot.Errors, slot.Denied = t.Count, t.Outcomes["error"]+t.Outcomes["tool_error"], t.Outcomes["denied"]
				slot.P50MS, slot.P95MS, running = t.P50MS, t.P95MS, t.Outcomes["unknown"] > 0
			}
		}
		switch cost := time.Since(began); {
		case !running && began.After(end.Add(settling)):
			slot.due = began.Add(max(resting, cost*restFactor*time.Duration(c.period.slots)))
		case slot.Calls >= manyCalls:
			slot.due = began.Add(min(cost*restFactor, time.Minute))
		}
		c.mu.Lock()
		c.slots[slot.Start.Unix()] = slot
		c.mu.Unlock()
	}
	return trouble
}

// Total has no percentiles, since those of slots do not add up.
func (a activity) Total() (total callSlot) {
	for _, s := range a.Slots {
		total.Calls, total.Errors, total.Denied = total.Calls+s.Calls, total.Errors+s.Errors, total.Denied+s.Denied
	}
	return total
}

func (a activity) Span() chartPeriod { return a.period }

// Last follows "the last".
func (p chartPeriod) Last() string { return strings.TrimPrefix(p.Label, "1 ") }
