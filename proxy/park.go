package proxy

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Parking is the bridge for a modern host. When a legacy server asks
// something, the call goes on running while the request that brought it is
// answered with input_required. The retry hands over the answers and goes on waiting.
type parking struct {
	mu     sync.Mutex
	runs   map[string]*run // that could carry a question, by call id
	parked tally
}

// run is a modern host's call. It is that call's wire.Host. parking.mu guards what changes.
type run struct {
	proxy  *Proxy
	id     string
	caller *wire.Caller
	life   context.Context // of its host, or else of the proxy
	cancel context.CancelFunc
	wake   chan struct{}

	// call, result and err may be read once done is closed.
	done   chan struct{}
	call   *wire.Call
	result wire.Object
	err    error

	// req is the request that waits for the call. It is nil while the call is parked, and after it.
	req     *request
	offered []*asking
	carried map[string]*asking // by key
	round   int
	asked   int
	unwatch func() // stops the wait for its expiry
	// refusal is why a question was not put. It explains the call's failure better than the server can.
	refusal error
}

// asking is a question that waits for a call to carry it, and then for its answer.
type asking struct {
	question wire.Question
	carrier  *run
	settled  bool
	done     chan struct{}
	answer   wire.Object
	err      error
}

func (a *asking) settle(answer wire.Object, err error) {
	if !a.settled {
		a.settled, a.answer, a.err = true, answer, err
		close(a.done)
	}
}

// gather is how long a question waits for others that were asked with it.
const gather = 2 * time.Millisecond

// launch runs an admitted call until it ends or has questions.
func (p *Proxy) launch(ctx context.Context, call *wire.Call, req *request) (wire.Object, error) {
	r := &run{proxy: p, id: call.ID, caller: call.Caller, call: call, req: req}
	call.Host = r
	if call.Caller.Capabilities&wire.CanAnswer == 0 || !wire.HasRounds(call.Method) {
		defer p.calls.leave(r.caller.Account())
		r.result, r.err = p.options.Source.Handle(ctx, call)
		return r.finish(req)
	}

	if r.life = call.Caller.Life; r.life == nil {
		r.life = p.ctx
	}
	running, cancel := context.WithCancel(r.life)
	r.cancel, r.wake, r.done = cancel, make(chan struct{}, 1), make(chan struct{})
	p.parking.mu.Lock()
	// A ticket of a modern server's round may be sent twice at once.
	if p.parking.runs[r.id] != nil {
		r.id = wire.NewID()
	}
	p.parking.runs[r.id] = r
	p.parking.mu.Unlock()
	p.spawn(func() {
		defer close(r.done)
		defer p.calls.leave(r.caller.Account())
		r.result, r.err = p.options.Source.Handle(running, call)
	})
	return r.wait(ctx, req)
}

// resume hands a parked call its answers.
func (p *Proxy) resume(t ticket, req *request, answers wire.Object) (*run, error) {
	p.parking.mu.Lock()
	defer p.parking.mu.Unlock()
	r := p.parking.runs[t.Call]
	if t.Home != p.home() {
		return nil, wire.Failf("the replica that held this call has stopped or cannot be reached; the call may have run in part, so check its effect before calling again without requestState")
	} else if r == nil || r.req != nil || r.round != t.Round {
		return nil, wire.Failf("this requestState has been used, or the call that it paused has ended; call again without it")
	}
	r.unwatch()
	p.parking.parked.leave(r.caller.Account())
	r.req = req
	for key, a := range r.carried {
		if answer := answers.Get(key); answer != "" {
			a.settle(answer.Object(), nil)
		}
		a.carrier = nil // one that is left out is asked again
	}
	r.carried = nil
	return r, nil
}

func (r *run) wait(ctx context.Context, req *request) (wire.Object, error) {
	for {
		select {
		case <-r.done:
			return r.finish(req)
		default:
		}
		if requests, round := r.park(); requests != nil {
			return wire.Fields(
				wire.Field("resultType", `"input_required"`), wire.Field("inputRequests", requests.JSON()),
				wire.Field("requestState", r.proxy.sealTicket(ticket{Call: r.id, Round: round, Parked: true, Home: r.proxy.home()}, r.caller, req)),
			), nil
		}
		select {
		case <-r.wake:
			time.Sleep(gather)
		case <-r.done:
		case <-ctx.Done():
			r.cancel()
			<-r.done
		}
	}
}

// park takes the questions that no other call carries, and if there are any, lets go of the request.
func (r *run) park() (requests wire.Object, round int) {
	lot, limits := &r.proxy.parking, r.proxy.limits()
	lot.mu.Lock()
	defer lot.mu.Unlock()
	r.offered = slices.DeleteFunc(r.offered, func(a *asking) bool { return a.settled })
	free := slices.DeleteFunc(slices.Clone(r.offered), func(a *asking) bool { return a.carrier != nil })
	if len(free) == 0 {
		return nil, 0
	}
	var refusal error
	if r.round >= limits.Rounds {
		refusal = wire.Failf("the call still needed input after %d rounds, which is limits.rounds", limits.Rounds)
	} else if !lot.parked.enter(r.caller.Account(), limits.ParkedCalls) {
		refusal = wire.Denyf("%d calls of this user are waiting for input, which is limits.parked_calls; answer some of them", limits.ParkedCalls)
	}
	if refusal != nil {
		for _, a := range free {
			a.settle(nil, refusal)
		}
		r.refusal = refusal
		return nil, 0
	}

	r.carried = map[string]*asking{}
	for _, a := range free {
		r.asked++
		key := "q" + strconv.Itoa(r.asked)
		a.carrier, r.carried[key] = r, a
		requests = append(requests, wire.Field(key, a.question.JSON()))
	}
	r.req = nil
	r.round++
	round = r.round
	patience, cancel := context.WithTimeout(r.life, limits.ParkedTime)
	stop := context.AfterFunc(patience, func() { r.expire(round) })
	r.unwatch = func() { stop(); cancel() }
	return requests, round
}

// expire cancels a call whose host has not come back.
func (r *run) expire(round int) {
	lot := &r.proxy.parking
	lot.mu.Lock()
	defer lot.mu.Unlock()
	if lot.runs[r.id] != r || r.req != nil || r.round != round {
		return
	}
	r.unwatch()
	lot.parked.leave(r.caller.Account())
	delete(lot.runs, r.id)
	// The call ends before its questions are let go, or its server could take their refusal as a cue to go on.
	r.cancel()
	lot.mu.Unlock()
	<-r.done
	lot.mu.Lock()
	r.retire()
}

// retire takes the call out of the table. What it was offered or carried goes back to the other calls.
func (r *run) retire() {
	lot := &r.proxy.parking
	if lot.runs[r.id] == r {
		delete(lot.runs, r.id)
	}
	r.cancel()
	for _, a := range r.offered {
		if a.carrier == r || a.carrier == nil {
			a.carrier = nil
			lot.offer(a)
		}
	}
	r.offered, r.carried = nil, nil
}

func (r *run) finish(req *request) (wire.Object, error) {
	r.proxy.parking.mu.Lock()
	refusal := r.refusal
	if r.req = nil; r.cancel != nil {
		r.retire()
	}
	r.proxy.parking.mu.Unlock()
	if refusal != nil && (r.err != nil || r.result.Get("isError") == wire.True) {
		return nil, refusal
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.proxy.conclude(r.call, req, r.result)
}

// offer shows a question to the calls that may carry it, and wakes the likeliest one that has a request waiting.
func (lot *parking) offer(a *asking) {
	offered, woken := false, false
	for _, id := range a.question.Carriers {
		r := lot.runs[id]
		if r == nil {
			continue
		}
		if offered = true; !slices.Contains(r.offered, a) {
			r.offered = append(r.offered, a)
		}
		if r.req != nil && !woken {
			woken = true
			select {
			case r.wake <- struct{}{}:
			default:
			}
		}
	}
	if !offered {
		a.settle(nil, wire.ErrUnreachable)
	}
}

// Ask waits until one of the candidate calls has carried the question out and its answer back.
func (r *run) Ask(ctx context.Context, q wire.Question) (wire.Object, error) {
	lot := &r.proxy.parking
	lot.mu.Lock()
	if needs := q.Needs(); !r.caller.Capabilities.Has(needs) {
		r.refusal = wire.Lacking(needs, "the server's "+q.Method)
		defer lot.mu.Unlock()
		return nil, r.refusal
	}
	if q.Carriers == nil {
		q.Carriers = []string{r.id}
	}
	q.Params = q.Params.Without("elicitationId")
	a := &asking{question: q, done: make(chan struct{})}
	lot.offer(a)
	lot.mu.Unlock()

	select {
	case <-a.done:
	case <-ctx.Done():
	}
	lot.mu.Lock()
	defer lot.mu.Unlock()
	a.settle(nil, context.Cause(ctx))
	return a.answer, a.err
}

// Notify drops what comes while the call is parked, since the host then has no stream.
func (r *run) Notify(n wire.Notification) {
	r.proxy.parking.mu.Lock()
	defer r.proxy.parking.mu.Unlock()
	if r.req != nil {
		r.req.notifyModern(n)
	}
}
