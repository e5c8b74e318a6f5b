package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Guest describes a host that speaks no MCP, such as a model's application or the command line.
type Guest struct {
	Identity wire.Identity
	// Profile is the one that it asks for, and Client its name in the trail.
	Profile, Client string
	// Host, if set, is asked what Capabilities allow, and hears of progress.
	Host         wire.Host
	Capabilities wire.Capabilities
}

// toolbox is a guest that has come in. To servers it is a modern host.
type toolbox struct {
	proxy  *Proxy
	caller *wire.Caller
	host   wire.Host
	trace  wire.Trace
}

// Toolbox returns a guest's tools, or an error if its profile is not there for it.
func (p *Proxy) Toolbox(g Guest) (wire.Toolbox, error) {
	tools, err := p.toolbox(g, "", "", wire.Trace{})
	if err != nil {
		return nil, err
	}
	return tools, nil
}

func (p *Proxy) toolbox(g Guest, transport, label string, trace wire.Trace) (*toolbox, error) {
	from := entrance{Identity: g.Identity, profile: cmp.Or(g.Profile, g.Identity.Profile), transport: transport}
	caller := from.caller()
	if confined := g.Identity.Profile; confined != "" && confined != caller.Profile || !p.options.Exists(caller) {
		return nil, fmt.Errorf("there is no profile %q", clip(caller.Profile))
	}
	caller.Version, caller.Client, caller.Capabilities = wire.Modern, g.Client, g.Capabilities
	caller.Session = standIn(caller, label)
	if g.Host == nil {
		g.Host = wire.Absent{Err: errors.New("this caller cannot be asked anything")}
	}
	return &toolbox{p, caller, g.Host, trace}, nil
}

// ServeGuest admits a request as ServeHTTP does, and has serve answer it with its sender's tools.
// The request may name a profile in its query. client is its name in the trail.
func (p *Proxy) ServeGuest(w http.ResponseWriter, r *http.Request, client string, serve func(wire.Toolbox)) {
	p.work.add()
	defer p.work.done()
	identity, ok := p.Admit(w, r)
	if !ok {
		return
	}
	guest := Guest{Identity: identity, Profile: r.URL.Query().Get("profile"), Client: client}
	tools, err := p.toolbox(guest, "http", r.Header.Get(wire.HeaderStandIn), traceOf(r))
	switch {
	case err != nil:
		refuse(w, http.StatusNotFound, "", invalid(err.Error()))
		return
	case p.cluster != nil:
		if p.guestElsewhere(w, r, tools.caller) {
			return
		}
	case p.draining.Load():
		refuseHost(w, "", errDraining)
		return
	default:
		p.replies.add()
	}
	defer p.replies.done()
	serve(tools)
}

func (t *toolbox) Tools(ctx context.Context) (*wire.Listing, error) {
	listing, err := t.proxy.options.Source.List(ctx, t.caller, wire.Tools, wire.Current)
	if err != nil {
		return nil, err
	}
	return wire.Derive(listing, forModelsKey{}, func() *wire.Listing {
		return &wire.Listing{Items: slices.DeleteFunc(slices.Clone(listing.Items), forAppsAlone)}
	}), nil
}

type forModelsKey struct{}

// forAppsAlone marks a tool that MCP Apps has a host keep from its model. A guest has no such host.
func forAppsAlone(tool wire.Item) bool {
	return !tool.VisibleTo("model")
}

func (t *toolbox) Call(ctx context.Context, name, arguments string) wire.Object {
	result, err := t.call(ctx, name, arguments)
	if err != nil {
		result, _ = wire.Settle(wire.CallTool, nil, wire.Failf("%v", err))
	}
	return wire.WithoutModernMembers(result)
}

func (t *toolbox) call(ctx context.Context, name, text string) (wire.Object, error) {
	p := t.proxy
	call := &wire.Call{
		ID: wire.NewID(), Method: wire.CallTool, Caller: t.caller, Host: t.host, Trace: t.trace, Validate: true,
		Params: wire.Fields(wire.Field("name", wire.Quote(name))),
		// More names lead to a tool than the list has: its server's own, and those that a search profile hides.
		Resolved: func(call *wire.Call) error {
			if forAppsAlone(*call.Tool) {
				return wire.Errorf(wire.InvalidParams, "unknown tool: %s", clip(name))
			}
			return nil
		},
	}
	arguments, err := wire.CheckArguments(text, p.limits().Depth)
	if err != nil {
		err = wire.Errorf(wire.InvalidParams, "the arguments of %s must be one JSON object, but %v", clip(name), err)
	} else {
		call.Params = call.Params.With("arguments", arguments)
		err = p.admitCall(call)
	}
	if err != nil {
		return p.turnAway(ctx, call, err)
	}
	defer p.calls.leave(t.caller.Account())
	result, _, err := p.loop(ctx, call, func() {})
	return result, err
}
