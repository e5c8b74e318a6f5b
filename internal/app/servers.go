package app

import (
	"context"
	"crypto/tls"
	"reflect"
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
	byName  map[string]server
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
	s, found := g.byName[name]
	return s, found
}

// prepare starts the servers that are new or changed, and keeps the others with their connections.
func (a *App) prepare(c *config.Config, readyBy time.Time) *generation {
	next := &generation{config: c, byName: map[string]server{}}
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
		next.byName[entry.Name] = server{entry, running.source}
		next.servers = append(next.servers, next.byName[entry.Name])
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
