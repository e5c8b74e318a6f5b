package proxy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// duplex is a host with one stream each way: stdio, a WebSocket, or the HTTP+SSE transport. It may speak either era.
type duplex struct {
	proxy *Proxy
	from  entrance
	label string
	ctx   context.Context
	end   context.CancelFunc
	box   outbox
	// running is every request, and answering those that end by themselves.
	running, answering tally

	receiving sync.Mutex
	session   *session

	mu     sync.Mutex
	modern map[wire.JSON]*modernRequest
}

type modernRequest struct{ cancel context.CancelCauseFunc }

var errCancelledByHost = fmt.Errorf("by the host: %w", context.Canceled)

func (p *Proxy) newDuplex(from entrance) *duplex {
	d := &duplex{proxy: p, from: from, label: wire.NewID(), modern: map[wire.JSON]*modernRequest{}}
	d.ctx, d.end = context.WithCancel(p.ctx)
	return d
}

// write sends to the host until it has gone, or the duplex has ended and its last answers are sent.
func (d *duplex) write(connected context.Context, to sink) {
	defer d.end()
	wake := d.box.attach(unsentOnly)
	d.proxy.work.add()
	context.AfterFunc(d.ctx, func() {
		defer d.proxy.work.done()
		d.running.awaitZero(context.Background())
		d.box.close()
	})
	d.box.pump(connected, wake, to)
}

// read takes frames until next fails, and returns that error.
func (d *duplex) read(next func(limit func() int) (string, error)) error {
	for {
		frame, err := next(func() int { return d.proxy.limits().MessageSize })
		if large, ok := errors.AsType[*wire.TooLarge](err); ok {
			d.reject(large.Glimpse, invalid(large.Error()))
		} else if err != nil {
			return err
		} else if value, err := wire.CheckMessage(frame, d.proxy.limits().Depth); err != nil {
			d.reject(wire.GlimpseOf(frame), err)
		} else {
			d.receive(value, wire.Trace{})
		}
		d.box.awaitRoom(d.ctx)
	}
}

// reject answers a request that cannot be read, or fails the question that an unreadable answer was for.
func (d *duplex) reject(glimpse wire.Glimpse, err error) {
	if d.failQuestion(glimpse, err) {
		glimpse.ID = "" // it is the proxy's, and may be that of a request of the host's too
	}
	d.box.send(wire.Reply(glimpse.ID, nil, err))
}

func (d *duplex) failQuestion(glimpse wire.Glimpse, err error) bool {
	d.receiving.Lock()
	defer d.receiving.Unlock()
	return d.session != nil && d.session.takeUnreadable(glimpse, err)
}

// receive starts what a message asks for. Only initialize makes it wait.
func (d *duplex) receive(value wire.Checked, trace wire.Trace) {
	d.receiving.Lock()
	defer d.receiving.Unlock()
	if value.IsArray() {
		d.receiveBatch(value.JSON, trace)
		return
	}
	m, err := value.ParseStrict()
	req := newRequest(m)
	req.out, req.trace = &d.box, trace
	version := req.meta.Get(wire.MetaVersion)
	legacy := version == "" || wire.IsLegacy(version.Text())
	switch {
	case err != nil && value.Get("id") == "" && wire.Code(err) == wire.InvalidParams: // a notification
	case err != nil:
		if d.session != nil && d.session.takeUnreadable(wire.Glimpse{ID: m.ID, HasMethod: value.Get("method").Given()}, err) {
			m.ID = ""
		}
		d.box.send(wire.Reply(m.ID, nil, err))
	case !m.IsRequest():
		d.take(m)
	case legacy && d.session != nil && m.Method == wire.SetLevel:
		d.answer(d.session.begin(req)()) // in time for the request that follows
	case legacy && d.session != nil:
		d.run(true, d.session.begin(req))
	case legacy && m.Method == wire.Initialize:
		var result wire.Object
		d.session, result, err = d.proxy.initialize(d.ctx, d.from, req, &d.box)
		d.box.send(wire.Reply(m.ID, result, err))
	case legacy && m.Method == wire.Ping:
		d.box.send(wire.Reply(m.ID, nil, nil))
	default:
		d.receiveModern(req)
	}
}

func (d *duplex) receiveBatch(batch wire.JSON, trace wire.Trace) {
	if d.session == nil {
		d.box.send(wire.Reply("", nil, errNoBatches))
	} else if run, err := d.session.beginBatch(batch, &d.box, trace); err != nil {
		d.box.send(wire.Reply("", nil, err))
	} else if run != nil {
		d.run(true, run)
	}
}

func (d *duplex) take(m wire.Message) {
	if d.session != nil {
		d.session.take(m)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if r := d.modern[m.Params.Get("requestId")]; r != nil && m.Method == wire.Cancelled {
		r.cancel(errCancelledByHost)
	}
}

func (d *duplex) receiveModern(req *request) {
	caller, err := modernCaller(d.from, req, d.label, d.ctx)
	if err != nil {
		d.box.send(wire.Reply(req.ID, nil, err))
		return
	}
	ctx, cancel := context.WithCancelCause(d.ctx)
	r := &modernRequest{cancel}
	d.mu.Lock()
	d.modern[req.ID] = r
	d.mu.Unlock()
	d.run(req.Method != wire.Listen, func() (none wire.Encoded) {
		defer cancel(nil)
		result, err := d.proxy.serveModern(ctx, caller, req)
		d.mu.Lock()
		if d.modern[req.ID] == r {
			delete(d.modern, req.ID)
		}
		d.mu.Unlock()
		if errors.Is(context.Cause(ctx), errCancelledByHost) {
			return none
		}
		d.box.send(wire.Reply(req.ID, result, err))
		if req.Method == wire.Listen && err == nil {
			// There is no stream of its own whose end could say this.
			d.box.send(wire.Message{Method: wire.Cancelled, Params: wire.Fields(wire.Field("requestId", req.ID))})
		}
		return none
	})
}

func (d *duplex) run(ends bool, request func() wire.Encoded) {
	if d.running.add(); ends {
		d.answering.add()
	}
	d.proxy.spawn(func() {
		d.answer(request())
		if d.running.done(); ends {
			d.answering.done()
		}
	})
}

func (d *duplex) answer(answer wire.Encoded) {
	if answer.Size() > 0 {
		d.box.put(parcel{data: answer.Join()})
	}
}

// finish ends the duplex once its requests are answered, or after patience.
func (d *duplex) finish(patience time.Duration) {
	ctx, cancel := context.WithTimeout(d.ctx, patience)
	defer cancel()
	d.answering.awaitZero(ctx)
	d.end()
}
