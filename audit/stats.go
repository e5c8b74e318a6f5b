package audit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/patchbay-mcp/patchbay/audit/internal/index"
)

// Tally sums up some entries of one kind.
type Tally struct {
	// Kind is call, question or event.
	Kind string `json:"kind"`
	// Group is the value that the entries share, or with Total, nothing: those are all of the kind.
	Group    string         `json:"group"`
	Total    bool           `json:"total"`
	Count    int            `json:"count"`
	Outcomes map[string]int `json:"outcomes"`
	// The durations are nil for events, and if no entry has ended. Percentiles are within 1%.
	P50MS *float64 `json:"p50_ms"`
	P95MS *float64 `json:"p95_ms"`
	MaxMS *float64 `json:"max_ms"`

	buckets map[int]int
	longest float64
}

const (
	// Callers can make up names. Past mostGroups, entries count under otherGroups.
	mostGroups  = 10_000
	otherGroups = "(others)"
	bucketRatio = 1.02
)

var groupings = map[string]func(index.Labels) string{
	"user":   func(l index.Labels) string { return l.User },
	"server": func(l index.Labels) string { return l.Server },
	"method": func(l index.Labels) string { return l.Method },
	"name": func(l index.Labels) string {
		if l.Server == "" {
			return l.Name
		}
		return l.Server + " " + l.Name
	},
}

// Stats counts the entries that the query chooses, whatever its Limit: calls by name, server, user or method,
// then questions and events by method. Each kind has its largest group first and its total last.
// Progress, if it is not nil, hears now and then how many have been counted.
func (t *Trail) Stats(ctx context.Context, query Query, by string, progress func(counted int)) (tallies []Tally, _ error) {
	groupOf := groupings[by]
	if groupOf == nil {
		return nil, errors.New("calls can be grouped by name, server, user or method")
	} else if err := query.Validate(); err != nil {
		return nil, err
	}
	var kinds map[string]map[string]*Tally
	trouble, err := t.query(ctx, new(false), func(v *trailView) error {
		kinds = map[string]map[string]*Tally{kindCall: {}, kindQuestion: {}, kindEvent: {}}
		counted := 0
		return v.Count(query.filter(), func(l index.Labels, duration *float64) {
			if counted++; counted%10_000 == 0 && progress != nil {
				progress(counted)
			}
			groups, group := kinds[l.Kind], l.Method
			if groups == nil {
				return
			} else if l.Kind == kindCall {
				group = groupOf(l)
			}
			if groups[group] == nil && len(groups) >= mostGroups {
				group = otherGroups
			}
			if groups[group] == nil {
				groups[group] = newTally(l.Kind, group)
			}
			groups[group].add(l.Outcome, duration)
		})
	})
	if err != nil {
		return nil, err
	}
	for _, kind := range entryKinds {
		total := newTally(kind, "")
		for _, group := range slices.SortedFunc(maps.Values(kinds[kind]), func(a, b *Tally) int {
			return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Group, b.Group))
		}) {
			total.merge(group)
			tallies = append(tallies, group.finished())
		}
		if total.Total = true; total.Count > 0 {
			tallies = append(tallies, total.finished())
		}
	}
	return tallies, trouble
}

func newTally(kind, group string) *Tally {
	return &Tally{Kind: kind, Group: group, Outcomes: map[string]int{}, buckets: map[int]int{}}
}

func (t *Tally) add(outcome string, ms *float64) {
	t.Count++
	t.Outcomes[outcome]++
	if ms != nil && t.Kind != kindEvent {
		t.buckets[int(math.Round(math.Log(max(*ms, 1e-4))/math.Log(bucketRatio)))]++
		t.longest = max(t.longest, *ms)
	}
}

func (t *Tally) merge(other *Tally) {
	t.Count, t.longest = t.Count+other.Count, max(t.longest, other.longest)
	for outcome, n := range other.Outcomes {
		t.Outcomes[outcome] += n
	}
	for bucket, n := range other.buckets {
		t.buckets[bucket] += n
	}
}

func (t Tally) finished() Tally {
	if len(t.buckets) > 0 {
		t.P50MS, t.P95MS, t.MaxMS = t.percentile(50), t.percentile(95), new(t.longest)
	}
	t.buckets = nil
	return t
}

// percentile is the least duration that so many in a hundred do not exceed.
func (t *Tally) percentile(percent int) *float64 {
	all, seen := 0, 0
	for _, n := range t.buckets {
		all += n
	}
	for _, bucket := range slices.Sorted(maps.Keys(t.buckets)) {
		if seen += t.buckets[bucket]; seen*100 >= all*percent {
			return new(min(math.Round(math.Pow(bucketRatio, float64(bucket))*1000)/1000, t.longest))
		}
	}
	return nil
}
