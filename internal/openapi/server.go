// Package openapi owns servers that are REST APIs: the tools that an OpenAPI
// document describes, and the HTTP requests that their calls become.
package openapi

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/upstream"
)

// Config describes one API. Exactly one of DocumentFile and DocumentURL is set.
type Config struct {
	Name                      string
	DocumentFile, DocumentURL string
	// BaseURL is empty for the document's own.
	BaseURL string
	// Headers are all that are configured, and SharedHeaders those that are the same for every user.
	Headers, SharedHeaders map[string]string
	CA                     string
	Timeout                time.Duration
}

// Options are what a Server needs from the rest of the program.
type Options struct {
	// Options mean what they do for an MCP server. Asides, Sees and Former are not used.
	upstream.Options
	// Credentials is set if each user reaches the API as themselves. It may return a *wire.Unlinked.
	Credentials func(*wire.Caller) (upstream.Credentials, error)
	// Replaces is the server before this one, if any. Its tools are listed until there are new ones.
	Replaces *Server
}

// Server is one REST API. It is a wire.Source.
type Server struct {
	config    Config
	options   Options
	limits    atomic.Pointer[upstream.Limits]
	log       *slog.Logger
	transport *http.Transport
	linkTools *wire.Listing
	ctx       context.Context
	stop      context.CancelFunc
	work      sync.WaitGroup
	tried     chan struct{}
	renewed   chan struct{}

	mu sync.Mutex
	// catalog is nil until the document has been read. Until then, listing may be the former server's.
	catalog  *catalog
	listing  *wire.Listing
	trouble  error
	incident *upstream.Incident
	startup  time.Duration
	watchers map[*watcher]struct{}
	calls    int
	idle     chan struct{} // closed when calls next comes to zero
}

type watcher struct {
	owner  string
	notify func(wire.Notification)
}

var errShutDown = errors.New("the proxy shut down before it answered; limits.shutdown_grace is how long calls get")

// Start begins to read the document, and returns at once.
func Start(config Config, options Options) *Server {
	s := &Server{
		config: config, options: options, log: options.Log.With("server", config.Name), transport: newTransport(config.CA),
		tried: make(chan struct{}), renewed: make(chan struct{}, 1), watchers: map[*watcher]struct{}{},
	}
	if former := options.Replaces; former != nil {
		former.mu.Lock()
		s.listing, s.options.Replaces = former.listing, nil
		former.mu.Unlock()
	}
	s.linkTools = wire.LinkTools(config.Name)
	s.SetLimits(options.Limits)
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.work.Go(s.follow)
	return s
}

func (s *Server) credentials(caller *wire.Caller) (upstream.Credentials, error) {
	switch {
	case s.options.Credentials == nil:
		return upstream.Credentials{Headers: s.config.Headers, Account: s.options.Account}, nil
	case caller.Anonymous:
		return upstream.Credentials{}, wire.Denyf("server %q acts as its user, and this caller has not signed in", s.config.Name)
	}
	return s.options.Credentials(caller)
}

func (s *Server) awaitDocument(ctx context.Context, patience time.Duration) {
	select {
	case <-s.tried:
	case <-ctx.Done():
	case <-time.After(patience):
	}
}

// unready is called with mu held.
func (s *Server) unready() error {
	if s.trouble != nil {
		return wire.Failf("server %q: %v", s.config.Name, s.trouble)
	}
	return wire.Failf("server %q: its OpenAPI document has not been read yet; try again shortly", s.config.Name)
}

// nothing is the list of every kind but tools.
var nothing = &wire.Listing{}

// List gives a user who has not linked their account one tool, with which to do that.
func (s *Server) List(ctx context.Context, caller *wire.Caller, kind wire.Kind, freshness wire.Freshness) (*wire.Listing, error) {
	if kind != wire.Tools {
		return nothing, nil
	}
	_, err := s.credentials(caller)
	if _, unlinked := errors.AsType[*wire.Unlinked](err); unlinked && freshness != wire.Needed {
		return s.linkTools, nil
	} else if err != nil {
		return nil, err
	}
	patience := time.Until(s.options.ReadyBy)
	if freshness == wire.Needed {
		patience = s.config.Timeout
	}
	s.awaitDocument(ctx, patience)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listing == nil || s.catalog == nil && freshness == wire.Needed {
		return nil, s.unready()
	}
	return s.listing, nil
}

// Watch follows the list of tools, which is all that there is.
func (s *Server) Watch(ctx context.Context, caller *wire.Caller, filter wire.Filter, notify func(wire.Notification)) error {
	if len(filter.URIs)+len(filter.Tasks) > 0 {
		return wire.Errorf(wire.InvalidParams, "server %q is a REST API, which has no resources or tasks", s.config.Name)
	} else if !filter.Lists[wire.Tools] {
		return nil
	}
	w := &watcher{caller.Owner(), notify}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[w] = struct{}{}
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, w)
	})
	return nil
}

// announce tells one owner's hosts, or with "" all, that the tools have changed. The caller holds mu.
func (s *Server) announce(owner string) {
	for w := range s.watchers {
		if owner == "" || w.owner == owner {
			w.notify(wire.Notification{Method: wire.Forms[wire.Tools].Notice})
		}
	}
}

// Tell drops the notification, since an API has no way to hear it.
func (s *Server) Tell(*wire.Caller, wire.Notification) {}

// Renew is for an account that was linked, changed or removed. The shared one's owner is "".
func (s *Server) Renew(owner string) {
	if owner == "" {
		select {
		case s.renewed <- struct{}{}:
		default:
		}
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announce(owner)
}

// Status is the document's. An API that does not answer shows in its calls.
func (s *Server) Status() upstream.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.catalog == nil {
		return upstream.Status{Err: s.trouble, LastError: s.incident}
	}
	return upstream.Status{
		Up: true, Transport: "openapi", Protocol: s.catalog.version, Personal: s.options.Credentials != nil,
		Startup: s.startup, LastError: s.incident, LeftOut: s.catalog.leftOut,
	}
}

// SetLimits applies to what begins from now on.
func (s *Server) SetLimits(limits upstream.Limits) { s.limits.Store(&limits) }

// Tried is closed once the document has been read, or that has failed.
func (s *Server) Tried() <-chan struct{} { return s.tried }

// Drain waits until no call is in flight, or ctx ends.
func (s *Server) Drain(ctx context.Context) {
	s.mu.Lock()
	calls, idle := s.calls, s.idle
	s.mu.Unlock()
	if calls > 0 {
		select {
		case <-idle:
		case <-ctx.Done():
		}
	}
}

// Close fails the calls in flight, and waits for that.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.Drain(context.Background())
	s.work.Wait()
	s.transport.CloseIdleConnections()
}
