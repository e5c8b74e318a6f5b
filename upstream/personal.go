package upstream

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Credentials are what one user's connections to a server have that another's do not.
type Credentials struct {
	Env, Headers map[string]string
	Account      wire.Account
}

// Personal is a server that each user reaches as themselves. It is a
// wire.Source. Each user has a Server of their own, so they share no connection, list or failure.
type Personal struct {
	config      Config
	options     Options
	credentials func(*wire.Caller) (Credentials, error)
	linkTools   *wire.Listing
	stop        context.CancelFunc
	work        sync.WaitGroup
	tried       chan struct{}

	*family
	users  map[string]*user // by owner
	closed bool
}

type user struct {
	// servers has more than one if the user's credentials differ, as two keys' groups may.
	servers  []*Server
	watchers map[*watcher]struct{}
	used     time.Time
}

// StartPersonal connects to nothing until a user comes. credentials may return a *wire.Unlinked.
func StartPersonal(config Config, options Options, credentials func(*wire.Caller) (Credentials, error)) *Personal {
	p := &Personal{config: config, options: options, credentials: credentials, family: newFamily(), users: map[string]*user{}, tried: make(chan struct{})}
	close(p.tried)
	p.linkTools = wire.LinkTools(config.Name)
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	p.work.Go(func() {
		for pause(ctx, time.Second) {
			p.dismissIdle()
		}
	})
	return p
}

// userOf is called with mu held.
func (p *Personal) userOf(caller *wire.Caller) *user {
	u := p.users[caller.Owner()]
	if u == nil {
		u = &user{watchers: map[*watcher]struct{}{}}
		p.users[caller.Owner()] = u
	}
	u.used = time.Now()
	return u
}

// serverOf starts the caller's server if need be.
func (p *Personal) serverOf(caller *wire.Caller) (*Server, error) {
	if caller.Anonymous {
		return nil, wire.Denyf("server %q acts as its user, and this caller has not signed in", p.config.Name)
	}
	own, err := p.credentials(caller)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, wire.Failf("server %q is no longer configured", p.config.Name)
	}
	u := p.userOf(caller)
	for _, s := range u.servers {
		if maps.Equal(s.config.Env, own.Env) && maps.Equal(s.config.Headers, own.Headers) {
			return s, nil
		}
	}
	config, options := p.config, p.options
	config.Env, config.Headers = own.Env, own.Headers
	options.Account, options.ReadyBy, options.Log = own.Account, time.Now().Add(openingWait), options.Log.With("user", caller.User)
	s := newServer(config, options, p.family)
	s.watchers, u.servers = u.watchers, append(u.servers, s)
	s.begin()
	return s, nil
}

// Handle sends a call as its user.
func (p *Personal) Handle(ctx context.Context, call *wire.Call) (wire.Object, error) {
	s, err := p.serverOf(call.Caller)
	if err != nil {
		return nil, err
	}
	return s.Handle(ctx, call)
}

// List gives a user who has not linked their account one tool, with which to do that.
func (p *Personal) List(ctx context.Context, caller *wire.Caller, kind wire.Kind, freshness wire.Freshness) (*wire.Listing, error) {
	s, err := p.serverOf(caller)
	if is[*wire.Unlinked](err) && kind == wire.Tools && freshness != wire.Needed {
		return p.linkTools, nil
	} else if err != nil {
		return nil, err
	}
	return s.List(ctx, caller, kind, freshness)
}

// Watch follows lists also for a user who has no server yet.
func (p *Personal) Watch(ctx context.Context, caller *wire.Caller, filter wire.Filter, notify func(wire.Notification)) error {
	if slices.Contains(filter.Lists[:], true) && !caller.Anonymous {
		p.mu.Lock()
		p.watch(ctx, p.userOf(caller).watchers, &watcher{caller, filter.Lists, notify})
		p.mu.Unlock()
	}
	if filter.Lists = [wire.Instructions]bool{}; len(filter.URIs)+len(filter.Tasks) == 0 {
		return nil
	}
	s, err := p.serverOf(caller)
	if err != nil {
		return err
	}
	return s.Watch(ctx, caller, filter, notify)
}

// Tell passes on a host's notification.
func (p *Personal) Tell(caller *wire.Caller, n wire.Notification) {
	if s, err := p.serverOf(caller); err == nil {
		s.Tell(caller, n)
	}
}

// Renew is for a user whose account was linked, changed or removed.
func (p *Personal) Renew(owner string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	u := p.users[owner]
	if u == nil {
		return
	}
	// It may be another account, which must see nothing of the former one's.
	p.dismiss(u)
	for w := range u.watchers {
		w.tell(everyKind)
	}
}

// dismiss ends a user's servers once their calls have.
func (p *Personal) dismiss(u *user) {
	for _, s := range u.servers {
		s.watchers = nil
		if !p.closed {
			p.work.Go(func() { s.Drain(s.ctx); s.Close() })
		}
	}
	u.servers = nil
}

func (p *Personal) dismissIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for owner, u := range p.users {
		if len(u.watchers) == 0 && time.Since(u.used) > p.config.IdleTimeout && !slices.ContainsFunc(u.servers, (*Server).inUse) {
			p.dismiss(u)
			delete(p.users, owner)
		}
	}
}

func (s *Server) inUse() bool {
	for _, c := range s.byID {
		if !c.expendable() {
			return true
		}
	}
	return len(s.orphans) > 0
}

// Tried is closed from the start.
func (p *Personal) Tried() <-chan struct{} { return p.tried }

// Status counts all users' connections.
func (p *Personal) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := Status{Up: true, Personal: true, Connections: p.living}
	for s := range p.members {
		if last := status.LastError; s.incident != nil && (last == nil || s.incident.Time.After(last.Time)) {
			status.LastError = s.incident
		}
	}
	return status
}

// SetLimits applies to what begins from now on.
func (p *Personal) SetLimits(limits Limits) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.options.Limits = limits
	for s := range p.members {
		s.SetLimits(limits)
	}
}

// seal lets no more servers start, and returns those that run.
func (p *Personal) seal() []*Server {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	return slices.Collect(maps.Keys(p.members))
}

// Drain waits until no call is in flight, or ctx ends.
func (p *Personal) Drain(ctx context.Context) {
	for _, s := range p.seal() {
		s.Drain(ctx)
	}
}

// Close closes every user's server.
func (p *Personal) Close() {
	p.stop()
	for _, s := range p.seal() {
		p.work.Go(s.Close)
	}
	p.work.Wait()
}
