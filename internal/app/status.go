package app

import (
	"context"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/upstream"
)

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

// State is up, down, starting or per-user.
func (s ServerState) State() string {
	switch {
	case s.Personal:
		return "per-user"
	case s.Up:
		return "up"
	case s.Err == nil:
		return "starting"
	}
	return "down"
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
