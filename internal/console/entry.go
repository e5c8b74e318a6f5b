package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/audit"
)

// trailEntry has the members that audit list --json prints.
type trailEntry struct{ audit.Entry }

// MarshalJSON uses the library that the tags are written for, which leaves out false too.
func (e trailEntry) MarshalJSON() ([]byte, error) { return json.Marshal(e.Entry) }

func (e trailEntry) Path() string { return "/ui/trail/" + url.PathEscape(e.ID) }

func (e trailEntry) When() string { return e.Time.Local().Format(time.DateTime) }

func (e trailEntry) Moment() string { return e.Time.Local().Format(time.DateTime + ".000 MST") }

func (e trailEntry) Sent() jsontext.Value { return present(e.Arguments) }

func (e trailEntry) Returned() jsontext.Value { return present(e.Result) }

func present(value []byte) jsontext.Value {
	if text := string(value); text == "null" || text == "{}" {
		return nil
	}
	return value
}

func (e trailEntry) Detail() string { return cmp.Or(e.Error, e.Action, string(e.Sent())) }

func (e trailEntry) Tone() string {
	return map[string]string{"ok": "good", "tool_error": "warn", "error": "bad", "denied": "bad"}[e.Outcome]
}

func (e trailEntry) Took() string {
	// An event has no revision, and takes no time but that of its writing.
	if e.DurationMS == nil || e.Protocol == "" && *e.DurationMS < 1 {
		return ""
	}
	return milliseconds(*e.DurationMS)
}

func milliseconds(ms float64) string {
	if ms < 1000 {
		return fmt.Sprintf("%.1f ms", ms)
	}
	return fmt.Sprintf("%.1f s", ms/1000)
}
