package router

import (
	"context"
	"slices"
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// merge is a merged list and the views that it was made of.
type merge struct {
	parts   []*view
	listing *wire.Listing
	// from is where each item is in its server's own list.
	from []place

	mu       sync.Mutex
	screened map[string]*wire.Listing // by which items are hidden
}

// place is an index in merge.parts, and one in the Items of that view's listing.
type place struct{ part, item int }

type mergeKey struct {
	kind         wire.Kind
	taskEra      string
	capabilities wire.Capabilities
}

// List merges the servers' lists in the config's order. A server that cannot be listed is left out.
func (r *Router) List(ctx context.Context, caller *wire.Caller, kind wire.Kind, freshness wire.Freshness) (*wire.Listing, error) {
	s := r.table.Load().scope(caller)
	parts := views(ctx, s.routes, caller, kind, freshness)
	key := mergeKey{kind, taskEra(caller), caller.Capabilities}
	s.mu.Lock()
	last := s.merges[key]
	s.mu.Unlock()
	if last == nil || !slices.Equal(last.parts, parts) {
		last = s.join(kind, parts)
		s.mu.Lock()
		s.merges[key] = last
		s.mu.Unlock()
	}
	if kind == wire.Tools {
		return r.screen(caller, s, last), ctx.Err()
	}
	return last.listing, ctx.Err()
}

// views asks the servers side by side, so that their waits do not add up.
func views(ctx context.Context, routes []*route, caller *wire.Caller, kind wire.Kind, freshness wire.Freshness) []*view {
	parts := make([]*view, len(routes))
	var asking sync.WaitGroup
	for i, route := range routes {
		ask := func() { parts[i], _ = route.view(ctx, caller, kind, freshness) }
		// Known waits only for readiness, which is one deadline for all.
		if freshness == wire.Known || i == len(routes)-1 {
			ask()
		} else {
			asking.Go(ask)
		}
	}
	asking.Wait()
	return parts
}

func (s *scope) join(kind wire.Kind, parts []*view) *merge {
	var items []wire.Item
	var from []place
	taken := map[string]bool{}
	for i, part := range parts {
		bare := s.routes[i].names.Prefix() == ""
		for j, item := range part.public {
			if bare && taken[item.Name] {
				if kind != wire.Instructions {
					s.warn("left out a name that an earlier server without a namespace has", s.routes[i].Name, item.Name)
				}
				continue
			}
			if bare {
				taken[item.Name] = true
			}
			if !part.down {
				items, from = append(items, item), append(from, place{i, part.own[j]})
			}
		}
	}
	return &merge{parts: parts, listing: &wire.Listing{Items: items}, from: from}
}
