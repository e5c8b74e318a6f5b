package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
)

// longestTimeline is passed by a task that was polled for hours.
const longestTimeline = 1000

// timeline is an entry, and after it all that are under it.
type timeline struct {
	Entries []trailEntry `json:"entries"`
	Warning string       `json:"warning,omitempty"`
}

func loadEntry(r *request) (t timeline, _ error) {
	records, id := &r.console.Records, r.PathValue("id")
	err := records.Tree(r.Context(), id, func(e audit.Entry, _ int) error {
		if len(t.Entries) == longestTimeline {
			return fmt.Errorf("this shows %d entries; patchbay audit show has the rest", longestTimeline)
		}
		t.Entries = append(t.Entries, trailEntry{e})
		return nil
	})
	if len(t.Entries) > 0 {
		if err != nil {
			t.Warning = err.Error()
		}
		return t, nil
	}
	// Only a trail that can be read is known to lack it.
	if trouble := records.Each(r.Context(), audit.Query{Limit: 1}, func(audit.Entry, int) error { return nil }); trouble != nil {
		return t, fault(http.StatusServiceUnavailable, "%v", storeFault(trouble))
	}
	return t, fault(http.StatusNotFound, "no single entry has an id that starts with %.80q; give more of it. A call that waits for approval is not on record yet, and an old one may have been removed by retention", id)
}

func (t timeline) Call() trailEntry { return t.Entries[0] }

// step is a point on a timeline.
type step struct {
	trailEntry
	// End is set where the call itself ends.
	End   bool
	after time.Duration
}

func (s step) After() string { return milliseconds(float64(max(s.after, 0).Microseconds()) / 1000) }

// Steps come in the order of time. A host that repeats a last round makes the call end again.
func (t timeline) Steps() (steps []step) {
	call := t.Call()
	for _, e := range t.Entries {
		if e.ID != call.ID {
			steps = append(steps, step{trailEntry: e, after: e.Time.Sub(call.Time)})
		} else if e.DurationMS != nil {
			steps = append(steps, step{trailEntry: e, End: true, after: time.Duration(*e.DurationMS * float64(time.Millisecond))})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.after, b.after) })
	return steps
}
