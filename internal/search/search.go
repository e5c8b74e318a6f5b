// Package search owns the profiles that list three tools in place of a large
// catalog: one that finds the others, and two that call them.
package search

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Search stands between hosts and the router. Callers of other profiles pass through it unchanged.
type Search struct {
	config   atomic.Pointer[config.Config]
	catalogs catalogs
}

// New returns a Search for the config's profiles.
func New(c *config.Config) *Search {
	s := &Search{}
	s.Update(c)
	return s
}

// Update puts another config in force.
func (s *Search) Update(c *config.Config) { s.config.Store(c) }

func (s *Search) serves(caller *wire.Caller) bool {
	return s.config.Load().Profiles[caller.Profile].Search
}

// Present returns what a caller's host is shown in place of its tools.
func (s *Search) Present(caller *wire.Caller, tools *wire.Listing) *wire.Listing {
	if !s.serves(caller) {
		return tools
	}
	return s.catalogs.of(tools).listed
}

// Wrap returns the router as hosts see it. The router must have Step among its steps.
func (s *Search) Wrap(router wire.Source) wire.Source { return front{router, s} }

type front struct {
	wire.Source
	search *Search
}

func (f front) List(ctx context.Context, caller *wire.Caller, kind wire.Kind, freshness wire.Freshness) (*wire.Listing, error) {
	listing, err := f.Source.List(ctx, caller, kind, freshness)
	switch {
	case err != nil:
	case kind == wire.Tools:
		listing = f.search.Present(caller, listing)
	case kind == wire.Instructions && f.search.serves(caller):
		listing = &wire.Listing{Items: slices.Concat([]wire.Item{{Name: instructions}}, listing.Items)}
	}
	return listing, err
}

// Handle unwraps a call before any step sees it, so that they all see one call to the real tool.
func (f front) Handle(ctx context.Context, call *wire.Call) (wire.Object, error) {
	if call.Method == wire.CallTool && f.search.serves(call.Caller) {
		switch name := call.Params.Get("name").Text(); name {
		case searchTools:
			ctx = context.WithValue(ctx, searchingKey{}, f)
		case callTool, callReadOnly:
			return f.relay(ctx, call, name)
		}
	}
	return f.Source.Handle(ctx, call)
}

// searchingKey marks a call of search_tools. A server's tool of that name, reached by call_tool, has no such mark.
type searchingKey struct{}

// Step answers search_tools. It belongs after the trail's step, so that searches are on record.
func Step(next wire.Handler) wire.Handler {
	return wire.HandlerFunc(func(ctx context.Context, call *wire.Call) (wire.Object, error) {
		f, searching := ctx.Value(searchingKey{}).(front)
		switch {
		case !searching:
			return next.Handle(ctx, call)
		case call.Round.Abandoned != nil:
			return nil, call.Round.Abandoned
		}
		query, limit, err := readQuery(call.Params.Get("arguments"))
		if err != nil {
			return nil, err
		}
		tools, err := f.Source.List(ctx, call.Caller, wire.Tools, wire.Current)
		if err != nil {
			return nil, err
		}
		answer := f.search.catalogs.of(tools).answer(query, limit)
		return wire.TextResult(string(answer)), nil
	})
}
