// Package router owns the merged catalog, the way from a public name to a
// server, and the chain of steps that every call passes. It knows no transport.
//
// Another program cannot route calls with it or add a step: calls, sources and steps
// are types that are internal to this module, and that may change in any release.
// To see or change calls, write a plugin with package plugin.
package router

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Options are what a Router is made with.
type Options struct {
	// Steps see every call before its name is resolved, outermost first.
	Steps []wire.Step
	// Guards follow, once the call has its server and that server's own name for its target.
	// What they ask the host is the proxy's own question, and has no server's prefix.
	Guards []wire.Step
	// Screens keep tools out of lists.
	Screens []wire.Screen
	// Present, if set, gives what a host is shown in place of its tools. Watchers hear when that changes.
	Present func(caller *wire.Caller, tools *wire.Listing) *wire.Listing
	// Watchable, if set, may refuse a subscription. uri is the server's own.
	Watchable func(caller *wire.Caller, server, uri string) error
	// Last see only the calls that go on to a server, as they are sent.
	Last []wire.Step
	// Key seals task ids.
	Key *seal.Key
	// Home, if set, names this replica in the ids of tasks that need one of its connections.
	Home func() string
	Log  *slog.Logger
}

// Router presents many sources as one.
type Router struct {
	log     *slog.Logger
	chain   wire.Handler
	table   atomic.Pointer[table]
	tasks   *tasks
	screens []wire.Screen
	present func(caller *wire.Caller, tools *wire.Listing) *wire.Listing
	admit   func(caller *wire.Caller, server, uri string) error

	mu       sync.Mutex
	watchers map[*watcher]struct{}
	closed   bool
	work     sync.WaitGroup
}

// New returns a router with no servers.
func New(options Options) *Router {
	r := &Router{log: options.Log, screens: options.Screens, present: options.Present, admit: options.Watchable, watchers: map[*watcher]struct{}{}}
	r.tasks = newTasks(options.Key, options.Home, r)
	r.table.Store(newTable(Config{}, r.log))

	steps := slices.Concat(
		options.Steps,
		[]wire.Step{linkAccounts, r.resolve},
		options.Guards,
		[]wire.Step{r.borders, r.tasks.step, r.links},
		options.Last,
	)
	r.chain = wire.HandlerFunc(forward)
	for _, step := range slices.Backward(steps) {
		r.chain = step(r.chain)
	}
	return r
}

// Update replaces the servers. Calls in flight finish with the ones they
// began with, and watchers hear of the lists that change.
func (r *Router) Update(config Config) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.table.Store(newTable(config, r.log))
	for w := range r.watchers {
		r.work.Go(w.follow)
	}
}

// Rescreen tells watchers of the lists that have changed because a screen has changed its mind.
func (r *Router) Rescreen() {
	r.mu.Lock()
	watchers := slices.Collect(maps.Keys(r.watchers))
	r.mu.Unlock()
	for _, w := range watchers {
		w.listChanged(wire.Notification{Method: wire.Forms[wire.Tools].Notice})
	}
}

// Exists reports whether the caller's profile, and its one server if it has one, are there for it.
func (r *Router) Exists(caller *wire.Caller) bool {
	t := r.table.Load()
	profile, known := t.config.Profiles[caller.Profile]
	return (caller.Profile == "" || known && inGroups(caller, profile.Groups)) && (caller.Only == "" || len(t.scope(caller).routes) > 0)
}

// Sees reports whether a server is there for a caller.
func (r *Router) Sees(caller *wire.Caller, server string) bool {
	return r.table.Load().scope(caller).byName[server] != nil
}

// TaskHome returns the Options.Home that a caller's task id was made with, or "".
func (r *Router) TaskHome(caller *wire.Caller, id string) string {
	if ref := r.tasks.unseal(caller, id); ref != nil {
		return ref.home
	}
	return ""
}

// Locate returns the server that a call would go to, or "". It waits for none, and leaves the call as it is.
func (r *Router) Locate(call wire.Call) string {
	ended, end := context.WithCancel(context.Background())
	end()
	_, _ = r.locate(ended, &call)
	return call.Server
}

// Handle runs a call through the chain.
func (r *Router) Handle(ctx context.Context, call *wire.Call) (wire.Object, error) {
	return r.chain.Handle(ctx, call)
}

// Tell passes a host's notification to the servers that it may see.
func (r *Router) Tell(caller *wire.Caller, n wire.Notification) {
	for _, route := range r.table.Load().scope(caller).routes {
		route.Source.Tell(caller, n)
	}
}

// Close ends every watch.
func (r *Router) Close() {
	r.mu.Lock()
	r.closed = true
	for w := range r.watchers {
		w.stop()
	}
	r.mu.Unlock()
	r.work.Wait()
}

// forward is the chain's end.
func forward(ctx context.Context, call *wire.Call) (wire.Object, error) {
	if call.Aside != nil {
		return call.Host.Ask(ctx, *call.Aside)
	}
	if call.Forwarding != nil {
		if err := call.Forwarding(call); err != nil {
			return nil, err
		}
	}
	return targetOf(ctx).route.Source.Handle(ctx, call)
}
