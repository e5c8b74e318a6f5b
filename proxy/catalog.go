package proxy

import (
	"context"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// capabilities are the same whichever servers are up.
func capabilities(version string) wire.JSON {
	offered := wire.JSON(`{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
		`"resources":{"subscribe":true,"listChanged":true},"completions":{},"logging":{}}`).Object()
	extensions := wire.Fields(wire.Field(wire.AppsExtension, wire.AppsSettings))
	switch version {
	case wire.Modern:
		extensions = extensions.With(wire.TasksExtension, wire.Empty)
	case wire.LatestLegacy:
		offered = offered.With("tasks", `{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`)
	}
	return offered.With("extensions", extensions.JSON()).JSON()
}

// instructions joins the servers'. It is absent if none has any.
func (p *Proxy) instructions(ctx context.Context, caller *wire.Caller) wire.JSON {
	listing, err := p.options.Source.List(ctx, caller, wire.Instructions, wire.Known)
	if err != nil || len(listing.Items) == 0 {
		return ""
	}
	texts := make([]string, len(listing.Items))
	for i, item := range listing.Items {
		texts[i] = item.Name
	}
	return wire.Quote(strings.Join(texts, "\n\n"))
}

// list answers with everything on one page, since some hosts never ask for a second.
func (p *Proxy) list(ctx context.Context, caller *wire.Caller, kind wire.Kind, params wire.Object) (wire.Object, error) {
	if cursor := params.Get("cursor"); cursor.Given() && cursor != `""` {
		return nil, wire.Errorf(wire.InvalidParams, "unknown cursor; this list has one page")
	}
	if err := p.checkUnread(caller); err != nil {
		return nil, err
	}
	listing, err := p.options.Source.List(ctx, caller, kind, wire.Current)
	if err != nil {
		return nil, err
	}
	// An empty listing may stand for any kind.
	type arrayKey struct {
		kind   wire.Kind
		modern bool
	}
	key := arrayKey{kind, caller.IsModern()}
	array := wire.Derive(listing, key, func() wire.Member {
		definitions := make([]wire.JSON, len(listing.Items))
		for i, item := range listing.Items {
			if definitions[i] = item.Definition; item.Wrapped && !key.modern {
				definitions[i] = item.Definition.Edit(wrapSchema, "outputSchema")
			}
		}
		return wire.Bulk(wire.Forms[kind].Member, wire.Array(definitions...))
	})
	return wire.Object{array}, nil
}
