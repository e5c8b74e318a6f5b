package app

import (
	"context"
	"crypto/tls"
	"reflect"
	"slices"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/openapi"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/router"
	"github.com/patchbay-mcp/patchbay/upstream"
)

// generation is one config and the servers that run for it.
type generation struct {
	config  *config.Config
	servers []server
	// certificate is the listener's, if it has one.
	certificate *tls.Certificate
}

type server struct {
	config.Server
	source source
}

// source is an *upstream.Server, an *upstream.Personal or an *openapi.Server.
type source interface {
	wire.Source
	Tried() <-chan struct{}
	Status() upstream.Status
	SetLimits(upstream.Limits)
	Drain(context.Context)
	Close()
}

func (g *generation) find(name string) (server, bool) {
	if i := slices.IndexFunc(g.servers, func(s server) bool { return s.Name == name }); i >= 0 {
		return g.servers[i], true
	}
	return server{}, false
}

// prepare starts the servers that are new or changed, and keeps the others with their connections.
func (a *App) prepare(c *config.Config, readyBy time.Time) *generation {
	next := &generation{config: c}
	if pair, err := tls.X509KeyPair([]byte(c.TLS.Cert), []byte(c.TLS.Key)); err == nil {
		next.certificate = &pair
	}
	for _, entry := range c.Servers {
		running, found := a.current.Load().find(entry.Name)
		if !found || !reflect.DeepEqual(upstreamConfig(running.Server), upstreamConfig(entry)) || !reflect.DeepEqual(running.OAuth, entry.OAuth) ||
			running.OpenAPI != entry.OpenAPI {
			running.source = a.startServer(entry, running.source, upstream.Options{
				Version: a.version, Limits: upstreamLimits(c), ReadyBy: readyBy, Asides: a.router, Log: a.log.Logger, Mask: a.log.Mask,
				Listed:  a.noteListed,
				Sees:    func(caller *wire.Caller) bool { return a.router.Sees(caller, entry.Name) },
				Changed: func(what string, cause error) { a.serverChanged(entry.Name, what, cause) },
			})
		}
		next.servers = append(next.servers, server{entry, running.source})
	}
	return next
}

func (a *App) startServer(entry config.Server, former source, options upstream.Options) source {
	credentials := func(caller *wire.Caller) (upstream.Credentials, error) { return a.credentials(entry, caller) }
	if entry.IsAPI() {
		own := openapi.Options{Options: options}
		if own.Replaces, _ = former.(*openapi.Server); entry.Personal() {
			own.Credentials = credentials
		}
		if !entry.OAuth.Personal() {
			own.Account = a.sharedAccount(entry)
		}
		return openapi.Start(apiConfig(entry), own)
	}
	if entry.Personal() {
		return upstream.StartPersonal(upstreamConfig(entry), options, credentials)
	}
	options.Former, _ = former.(*upstream.Server)
	options.Account = a.sharedAccount(entry)
	return upstream.Start(upstreamConfig(entry), options)
}

// swap puts a generation in service, and stops what it has no use for once that is idle.
func (a *App) swap(next *generation) {
	routes := make([]router.Server, len(next.servers))
	for i, s := range next.servers {
		s.source.SetLimits(upstreamLimits(next.config))
		routes[i] = router.Server{
			Name: s.Name, Namespace: s.Namespace, Source: s.source, Groups: s.Groups, Personal: s.Personal(),
			Tools: router.Filter(s.Tools), Rename: s.Rename, Describe: s.Describe,
			RefuseURLs: func() bool {
				return !s.SharedURLElicitation && sharesCredential(next.config, s.Server, s.URL != "" && a.accounts.Linked(s.Server, ""))
			},
		}
	}
	profiles := map[string]router.Profile{}
	for name, p := range next.config.Profiles {
		profiles[name] = router.Profile{Groups: p.Groups, Servers: p.Servers, Tools: router.Filter(p.Tools)}
	}
	a.router.Update(router.Config{Servers: routes, Profiles: profiles, MaxNameLength: next.config.Names.MaxLength})
	defer a.noteListed()
	for _, old := range a.current.Swap(next).servers {
		if kept, _ := next.find(old.Name); kept.source != old.source {
			a.work.Go(func() { a.retire(old.source) })
		}
	}
}

func (a *App) retire(source source) {
	// A call that was routed just before the swap has yet to arrive.
	select {
	case <-time.After(500 * time.Millisecond):
	case <-a.ctx.Done():
	}
	source.Drain(a.ctx)
	source.Close()
}

// AwaitServers returns when every server has been tried, or ctx ends.
func (a *App) AwaitServers(ctx context.Context) {
	for _, s := range a.current.Load().servers {
		select {
		case <-s.source.Tried():
		case <-ctx.Done():
		}
	}
}

// Starting returns the servers that have not been tried yet.
func (a *App) Starting() (servers []config.Server) {
	for _, s := range a.current.Load().servers {
		select {
		case <-s.source.Tried():
		default:
			servers = append(servers, s.Server)
		}
	}
	return servers
}

// ServerState is one server at one moment.
type ServerState struct {
	Name string
	upstream.Status
	// Counts is what a host that declares no capabilities would be shown, by kind.
	Counts [wire.Instructions]int
	// Hidden counts the tools that it lists and that such a host is not shown.
	Hidden int
}

// onlooker sees every server, and is nobody for whom a personal one would start.
func onlooker(only, version string) *wire.Caller {
	return &wire.Caller{Operator: true, Anonymous: true, Only: only, Version: version}
}

// CountTools is the length of a profile's list, or for "" of the full one, without personal servers' tools.
func (a *App) CountTools(ctx context.Context, profile string) (count int) {
	caller := onlooker("", wire.Modern)
	caller.Profile = profile
	tools, _ := a.search.Wrap(a.router).List(ctx, caller, wire.Tools, wire.Known)
	if tools == nil {
		return 0
	}
	for _, tool := range tools.Items {
		if tool.VisibleTo("model") {
			count++
		}
	}
	return count
}

// Servers reports on each server, in the config's order. It does not wait.
func (a *App) Servers() []ServerState {
	// Clashes between servers are logged when the merged lists are built.
	ended, end := context.WithCancel(a.ctx)
	end()
	for kind := range wire.Instructions {
		_, _ = a.router.List(ended, onlooker("", wire.LatestLegacy), kind, wire.Known)
	}
	var states []ServerState
	for _, s := range a.current.Load().servers {
		state := ServerState{Name: s.Name, Status: s.source.Status()}
		caller := onlooker(s.Name, state.Protocol)
		for kind := range state.Counts {
			if !state.Up {
				break
			}
			if listing, err := a.router.List(a.ctx, caller, wire.Kind(kind), wire.Known); err == nil {
				state.Counts[kind] = len(listing.Items)
			}
		}
		if state.Up && !state.Personal {
			if own, err := s.source.List(a.ctx, caller, wire.Tools, wire.Known); err == nil {
				state.Hidden = max(0, len(own.Items)-state.Counts[wire.Tools])
			}
		}
		states = append(states, state)
	}
	return states
}
