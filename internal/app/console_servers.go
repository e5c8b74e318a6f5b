package app

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/console"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/proxy"
)

func (a *App) consoleServers() console.Servers {
	return console.Servers{
		Health: a.health, Store: a.store, Trail: a.readers.borrow, Go: a.readers.spawn, List: a.listFor,
		Toolbox: func(who wire.Identity) (wire.Toolbox, error) {
			return a.proxy.Toolbox(proxy.Guest{Identity: who, Client: console.ClientName})
		},
	}
}

func (a *App) health() console.Health {
	load := a.proxy.Load()
	health := console.Health{Sessions: load.Sessions, InFlight: load.Calls}
	for _, s := range a.Servers() {
		health.Servers = append(health.Servers, a.serverHealth(s))
	}
	if a.cluster != nil {
		for _, r := range a.cluster.Members() {
			health.Replicas = append(health.Replicas, console.Replica{ID: r.ID, URL: r.URL, Leaving: r.Leaving, Self: strings.HasPrefix(a.home(), r.ID+" ")})
		}
	}
	return health
}

func (a *App) serverHealth(s ServerState) console.ServerHealth {
	entry, _ := a.current.Load().find(s.Name)
	h := console.ServerHealth{
		Name: s.Name, State: s.State(), Transport: cmp.Or(s.Transport, entry.Type), Revision: s.Protocol, Connections: s.Connections,
		Tools: s.Counts[wire.Tools], Prompts: s.Counts[wire.Prompts], Resources: s.Counts[wire.Resources], Templates: s.Counts[wire.Templates],
	}

	if s.Protocol == wire.Modern {
		h.Era = "modern"
	} else if wire.IsLegacy(s.Protocol) {
		h.Era = "legacy"
	}
	var last console.Incident
	if s.LastError != nil {
		last = console.Incident{Time: s.LastError.Time.UTC(), Cause: s.LastError.Cause, Stderr: s.LastError.Stderr}
	}
	if s.Err != nil {
		if last.Cause = s.Err.Error(); len(s.Stderr) > 0 {
			last.Stderr = s.Stderr
		}
	}
	if last.Cause != "" {
		h.LastError = &console.Incident{Time: last.Time, Cause: a.log.Mask(last.Cause)}
		for _, line := range last.Stderr {
			h.LastError.Stderr = append(h.LastError.Stderr, a.log.Mask(line))
		}
	}
	return h
}

// listFor is console.Servers.List.
func (a *App) listFor(ctx context.Context, who wire.Identity, imagined bool) (lists console.Lists, allowed bool) {
	caller := wire.Caller{
		User: who.User, Subject: who.Subject, Email: who.Email, Groups: who.Groups, Profile: who.Profile,
		Client: console.ClientName, Session: console.ClientName + " " + who.Owner(), Version: wire.Modern,
	}
	if !a.router.Exists(&caller) {
		return lists, false
	}
	for _, s := range a.current.Load().servers {
		if !a.router.Sees(&caller, s.Name) {
			continue
		}
		if lists.Servers = append(lists.Servers, s.Name); imagined && s.Personal() {
			lists.Unlisted = append(lists.Unlisted, s.Name)
		} else if !s.source.Status().Up {
			lists.Down = append(lists.Down, s.Name)
		}
	}
	freshness := wire.Current
	if imagined {
		// To the anonymous, personal servers do not exist, and no connection is the user's. Groups and rules still hold.
		caller.Anonymous, freshness = true, wire.Known
	}
	var listing sync.WaitGroup
	for kind := range wire.Instructions {
		listing.Go(func() {
			if listed, err := a.router.List(ctx, &caller, kind, freshness); err == nil { // otherwise the reader has gone
				lists.Items[kind] = listed.Items
			}
		})
	}
	listing.Wait()
	lists.ServerOf = func(kind wire.Kind, name string) string {
		method := [...]string{wire.CallTool, wire.GetPrompt, wire.ReadResource, wire.ReadResource}[kind]
		return a.router.Locate(wire.Call{Method: method, Caller: &caller, Params: wire.Fields(wire.Field(wire.NameMember(method), wire.Quote(name)))})
	}
	return lists, true
}
