package app

import (
	"maps"
	"net"
	"net/http"
	"reflect"
	"slices"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/telemetry"
)

// The functions here tell the trail and the metrics what is no call.

func (a *App) record(e audit.Event) {
	_ = a.journal.Record(e) // the journal logs its own trouble, and these cannot be refused
}

func (a *App) refused(r *http.Request, cause error) {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	a.record(audit.Event{
		Method: "auth/refuse", Name: r.URL.Path, Err: wire.Denyf("%v", cause), Unbidden: true,
		Details: wire.Fields(wire.Field("address", wire.Quote(address))).JSON(),
	})
}

func (a *App) serverChanged(name, what string, cause error) {
	if what == "lost" {
		a.meters.Restarted(name)
	}
	a.record(audit.Event{Method: "server/" + what, Server: name, Err: cause})
}

// recordReload names what changed, but no value, since any may be a secret.
func (a *App) recordReload(former, next *config.Config) {
	var added, changed, sections []string
	removed := map[string]config.Server{}
	for _, s := range former.Servers {
		removed[s.Name] = s
	}
	for _, s := range next.Servers {
		if old, found := removed[s.Name]; !found {
			added = append(added, s.Name)
		} else if !reflect.DeepEqual(old, s) {
			changed = append(changed, s.Name)
		}
		delete(removed, s.Name)
	}
	for section, part := range configSections {
		if !reflect.DeepEqual(part(former), part(next)) {
			sections = append(sections, section)
		}
	}
	list := func(name string, names []string) wire.Member {
		if slices.Sort(names); len(names) == 0 {
			return wire.Member{}
		}
		return wire.Field(name, wire.Strings(names))
	}
	details := wire.Fields(list("added", added), list("changed", changed), list("removed", slices.Collect(maps.Keys(removed))), list("settings", sections))
	a.record(audit.Event{Method: "config/reload", Name: next.Path, Details: details.Filled()})
}

var configSections = map[string]func(*config.Config) any{
	"public_url":      func(c *config.Config) any { return c.PublicURL },
	"auth":            func(c *config.Config) any { return c.Auth },
	"profiles":        func(c *config.Config) any { return c.Profiles },
	"tls":             func(c *config.Config) any { return c.TLS },
	"allowed_origins": func(c *config.Config) any { return c.AllowedOrigins },
	"policy":          func(c *config.Config) any { return c.Policy },
	"approvals":       func(c *config.Config) any { return c.Approvals },
	"pinning":         func(c *config.Config) any { return c.Pinning },
	"plugins":         func(c *config.Config) any { return c.Plugins },
	"cluster":         func(c *config.Config) any { return c.Cluster },
	"names":           func(c *config.Config) any { return c.Names },
	"limits":          func(c *config.Config) any { return c.Limits },
	"audit":           func(c *config.Config) any { return c.Audit },
}

func (a *App) state() telemetry.State {
	g := a.current.Load()
	if g == nil {
		return telemetry.State{} // the app is still being put together
	}
	load := a.proxy.Load()
	state := telemetry.State{Sessions: load.Sessions, Calls: load.Calls, Parked: load.Parked, SinkLag: a.sinks.lag()}
	for _, s := range g.servers {
		status := s.source.Status()
		state.Servers = append(state.Servers, telemetry.ServerState{Name: s.Name, Up: status.Up, Process: s.Command != "", Connections: status.Connections})
	}
	return state
}
