package peer

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Conn is a server's side of one process, socket or legacy session, or of one modern HTTP request.
type Conn struct {
	ID string
	// PID and Env are those of a stdio server's process.
	PID int
	Env []string
	// Close ends it without a word. A process exits with status 3.
	Close context.CancelFunc

	server *Server
	ctx    context.Context

	mu       sync.Mutex
	send     func(text string) // for what belongs to no request; nil without a stream
	declared wire.JSON
	level    string
	uris     []string
	running  map[wire.JSON]*Request
	asked    map[wire.JSON]chan wire.Message
	lastAsk  int64
	// overtaken are cancelled ids that were not running. Over HTTP a cancellation can come before its request.
	overtaken []wire.JSON
}

func (s *Server) open(parent context.Context, c *Conn) *Conn {
	c.ID, c.server = wire.NewID(), s
	c.running, c.asked = map[wire.JSON]*Request{}, map[wire.JSON]chan wire.Message{}
	c.ctx, c.Close = context.WithCancel(parent)
	s.mu.Lock()
	s.conns[c.ID] = c
	s.mu.Unlock()
	context.AfterFunc(c.ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c.ID)
	})
	if s.Opened != nil {
		s.Opened(c)
	}
	return c
}

func (c *Conn) modern() bool { return c.server.Revision == wire.Modern }

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.ctx.Done() }

// Level is the log level that a legacy client has set.
func (c *Conn) Level() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.level
}

// Subscribed reports whether the client follows a resource, in either era's way.
func (c *Conn) Subscribed(uri string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.running {
		if r.listensTo(wire.ResourceUpdated, uri) {
			return true
		}
	}
	return slices.Contains(c.uris, uri)
}

// Send writes any text as one line, frame or event, outside any request.
func (c *Conn) Send(text string) {
	c.mu.Lock()
	send := c.send
	c.mu.Unlock()
	if send != nil {
		send(text)
	}
}

// Ask puts a legacy server's question outside any request. Ending ctx withdraws it.
func (c *Conn) Ask(ctx context.Context, method string, params wire.JSON) (wire.JSON, error) {
	return c.ask(ctx, c.Send, method, params)
}

func (c *Conn) ask(ctx context.Context, send func(string), method string, params wire.JSON) (wire.JSON, error) {
	answer := make(chan wire.Message, 1)
	c.mu.Lock()
	c.lastAsk++
	id := wire.Int(c.lastAsk)
	c.asked[id] = answer
	c.mu.Unlock()
	send(encode(id, method, params))
	select {
	case m := <-answer:
		result, err := m.Outcome()
		return result.JSON(), err
	case <-ctx.Done():
		if c.ctx.Err() == nil {
			send(encode("", wire.Cancelled, `{"requestId":`+id+`}`))
		}
		return "", ctx.Err()
	}
}

func encode(id wire.JSON, method string, params wire.JSON) string {
	return string(wire.Message{ID: id, Method: method, Params: params.Object()}.Encode())
}

func (c *Conn) remember(m wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch uri := m.Params.Get("uri").Text(); m.Method {
	case wire.SetLevel:
		c.level = m.Params.Get("level").Text()
	case wire.Subscribe:
		c.uris = append(c.uris, uri)
	case wire.Unsubscribe:
		c.uris = slices.DeleteFunc(c.uris, func(other string) bool { return other == uri })
	}
}

func (c *Conn) announce(method, uri string) {
	params := wire.Empty
	if uri != "" {
		params = `{"uri":` + wire.Quote(uri) + `}`
	}
	if !c.modern() && (uri == "" || c.Subscribed(uri)) {
		c.Send(encode("", method, params))
	}
	var listening []*Request
	c.mu.Lock()
	for _, r := range c.running {
		if r.listensTo(method, uri) {
			listening = append(listening, r)
		}
	}
	c.mu.Unlock()
	for _, r := range listening {
		r.Notify(method, r.tagged(params))
	}
}

// receive takes a message. For a request or notification it returns the function that handles it.
func (c *Conn) receive(text string, header http.Header, send func(string)) (handle func()) {
	m, _ := wire.Parse(wire.JSON(text))
	c.server.mu.Lock()
	c.server.received[m.Method]++
	c.server.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch m.Method {
	case "":
		if answer := c.asked[m.ID]; answer != nil {
			delete(c.asked, m.ID)
			answer <- m
		}
		return func() {}
	case wire.Cancelled:
		if id := m.Params.Get("requestId"); c.running[id] != nil {
			c.running[id].cancel()
		} else {
			c.overtaken = append(c.overtaken, id)
		}
	case wire.Initialize:
		c.declared = m.Params.Get("capabilities")
	}
	r := &Request{Message: m, Text: text, Header: header, Conn: c, Send: send, Declared: c.declared}
	r.Context, r.cancel = context.WithCancel(c.ctx)
	if c.modern() {
		r.Declared = m.Params.Get("_meta").Get(wire.MetaCapabilities)
	}
	if m.ID != "" {
		if c.running[m.ID] = r; slices.Contains(c.overtaken, m.ID) {
			r.cancel()
		}
	}
	return func() {
		defer r.cancel()
		result, err := c.server.answer(r)
		c.mu.Lock()
		delete(c.running, m.ID)
		c.mu.Unlock()
		// A connection's end wakes its handlers before it closes the socket, and a dead server answers nothing.
		if m.ID != "" && !errors.Is(err, ErrSilence) && c.ctx.Err() == nil {
			send(string(r.reply(result, err).Encode()))
		}
	}
}
