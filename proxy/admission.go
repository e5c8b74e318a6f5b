package proxy

import (
	"cmp"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// errDraining is for a request that was not run and may be sent to another replica.
var errDraining = wire.Errorf(wire.InternalError, "the proxy is shutting down and did not run this request; try again")

// admitCall takes one of the user's places for calls. The caller must leave p.calls.
func (p *Proxy) admitCall(call *wire.Call) error {
	caller, limit := call.Caller, p.limits().CallsPerUser
	if err := cmp.Or(call.Round.Abandoned, p.checkUnread(caller)); err != nil {
		return err
	}
	if !p.calls.enter(caller.Account(), limit) {
		return wire.Denyf("%d calls of this user are in flight, which is limits.calls_per_user; try again shortly", limit)
	}
	// A replica decides this for each HTTP request, while it can still be sent elsewhere.
	decided := p.cluster != nil && (caller.Transport == "http" || caller.Transport == "sse" && !caller.IsModern())
	if p.draining.Load() && call.Round.Number == 0 && !decided {
		p.calls.leave(caller.Account())
		return errDraining
	}
	return nil
}

// checkUnread bounds what is held for a host that sends requests and does not read the answers.
func (p *Proxy) checkUnread(caller *wire.Caller) error {
	if p.unread.of(caller.Session) > 2*max(p.limits().MessageSize, 1<<20) {
		return wire.Denyf("this host has not read its earlier answers, which come to more than twice limits.message_size; read them, then try again")
	}
	return nil
}

// admitHost takes a place for a session or a lasting stream. The caller must leave p.presence.
func (p *Proxy) admitHost(user string) error {
	limits := p.limits()
	switch {
	case p.draining.Load():
		return errDraining
	case !p.presence.enter(user, limits.SessionsPerUser):
		if p.evict(func(s *session) bool { return s.from.Owner() == user }) {
			return p.admitHost(user)
		}
		return wire.Denyf("this user has %d sessions and streams open, which is limits.sessions_per_user; close some", limits.SessionsPerUser)
	case p.presence.count() > limits.Sessions:
		if p.presence.leave(user); p.evict(func(*session) bool { return true }) {
			return p.admitHost(user)
		}
		return wire.Denyf("%d sessions and streams are open, which is limits.sessions; try again later", limits.Sessions)
	}
	return nil
}

// abandonedAfter is how long a session must be unused to give way to a new one. Many hosts never end theirs.
const abandonedAfter = 10 * time.Minute

// evict ends the session that has been abandoned for longest, and reports whether there was one.
func (p *Proxy) evict(eligible func(*session) bool) bool {
	var oldest *session
	longest := abandonedAfter
	p.mu.Lock()
	for _, s := range p.sessions {
		if idle := s.idleTime(); idle > longest && eligible(s) {
			oldest, longest = s, idle
		}
	}
	p.mu.Unlock()
	if oldest != nil {
		oldest.remove()
	}
	return oldest != nil
}
