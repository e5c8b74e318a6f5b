package console

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/excerpt"
)

const usualTrailPage, largestTrailPage = 50, 500

// indexPatience is how long a page waits for the first reading of the trail.
const indexPatience = 5 * time.Second

// trailPage is the newest of the entries that pass the filters.
type trailPage struct {
	Entries []trailEntry `json:"entries"`
	// Older is the value of before that gives the next page.
	Older string `json:"older,omitempty"`
	// Warning says what could not be read.
	Warning string `json:"warning,omitempty"`

	Verification verification `json:"-"`
	Indexing     bool         `json:"-"`
	// Address holds the page's parameters, less the empty ones.
	Address url.Values `json:"-"`
}

var trailParameters = []string{"user", "server", "name", "method", "outcome", "kind", "text", "trace", "since", "until", "before", "limit", "paused", "format"}

// trailQuery refuses a misspelt filter, which would otherwise choose everything.
func trailQuery(r *request, limit int) (query audit.Query, given url.Values, err error) {
	given, err = url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return query, given, fmt.Errorf("the address is not well formed: %w", err)
	}
	for name, values := range given {
		if !slices.Contains(trailParameters, name) {
			return query, url.Values{}, fmt.Errorf("there is no parameter %.40q; choose from %s", name, strings.Join(trailParameters, ", "))
		}
		for i, value := range values {
			values[i] = strings.TrimSpace(value)
		}
		if given[name] = slices.DeleteFunc(values, func(value string) bool { return value == "" }); len(given[name]) == 0 {
			delete(given, name)
		}
	}
	if given.Has("limit") {
		if limit, err = strconv.Atoi(given.Get("limit")); err != nil {
			return query, given, fmt.Errorf("limit: %.40q is not a number of entries", given.Get("limit"))
		}
	}
	split := func(name string) []string {
		return strings.FieldsFunc(strings.Join(given[name], ","), func(r rune) bool { return r == ',' })
	}
	query, err = excerpt.Filters{From: given.Get("since"), To: given.Get("until"), Query: audit.Query{
		Limit: limit, Users: given["user"], Servers: given["server"], Names: given["name"], Methods: given["method"],
		Traces: given["trace"], Text: given["text"], Outcomes: split("outcome"), Kinds: split("kind"),
	}}.Parse(time.Now(), "")
	if err != nil || !given.Has("before") {
		return query, given, err
	}
	before, err := excerpt.ParseTime("before", given.Get("before"), time.Now())
	if query.Until.IsZero() || before.Before(query.Until) {
		query.Until = before
	}
	return query, given, err
}

func loadTrail(r *request, checked verification, indexed <-chan struct{}) (trailPage, error) {
	p := trailPage{Verification: checked}
	query, given, err := trailQuery(r, usualTrailPage)
	if err == nil && (query.Limit < 1 || query.Limit > largestTrailPage) {
		err = fmt.Errorf("limit: a page has 1 to %d entries; an export has any number", largestTrailPage)
	}
	status := http.StatusBadRequest
	if p.Address = given; err == nil {
		select {
		case <-indexed:
		case <-time.After(indexPatience):
			// A script waits on, and a person is told why there is nothing yet.
			if p.Indexing = !r.api; p.Indexing {
				return p, nil
			}
		}
		status, err = http.StatusServiceUnavailable, storeFault(p.fill(r, query))
	}
	if err != nil {
		p.Warning = err.Error()
	}
	switch {
	case err == nil || len(p.Entries) > 0:
		return p, nil
	case r.api:
		return p, fault(status, "%v", err)
	}
	// The form stays, so that the filter can be mended.
	r.render(status, "trail", p)
	return p, errAnswered
}

// fill ends the page between two moments, so that the next page, which begins at a time, misses nothing.
func (p *trailPage) fill(r *request, query audit.Query) error {
	read := func() error {
		p.Entries = nil
		if query.Validate() != nil {
			return nil // a moving since has passed before
		}
		err := r.console.Records.Each(r.Context(), query, func(e audit.Entry, _ int) error {
			p.Entries = append(p.Entries, trailEntry{e})
			return nil
		})
		slices.SortStableFunc(p.Entries, func(a, b trailEntry) int { return a.Time.Compare(b.Time) })
		slices.Reverse(p.Entries)
		return err
	}
	size := query.Limit
	query.Limit++
	err := read()
	if len(p.Entries) <= size {
		return err
	}
	edge := p.Entries[size].Time.Truncate(time.Microsecond) // as the index has it
	next := edge.Add(time.Microsecond)
	if p.Entries = slices.DeleteFunc(p.Entries, func(e trailEntry) bool { return e.Time.Before(next) }); len(p.Entries) == 0 {
		query.Limit, query.Since, query.Until, next = 0, edge, next, edge
		err = read()
	}
	p.Older = next.UTC().Format(time.RFC3339Nano)
	return err
}

// With returns the page's query string with one parameter set, or taken out by "".
func (p trailPage) With(name, value string) string {
	address := url.Values{}
	maps.Copy(address, p.Address)
	if address.Del(name); value != "" {
		address.Set(name, value)
	}
	return withQuery("/ui/trail", address)
}

func (p trailPage) filters() url.Values {
	filters := url.Values{}
	maps.Copy(filters, p.Address)
	for _, name := range []string{"before", "limit", "paused", "format"} {
		filters.Del(name)
	}
	return filters
}

// Export is the path of all that pass the filters.
func (p trailPage) Export(format string) string {
	address := p.filters()
	address.Set("format", format)
	return "/ui/trail/export?" + address.Encode()
}

func (p trailPage) Filtered() bool { return len(p.filters()) > 0 }
func (p trailPage) Live() bool     { return !p.Address.Has("paused") && !p.Address.Has("before") }
func (trailPage) Zone() string     { return time.Now().Format("MST") }

// Values has one for each field that a filter needs, and so at least one.
func (p trailPage) Values(name string) []string {
	if values := p.Address[name]; len(values) > 0 {
		return values
	}
	return []string{""}
}

// choice is an option of a select.
type choice struct {
	Value  string
	Chosen bool
}

// Choices adds the address's own value to the usual ones, since it may name several.
func (p trailPage) Choices(name string, usual ...string) (all []choice) {
	chosen := strings.Join(p.Address[name], ",")
	if chosen != "" && !slices.Contains(usual, chosen) {
		usual = append(usual, chosen)
	}
	for _, value := range usual {
		all = append(all, choice{value, value == chosen})
	}
	return all
}
