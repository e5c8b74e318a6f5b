package app

import (
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/console"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func (a *App) consoleRecords() console.Records {
	trail := a.readers
	return console.Records{
		Each: trail.Each, Tree: trail.Tree, Verify: trail.Verify, Go: trail.spawn, Record: a.journal.Record,
		Store: a.store, Accounts: a.accounts,
		Linkable: func(who wire.Identity) (servers []config.Server) {
			for _, s := range a.current.Load().servers {
				if a.linkable(s.Server, who) {
					servers = append(servers, s.Server)
				}
			}
			return servers
		},
	}
}

// linkable reports whether a user may see a server, and link an account of their own on it.
func (a *App) linkable(s config.Server, who wire.Identity) bool {
	return s.OAuth.PerUser && a.router.Exists(&wire.Caller{Groups: who.Groups, Profile: who.Profile, Only: s.Name})
}
