package upstream

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// exchange is one request to the server, from its sending to its answer.
type exchange struct {
	method string
	params wire.Object
	meta   wire.Object
	// For a modern server: whether to write the request in its era, and what it says of the host.
	modern       bool
	capabilities wire.Capabilities
	mirrors      http.Header
	// timeout bounds the server's silence. Zero is no bound.
	timeout time.Duration
	// origin is the host's call. It is nil for the proxy's own requests.
	origin *origin
	// behalf is the host that one of those is for, as a subscription is.
	behalf *wire.Caller
	// acknowledged gets the filter that a subscriptions/listen was granted.
	acknowledged chan wire.JSON
	granted      bool

	id       int64
	cancel   context.CancelCauseFunc
	answer   chan outcome
	lingers  bool // the link has taken over the duty to cancel
	heard    time.Time
	waitsFor []*question // that a person is answering
}

// origin is the part of a call that outlives it and that any goroutine may read.
type origin struct {
	id     string
	caller *wire.Caller
	host   wire.Host
	level  wire.Level
	task   string // that the call is about
}

type outcome struct {
	result  wire.Object
	failure *wire.Error
	err     error
}

// request is the proxy's own request on an open connection.
func (c *connection) request(ctx context.Context, method string, params wire.Object, timeout time.Duration) (wire.Object, error) {
	return c.roundTrip(ctx, &exchange{method: method, params: params, modern: c.modern, timeout: timeout})
}

// roundTrip sends a request and waits for its answer. The caller does not hold mu.
func (c *connection) roundTrip(ctx context.Context, ex *exchange) (wire.Object, error) {
	s := c.server
	// The exchange has a context of its own so that an HTTP body can be drained after the call has returned.
	own, cancel := context.WithCancelCause(c.ctx)
	ex.cancel, ex.answer = cancel, make(chan outcome, 1)
	defer context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })()

	s.mu.Lock()
	c.lastID++
	ex.id, c.exchanges[c.lastID] = c.lastID, ex
	link := c.link
	c.unshelve(ex)
	if ex.timeout > 0 {
		var timer *time.Timer
		timer = time.AfterFunc(ex.timeout, func() { c.checkSilence(ex, &timer) })
		defer timer.Stop()
	}
	s.mu.Unlock()

	err := context.Cause(ctx)
	if err == nil {
		err = link.send(own, ex.message(s.options.Version), ex)
	}
	if err == nil && len(ex.answer) == 0 {
		select {
		case answer := <-ex.answer:
			ex.answer <- answer
		case <-own.Done():
		}
	}
	if cause := context.Cause(own); cause != nil {
		err = cause
	}
	if !ex.lingers {
		cancel(nil)
	}
	if len(ex.answer) == 0 && c.abandon(ex, err) {
		return nil, err
	}
	answer := <-ex.answer
	if answer.failure != nil {
		return nil, answer.failure
	}
	return answer.result, answer.err
}

func (ex *exchange) message(version string) wire.Message {
	id, meta := wire.Int(ex.id), ex.meta
	if meta.Get("progressToken").Given() {
		meta = meta.With("progressToken", id)
	}
	if ex.modern {
		meta = append(append(make(wire.Object, 0, len(meta)+4), meta...),
			wire.Field(wire.MetaVersion, `"`+wire.Modern+`"`),
			wire.Field(wire.MetaCapabilities, ex.capabilities.JSON(wire.Modern)),
			wire.Field(wire.MetaClient, clientInfo(version)))
		if ex.origin != nil && ex.origin.level != 0 {
			meta = append(meta, wire.Field(wire.MetaLogLevel, ex.origin.level.JSON()))
		}
	}
	return wire.Message{ID: id, Method: ex.method, Params: ex.params.With("_meta", meta.Filled())}
}

func clientInfo(version string) wire.JSON {
	return `{"name":"patchbay","version":` + wire.Quote(version) + `}`
}

// checkSilence ends an exchange whose server has said nothing for too long.
func (c *connection) checkSilence(ex *exchange, timer **time.Timer) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	switch left := ex.timeout - time.Since(ex.heard); {
	case c.exchanges[ex.id] != ex:
	case len(ex.waitsFor) > 0:
		(*timer).Reset(ex.timeout)
	case left > 0:
		(*timer).Reset(left)
	case ex.origin == nil:
		ex.cancel(fmt.Errorf("no answer to %s in %s", ex.method, ex.timeout))
	default:
		ex.cancel(fmt.Errorf("no answer in %s; raise servers.%s.timeout", ex.timeout, s.config.Name))
		c.checkPulse()
	}
}

// checkPulse replaces a process or socket that no longer answers anything.
func (c *connection) checkPulse() {
	s := c.server
	if c.probing || c.transport == "http" {
		return
	}
	c.probing = s.spawn(func() {
		method := wire.Ping
		if c.modern {
			method = wire.Discover
		}
		_, err := c.request(c.ctx, method, nil, probeTime)
		s.mu.Lock()
		defer s.mu.Unlock()
		if c.probing = false; err != nil && wire.Code(err) == 0 && !c.retired {
			s.log.Warn("replacing a connection that answers nothing")
			clear(c.tasks)
			c.retire()
		}
	})
}

// parseID also accepts the id as a string, which is how some servers return it.
func parseID(id wire.JSON) int64 {
	n, _ := strconv.ParseInt(strings.Trim(string(id), `"`), 10, 64)
	return n
}

// settle gives an exchange its answer. Later ones for the same id are dropped.
func (c *connection) settle(id wire.JSON, via *exchange, answer outcome) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	n := parseID(id)
	if id == "" && via != nil {
		n = via.id
	}
	ex := c.exchanges[n]
	if ex == nil {
		delete(c.zombies, n)
		return
	}
	delete(c.exchanges, n)
	c.noteTask(ex, answer.result)
	if failure := answer.failure; failure != nil && failure.Code == wire.URLRequired && ex.origin != nil {
		for _, params := range failure.Data.Get("elicitations").Elements() {
			c.expectVisit(params, ex.origin.caller)
		}
	}
	c.leaveQuestions(ex, false)
	ex.answer <- answer
}

// abandon gives up on an exchange, and tells the server. It reports false if the answer has just come.
func (c *connection) abandon(ex *exchange, cause error) bool {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if c.exchanges[ex.id] != ex {
		return false
	}
	delete(c.exchanges, ex.id)
	c.leaveQuestions(ex, true)
	// Closing its stream is what cancels a modern HTTP request, and nothing cancels a handshake.
	if is[unreachable](cause) || is[unauthorized](cause) || isRefused(cause) || !c.isOpen() || ex.modern && c.transport == "http" {
		return true
	}
	c.haunt(ex)
	reason := wire.Field("reason", `"the client stopped waiting"`)
	c.post(wire.Message{Method: wire.Cancelled, Params: wire.Fields(wire.Field("requestId", wire.Int(ex.id)), reason)})
	return true
}

// excerpt keeps a server's text short enough for a log line or an error.
func excerpt(text string) string {
	const longest = 200
	if text = strings.TrimSpace(text[:min(len(text), 2*longest)]); len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " ")
}
