package router

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// settle is how long change notices gather before the lists are compared.
const settle = 20 * time.Millisecond

// watcher is one Watch, spread over the servers that it concerns.
type watcher struct {
	router *Router
	ctx    context.Context
	stop   context.CancelFunc
	caller *wire.Caller
	filter wire.Filter
	notify func(wire.Notification)

	attaching sync.Mutex
	detach    context.CancelFunc
	promised  bool // the host has been told that the watch holds

	mu      sync.Mutex
	changed [wire.Instructions]bool
	polls   []string // tasks that have news
	running bool

	sums [wire.Instructions]uint64 // of the lists that the host knows; whoever is running owns it
}

// Watch follows the filter on every server, also across reloads. If some of
// its URIs or tasks cannot be followed, the error is a *wire.Unwatched, and the rest are.
func (r *Router) Watch(ctx context.Context, caller *wire.Caller, filter wire.Filter, notify func(wire.Notification)) error {
	w := &watcher{router: r, caller: caller, filter: filter, notify: notify, running: true}
	w.ctx, w.stop = context.WithCancel(ctx)
	r.mu.Lock()
	r.watchers[w] = struct{}{}
	r.mu.Unlock()
	context.AfterFunc(w.ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.watchers, w)
	})

	err := w.attach()
	for kind, wanted := range filter.Lists {
		if wanted {
			w.sums[kind] = w.sum(wire.Kind(kind), wire.Known)
		}
	}
	w.update(func() { w.running = false })
	return err
}

// follow moves the watcher to the servers of a new config.
func (w *watcher) follow() {
	w.update(func() { w.changed = w.filter.Lists })
	_ = w.attach() // the servers keep trying
	w.update(func() { w.changed = w.filter.Lists })
}

// attach watches the current servers, and then lets go of the former ones, so that a subscription never lapses.
func (w *watcher) attach() error {
	w.attaching.Lock()
	defer w.attaching.Unlock()
	defer func() { w.promised = true }()
	ctx, detach := context.WithCancel(w.ctx)
	if former := w.detach; former != nil {
		defer former()
	}
	w.detach = detach

	s := w.router.table.Load().scope(w.caller)
	if slices.Contains(w.filter.Lists[:], true) {
		for _, route := range s.routes {
			_ = route.Source.Watch(ctx, w.caller, wire.Filter{Lists: w.filter.Lists}, w.listChanged) // lists alone need no connection, and cannot fail
		}
	}

	var missed wire.Unwatched
	var mu sync.Mutex
	var watching sync.WaitGroup
	each := func(name string, watch func(context.Context, *scope, string) error) {
		watching.Go(func() {
			if err := watch(ctx, s, name); err != nil {
				mu.Lock()
				defer mu.Unlock()
				missed.Names, missed.Cause = append(missed.Names, name), err
			}
		})
	}
	for _, uri := range w.filter.URIs {
		each(uri, w.watchURI)
	}
	for _, task := range w.filter.Tasks {
		each(task.ID, w.watchTask)
	}
	if watching.Wait(); missed.Cause != nil {
		return &missed
	}
	return nil
}

func (w *watcher) watchURI(ctx context.Context, s *scope, public string) error {
	route, own, err := s.findURI(ctx, w.caller, public)
	if err == nil && w.router.admit != nil {
		err = w.router.admit(w.caller, route.Name, own)
	}
	if err != nil {
		return err
	}
	return route.Source.Watch(ctx, w.caller, wire.Filter{URIs: []string{own}, Patient: w.promised}, func(n wire.Notification) {
		// The notice may be of a part of the resource.
		if uri := n.Params.Get("uri").Text(); public != own {
			n.Params = n.Params.With("uri", wire.Quote(route.names.URI(uri)))
		}
		w.notify(n)
	})
}

// watchTask takes a server's notice as a cue to poll, so that the task's result and questions pass the steps.
func (w *watcher) watchTask(ctx context.Context, s *scope, public string) error {
	t, err := w.router.tasks.open(s, w.caller, public)
	if err != nil {
		return err
	}
	filter := wire.Filter{Tasks: []wire.Task{{ID: t.task.id, Connection: t.task.connection}}}
	return t.route.Source.Watch(ctx, w.caller, filter, func(wire.Notification) {
		w.update(func() {
			if !slices.Contains(w.polls, public) {
				w.polls = append(w.polls, public)
			}
		})
	})
}

func (w *watcher) listChanged(n wire.Notification) {
	w.update(func() {
		for kind, form := range wire.Forms {
			w.changed[kind] = w.changed[kind] || w.filter.Lists[kind] && form.Notice == n.Method
		}
	})
}

// update makes a change, and starts run if that leaves work to do.
func (w *watcher) update(change func()) {
	w.mu.Lock()
	change()
	start := !w.running && (len(w.polls) > 0 || slices.Contains(w.changed[:], true))
	w.running = w.running || start
	w.mu.Unlock()
	if start {
		w.router.mu.Lock()
		defer w.router.mu.Unlock()
		if !w.router.closed {
			w.router.work.Go(w.run)
		}
	}
}

func (w *watcher) run() {
	select {
	case <-w.ctx.Done():
		return
	case <-time.After(settle):
	}
	w.mu.Lock()
	changed, polls := w.changed, w.polls
	w.changed, w.polls = [wire.Instructions]bool{}, nil
	w.mu.Unlock()

	var notices []string
	for kind, form := range wire.Forms {
		if !changed[kind] {
			continue
		}
		if sum := w.sum(wire.Kind(kind), wire.Current); sum != w.sums[kind] && w.ctx.Err() == nil {
			w.sums[kind], notices = sum, append(notices, form.Notice)
		}
	}
	for _, method := range slices.Compact(notices) {
		w.notify(wire.Notification{Method: method})
	}
	for _, public := range polls {
		if state, err := w.router.tasks.poll(w.ctx, w.caller, wire.Absent{Err: wire.ErrUnreachable}, public); err == nil {
			w.notify(wire.Notification{Method: wire.TaskStatus, Params: state.Without("resultType", "_meta")})
		}
	}
	w.update(func() { w.running = false })
}

func (w *watcher) sum(kind wire.Kind, freshness wire.Freshness) uint64 {
	listing, err := w.router.List(w.ctx, w.caller, kind, freshness)
	if err != nil {
		return 0
	}
	if kind == wire.Tools && w.router.present != nil {
		listing = w.router.present(w.caller, listing)
	}
	return listing.Sum()
}
