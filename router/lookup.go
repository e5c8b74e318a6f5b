package router

import (
	"context"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/namespace"
)

// found is an item and the list that it is in.
type found struct {
	*wire.Item
	in *wire.Listing
}

// findName looks in what is cached, and asks servers only if the name is not there.
func (s *scope) findName(ctx context.Context, caller *wire.Caller, kind wire.Kind, public string) (*route, found, error) {
	if route := s.claimant(kind, public); route != nil {
		v, err := route.known(ctx, caller, kind), error(nil)
		if v.byPublic[public] == nil {
			v, err = route.view(ctx, caller, kind, wire.Needed)
		}
		if item := v.byPublic[public]; item != nil || err != nil {
			return route, found{item, v.listing}, err
		}
	} else if route, item, err := s.findBareName(ctx, caller, kind, public); route != nil {
		return route, item, err
	}
	if kind == wire.Prompts {
		return nil, found{}, wire.Errorf(wire.InvalidParams, "unknown prompt: %s", clip(public))
	}
	if route, item := s.findAppTool(ctx, caller, public); route != nil {
		return route, item, nil
	}
	return nil, found{}, wire.Errorf(wire.InvalidParams, "unknown tool: %s", clip(public))
}

func (s *scope) findBareName(ctx context.Context, caller *wire.Caller, kind wire.Kind, public string) (*route, found, error) {
	// With one bare server the name can be no other's, so it is worth waiting for.
	retry := wire.Current
	if len(s.routes) == 1 {
		retry = wire.Needed
	}
	var trouble error
	for _, freshness := range []wire.Freshness{wire.Known, retry} {
		for _, route := range s.bare {
			v, err := route.view(ctx, caller, kind, freshness)
			if item := v.byPublic[public]; item != nil {
				return route, found{item, v.listing}, nil
			}
			trouble = err
		}
	}
	if retry == wire.Needed && trouble != nil {
		return s.bare[0], found{}, trouble
	}
	return nil, found{}, nil
}

// findAppTool serves widgets, which call their server's tools by the names that it gave them.
func (s *scope) findAppTool(ctx context.Context, caller *wire.Caller, name string) (owner *route, tool found) {
	if s.claimant(wire.Tools, name) != nil {
		return nil, found{}
	}
	for _, route := range s.routes {
		if v := route.known(ctx, caller, wire.Tools); v.hasApps && v.byOwn[name] != nil {
			if owner != nil {
				return nil, found{}
			}
			owner, tool = route, found{v.byOwn[name], v.listing}
		}
	}
	// A host cannot apply this rule to a name that is not in its list.
	if owner != nil && !tool.VisibleTo("app") {
		return nil, found{}
	}
	return owner, tool
}

// findURI returns a URI's server and its form there. Servers also serve URIs that they do not list.
func (s *scope) findURI(ctx context.Context, caller *wire.Caller, public string) (*route, string, error) {
	scheme, original := namespace.SplitURI(public)
	if route := s.byScheme[scheme]; route != nil {
		return route, original, nil
	}
	if len(s.routes) == 1 && len(s.bare) == 1 {
		return s.bare[0], public, nil
	}
	for _, freshness := range []wire.Freshness{wire.Known, wire.Current} {
		lists := func(r *route) bool { return r.lists(ctx, caller, public, freshness) }
		if i := slices.IndexFunc(s.bare, lists); i >= 0 {
			return s.bare[i], public, nil
		}
	}
	if route := sole(s.routes, func(r *route) bool { return r.lists(ctx, caller, public, wire.Known) }); route != nil {
		return route, public, nil
	}
	if len(s.bare) == 1 {
		return s.bare[0], public, nil
	}
	if route := sole(s.bare, func(r *route) bool { return r.usesScheme(ctx, caller, public) }); route != nil {
		return route, public, nil
	}
	err := wire.Errorf(wire.ResourceNotFound, "resource not found: %s", clip(public))
	err.Data = wire.Fields(wire.Field("uri", wire.Quote(public))).JSON()
	return nil, "", err
}

func (r *route) usesScheme(ctx context.Context, caller *wire.Caller, uri string) bool {
	scheme, _, _ := strings.Cut(uri, ":")
	items := slices.Concat(r.known(ctx, caller, wire.Resources).public, r.known(ctx, caller, wire.Templates).public)
	return slices.ContainsFunc(items, func(item wire.Item) bool { return strings.HasPrefix(item.Name, scheme+":") })
}

// sole returns the route that matches, if exactly one does.
func sole(routes []*route, matches func(*route) bool) *route {
	i := slices.IndexFunc(routes, matches)
	if i < 0 || slices.ContainsFunc(routes[i+1:], matches) {
		return nil
	}
	return routes[i]
}
