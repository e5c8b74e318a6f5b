package router

import (
	"slices"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// mostScreened is how many ways of screening one merged list are kept, each with its ready bytes.
const mostScreened = 16

// screen returns the merged list itself if no screen hides anything in it.
func (r *Router) screen(caller *wire.Caller, s *scope, m *merge) *wire.Listing {
	var verdicts [][][]bool // by part, and nil until a screen hides something
	for i, part := range m.parts {
		for _, screen := range r.screens {
			// The tool that offers to link an account is the proxy's own.
			if len(part.public) == 0 || part.down || part.public[0].Link {
				break
			}
			if hidden := screen(caller, s.routes[i].Name, part.listing); hidden != nil {
				if verdicts == nil {
					verdicts = make([][][]bool, len(m.parts))
				}
				verdicts[i] = append(verdicts[i], hidden)
			}
		}
	}
	if verdicts == nil {
		return m.listing
	}
	mask := make([]byte, len(m.from))
	for i, from := range m.from {
		if slices.ContainsFunc(verdicts[from.part], func(hidden []bool) bool { return hidden[from.item] }) {
			mask[i] = 1
		}
	}
	return m.without(mask)
}

// without returns the list less the items whose byte is set.
func (m *merge) without(mask []byte) *wire.Listing {
	m.mu.Lock()
	defer m.mu.Unlock()
	if listing := m.screened[string(mask)]; listing != nil {
		return listing
	}
	listing := &wire.Listing{}
	for i, item := range m.listing.Items {
		if mask[i] == 0 {
			listing.Items = append(listing.Items, item)
		}
	}
	if m.screened == nil || len(m.screened) >= mostScreened {
		m.screened = map[string]*wire.Listing{}
	}
	m.screened[string(mask)] = listing
	return listing
}
