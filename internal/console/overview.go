package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// patience is how long a page waits for the store or the trail before it shows the rest without them.
const patience = 2 * time.Second

type overview struct {
	Health
	Waiting  backlog  `json:"waiting"`
	Activity activity `json:"activity"`
}

// backlog counts what waits for a person.
type backlog struct {
	Approvals  int    `json:"approvals"`
	PinChanges int    `json:"pin_changes"`
	Error      string `json:"error,omitempty"`
}

func (c *Console) overview(r *request, counts map[string]*callCounts) (o overview, _ error) {
	chosen := counts[cmp.Or(r.URL.Query().Get("period"), chartPeriods[0].Name)]
	if chosen == nil {
		return o, fault(http.StatusBadRequest, "period must be 1h, 6h, 24h or 7d")
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	var asking sync.WaitGroup
	asking.Go(func() { o.Waiting = c.backlog(ctx) })
	o.Activity = chosen.read(ctx)
	asking.Wait()
	o.Health = c.Servers.Health()
	return o, nil
}

func (c *Console) backlog(ctx context.Context) backlog {
	approvals, changes, err := c.Servers.Store.Backlog(ctx)
	if err != nil {
		return backlog{Error: err.Error()}
	}
	return backlog{Approvals: approvals, PinChanges: changes}
}

func (overview) Periods() []chartPeriod { return chartPeriods }

// In returns the servers that are in a state.
func (o overview) In(state string) []ServerHealth {
	return slices.DeleteFunc(slices.Clone(o.Servers), func(s ServerHealth) bool { return s.State != state })
}

// Serving counts the servers that are neither down nor starting.
func (o overview) Serving() int { return len(o.In("up")) + len(o.In("per-user")) }

// WorstFirst keeps the config's order within each state.
func (o overview) WorstFirst() []ServerHealth {
	return slices.Concat(o.In("down"), o.In("starting"), o.In("up"), o.In("per-user"))
}

// Tone is the class that colours the server's state.
func (s ServerHealth) Tone() string {
	return map[string]string{"up": "good", "starting": "warn", "down": "bad"}[s.State]
}

// Output is the lines of stderr as one text.
func (i *Incident) Output() string { return strings.Join(i.Stderr, "\n") }

// Age says roughly how long ago it was.
func (i *Incident) Age() string {
	switch age := time.Since(i.Time); {
	case age < time.Minute:
		return "under a minute ago"
	case age < 2*time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%d hours ago", age/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", age/(24*time.Hour))
	}
}
