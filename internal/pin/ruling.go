package pin

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// hold is why a tool is kept back. It follows the tool's name in a sentence.
type hold string

const (
	changed hold = "has changed since it was pinned"
	added   hold = "is new on its server"
	// unchecked stands for trouble with the store.
	unchecked hold = "cannot be checked against its pin"
)

// ruling is what comes of holding one list against the pins.
type ruling struct {
	// holds go by tool.
	holds map[string]hold
	edit  store.PinEdit
	// news are the changes that no audience had seen, and variants the tools that this one is first to see so.
	news     []store.Pin
	variants []string
}

// pinName shortens a name that would not fit an index of PostgreSQL's.
func pinName(name string) string {
	const longest = 400
	if len(name) <= longest {
		return name
	}
	return fmt.Sprintf("%.64s…%x", name, sha256.Sum256([]byte(name)))
}

func digestAll(listing *wire.Listing) []store.Pin {
	tools := make([]store.Pin, len(listing.Items))
	for i, item := range listing.Items {
		text := string(item.Definition.Canonical())
		sum := sha256.Sum256([]byte(text))
		tools[i] = store.Pin{Tool: pinName(item.Name), Digest: hex.EncodeToString(sum[:]), Definition: strings.ToValidUTF8(text, "\ufffd")}
	}
	return tools
}

// rule judges an audience's list. Only a fresh list replaces or settles a change:
// two sessions may hold different lists at once, and would undo each other's for ever.
func rule(state store.PinState, audience string, tools []store.Pin, fresh bool) ruling {
	r := ruling{holds: map[string]hold{}}
	own := map[string]string{} // the audience's changes, by tool
	waiting, doubtedTools, doubtedDigests := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range state.Changes {
		if waiting[c.Digest] = true; c.Audience == audience {
			own[c.Tool] = c.Digest
		} else {
			doubtedTools[c.Tool], doubtedDigests[c.Digest] = true, true
		}
	}
	firstSight, stillChanged := len(state.Pins)+len(own) == 0, map[string]bool{}
	for _, tool := range tools {
		pinned := state.Pins[tool.Tool]
		switch tool.Standing = state.Standings[tool.Digest]; {
		case pinned == tool.Digest:
			// What passed for a variant here has turned out to be a change elsewhere.
			if tool.Standing == store.Variant && doubtedDigests[tool.Digest] {
				r.holds[tool.Tool] = changed
			}
		case tool.Standing == store.Accepted:
			if fresh || pinned == "" {
				r.edit.Pins = append(r.edit.Pins, tool)
			}
		case firstSight && (tool.Standing == store.Original || !doubtedTools[tool.Tool]):
			if len(state.Standings) == 0 {
				tool.Standing = store.Original
			} else if tool.Standing == "" {
				tool.Standing, r.variants = store.Variant, append(r.variants, tool.Tool)
			}
			r.edit.Pins = append(r.edit.Pins, tool)
		default:
			if r.holds[tool.Tool], stillChanged[tool.Tool] = changed, true; pinned == "" && !firstSight {
				r.holds[tool.Tool] = added
			}
			if noted := own[tool.Tool]; noted == "" || fresh && noted != tool.Digest {
				tool.Standing = store.Unaccepted
				if r.edit.Changes = append(r.edit.Changes, tool); !waiting[tool.Digest] {
					r.news = append(r.news, tool)
				}
			}
		}
	}
	for tool := range own {
		if fresh && !stillChanged[tool] {
			r.edit.Settled = append(r.edit.Settled, tool)
		}
	}
	return r
}
