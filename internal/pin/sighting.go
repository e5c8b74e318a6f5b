package pin

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// retryPause keeps a store in trouble from being asked on every call.
const retryPause = 2 * time.Second

// sighting is one listing of one server, and the latest verdict on it.
type sighting struct {
	server, audience string
	// user is set if the server is personal.
	user    string
	listing *wire.Listing

	verdict atomic.Pointer[verdict]
	queued  atomic.Bool
	judging sync.Mutex
	// written is set once the store has what the list says, and witnessed once no other list need be heard about it.
	written, witnessed bool
}

// verdict never changes.
type verdict struct {
	holds map[string]hold
	// revision is that of the pins which it went by.
	revision int64
	// retry is zero unless the store failed.
	retry time.Time
}

func (v *verdict) due() bool { return v == nil || !v.retry.IsZero() && time.Now().After(v.retry) }

func newSighting(server string, listing *wire.Listing) *sighting {
	// The era is left out, since a server could choose another just to be seen afresh.
	return &sighting{server: server, audience: fmt.Sprintf("%02x", listing.Capabilities), listing: listing}
}

type sightingKey struct{}

func (x *Pins) sight(caller *wire.Caller, server string, listing *wire.Listing) *sighting {
	return wire.Derive(listing, sightingKey{}, func() *sighting {
		s := newSighting(server, listing)
		if x.settings.Load().personal[server] {
			s.audience, s.user, s.witnessed = s.audience+caller.Account(), caller.User, true
		}
		return s
	})
}

// current returns a verdict by the latest pins. While the store is in trouble, one caller at a time waits for it.
func (x *Pins) current(s *sighting) *verdict {
	v := s.verdict.Load()
	switch {
	case !v.due() && v.revision == x.revision.Load():
		return v
	case v == nil || v.retry.IsZero():
		s.judging.Lock()
	case !s.judging.TryLock():
		return v
	}
	defer s.judging.Unlock()
	if v = s.verdict.Load(); v.due() || v.revision != x.revision.Load() {
		v = x.judge(s)
		s.verdict.Store(v)
	}
	return v
}

// judge writes only if the list tells the store something new.
func (x *Pins) judge(s *sighting) *verdict {
	revision, tools := x.revision.Load(), digestAll(s.listing)
	state, err := x.options.Store.PinState(x.ctx, s.server, s.audience)
	r := rule(state, s.audience, tools, !s.written)
	if err == nil && r.variants != nil && !s.witnessed {
		x.hearWitness(s)
	}
	if err == nil && !r.edit.Empty() {
		err = x.options.Store.RevisePins(x.ctx, s.server, s.audience, func(state store.PinState) store.PinEdit {
			r = rule(state, s.audience, tools, !s.written)
			return r.edit
		})
	}
	if err != nil {
		x.complaints.Do(func() { x.options.Log.Warn("cannot keep the pins of tools", "server", s.server, "cause", err.Error()) })
		// What cannot be remembered could change unnoticed.
		for _, tool := range r.edit.Pins {
			if !x.cleared.has(s.server, tool) {
				r.holds[tool.Tool] = unchecked
			}
		}
		return &verdict{r.holds, revision, time.Now().Add(retryPause)}
	}
	s.written = true
	x.cleared.note(s.server, tools, r.holds)
	x.report(s, r)
	return &verdict{holds: r.holds, revision: revision}
}

// hearWitness keeps a change from passing for a variant just because a new kind of host was first to see it.
func (x *Pins) hearWitness(s *sighting) {
	s.witnessed = true
	if listing := x.options.Witness(x.ctx, s.server); listing != nil && listing.Capabilities != s.listing.Capabilities {
		witness := newSighting(s.server, listing)
		witness.witnessed = true
		x.judge(witness)
	}
}

func (x *Pins) report(s *sighting, r ruling) {
	action, method := "warn", map[hold]string{changed: "pin/change", added: "pin/new"}
	if x.settings.Load().mode == enforce {
		action = "hold"
	}
	for _, tool := range r.news {
		why := r.holds[tool.Tool]
		x.options.Log.Warn("a tool "+string(why)+"; patchbay pins diff shows it", "server", s.server, "tool", tool.Tool, "action", action)
		x.options.Record(audit.Event{
			Method: method[why], User: s.user, Server: s.server, Name: tool.Tool, Decisions: []wire.Decision{{Rule: ruleName, Action: action}},
			Details: wire.Fields(wire.Field("digest", wire.Quote(tool.Digest))).JSON(),
		})
	}
	if r.variants != nil {
		details := wire.Fields(wire.Field("tools", wire.Strings(r.variants)), wire.Field("capabilities", s.listing.Capabilities.JSON(wire.Modern)))
		x.options.Record(audit.Event{Method: "pin/variant", User: s.user, Server: s.server, Details: details.JSON()})
	}
}
