package proxy

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// legacyRequest is a session's request while it runs. It is its call's wire.Host.
type legacyRequest struct {
	*request
	session   *session
	cancel    context.CancelFunc
	cancelled atomic.Bool

	mu       sync.Mutex
	answered bool
	progress progress
}

// begin registers a request, so that a cancellation that follows it finds it.
// The function that it returns runs it, and gives the answer, or none if the host cancelled it.
func (s *session) begin(req *request) func() wire.Encoded {
	// A dropped connection does not cancel a legacy request, so this is the session's context.
	ctx, cancel := context.WithCancel(s.ctx)
	r := &legacyRequest{request: req, session: s, cancel: cancel}
	s.mu.Lock()
	s.requests[req.ID] = append(s.requests[req.ID], r)
	s.mu.Unlock()
	return func() wire.Encoded {
		defer cancel()
		result, err := s.serve(ctx, r)
		r.mu.Lock()
		r.answered = wire.CreatedTask(result) == nil
		r.mu.Unlock()

		s.mu.Lock()
		if s.requests[req.ID] = slices.DeleteFunc(s.requests[req.ID], func(other *legacyRequest) bool { return other == r }); len(s.requests[req.ID]) == 0 {
			delete(s.requests, req.ID)
		}
		s.mu.Unlock()
		if r.cancelled.Load() {
			return wire.Encoded{}
		}
		if errors.Is(err, context.Canceled) {
			err = wire.Errorf(wire.InternalError, "the session ended before the request did; it may have run")
		}
		return wire.Reply(req.ID, result, err).Pieces()
	}
}

func (s *session) serve(ctx context.Context, r *legacyRequest) (wire.Object, error) {
	if isCall(r.Method, s.caller.Version) {
		result, err := s.call(ctx, r)
		return wire.Settle(r.Method, result, err)
	}
	if kind, ok := wire.ListedBy(r.Method); ok {
		return s.proxy.list(ctx, s.caller, kind, r.Params)
	}
	switch r.Method {
	case wire.Ping:
		return wire.Object{}, nil
	case wire.SetLevel:
		level := wire.ParseLevel(r.Params.Get("level"))
		if level == 0 {
			return nil, wire.Errorf(wire.InvalidParams, "level must be debug, info, notice, warning, error, critical, alert or emergency")
		}
		s.level.Store(int32(level))
		s.proxy.options.Source.Tell(s.caller, wire.Notification{Method: r.Method, Params: r.Params})
		return wire.Object{}, nil
	case wire.Subscribe, wire.Unsubscribe:
		uri := r.Params.Get("uri").Text()
		if uri == "" {
			return nil, wire.Errorf(wire.InvalidParams, "%s needs uri, a string", r.Method)
		}
		if r.Method == wire.Unsubscribe {
			s.unsubscribe(uri)
			return wire.Object{}, nil
		}
		return wire.Object{}, s.subscribe(ctx, strings.Clone(uri))
	case wire.Initialize:
		return nil, invalid("the session is already initialized")
	}
	return nil, unknownMethod(r.Method)
}

func (s *session) call(ctx context.Context, r *legacyRequest) (wire.Object, error) {
	call := r.newCall(s.caller)
	if err := s.proxy.admitCall(call); err != nil {
		return s.proxy.turnAway(ctx, call, err)
	}
	defer s.proxy.calls.leave(s.caller.Account())
	call.Host, call.LogLevel = r, s.logLevel()
	result, tool, err := s.proxy.loop(ctx, call, r.nextRound)
	if wire.Code(err) == wire.MissingCapability {
		return nil, wire.Failf("%v", err) // this era has no such code
	} else if err != nil {
		return nil, err
	}
	return resultFor(s.caller.Version, r.Method, tool, result), nil
}

func (s *session) subscribe(ctx context.Context, uri string) error {
	s.mu.Lock()
	if former := s.subscriptions[uri]; former != nil {
		defer former() // once the new one holds, so that nothing is missed between
	} else if limit := s.proxy.limits().Subscriptions; len(s.subscriptions) >= limit {
		s.mu.Unlock()
		return errSubscriptions(limit)
	}
	watching, stop := context.WithCancel(s.ctx)
	s.subscriptions[uri] = stop
	s.mu.Unlock()
	defer context.AfterFunc(ctx, func() { s.unsubscribe(uri) })()
	err := s.proxy.options.Source.Watch(watching, s.caller, wire.Filter{URIs: []string{uri}}, s.Notify)
	if err != nil {
		s.unsubscribe(uri)
	}
	return err
}

func errSubscriptions(limit int) error {
	return wire.Errorf(wire.InvalidParams, "a host may follow at most %d resources and tasks, which is limits.subscriptions", limit)
}

func (s *session) unsubscribe(uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stop := s.subscriptions[uri]; stop != nil {
		stop()
		delete(s.subscriptions, uri)
	}
}

// Notify sends no progress after the result, unless that was a task: some hosts disconnect over it.
func (r *legacyRequest) Notify(n wire.Notification) {
	if n.Method != wire.Progress {
		r.session.notify(n, r.out)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if n, wanted := r.withToken(n); wanted && !r.answered && !r.cancelled.Load() && r.progress.carry(&n) {
		if r.Params.Get("task").Given() {
			r.session.notify(n, r.out)
		} else {
			r.out.send(wire.Message{Method: n.Method, Params: n.Params})
		}
	}
}

func (r *legacyRequest) nextRound() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.floor, r.progress.shift = r.progress.last, 0
}

// Ask uses the request's own stream, since some hosts open no other.
func (r *legacyRequest) Ask(ctx context.Context, q wire.Question) (wire.Object, error) {
	return r.session.ask(ctx, q, r.out)
}
