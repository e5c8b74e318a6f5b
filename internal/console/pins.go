package console

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/pin"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// pinsPage is the definitions that wait to be accepted.
type pinsPage struct {
	Pinning string      `json:"pinning"`
	Changes []pinChange `json:"changes"`
	Done    bool        `json:"-"`
}

// pinChange has the members that pins diff --json prints.
type pinChange struct {
	Server  string         `json:"server"`
	Tool    string         `json:"tool"`
	Digest  string         `json:"digest"`
	Pinned  jsontext.Value `json:"pinned,omitzero"`
	Current jsontext.Value `json:"current"`
}

func newPinChange(c store.Change) pinChange {
	change := pinChange{Server: c.Server, Tool: c.Tool, Digest: c.Digest, Current: jsontext.Value(c.Current)}
	if c.Pinned != "" {
		change.Pinned = jsontext.Value(c.Pinned)
	}
	return change
}

func loadPins(r *request) (pinsPage, error) {
	p := pinsPage{Pinning: r.console.Config().Pinning, Done: r.URL.Query().Has("done")}
	all, err := r.console.Records.Store.Changes(r.Context())
	for _, c := range all {
		p.Changes = append(p.Changes, newPinChange(c))
	}
	return p, storeFault(err)
}

// acceptPin goes by the digest, so that it covers what was shown and nothing newer.
func acceptPin(r *request) (accepted pinChange, _ error) {
	err := r.console.Records.Store.AcceptChanges(r.Context(), r.PathValue("server"), func(all []store.Change) ([]store.Change, error) {
		i := slices.IndexFunc(all, func(c store.Change) bool { return c.Digest == r.PathValue("digest") })
		if i < 0 {
			return nil, fault(http.StatusConflict, "nothing was accepted, since that definition no longer waits: someone has accepted it, or the tool has changed again; look at the pins anew")
		}
		if err := r.recordFirst(pin.Acceptances(r.who.User, all[i:i+1])[0]); err != nil {
			return nil, err
		}
		accepted = newPinChange(all[i])
		return all[i : i+1], nil
	})
	return accepted, storeFault(err)
}

func (c pinChange) Name() string  { return terminal.Visible(c.Tool) }
func (c pinChange) Whole() string { return visibleJSON(string(c.Current)) }
func (c pinChange) Path() string {
	return "/ui/pins/" + url.PathEscape(c.Server) + "/" + c.Digest + "/accept"
}

// diffLine is a line of pin.Difference, of which Marked is what sets it apart from its counterpart.
type diffLine struct {
	Added                 bool
	Before, Marked, After string
}

// Lines puts each new value under the one that it replaces.
func (c pinChange) Lines() (lines []diffLine) {
	path := func(line string) string {
		path, _, _ := strings.Cut(line[2:], ": ")
		return path
	}
	all := pin.Difference(wire.JSON(c.Pinned), wire.JSON(c.Current))
	added := map[string]int{}
	for i, line := range all {
		if all[i] = terminal.Visible(line); line[0] == '+' {
			added[path(all[i])] = i
		}
	}
	// What was removed comes first.
	for _, line := range all {
		if line == "" {
			continue
		}
		if i, paired := added[path(line)]; paired && line[0] == '-' && all[i] != "" {
			lines, all[i] = append(lines, markChange(line[2:], all[i][2:])...), ""
		} else {
			lines = append(lines, diffLine{Added: line[0] == '+', Before: line[2:]})
		}
	}
	return lines
}

var diffWord = regexp.MustCompile(`\\u[0-9a-f]{4}|[\pL\pN]+|.`)

// markChange marks the words between those with which both start and end.
func markChange(former, current string) []diffLine {
	a, b := diffWord.FindAllString(former, -1), diffWord.FindAllString(current, -1)
	start, end, shorter := 0, 0, min(len(a), len(b))
	for start < shorter && a[start] == b[start] {
		start++
	}
	for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	line := func(added bool, words []string) diffLine {
		rest := len(words) - end
		return diffLine{added, strings.Join(words[:start], ""), strings.Join(words[start:rest], ""), strings.Join(words[rest:], "")}
	}
	return []diffLine{line(false, a), line(true, b)}
}
