package proxy

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Cluster is the replicas that a proxy is one of. A home says which one, and where it is.
type Cluster interface {
	Self() string
	// NewName makes a secret name from which Owner tells its maker's home.
	NewName() string
	Owner(name string) string
	// Rank returns the homes that take new work, in an order that all replicas agree on.
	Rank(key string) []string
	// Forward has another replica answer a request, and HandOff any that will. False means that none ran it.
	Forward(w http.ResponseWriter, r *http.Request, home, body string, id wire.JSON) bool
	HandOff(w http.ResponseWriter, r *http.Request, body string, id wire.JSON) bool
	// Spend reports true once for each ticket.
	Spend(ctx context.Context, ticket string, expires time.Time) (bool, error)
}

// newName names a session.
func (p *Proxy) newName() string {
	if p.cluster == nil {
		return rand.Text()
	}
	return p.cluster.NewName()
}

// toOwner reports whether the replica that has the session of that name has answered.
// If that one is gone, the session is unknown here, which is the right answer.
func (p *Proxy) toOwner(w http.ResponseWriter, r *http.Request, name string, body wire.JSON) bool {
	if p.cluster == nil || name == "" || p.has(name) {
		return false
	}
	var id wire.JSON
	// A host on the HTTP+SSE transport reads only the status of a POST, so an answer there would go unseen.
	if body.Get("method").Given() && r.Header.Get(wire.HeaderSession) == name {
		id = body.Get("id")
	}
	return p.cluster.Forward(w, r, p.cluster.Owner(name), string(body), id)
}

// has spares a request for a session of this replica's the opening of its name.
func (p *Proxy) has(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sessions[name] != nil
}

// tellOwner has another replica's session fail the question whose answer could not be read.
func (p *Proxy) tellOwner(r *http.Request, name string, glimpse wire.Glimpse, err error) {
	if !glimpse.HasMethod && glimpse.ID != "" {
		p.toOwner(unheard{}, r.WithContext(p.ctx), name, wire.JSON(wire.Reply(glimpse.ID, nil, err).Encode()))
	}
}

// unheard is the response to a request of the proxy's own.
type unheard struct{}

func (unheard) Header() http.Header         { return http.Header{} }
func (unheard) Write(p []byte) (int, error) { return len(p), nil }
func (unheard) WriteHeader(int)             {}

// toHome reports whether another replica has answered a modern host's request: the one with
// its paused call, or the one that keeps a server's state for that host. here is set if that is this one.
func (p *Proxy) toHome(w http.ResponseWriter, r *http.Request, caller *wire.Caller, req *request) (answered, here bool) {
	if p.cluster == nil || !isCall(req.Method, wire.Modern) {
		return false, false
	}
	if state := req.Params.Get("requestState"); state.Given() {
		t, _ := p.readTicket(state.Text(), caller, req) // whoever runs it says what is wrong
		if here = t.Home == p.cluster.Self(); here || p.cluster.Forward(w, r, t.Home, string(req.text), req.ID) {
			return !here, here
		}
	}
	return p.options.HoldsState(&wire.Call{Method: req.Method, Params: req.Params, Caller: caller}) && p.toKeeper(w, r, caller, string(req.text), req.ID), false
}

// toKeeper reports whether the caller's state on servers is with another replica, which has answered.
func (p *Proxy) toKeeper(w http.ResponseWriter, r *http.Request, caller *wire.Caller, body string, id wire.JSON) bool {
	for _, home := range p.cluster.Rank(caller.Session) {
		if home == p.cluster.Self() {
			break
		} else if p.cluster.Forward(w, r, home, body, id) {
			return true
		}
	}
	return false
}

// guestElsewhere reports whether a guest's request has been answered, and not by this replica's own tools.
// Otherwise it is counted among p.replies, and its body is as it came.
func (p *Proxy) guestElsewhere(w http.ResponseWriter, r *http.Request, caller *wire.Caller) bool {
	body, err := io.ReadAll(io.LimitReader(r.Body, int64(p.limits().MessageSize)+1))
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
	if err != nil || len(body) > p.limits().MessageSize {
		p.replies.add()
		return false // to be refused in the guest's own form
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	return p.options.HoldsState(&wire.Call{Caller: caller}) && p.toKeeper(w, r, caller, string(body), "") || !p.takes(w, r, string(body), "", false)
}

// leaves reports whether a replica has stopped taking a request. One that goes on with work
// that is here is taken until the drain is over. Ask after p.replies.add, so that Drain cannot miss it.
func (p *Proxy) leaves(goesOn bool) bool {
	return p.cluster != nil && p.draining.Load() && (!goesOn || p.drained.Load())
}

// takes counts a request among p.replies, or else has another replica answer it.
func (p *Proxy) takes(w http.ResponseWriter, r *http.Request, body string, id wire.JSON, goesOn bool) bool {
	if p.replies.add(); !p.leaves(goesOn) {
		return true
	}
	p.replies.done()
	p.handOff(w, r, body, id)
	return false
}

// handOff answers a request that this replica has stopped taking. A load balancer learns of a drain late.
func (p *Proxy) handOff(w http.ResponseWriter, r *http.Request, body string, id wire.JSON) {
	if !p.cluster.HandOff(w, r, body, id) {
		refuseHost(w, id, errDraining)
	}
}

// moves reports whether a session's host must begin anew on another replica, as a 404 has it do.
// Hosts then give up their calls in flight, so a session that has some goes on for a while.
func (s *session) moves(body wire.JSON) bool {
	p := s.proxy
	calls := func(message wire.JSON) bool { return isCall(message.Get("method").Text(), s.caller.Version) }
	if !p.leaves(false) || !calls(body) && !slices.ContainsFunc(body.Elements(), calls) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.requests) == 0 || p.drained.Load() || time.Now().After(*p.lastCall.Load())
}

// errMoved goes with a 404.
var errMoved = invalid("this session's replica is stopping and did not run the request; begin a new session")

// lameDuck is the least that a replica drains for. A host that has just been given a session finishes its handshake in it.
const lameDuck = time.Second
