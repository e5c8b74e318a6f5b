// Package proxy faces hosts. It owns their transports and sessions, what each
// protocol era expects of a server, and the two bridges between the eras.
//
// Another program cannot make a working [Proxy]: its options and settings need types
// that are internal to this module, and that may change in any release. Run the
// patchbay command and speak MCP to it, or extend it with package plugin.
package proxy

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Options are what a Proxy is made with.
type Options struct {
	Source wire.Source
	// Exists says whether a caller's profile, and its one server, are there for it.
	Exists func(*wire.Caller) bool
	// Refused hears of each request that is turned away for its origin or credentials.
	Refused func(*http.Request, error)
	// Key seals the requestState that hosts see.
	Key     *seal.Key
	Version string
	// Cluster is nil for a proxy on its own.
	Cluster Cluster
	// HoldsState says whether a call's server keeps state for each host, so that one replica must get all of that host's calls to it.
	// A call with no method stands for any.
	HoldsState func(*wire.Call) bool
}

// Settings are what can change while a Proxy runs.
type Settings struct {
	// Authenticate says who a request is from. Its error is shown to the host.
	Authenticate func(*http.Request) (wire.Identity, error)
	// Private keeps every result out of shared caches.
	Private bool
	// Loopback limits the Host header to this machine's names and PublicURL's.
	Loopback  bool
	PublicURL string
	// AllowedOrigins are those of web pages that may be hosts, in lower case.
	AllowedOrigins []string
	Limits         Limits
}

// Limits bounds what hosts may cost.
type Limits struct {
	MessageSize, Depth        int
	Sessions, SessionsPerUser int
	SessionIdle               time.Duration
	CallsPerUser              int
	Subscriptions             int
	ParkedCalls               int
	ParkedTime                time.Duration
	Rounds                    int
	// BodyTimeout is the read deadline that the HTTP server gives requests with a body.
	BodyTimeout time.Duration
}

// Proxy is one MCP server, on every transport and in every revision.
type Proxy struct {
	options    Options
	settings   atomic.Pointer[Settings]
	serverInfo wire.JSON
	ctx        context.Context
	stop       context.CancelFunc
	cluster    Cluster
	// draining is set when Drain begins, and drained when it ends. Busy sessions of a replica are served until lastCall.
	draining, drained atomic.Bool
	lastCall          atomic.Pointer[time.Time]

	calls    tally // in flight, parked ones too
	presence tally // sessions, sockets and listen streams
	replies  tally // HTTP requests that are to be answered
	unread   tally // bytes of answers that are being written, by session
	parking  parking
	unspent  unspent
	work     tally // goroutines that Close waits for

	mu       sync.Mutex
	sessions map[string]*session // of Streamable HTTP
	channels map[string]*duplex  // of HTTP+SSE
	passes   map[*pass]struct{}
}

// New returns a proxy that serves at once.
func New(options Options, settings Settings) *Proxy {
	p := &Proxy{options: options, cluster: options.Cluster, sessions: map[string]*session{}, channels: map[string]*duplex{}, passes: map[*pass]struct{}{}}
	p.parking.runs = map[string]*run{}
	p.serverInfo = wire.Fields(wire.Field("name", `"patchbay"`), wire.Field("version", wire.Quote(options.Version))).JSON()
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.Update(settings)
	return p
}

// Update applies to requests from now on, and ends the streams of those who may no longer come in.
func (p *Proxy) Update(settings Settings) {
	p.settings.Store(&settings)
	p.Recheck()
}

func (p *Proxy) limits() *Limits { return &p.settings.Load().Limits }

// Load is what the proxy holds at one moment.
type Load struct{ Sessions, Calls, Parked int }

// Load counts lasting streams among the sessions, and parked calls among the calls.
func (p *Proxy) Load() Load {
	return Load{p.presence.count(), p.calls.count(), p.parking.parked.count()}
}

// Drain refuses new calls, or as a replica hands them to others, and waits until those
// in flight are answered, or ctx ends. Answers to their questions are still taken.
func (p *Proxy) Drain(ctx context.Context) {
	end, _ := ctx.Deadline()
	p.lastCall.Store(new(time.Now().Add(time.Until(end) / 2)))
	p.draining.Store(true)
	if p.home() != "" {
		select {
		case <-time.After(lameDuck):
		case <-ctx.Done():
		}
	}
	// A request that was let in a moment ago may yet become a call, and a call be parked.
	for again := true; again; again = ctx.Err() == nil && (p.calls.count() > 0 || !p.drained.Swap(true)) {
		p.calls.awaitZero(ctx)
		p.replies.awaitZero(ctx)
	}
	p.drained.Store(true)
}

// Close cancels what is still running, and ends every session and stream.
func (p *Proxy) Close() {
	p.stop()
	p.work.awaitZero(context.Background())
}

// spawn runs work that Close waits for.
func (p *Proxy) spawn(work func()) {
	p.work.add()
	go func() {
		defer p.work.done()
		work()
	}()
}
