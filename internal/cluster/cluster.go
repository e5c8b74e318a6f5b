// Package cluster owns what makes several proxies one: the list of replicas,
// the links between them, and the way to the one that holds a session, a paused call or a task.
//
// A replica is known by its home, which is its id and its URL. A sealed name carries
// the home, so the way to an owner needs no lookup, and holds while the store is down.
package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	// A replica announces itself each heartbeat, and is listed for a term.
	heartbeat = time.Second
	term      = 15 * time.Second
	// storeTime bounds one use of the store.
	storeTime = 3 * time.Second
)

// Options are what a Cluster is made with.
type Options struct {
	Store *store.Store
	// Key is the one that all replicas have.
	Key *seal.Key
	// Source answers for this replica alone.
	Source wire.Source
	// TaskHome returns the home that a caller's task id names, or "".
	TaskHome func(caller *wire.Caller, id string) string
	Log      *slog.Logger
}

// Cluster is this replica's part. Until Join it is nobody's peer, and has none.
type Cluster struct {
	Options
	id      string
	self    atomic.Pointer[string]
	members atomic.Pointer[[]store.Replica]
	leaving atomic.Bool
	news    chan struct{}

	links     *links
	transport *http.Transport
	// held counts the requests that Drain waits for.
	held atomic.Int64
	// errands is read-locked by each link that brings one.
	errands sync.RWMutex

	ctx  context.Context
	stop context.CancelFunc
	work sync.WaitGroup
}

// New returns a replica that has not joined.
func New(options Options) *Cluster {
	c := &Cluster{Options: options, id: wire.NewID(), news: make(chan struct{}, 1)}
	c.self.Store(new(string))
	c.members.Store(new([]store.Replica))
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.transport = c.newTransport()
	return c
}

func homeOf(r store.Replica) string { return r.ID + " " + r.URL }

// Join makes the replica known at a URL, which must lead to ServeLink. handler gets the requests that others pass on.
func (c *Cluster) Join(url string, handler http.Handler) {
	self := store.Replica{ID: c.id, URL: url}
	c.self.Store(new(homeOf(self)))
	c.links = c.serveRequests(handler)
	c.Log.Info("joining the cluster", "replica", c.id, "url", url)
	c.work.Go(func() { c.announce(self) })
}

// announce keeps the last list while the store is away.
func (c *Cluster) announce(self store.Replica) {
	for failing := false; c.ctx.Err() == nil; {
		self.Leaving = c.leaving.Load()
		ctx, cancel := context.WithTimeout(c.ctx, storeTime)
		members, err := c.Store.Announce(ctx, self, term)
		cancel()
		switch {
		case err != nil && !failing && c.ctx.Err() == nil:
			c.Log.Warn("the store cannot be reached; calls that need a shared decision are refused until it is back", "cause", err)
		case err == nil && failing:
			// The others have not had their turn yet, so this list is too short.
			c.Log.Info("the store can be reached again")
		case err == nil:
			c.members.Store(&members)
		}
		failing = err != nil
		select {
		case <-c.ctx.Done():
		case <-c.news:
		case <-time.After(heartbeat):
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Store.Withdraw(ctx, c.id) // otherwise the term ends it
}

// Self is this replica's home. It is empty until Join.
func (c *Cluster) Self() string { return *c.self.Load() }

// Members are the replicas that were last heard of.
func (c *Cluster) Members() []store.Replica { return *c.members.Load() }

// Rank returns the homes that take new work, in an order that depends on the key
// alone. So all replicas choose alike, and one that comes or goes moves few keys.
func (c *Cluster) Rank(key string) []string {
	var homes []string
	for _, member := range c.Members() {
		if !member.Leaving && (member.ID != c.id || !c.leaving.Load()) {
			homes = append(homes, homeOf(member))
		}
	}
	slices.SortFunc(homes, func(a, b string) int {
		first, second := sha256.Sum256([]byte(a+key)), sha256.Sum256([]byte(b+key))
		return bytes.Compare(first[:], second[:])
	})
	return homes
}

const (
	nameBinding = "replica's name"
	nameEntropy = 16
)

// NewName returns a name that cannot be guessed, and from which any replica can tell this one's home.
func (c *Cluster) NewName() string {
	content := make([]byte, nameEntropy)
	_, _ = rand.Read(content) // documented never to fail
	return c.Key.Seal(slices.Concat(content, []byte(c.Self())), nameBinding)
}

// Owner returns the home of the replica that made a name, or "".
func (c *Cluster) Owner(name string) string {
	content, err := c.Key.Open(name, nameBinding)
	if err != nil {
		return ""
	}
	return string(content[nameEntropy:])
}

// Spend reports true once for each ticket, on whichever replica.
func (c *Cluster) Spend(ctx context.Context, ticket string, expires time.Time) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTime)
	defer cancel()
	return c.Store.Spend(ctx, ticket, expires)
}

// Leave tells the others to send no new work.
func (c *Cluster) Leave() {
	if !c.leaving.Swap(true) {
		c.news <- struct{}{}
	}
}

// Hold has Drain wait until release. It is for a request that ends by itself, whichever replica answers it.
func (c *Cluster) Hold() (release func()) {
	c.held.Add(1)
	return func() { c.held.Add(-1) }
}

// Drain waits for the requests that are held, or until ctx ends.
func (c *Cluster) Drain(ctx context.Context) {
	// The first wait is for requests on connections that were accepted a moment ago.
	for busy := true; busy; busy = c.held.Load() > 0 {
		select {
		case <-ctx.Done():
			return
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// Close cuts the streams that pass through here, gives answers to other replicas until ctx ends, and leaves the list.
func (c *Cluster) Close(ctx context.Context) {
	c.stop()
	if c.links != nil {
		c.links.close(ctx)
	}
	c.transport.CloseIdleConnections()
	c.work.Wait()
	c.errands.Lock() // their records must be written before the journal closes
	defer c.errands.Unlock()
}
