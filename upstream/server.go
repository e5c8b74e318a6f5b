// Package upstream faces servers. It owns their transports, the detection of
// their era, the connections that hosts' calls share or do not share, the
// cached lists, and bringing a server back when it fails.
//
// It is no MCP client for other programs. They cannot list or call through a
// [Server], since calls, callers and results are types that are internal to this
// module, and that may change in any release.
package upstream

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Config describes one server. Exactly one of Command and URL is set.
type Config struct {
	Name string

	Command string
	Args    []string
	Env     map[string]string
	Cwd     string

	URL     string
	Headers map[string]string
	// CA is PEM certificates to trust beside the system's.
	CA string
	// Transport is "http", "sse" or "ws" for a URL, or empty to detect it.
	Transport string
	// Protocol is one revision, or empty to detect it.
	Protocol string

	// Isolation is "auto", "session", "user" or "shared".
	Isolation    string
	MaxProcesses int
	IdleTimeout  time.Duration
	// Timeout bounds a call's silence.
	Timeout time.Duration

	// HostRoots lets the server ask hosts for their roots. Otherwise it is told Folders, if any.
	HostRoots bool
	Folders   []string
}

// Limits bounds what one server and its callers may cost.
type Limits struct {
	MessageSize, Depth   int
	Calls, Connections   int
	ListPages, ListItems int
	// Rounds bounds the rounds in which a server asks only for roots.
	Rounds int
}

// Options are what a Server needs from the rest of the program.
type Options struct {
	// Version is the proxy's own.
	Version string
	Limits  Limits
	// ReadyBy is when lists stop waiting for the server's start.
	ReadyBy time.Time
	// Asides takes the questions that the server asks outside any call.
	Asides wire.Handler
	Log    *slog.Logger
	// Mask takes secrets out of the text of failures, which any user may see.
	Mask func(string) string
	// Sees says whether a host that has used the server may still hear from it outside a call.
	Sees func(*wire.Caller) bool
	// Changed hears of "down", "up" (after down) and "lost" (a connection or process). It must not call the Server.
	Changed func(what string, cause error)
	// Account gives the tokens for a server on the network. It may be nil.
	Account wire.Account
	// Listed is called each time the server has been met and listed. It must not wait.
	Listed func()
	// Former is the server that this one replaces, if any. Its lists stand until there are new ones.
	Former *Server
}

// Server is the proxy's side of one MCP server. It is a wire.Source.
type Server struct {
	config  Config
	options Options
	limits  atomic.Pointer[Limits]
	log     *slog.Logger
	client  *client // nil for a process
	ctx     context.Context
	stop    context.CancelCauseFunc
	work    sync.WaitGroup
	tried   chan struct{} // closed when the opening attempt has ended

	// The family's mu guards what follows, and the state of every connection and exchange.
	*family
	health
	pool
	catalog
	watchers map[*watcher]struct{}
	orphans  map[*subscription]struct{} // whose connection has ended
	calls    int
}

var errShutDown = errors.New("the proxy shut down before it answered, so the call may have run; limits.shutdown_grace is how long calls get")

// Start begins to connect, and returns at once.
func Start(config Config, options Options) *Server {
	s := newServer(config, options, newFamily())
	if options.Former != nil {
		s.inherit(options.Former)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begin()
	return s
}

func newServer(config Config, options Options, f *family) *Server {
	options.Former = nil // it must not be kept for ever
	s := &Server{
		family: f,
		config: config, options: options, log: options.Log.With("server", config.Name),
		tried: make(chan struct{}), pool: newPool(), catalog: newCatalog(),
		watchers: map[*watcher]struct{}{}, orphans: map[*subscription]struct{}{},
	}
	s.SetLimits(options.Limits)
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	if config.URL != "" {
		s.client = newClient(config, options)
	}
	return s
}

func (s *Server) begin() {
	s.members[s] = struct{}{}
	s.scout()
	s.work.Go(s.supervise)
}

// Renew has the server met anew, since its account has changed.
func (s *Server) Renew() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.byID {
		c.retire()
	}
	s.doubt(errors.New("its account has changed"))
	s.failures, s.retryAt, s.renewed = 0, time.Now(), true
	s.scout()
}

// SetLimits applies to what begins from now on.
func (s *Server) SetLimits(limits Limits) { s.limits.Store(&limits) }

// Tried is closed once the server has been reached and listed, or has failed.
func (s *Server) Tried() <-chan struct{} { return s.tried }

// Drain waits until no call is in flight, or ctx ends.
func (s *Server) Drain(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.calls > 0 && s.awaitChange(ctx) == nil {
	}
}

// Close fails the calls in flight, ends every connection and process, and waits for that.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop(errShutDown)
	delete(s.members, s)
	for _, c := range s.byID {
		c.close(errShutDown)
	}
	s.mu.Unlock()
	s.work.Wait()
	if s.client != nil {
		s.client.close()
	}
}

// spawn runs work that Close waits for. The caller holds mu.
func (s *Server) spawn(work func()) bool {
	if s.ctx.Err() != nil {
		return false
	}
	s.work.Go(work)
	return true
}

func (s *Server) messageSize() int { return s.limits.Load().MessageSize }

func (s *Server) isProcess() bool { return s.client == nil }

// failure words an error for a host. A server's own error, and a host's cancellation, stay as they are.
func (s *Server) failure(err error) error {
	_, worded := errors.AsType[*wire.Failure](err)
	if _, own := err.(*wire.Error); own || worded || errors.Is(err, context.Canceled) { //nolint:errorlint // a wrapped one answered another request
		return err
	}
	return wire.Failf("server %q: %s", s.config.Name, s.options.Mask(err.Error()))
}

// await waits for done without holding mu.
func (s *Server) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	default:
	}
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.ctx.Done():
		return errShutDown
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
