package upstream

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// link is a transport. It hands what arrives to its connection's receive.
type link interface {
	// send delivers a message. ex is set for a request, whose answer may arrive before send returns.
	send(ctx context.Context, m wire.Message, ex *exchange) error
	// close ends the link and waits for its goroutines and processes.
	close()
}

// connection is one process, legacy session or socket, or the address of a
// modern server. Its server's mu guards what changes.
type connection struct {
	server *Server
	id     string
	key    key
	ctx    context.Context
	cancel context.CancelCauseFunc
	ready  chan struct{} // closed when the handshake has ended, well or not
	gone   chan struct{} // closed when the link has ended

	// The handshake sets these.
	link         link
	transport    string
	version      string
	modern       bool
	offers       wire.JSON // the server's capabilities
	instructions string
	opened       time.Time

	users   int
	used    time.Time
	retired bool
	probing bool
	untie   func() bool

	posts     int
	lastID    int64
	exchanges map[int64]*exchange
	audience
	questions map[wire.JSON]*question
	roots     rootsDebt
	tasks     map[string]*task
	levels    levels
	lists     map[wire.Capabilities]*connectionLists
	subscribers
}

// open begins a connection. With detect, it assumes nothing of the server. The caller holds mu.
func (s *Server) open(k key, caller *wire.Caller, detect bool) *connection {
	c := &connection{
		server: s, id: wire.NewID(), key: k, used: time.Now(),
		ready: make(chan struct{}), gone: make(chan struct{}),
		exchanges: map[int64]*exchange{}, questions: map[wire.JSON]*question{}, tasks: map[string]*task{},
		lists: map[wire.Capabilities]*connectionLists{}, subscribers: newSubscribers(),
	}
	c.ctx, c.cancel = context.WithCancelCause(s.ctx)
	c.belongTo(caller)
	s.byID[c.id] = c
	s.living++
	plan := greeting{transport: s.transport, version: s.version, capabilities: k.capabilities}
	if detect {
		plan.transport, plan.version, s.stderr = s.config.Transport, s.config.Protocol, nil
	}
	s.work.Go(func() { c.live(plan, detect) })
	return c
}

// live owns the connection from its handshake until its link is gone.
func (c *connection) live(plan greeting, detect bool) {
	s, began := c.server, time.Now()
	err := c.greet(plan)
	if err == nil {
		c.startListening()
	}

	s.mu.Lock()
	switch {
	case err == nil:
		c.opened = time.Now()
		if !detect {
			c.welcome()
		}
	case c.ctx.Err() != nil && c.retired && errors.Is(err, errRetired), detect, s.ctx.Err() != nil:
	case isRefused(err) || wire.Code(err) != 0:
		// The server has changed since it was detected.
		s.doubt(err)
		err = refused{err}
	default:
		err = s.failOpening(err, time.Since(began))
	}
	if err != nil {
		c.close(err)
	}
	close(c.ready)
	s.mu.Unlock()

	<-c.ctx.Done()
	if c.link != nil {
		c.link.close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.close(context.Cause(c.ctx))
	s.closing--
	s.living--
	close(c.gone)
	s.signalChange()
}

// welcome catches up with what a new connection has missed.
func (c *connection) welcome() {
	c.server.rehome()
	if !c.modern {
		c.relistIfOld(c.key.capabilities)
	}
}

func (c *connection) isOpen() bool { return !c.opened.IsZero() }

func (c *connection) awaitOpen(ctx context.Context) error {
	if err := c.server.await(ctx, c.ready); err != nil {
		return err
	}
	return context.Cause(c.ctx)
}

// receive takes one frame from the link. via is the request on whose stream it came, if the transport has such.
func (c *connection) receive(frame string, via *exchange) {
	value, err := wire.CheckMessage(frame, c.server.limits.Load().Depth)
	if err != nil {
		var glimpse wire.Glimpse
		// A debug line that quotes a message is not that message.
		if strings.HasPrefix(strings.TrimSpace(frame), `{"`) {
			glimpse = wire.GlimpseOf(frame)
		}
		c.reject(glimpse, frame, err, via)
		return
	}
	if !value.IsArray() {
		c.dispatch(value, via)
		return
	}
	for _, element := range value.Elements() {
		message, _ := wire.CheckMessage(string(element), len(element)) // it is part of what was checked
		c.dispatch(message, via)
	}
}

func (c *connection) dispatch(value wire.Checked, via *exchange) {
	m, err := value.Parse()
	switch {
	case err != nil:
		glimpse := wire.Glimpse{HasMethod: value.Get("method").Given()}
		// A JSON log line may have an id as well.
		if value.Get("jsonrpc") != "" {
			glimpse.ID = m.ID
		}
		c.reject(glimpse, string(value.JSON), err, via)
	case m.Method == "":
		c.settle(m.ID, via, outcome{result: m.Result, failure: m.Error})
	case m.ID != "":
		c.asked(m, via)
	default:
		c.notified(wire.Notification{Method: m.Method, Params: m.Params}, via)
	}
}

// reject deals with output that is no message, so that it costs at most the one call that it concerns.
func (c *connection) reject(glimpse wire.Glimpse, frame string, cause error, via *exchange) {
	_, tooLarge := errors.AsType[*wire.TooLarge](cause)
	switch {
	case glimpse.ID == "" && tooLarge:
		c.server.log.Warn("dropped a notification", "cause", cause.Error())
	case glimpse.ID == "":
		c.server.log.Info("server printed something that is not MCP", "text", excerpt(frame))
	case glimpse.HasMethod:
		c.server.mu.Lock()
		defer c.server.mu.Unlock()
		c.post(wire.Reply(glimpse.ID, nil, wire.Errorf(wire.InvalidRequest, "%v", cause)))
	default:
		c.settle(glimpse.ID, via, outcome{err: errors.New("its answer was dropped: " + cause.Error())})
	}
}

// mostPosts bounds the messages that wait for a server which does not read.
const mostPosts = 1024

// post sends a message that wants no answer, in the background. The caller holds mu.
func (c *connection) post(m wire.Message) {
	link := c.link
	if c.posts >= mostPosts || c.ctx.Err() != nil {
		return
	}
	c.posts++
	c.users++
	c.server.spawn(func() {
		c.deliver(link, m)
		c.server.mu.Lock()
		defer c.server.mu.Unlock()
		c.posts--
		c.release()
	})
}

// deliver sends a message that wants no answer. The caller does not hold mu.
func (c *connection) deliver(link link, m wire.Message) {
	if link == nil {
		return // the server spoke before it was greeted
	}
	ctx, cancel := context.WithTimeout(c.ctx, 30*time.Second)
	defer cancel()
	if err := link.send(ctx, m, nil); err != nil && c.ctx.Err() == nil {
		c.server.log.Debug("a message did not reach the server", "method", m.Method, "cause", err.Error())
	}
}
