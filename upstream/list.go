package upstream

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	pageTimeout = 30 * time.Second
	// How long a list is trusted with and without the promise of a notice.
	announcedLife = 5 * time.Minute
	silentLife    = 30 * time.Second
	// stormPause spaces the fetches that a stream of notices causes.
	stormPause = 50 * time.Millisecond
)

// connectionLists is the state of one connection's lists, by kind.
type connectionLists [wire.Instructions]struct {
	// own is what the connection listed after it had served a host. It is for its hosts alone.
	own      *entry
	fetching chan struct{}
	began    time.Time
	again    bool // a notice came during the fetch
	err      error
}

func (c *connection) listsFor(capabilities wire.Capabilities) *connectionLists {
	if c.lists[capabilities] == nil {
		c.lists[capabilities] = &connectionLists{}
	}
	return c.lists[capabilities]
}

func (c *connection) hasOwnLists() bool { return c.served && len(c.lists) > 0 }

// listChanged takes the server's notice.
func (c *connection) listChanged(method string) {
	for kind, form := range wire.Forms {
		if form.Notice == method {
			c.suspect(wire.Kind(kind))
		}
	}
}

// suspect fetches a list that may have changed, for each set of capabilities that it was wanted with.
func (c *connection) suspect(kind wire.Kind) {
	s := c.server
	// Until it is open the connection has listed nothing. Its notices concern its own start.
	if !c.isOpen() || c.retired {
		return
	}
	if c == s.spare && !c.served && (c.modern || !s.isProcess()) && time.Since(c.opened) > renewalWait {
		// Nobody's call caused this, so it holds for every capability set.
		s.doubtLists(kind)
		s.announce(nil, kind)
	}
	if !c.modern {
		c.relist(c.key.capabilities, kind, true)
		return
	}
	for capabilities := range c.lists {
		c.relist(capabilities, kind, true)
	}
}

// relistIfOld lets a new process show that it is another build than the one that was listed.
func (c *connection) relistIfOld(capabilities wire.Capabilities) {
	s := c.server
	shared := s.shared[capabilities]
	if !s.isProcess() || shared == nil {
		return
	}
	for kind, e := range shared.entries {
		if e != nil && e.offered && time.Since(e.fetched) > silentLife {
			c.relist(capabilities, wire.Kind(kind), false)
		}
	}
}

// relistAll waits for the tools, and briefly for the other lists. The caller holds mu.
func (c *connection) relistAll(capabilities wire.Capabilities) error {
	s := c.server
	var fetches []<-chan struct{}
	for _, kind := range everyKind {
		fetches = append(fetches, c.relist(capabilities, kind, false))
	}
	if err := s.await(s.ctx, fetches[wire.Tools]); err != nil {
		return err
	}
	err := c.listsFor(capabilities)[wire.Tools].err
	brief, cancel := context.WithTimeout(s.ctx, 2*renewalWait)
	defer cancel()
	for _, fetch := range fetches {
		_ = s.await(brief, fetch) // a late list joins with a notice
	}
	return err
}

// relist starts a fetch unless one runs. If the list has changed, a running fetch is followed by another.
func (c *connection) relist(capabilities wire.Capabilities, kind wire.Kind, changed bool) <-chan struct{} {
	s, state := c.server, &c.listsFor(capabilities)[kind]
	if state.fetching != nil {
		state.again = state.again || changed
		return state.fetching
	}
	done, hurried := make(chan struct{}), changed && time.Since(state.began) < stormPause
	state.fetching, state.began = done, time.Now()
	calls := c.calls
	c.users++
	s.spawn(func() {
		if hurried {
			pause(c.ctx, stormPause)
			s.mu.Lock()
			state.again = false
			s.mu.Unlock()
		}
		e, err := c.fetch(capabilities, kind)

		s.mu.Lock()
		defer s.mu.Unlock()
		e.calls, state.err = calls, c.judge(err)
		c.store(capabilities, kind, e, err)
		state.fetching = nil
		if state.again && c.ctx.Err() == nil {
			state.again, state.began = false, time.Now()
			c.relist(capabilities, kind, true)
		}
		close(done)
		// Listing is no use that should keep a connection from going idle.
		used := c.used
		c.release()
		c.used = used
	})
	return done
}

func (c *connection) store(capabilities wire.Capabilities, kind wire.Kind, e *entry, err error) {
	s := c.server
	slot, hearers := &s.sharedFor(capabilities).entries[kind], (*connection)(nil)
	before := *slot
	if c.served {
		slot, hearers = &c.listsFor(capabilities)[kind].own, c
		if *slot != nil {
			before = *slot
		}
	}
	if err != nil {
		if c.retired || kind == wire.Tools && before == nil {
			return
		}
		s.log.Warn("cannot list", "method", wire.Forms[kind].Method, "cause", err.Error())
	}
	if err == nil && kind == wire.Tools {
		s.leftOut = e.leftOut
	}
	same := before != nil && (err != nil || before.listing.Modern == c.modern && before.listing.Capabilities == capabilities && before.listing.Sum() == e.listing.Sum())
	if same {
		e.listing = before.listing
	}
	// Watchers may have seen the base list meanwhile, or a stale one.
	if *slot = e; !same || before.stale {
		s.announce(hearers, kind)
	}
}

// fetch follows every page. Beside an error it returns an empty list that soon expires.
func (c *connection) fetch(capabilities wire.Capabilities, kind wire.Kind) (*entry, error) {
	s, form, now := c.server, wire.Forms[kind], time.Now()
	declared := c.offers.Get(form.Capability)
	e := &entry{listing: &wire.Listing{Modern: c.modern, Capabilities: capabilities}, fetched: now, expires: now.Add(silentLife), offered: true}
	// Some servers have tools and forget to declare them.
	if !declared.Given() && kind != wire.Tools {
		e.offered = false
		return e, nil
	}

	limits := s.limits.Load()
	var items []wire.Item
	var cursor wire.JSON
	life, names, cursors := silentLife, map[string]bool{}, map[wire.JSON]bool{}
	for page := 1; ; page++ {
		result, err := c.roundTrip(c.ctx, &exchange{
			method: form.Method, params: wire.Fields(wire.Field("cursor", cursor)),
			modern: c.modern, capabilities: capabilities, timeout: pageTimeout,
		})
		if code := wire.Code(err); page == 1 && (code == wire.MethodNotFound || code != 0 && !declared.Given()) {
			e.offered = false
			return e, nil
		} else if err != nil {
			return e, fmt.Errorf("%s: %w", form.Method, err)
		}
		for _, definition := range result.Get(form.Member).Elements() {
			item, err := c.parseItem(kind, definition)
			if err != nil {
				s.log.Warn("skipped a malformed entry", "method", form.Method, "name", excerpt(item.Name), "cause", err.Error())
				if len(e.leftOut) < limits.ListItems {
					e.leftOut = append(e.leftOut, fmt.Sprintf("%q: %v", excerpt(item.Name), err))
				}
			} else if !names[item.Name] {
				names[item.Name], items = true, append(items, item)
			}
		}
		if ms, ok := result.Get("ttlMs").Int(); ok && c.modern {
			life = max(time.Duration(min(ms, announcedLife.Milliseconds()))*time.Millisecond, time.Second)
		}

		cursor = result.Get("nextCursor")
		last := cursor.Text() == "" && !cursor.IsNumber() || cursors[cursor]
		if len(items) > limits.ListItems || !last && len(items) == limits.ListItems {
			s.log.Warn("list cut at limits.list_items", "method", form.Method, "limit", limits.ListItems)
			items, last = slices.Clip(items[:limits.ListItems]), true
		} else if !last && page == limits.ListPages {
			s.log.Warn("list cut at limits.list_pages", "method", form.Method, "limit", limits.ListPages)
			last = true
		}
		if last {
			break
		}
		cursors[cursor] = true
	}
	if e.announced = declared.Get("listChanged") == wire.True && c.hears(); e.announced {
		life = announcedLife
	}
	e.listing.Items, e.expires = items, now.Add(life)
	return e, nil
}
