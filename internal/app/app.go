// Package app is the one place where the parts are wired together, started, reconfigured and stopped.
package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/auth"
	"github.com/patchbay-mcp/patchbay/internal/cluster"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/console"
	"github.com/patchbay-mcp/patchbay/proxy"
	"github.com/patchbay-mcp/patchbay/router"
	"github.com/patchbay-mcp/patchbay/telemetry"
)

// startWait is how long readiness waits for servers that are slow to start.
const startWait = 10 * time.Second

// App is a running Patchbay.
type App struct {
	version string
	log     *telemetry.Log
	journal *audit.Journal
	readers *trailReaders
	router  *router.Router
	proxy   *proxy.Proxy
	cluster *cluster.Cluster // nil for a proxy on its own
	meters  *telemetry.Telemetry
	console func() *console.Console // made when it is first needed
	sinks   sinks
	access
	guards

	current  atomic.Pointer[generation]
	started  chan struct{} // closed once every server has been tried, or startWait has passed
	stopping atomic.Bool
	loaded   [sha256.Size]byte // the fingerprint of the config that it started with

	// ctx ends when calls in flight have had their chance.
	ctx  context.Context
	stop context.CancelFunc
	work sync.WaitGroup
	// applying keeps a reload and the shutdown apart.
	applying sync.Mutex
	closed   sync.Once
	closeErr error
}

// Start begins to connect to the servers, and returns at once.
func Start(c *config.Config, version string, log *telemetry.Log) (*App, error) {
	log.SetSecrets(secrets(c))
	key, err := sealKey(c, "seal.key")
	if err != nil {
		return nil, err
	}
	journal, err := audit.Open(audit.Options{Dir: config.AuditDir(c.DataDir), Settings: auditSettings(c, secrets(c)), Log: log.Logger, Copied: c.StoreURL != ""})
	if err != nil {
		return nil, err
	}
	a := &App{version: version, log: log, journal: journal, started: make(chan struct{})}
	if a.meters, err = telemetry.Start(telemetry.Options{Version: version, Log: log, State: a.state}); err != nil {
		return nil, errors.Join(err, journal.Close())
	}
	a.ctx, a.stop = context.WithCancel(context.Background())
	if err := a.openAccess(c, key); err != nil {
		a.meters.Close()
		return nil, errors.Join(err, journal.Close())
	}
	if c.StoreURL != "" {
		a.sinks.copyLag = journal.CopyTo(trailCopy(c, a.store, key))
	}
	a.readers = a.newReaders(c)
	a.console = sync.OnceValue(a.newConsole)
	a.startGuards(c)
	a.router = a.newRouter()
	front := proxy.Options{Source: a.router, Exists: a.router.Exists, Refused: a.refused, Key: key, Version: version}
	if c.Replicated() {
		a.cluster = cluster.New(cluster.Options{Store: a.store, Key: key, Source: a.router, TaskHome: a.router.TaskHome, Log: log.Logger})
		front.Source, front.Cluster, front.HoldsState = a.cluster, a.cluster, a.holdsState
	}
	front.Source = a.search.Wrap(front.Source)
	a.proxy = proxy.New(front, a.proxySettings(c))

	a.current.Store(&generation{config: c})
	a.loaded = a.fingerprint()
	readyBy := time.Now().Add(startWait)
	a.swap(a.prepare(c, readyBy))
	close(a.wired)
	a.updateSinks()
	a.work.Go(a.showPins)
	a.work.Go(func() {
		defer close(a.started)
		ctx, cancel := context.WithDeadline(a.ctx, readyBy)
		defer cancel()
		a.AwaitServers(ctx)
	})
	return a, nil
}

// Started is closed once every server has been tried, or ten seconds have passed.
func (a *App) Started() <-chan struct{} { return a.started }

// ServeStream serves whoever runs the binary, until the input ends or the app closes. profile is empty for none.
func (a *App) ServeStream(profile string, in io.Reader, out io.Writer) error {
	who := auth.Operator
	who.Profile = profile
	return a.proxy.ServeStream(who, in, out)
}

// Drain fails readiness, refuses new calls, and gives those in flight limits.shutdown_grace, or until ctx ends.
func (a *App) Drain(ctx context.Context) { a.drain(ctx, nil) }

// drain closes a replica's listener once its own calls are done, and then waits for those that only pass through it.
func (a *App) drain(ctx context.Context, listener net.Listener) {
	a.stopping.Store(true)
	ctx, cancel := context.WithTimeout(ctx, a.current.Load().config.Limits.ShutdownGrace)
	defer cancel()
	if a.home() == "" {
		a.proxy.Drain(ctx)
		return
	}
	a.cluster.Leave()
	a.proxy.Drain(ctx)
	emptyBacklog(ctx, listener)
	_ = listener.Close()
	a.cluster.Drain(ctx)
}

// Close fails the calls that are left, and ends every process, session and stream.
func (a *App) Close() error {
	a.closed.Do(func() {
		a.closeServers()
		if a.cluster != nil {
			// Streams to and from other replicas end beside those of hosts.
			ctx, cancel := context.WithTimeout(context.Background(), lastWords)
			defer cancel()
			a.work.Go(func() { a.cluster.Close(ctx) })
		}
		a.proxy.Close()
		a.work.Wait()
		a.router.Close()
		a.closeGuards()
		// The journal's last records and its head go to the store before that closes.
		a.closeErr = errors.Join(a.readers.close(), a.journal.Close(), a.closeAccess())
		a.closeSinks()
		a.meters.Close()
	})
	return a.closeErr
}

// closeServers comes before the hosts' streams end, so that each call still gets its answer.
func (a *App) closeServers() {
	a.stopping.Store(true)
	a.stop()
	a.applying.Lock()
	defer a.applying.Unlock()
	for _, s := range a.current.Load().servers {
		a.work.Go(s.source.Close)
	}
	a.work.Wait()
}
