package pin

import (
	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Acceptances are what the trail must have before the changes are pinned.
func Acceptances(by string, changes []store.Change) (events []audit.Event) {
	for _, c := range changes {
		details := wire.Fields(wire.Field("digest", wire.Quote(c.Digest))).JSON()
		events = append(events, audit.Event{Method: "pin/accept", User: by, Server: c.Server, Name: c.Tool, Details: details})
	}
	return events
}
