package router

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/yosida95/uritemplate/v3"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// view is one server's list as the callers of one era see it. Lists and calls
// both go by it, so what is not listed cannot be called.
type view struct {
	listing  *wire.Listing
	public   []wire.Item
	own      []int                 // the place of each of those in listing.Items
	byPublic map[string]*wire.Item // to the server's own item
	byOwn    map[string]*wire.Item
	hasApps  bool
	down     bool
	patterns func() []*regexp.Regexp // of templates
}

type viewKey struct {
	// route is weak because listings outlive configs, and must not keep a former one's servers.
	route   weak.Pointer[route]
	kind    wire.Kind
	taskEra string
	apps    bool
}

// Lapsed lets a listing forget the views of a former config.
func (k viewKey) Lapsed() bool { return k.route.Value() == nil }

// taskEra is the revision whose tasks the caller has, or "" for none.
func taskEra(caller *wire.Caller) string {
	if caller.Version < wire.LatestLegacy {
		return ""
	}
	return caller.Version
}

// noView stands for a server that has never been reached.
var noView = &view{patterns: func() []*regexp.Regexp { return nil }}

// view returns noView beside an error.
func (r *route) view(ctx context.Context, caller *wire.Caller, kind wire.Kind, freshness wire.Freshness) (*view, error) {
	listing, err := r.Source.List(ctx, caller, kind, freshness)
	if err != nil {
		return noView, err
	}
	key := viewKey{r.self, kind, taskEra(caller), caller.Capabilities.Has(wire.CanShowApps)}
	return wire.Derive(listing, key, func() *view { return key.build(r, listing) }), nil
}

// known is the view of what is cached.
func (r *route) known(ctx context.Context, caller *wire.Caller, kind wire.Kind) *view {
	v, _ := r.view(ctx, caller, kind, wire.Known)
	return v
}

func (k viewKey) build(r *route, listing *wire.Listing) *view {
	v := &view{listing: listing, byPublic: map[string]*wire.Item{}, byOwn: map[string]*wire.Item{}, down: listing.Down}
	v.patterns = sync.OnceValue(func() []*regexp.Regexp { return compileTemplates(listing.Items) })
	renames := slices.Collect(maps.Values(r.Rename))
	sharesTasks := k.taskEra != "" && listing.Modern == (k.taskEra == wire.Modern)
	for i := range listing.Items {
		own := &listing.Items[i]
		if k.kind == wire.Tools && !own.Link && (!r.admits(own.Name) || !sharesTasks && needsTask(own)) {
			continue
		}
		// A shared connection declares Apps for all, but a host without them would give this to its model.
		if k.kind == wire.Tools && listing.Capabilities.Has(wire.CanShowApps) && !k.apps && !own.VisibleTo("model") {
			continue
		}
		item := *own
		if k.kind == wire.Tools && !own.Link {
			if item = r.edit(item); r.Rename[own.Name] == "" && slices.Contains(renames, own.Name) {
				r.scope.warn("left out a tool whose name another was given by tools.rename", r.Name, own.Name)
				continue
			}
		}
		item = r.publish(k.kind, item)
		if k.kind != wire.Instructions && r.names.Prefix() == "" && r.scope.claimant(k.kind, item.Name) != nil {
			r.scope.warn("left out a name that has another server's prefix", r.Name, own.Name)
			continue
		}
		if v.byPublic[item.Name] != nil {
			r.scope.warn("left out a name that the server lists twice", r.Name, own.Name)
			continue
		}
		v.public, v.own = append(v.public, item), append(v.own, i)
		v.byPublic[item.Name], v.byOwn[own.Name] = own, own
		v.hasApps = v.hasApps || k.kind == wire.Tools && offersApp(own)
	}
	return v
}

// edit gives a tool the name and description that the config has for it.
func (r *route) edit(tool wire.Item) wire.Item {
	if description, ok := r.Describe[tool.Name]; ok {
		tool.Definition = tool.Definition.Object().With("description", wire.Quote(description)).JSON()
	}
	if name := r.renamed(tool.Name); name != tool.Name {
		tool.Name, tool.Definition = name, tool.Definition.Object().With("name", wire.Quote(name)).JSON()
	}
	return tool
}

// publish gives an item its public name.
func (r *route) publish(kind wire.Kind, item wire.Item) wire.Item {
	if r.names.Prefix() == "" {
		return item
	}
	switch kind {
	case wire.Instructions:
		item.Name = fmt.Sprintf("## %s\nIts tools and prompts start with %s__.\n\n%s", r.Namespace, r.names.Prefix(), item.Name)
		return item
	case wire.Tools, wire.Prompts:
		item.Name = r.names.Name(item.Name)
	default:
		item.Name = r.names.URI(item.Name)
	}
	definition := item.Definition.Object().With(wire.Forms[kind].Key, wire.Quote(item.Name))
	item.Definition = r.publishApp(definition).JSON()
	return item
}

// appLinks are where a tool or a result names the page that shows it.
var appLinks = [][]string{
	{"_meta", "ui", "resourceUri"},
	{"_meta", "ui/resourceUri"},
	{"_meta", "openai/outputTemplate"},
}

func (r *route) publishApp(holder wire.Object) wire.Object {
	for _, path := range appLinks {
		holder = holder.Edit(func(uri wire.JSON) wire.JSON {
			if !strings.HasPrefix(uri.Text(), "ui://") {
				return uri
			}
			return wire.Quote(r.names.URI(uri.Text()))
		}, path...)
	}
	return holder
}

func offersApp(tool *wire.Item) bool {
	return slices.ContainsFunc(appLinks, func(path []string) bool { return tool.Definition.Get(path...).Given() })
}

func needsTask(tool *wire.Item) bool {
	return tool.Definition.Get("execution", "taskSupport").Text() == "required"
}

func compileTemplates(templates []wire.Item) []*regexp.Regexp {
	var patterns []*regexp.Regexp
	for _, item := range templates {
		if template, err := uritemplate.New(item.Name); err == nil {
			patterns = append(patterns, template.Regexp())
		}
	}
	return patterns
}

// lists reports whether the server has a URI among its resources or templates.
func (r *route) lists(ctx context.Context, caller *wire.Caller, uri string, freshness wire.Freshness) bool {
	resources, _ := r.view(ctx, caller, wire.Resources, freshness)
	if resources.byOwn[uri] != nil {
		return true
	}
	templates, _ := r.view(ctx, caller, wire.Templates, freshness)
	return templates.byOwn[uri] != nil || slices.ContainsFunc(templates.patterns(), func(p *regexp.Regexp) bool { return p.MatchString(uri) })
}
