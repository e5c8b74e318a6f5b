package upstream

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// subscribers is what a connection's hosts follow, and what its server has been told of that.
type subscribers struct {
	subscriptions map[topic]map[*subscription]struct{}
	// told maps what the server was asked for to whether it agreed.
	told    map[topic]bool
	telling chan struct{} // holds a token while the server is being told

	// A modern connection has one subscriptions/listen for everything.
	stopListening context.CancelFunc
	listenAt      time.Time // when to open it again
	listenDelay   time.Duration
	// deaf is set if the server has no way to speak unasked.
	deaf bool
}

func newSubscribers() subscribers {
	return subscribers{subscriptions: map[topic]map[*subscription]struct{}{}, told: map[topic]bool{}, telling: make(chan struct{}, 1)}
}

func (c *connection) hears() bool {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	return !c.deaf
}

// takeTurn lets one goroutine at a time tell the server. It returns with mu held.
func (c *connection) takeTurn(ctx context.Context) (done func(), err error) {
	select {
	case c.telling <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	c.server.mu.Lock()
	return func() { c.server.mu.Unlock(); <-c.telling }, nil
}

// follow makes the server's subscription to a topic match the hosts'. The caller does not hold mu.
func (c *connection) follow(ctx context.Context, t topic, caller *wire.Caller) error {
	s := c.server
	errNoUpdates := wire.Errorf(wire.InvalidParams, "server %q does not send updates of that", s.config.Name)
	if c.modern {
		err := c.reconcile(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		if wire.Code(err) == wire.MethodNotFound || err == nil && !c.told[t] {
			return errNoUpdates
		}
		return err
	}

	done, err := c.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	wanted, method := len(c.subscriptions[t]) > 0, wire.Subscribe
	if wanted == c.told[t] {
		return nil
	}
	if !wanted {
		method = wire.Unsubscribe
	}
	s.mu.Unlock()
	_, err = c.roundTrip(ctx, &exchange{method: method, params: wire.Fields(wire.Field("uri", wire.Quote(t.uri))), timeout: pageTimeout, behalf: caller})
	s.mu.Lock()
	if delete(c.told, t); wanted && err == nil {
		c.told[t] = true
	}
	if wire.Code(err) == wire.MethodNotFound {
		return errNoUpdates
	}
	return err
}

// reconcile replaces a modern connection's subscriptions/listen if it is not for what the hosts follow.
// The old one ends after the new one is acknowledged, so a notice may come twice, but is not lost.
func (c *connection) reconcile(ctx context.Context) error {
	s := c.server
	done, err := c.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	same := maps.EqualFunc(c.subscriptions, c.told, func(map[*subscription]struct{}, bool) bool { return true })
	if same && c.stopListening != nil {
		return nil
	}
	filter, asked := c.listenFilter()
	former := c.stopListening
	if len(filter) == 0 {
		if c.stopListening, c.told = nil, asked; former != nil {
			former()
		}
		return nil
	}

	listening, stop := context.WithCancel(c.ctx)
	ex := &exchange{method: wire.Listen, params: wire.Fields(wire.Field("notifications", filter.JSON())), modern: true, acknowledged: make(chan wire.JSON, 1)}
	if filter.Get("taskIds") != "" {
		ex.capabilities = wire.CanPollTasks
	}
	ended := make(chan error, 1)
	s.spawn(func() { ended <- c.listen(listening, stop, ex) })

	s.mu.Unlock()
	var granted wire.JSON
	select {
	case granted = <-ex.acknowledged:
	case err = <-ended:
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(pageTimeout):
		err = errors.New("it did not acknowledge " + wire.Listen)
	}
	s.mu.Lock()
	if err == nil && listening.Err() != nil {
		err = errListenEnded
	}
	if err != nil {
		stop()
		c.deaf = former == nil
		c.listenLater(err)
		return err
	}

	for _, uri := range granted.Get("resourceSubscriptions").Elements() {
		grant(asked, topic{uri: uri.Text()})
	}
	for _, id := range granted.Get("taskIds").Elements() {
		grant(asked, topic{task: id.Text()})
	}
	c.stopListening, c.told, c.deaf, c.listenAt = stop, asked, false, time.Time{}
	if former != nil {
		former()
		return nil
	}
	for _, kind := range everyKind {
		c.suspect(kind) // nobody was listening until now
	}
	return nil
}

func grant(asked map[topic]bool, t topic) {
	if _, ok := asked[t]; ok {
		asked[t] = true
	}
}

func (c *connection) listenFilter() (filter wire.Object, asked map[topic]bool) {
	for _, form := range wire.Forms {
		if c.offers.Get(form.Capability, "listChanged") == wire.True {
			filter = filter.With(form.Filter, wire.True)
		}
	}
	asked = map[topic]bool{}
	var uris, tasks []string
	for t := range c.subscriptions {
		if asked[t] = false; t.task != "" {
			tasks = append(tasks, t.task)
		} else {
			uris = append(uris, t.uri)
		}
	}
	if uris != nil {
		filter = filter.With("resourceSubscriptions", wire.Strings(uris))
	}
	if tasks != nil {
		filter = filter.With("taskIds", wire.Strings(tasks))
	}
	return filter, asked
}

var errListenEnded = errors.New("it ended the subscription")

// listen runs one subscriptions/listen to its end.
func (c *connection) listen(ctx context.Context, stop context.CancelFunc, ex *exchange) error {
	began := time.Now()
	_, err := c.roundTrip(ctx, ex)
	if err == nil {
		err = errListenEnded
	}
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if ctx.Err() != nil {
		return err // it was replaced
	}
	if stop(); ex.granted {
		if time.Since(began) > steady {
			c.listenDelay = 0
		}
		c.stopListening = nil
		c.listenLater(err)
	}
	return err
}

func (c *connection) listenLater(cause error) {
	c.listenDelay = min(2*c.listenDelay+tick, longestBackoff)
	c.listenAt = time.Now().Add(c.listenDelay)
	if wire.Code(cause) == wire.MethodNotFound {
		c.listenAt = time.Time{}
	}
}

// keepListening opens a subscriptions/listen that has ended.
func (c *connection) keepListening(now time.Time) {
	if c.listenAt.IsZero() || now.Before(c.listenAt) || c.retired {
		return
	}
	c.listenAt = time.Time{}
	c.server.spawn(func() {
		err := c.reconcile(c.ctx)
		c.server.mu.Lock()
		defer c.server.mu.Unlock()
		if is[unreachable](err) {
			_ = c.judge(err)
		}
	})
}

func (c *connection) acknowledged(params wire.Object, ex *exchange) {
	if ex == nil {
		ex = c.exchanges[parseID(params.Get("_meta").Get(wire.MetaSubscription))]
	}
	if ex != nil && ex.acknowledged != nil && !ex.granted {
		ex.granted = true
		ex.acknowledged <- params.Get("notifications")
	}
}
