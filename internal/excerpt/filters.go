// Package excerpt owns how a person chooses entries of the trail, and the formats in which they take them away.
package excerpt

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
)

// Filters are a query as a person writes it.
type Filters struct {
	audit.Query
	// From and To are the texts of Since and Until.
	From, To string
}

// Parse checks the filters. An error has prefix before since and until, as "--" for flags.
func (f Filters) Parse(now time.Time, prefix string) (query audit.Query, err error) {
	query = f.Query
	if query.Since, err = ParseTime(prefix+"since", f.From, now); err != nil {
		return query, err
	}
	if query.Until, err = ParseTime(prefix+"until", f.To, now); err != nil {
		return query, err
	}
	for i, trace := range query.Traces {
		query.Traces[i] = strings.ToLower(trace)
	}
	return query, query.Validate()
}

var ageInDays = regexp.MustCompile(`^(\d{1,5})([dw])$`)

// ParseTime reads times in now's zone unless they name one.
func ParseTime(name, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if parts := ageInDays.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.Atoi(parts[1]) // the pattern has seen to it
		if parts[2] == "w" {
			days *= 7
		}
		return now.AddDate(0, 0, -days), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s: %q is not a time; write it like 90m, 7d, 2026-03-01, '2026-03-01 14:30' or 2026-03-01T14:30:00Z", name, text)
}
