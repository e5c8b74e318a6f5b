package upstream

import (
	"context"
	"errors"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	// How long a list waits for a renewal, and for a list that was never fetched.
	renewalWait = time.Second
	openingWait = 10 * time.Second
)

// catalog is the lists that every host with the same capabilities may see,
// because they came from connections that had served nobody.
type catalog struct {
	shared map[wire.Capabilities]*sharedLists
	// base is the scout's, and stands in for capabilities that have none yet.
	base         *sharedLists
	instructions *wire.Listing
}

type sharedLists struct {
	entries [wire.Instructions]*entry
	// opening is set while a connection opens just to fill them.
	opening chan struct{}
	triedAt time.Time
}

// entry is a list and what tells when it may be out of date.
type entry struct {
	leftOut []string
	listing *wire.Listing
	fetched time.Time
	expires time.Time
	// announced is set if the server says when the list changes.
	announced bool
	// offered is false if the server has no such list at all.
	offered bool
	calls   uint64 // that its connection had served
	stale   bool
}

func newCatalog() catalog { return catalog{shared: map[wire.Capabilities]*sharedLists{}} }

func (c *catalog) sharedFor(capabilities wire.Capabilities) *sharedLists {
	if c.shared[capabilities] == nil {
		c.shared[capabilities] = &sharedLists{}
	}
	return c.shared[capabilities]
}

// inherit keeps a server's names listed, and its own, while its changed self starts.
func (s *Server) inherit(former *Server) {
	former.mu.Lock()
	defer former.mu.Unlock()
	if former.base == nil {
		return
	}
	s.base, s.instructions, s.hidden, s.downSince = &sharedLists{}, former.instructions, former.hidden, time.Now()
	for kind, e := range former.base.entries {
		if e != nil {
			s.base.entries[kind] = &entry{listing: e.listing, stale: true}
		}
	}
}

var everyKind = []wire.Kind{wire.Tools, wire.Prompts, wire.Resources, wire.Templates}

// List returns the server's own items. It fails only if the server has never been listed, or is needed and down.
func (s *Server) List(ctx context.Context, caller *wire.Caller, kind wire.Kind, freshness wire.Freshness) (*wire.Listing, error) {
	s.awaitReadiness(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	var listing *wire.Listing
	if kind == wire.Instructions {
		listing = s.instructions
	} else {
		if freshness != wire.Known {
			if err := s.freshen(ctx, caller, kind, freshness); err != nil && freshness == wire.Needed {
				return nil, s.failure(err)
			}
		}
		if e, _ := s.lookUp(caller, kind); e != nil {
			listing = e.listing
		}
	}
	switch {
	case listing == nil:
		return nil, s.failure(errors.New("has not been listed yet; try again shortly"))
	case s.hidden:
		type downKey struct{}
		return wire.Derive(listing, downKey{}, func() *wire.Listing {
			return &wire.Listing{Items: listing.Items, Modern: listing.Modern, Capabilities: listing.Capabilities, Down: true}
		}), nil
	}
	return listing, nil
}

func (s *Server) awaitReadiness(ctx context.Context) {
	select {
	case <-s.tried:
		return
	default:
	}
	select {
	case <-s.tried:
	case <-ctx.Done():
	case <-time.After(time.Until(s.options.ReadyBy)):
	}
}

// lookUp returns the caller's list, and whether it was made for the caller's capabilities.
func (s *Server) lookUp(caller *wire.Caller, kind wire.Kind) (e *entry, exact bool) {
	p := s.place(caller)
	if c := s.byKey[p.key]; c != nil && c.lists[p.capabilities] != nil && c.lists[p.capabilities][kind].own != nil {
		return c.lists[p.capabilities][kind].own, true
	}
	if shared := s.shared[p.capabilities]; shared != nil && shared.entries[kind] != nil {
		return shared.entries[kind], true
	}
	if s.base == nil {
		return nil, false
	}
	return s.base.entries[kind], false
}

// freshen renews the caller's list if it may be out of date, and waits as long as freshness allows.
func (s *Server) freshen(ctx context.Context, caller *wire.Caller, kind wire.Kind, freshness wire.Freshness) error {
	if !s.up && freshness == wire.Current {
		return nil
	}
	if !s.up {
		late := errors.New("has not started within its timeout")
		ctx, cancel := context.WithTimeoutCause(ctx, s.config.Timeout, late)
		defer cancel()
		if err := s.reach(ctx); err != nil {
			return err
		}
	}
	// A notice may come while the list is on its way, so there is a second look.
	for look := range 2 {
		done, began := s.renew(caller, kind, freshness == wire.Needed && look == 0, look == 0)
		if done == nil {
			break
		}
		// Whoever comes later waits only for what is left, so a server that hangs costs one wait.
		wait := renewalWait
		if _, exact := s.lookUp(caller, kind); freshness == wire.Needed {
			wait = openingWait
		} else if !exact {
			wait = min(3*renewalWait+2*s.startTime, openingWait)
		}
		limited, cancel := context.WithDeadline(ctx, began.Add(wait))
		err := s.await(limited, done)
		cancel()
		if err != nil {
			break
		}
	}
	return ctx.Err()
}

// renew starts to fetch the caller's list if there is cause, and returns what to wait for, or nil.
// A doubted list is renewed even if the server would have announced a change.
func (s *Server) renew(caller *wire.Caller, kind wire.Kind, doubted, byAge bool) (done <-chan struct{}, began time.Time) {
	p, now := s.place(caller), time.Now()
	e, exact := s.lookUp(caller, kind)
	c := s.byKey[p.key]
	if (c == nil || !c.isOpen()) && s.spare != nil && s.spare.suits(p) {
		c = s.spare
	}
	if c == nil || !c.isOpen() {
		// Age alone is no reason to start a process.
		aged := byAge && e != nil && e.offered && !s.isProcess() && now.After(e.expires)
		if exact && !e.stale && !aged {
			return nil, now
		}
		return s.openToList(caller, p)
	}

	state := &c.listsFor(p.capabilities)[kind]
	switch {
	case state.fetching != nil:
		return state.fetching, state.began
	case !byAge:
		return nil, now
	case !exact || e.stale:
	case !e.offered:
		return nil, now
	case doubted && (e.calls != c.calls || now.Sub(e.fetched) > time.Second):
	case now.After(e.expires) || !e.announced && e.calls != c.calls:
	default:
		return nil, now
	}
	return c.relist(p.capabilities, kind, false), now
}

// openToList has one caller's connection fill the lists of all with the same capabilities.
func (s *Server) openToList(caller *wire.Caller, p placement) (<-chan struct{}, time.Time) {
	shared := s.sharedFor(p.capabilities)
	if shared.opening != nil || time.Since(shared.triedAt) < renewalWait {
		return shared.opening, shared.triedAt
	}
	done := make(chan struct{})
	shared.opening, shared.triedAt = done, time.Now()
	s.spawn(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		defer func() { shared.opening = nil; close(done) }()
		ctx, cancel := context.WithTimeout(s.ctx, processStart)
		defer cancel()
		c, err := s.acquire(ctx, caller)
		if isRefused(err) {
			c, err = s.acquire(ctx, caller)
		}
		if err == nil {
			defer c.release()
			err = c.relistAll(s.place(caller).capabilities)
		}
		if err == nil {
			shared.triedAt = time.Time{}
		}
	})
	return done, shared.triedAt
}

// listAll fills the catalog from the scout. What was cached before may describe another build of the server.
func (s *Server) listAll(scout *connection) error {
	s.doubtLists(everyKind...)
	s.instructions = &wire.Listing{Modern: scout.modern}
	if scout.instructions != "" {
		s.instructions.Items = []wire.Item{{Name: scout.instructions}}
	}
	capabilities := s.scoutCapabilities()
	if scout.modern {
		capabilities = s.ownCapabilities()
	}
	base := s.sharedFor(capabilities)
	if s.base != nil && s.base != base {
		base.entries = s.base.entries
	}
	s.base = base
	return scout.relistAll(capabilities)
}

// doubtLists marks every shared list of those kinds as out of date.
func (s *Server) doubtLists(kinds ...wire.Kind) {
	for _, shared := range s.shared {
		for _, kind := range kinds {
			if e := shared.entries[kind]; e != nil {
				e.stale = true
			}
		}
	}
}
