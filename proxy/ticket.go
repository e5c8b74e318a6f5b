package proxy

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// ticket is what a requestState holds. The host can neither read nor change it.
type ticket struct {
	Call    string `json:"call"`
	Round   int    `json:"round"`
	Expires int64  `json:"expires"` // in Unix milliseconds
	// Parked is set if the call is still running here. The rest is for one that is not.
	Parked bool              `json:"parked,omitzero"`
	Server string            `json:"server,omitzero"`
	State  string            `json:"state,omitzero"` // the server's own, as JSON
	Asked  map[string]string `json:"asked,omitempty"`
	Notes  map[string]string `json:"notes,omitempty"`
	// Home is the replica that has the parked call, or the process whose state this is.
	Home string `json:"home,omitzero"`
	// Once is set if the notes hold a person's yes. It names the ticket, so that it can be spent.
	Once string `json:"once,omitzero"`
}

// binding makes a ticket good only for the same user, endpoint and request.
func binding(caller *wire.Caller, req *request) []string {
	arguments := req.Params.Get("arguments")
	if !arguments.Given() {
		arguments = wire.Empty
	}
	return []string{"ticket", caller.Owner(), string(wire.Strings(caller.Groups)), caller.Profile, caller.Only, req.Method, req.Params.Get(wire.NameMember(req.Method)).Text(), string(arguments.Canonical())}
}

func (p *Proxy) sealTicket(t ticket, caller *wire.Caller, req *request) wire.JSON {
	t.Expires = time.Now().Add(p.limits().ParkedTime).UnixMilli()
	if t.Notes[wire.ConsentNote] != "" {
		if t.Once = wire.NewID(); p.cluster == nil {
			p.unspent.add(t.Once, t.Expires)
		}
	}
	content, _ := json.Marshal(t, jsontext.AllowInvalidUTF8(true)) // strings and numbers always can be
	return wire.Quote(p.options.Key.Seal(content, binding(caller, req)...))
}

// home is empty for a proxy on its own.
func (p *Proxy) home() string {
	if p.cluster == nil {
		return ""
	}
	return p.cluster.Self()
}

func (p *Proxy) readTicket(state string, caller *wire.Caller, req *request) (ticket, error) {
	var t ticket
	content, err := p.options.Key.Open(state, binding(caller, req)...)
	if err != nil || json.Unmarshal(content, &t) != nil {
		return t, wire.Errorf(wire.InvalidParams, "requestState was not issued to this user for this request; call again without it")
	}
	if time.Now().UnixMilli() > t.Expires {
		return t, wire.Errorf(wire.InvalidParams, "requestState has expired, after limits.parked_time (%s); call again without it", p.limits().ParkedTime)
	}
	return t, nil
}

// openTicket also spends one that works once.
func (p *Proxy) openTicket(ctx context.Context, state string, caller *wire.Caller, req *request) (ticket, error) {
	t, err := p.readTicket(state, caller, req)
	if err != nil || t.Once == "" {
		return t, err
	}
	fresh := p.unspent.take(t.Once)
	if p.cluster != nil {
		if fresh, err = p.cluster.Spend(ctx, t.Once, time.UnixMilli(t.Expires)); err != nil {
			return t, wire.Failf("the call holds a consent, which cannot be checked while the proxy's store is down; try again shortly")
		}
	}
	if !fresh {
		return t, wire.Errorf(wire.InvalidParams, "requestState has been used, and the consent that it held was for one call; call again without it")
	}
	return t, nil
}

// unspent are the tickets that work once, with their expiry. One that is not here, as after a restart, is refused.
type unspent struct {
	mu      sync.Mutex
	tickets map[string]int64
	swept   int // how many were left by the last sweep
}

func (u *unspent) add(id string, expires int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.tickets == nil {
		u.tickets = map[string]int64{}
	}
	if now := time.Now().UnixMilli(); len(u.tickets) > 2*u.swept+64 {
		maps.DeleteFunc(u.tickets, func(_ string, expires int64) bool { return expires < now })
		u.swept = len(u.tickets)
	}
	u.tickets[id] = expires
}

func (u *unspent) take(id string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	_, found := u.tickets[id]
	delete(u.tickets, id)
	return found
}
