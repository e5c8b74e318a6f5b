package cluster

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// errand is the first line on a link about a task. JSON-RPC messages follow, a line each: the
// owner's notifications, its questions and their answers, and its response. Closing the link cancels.
type errand struct {
	Who                      wire.Identity
	Session, Client, Version string
	Transport, Only          string
	Capabilities             wire.Capabilities
	LogLevel                 wire.Level
	Trace                    wire.Trace

	// Watch holds the ids of tasks to follow. Without it, the rest is a call.
	Watch                            []string
	ID, Method                       string
	RequestID, Params, Meta, Answers wire.JSON
}

func newErrand(c *wire.Caller) errand {
	return errand{
		Who:     c.Identity(),
		Session: c.Session, Client: c.Client, Version: c.Version, Transport: c.Transport, Only: c.Only, Capabilities: c.Capabilities,
	}
}

func (e *errand) caller(life context.Context) *wire.Caller {
	caller := e.Who.Caller()
	caller.Session, caller.Client, caller.Version, caller.Capabilities = e.Session, e.Client, e.Version, e.Capabilities
	caller.Transport, caller.Only = e.Transport, e.Only
	if !caller.IsModern() {
		caller.Life, caller.Host, caller.LogLevel = life, wire.Absent{Err: wire.ErrUnreachable}, func() wire.Level { return e.LogLevel }
	}
	return caller
}

// backlog is how many messages may wait for a link. Notifications past it are dropped.
const backlog = 256

// line is one end of a link about a task.
type line struct {
	ctx    context.Context
	end    context.CancelFunc
	reader *wire.LineReader
	outbox chan []byte
}

func (c *Cluster) newLine(ctx context.Context, conn net.Conn) *line {
	l := &line{reader: wire.NewLineReader(conn), outbox: make(chan []byte, backlog)}
	l.ctx, l.end = context.WithCancel(ctx)
	stop := context.AfterFunc(c.ctx, l.end)
	context.AfterFunc(l.ctx, func() { stop(); _ = conn.Close() })
	go func() { // it ends with l.ctx, and touches nothing but the connection
		defer l.end()
		for {
			select {
			case <-l.ctx.Done():
				return
			case text := <-l.outbox:
				if _, err := conn.Write(append(text, '\n')); err != nil {
					return
				}
			}
		}
	}()
	return l
}

func (l *line) put(text []byte) {
	select {
	case l.outbox <- text:
	case <-l.ctx.Done():
	}
}

// next sets no limit: the other side is a replica, and has held the message to its own.
func (l *line) next() (wire.Message, error) {
	text, err := l.reader.Next(math.MaxInt)
	if err != nil {
		return wire.Message{}, err
	}
	return wire.Parse(wire.JSON(text))
}

func (c *Cluster) dispatch(ctx context.Context, home string, e errand) (*line, error) {
	text, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	conn, err := c.dial(ctx, home, carriesTask)
	if err != nil {
		return nil, err
	}
	l := c.newLine(ctx, conn)
	l.put(text)
	return l, nil
}

// callAt has the replica at home run a call through its own chain, and carries its questions to the host.
func (c *Cluster) callAt(ctx context.Context, home string, call *wire.Call) (wire.Object, error) {
	e := newErrand(call.Caller)
	e.ID, e.Method, e.RequestID, e.LogLevel, e.Trace = call.ID, call.Method, call.RequestID, call.LogLevel, call.Trace
	e.Params, e.Meta, e.Answers = call.Params.JSON(), call.Meta.JSON(), call.Round.Answers.JSON()
	l, err := c.dispatch(ctx, home, e)
	if err != nil {
		return nil, err
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	defer l.end()
	for host := call.Host; ; {
		switch m, err := l.next(); {
		case err != nil:
			return nil, cmp.Or(ctx.Err(), errLost)
		case m.Method == "":
			return m.Outcome()
		case m.ID == "":
			host.Notify(wire.Notification{Method: m.Method, Params: m.Params})
		default:
			asking.Go(func() {
				answer, err := host.Ask(l.ctx, wire.Question{ID: m.ID.Text(), Method: m.Method, Params: m.Params})
				// The owner keeps a question whose host has left, for the next who waits for the task.
				if errors.Is(err, wire.ErrUnreachable) {
					l.end()
				} else if l.ctx.Err() == nil {
					l.put(wire.Reply(m.ID, answer, err).Encode())
				}
			})
		}
	}
}

// watchAt returns the tasks that cannot be followed, once the others are.
func (c *Cluster) watchAt(ctx context.Context, home string, caller *wire.Caller, ids []string, notify func(wire.Notification)) (missed []string) {
	e := newErrand(caller)
	e.Watch = ids
	l, err := c.dispatch(ctx, home, e)
	if err != nil {
		return ids
	}
	// pass returns the response, or nothing at the link's end.
	pass := func() wire.Object {
		m, err := l.next()
		for ; err == nil && m.Method != ""; m, err = l.next() {
			notify(wire.Notification{Method: m.Method, Params: m.Params})
		}
		return m.Result
	}
	result := pass()
	if result == nil {
		l.end()
		return ids
	}
	go func() { pass(); l.end() }() // it ends with the watch
	for _, id := range result.Get("missed").Elements() {
		missed = append(missed, id.Text())
	}
	return missed
}

// serveTask is the owner's side. The router checks the task's id against the caller again.
func (c *Cluster) serveTask(conn net.Conn) {
	c.errands.RLock()
	defer c.errands.RUnlock()
	host := &farHost{line: c.newLine(c.ctx, conn), asks: map[wire.JSON]chan wire.Message{}}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer host.end()
	var e errand
	if text, err := host.reader.Next(math.MaxInt); err != nil || json.Unmarshal([]byte(text), &e, jsontext.AllowInvalidUTF8(true)) != nil || c.ctx.Err() != nil {
		return
	}
	if len(e.Watch) == 0 {
		defer c.Hold()()
	}
	serving.Go(func() {
		result, err := c.run(&e, host)
		host.put(wire.Reply(wire.Int(0), result, err).Encode())
	})
	for m, err := host.next(); err == nil; m, err = host.next() {
		host.mu.Lock()
		if answer := host.asks[m.ID]; answer != nil {
			delete(host.asks, m.ID)
			answer <- m
		}
		host.mu.Unlock()
	}
}

func (c *Cluster) run(e *errand, host *farHost) (wire.Object, error) {
	if len(e.Watch) == 0 {
		return c.Source.Handle(host.ctx, &wire.Call{
			ID: e.ID, Method: e.Method, Caller: e.caller(host.ctx), Host: host, RequestID: e.RequestID, LogLevel: e.LogLevel, Trace: e.Trace,
			Params: e.Params.Object(), Meta: e.Meta.Object(), Round: wire.Round{Answers: e.Answers.Object()},
		})
	}
	var filter wire.Filter
	for _, id := range e.Watch {
		filter.Tasks = append(filter.Tasks, wire.Task{ID: id})
	}
	err := c.Source.Watch(host.ctx, e.caller(host.ctx), filter, host.Notify)
	if missed, partly := errors.AsType[*wire.Unwatched](err); partly {
		return wire.Fields(wire.Field("missed", wire.Strings(missed.Names))), nil
	}
	return wire.Fields(wire.Field("missed", wire.Array())), err
}

// farHost is the wire.Host of a call that came from another replica.
type farHost struct {
	*line
	mu   sync.Mutex
	asks map[wire.JSON]chan wire.Message
}

func (h *farHost) Notify(n wire.Notification) {
	select {
	case h.outbox <- wire.Message{Method: n.Method, Params: n.Params}.Encode():
	default:
	}
}

func (h *farHost) Ask(ctx context.Context, q wire.Question) (wire.Object, error) {
	id, answer := wire.Quote(wire.NewID()), make(chan wire.Message, 1)
	h.mu.Lock()
	h.asks[id] = answer
	h.mu.Unlock()
	h.put(wire.Message{ID: id, Method: q.Method, Params: q.Params}.Encode())
	select {
	case m := <-answer:
		return m.Outcome()
	case <-h.ctx.Done():
		return nil, wire.ErrUnreachable
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
