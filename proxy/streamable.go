package proxy

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// serveStreamable is Streamable HTTP, in both eras.
func (p *Proxy) serveStreamable(w http.ResponseWriter, r *http.Request, from entrance) {
	sessionless := r.Header.Get(wire.HeaderSession) == ""
	switch {
	case r.Method == http.MethodPost:
		p.servePost(w, r, from)
	case sessionless || r.Method != http.MethodGet && r.Method != http.MethodDelete:
		refuseMethod(w, "POST", "this is an MCP endpoint: POST to it, or use GET and DELETE with an Mcp-Session-Id; the HTTP+SSE transport is at /sse")
	case p.toOwner(w, r, r.Header.Get(wire.HeaderSession), ""):
	default:
		s := p.findSession(w, r, from, "")
		if s == nil {
			return
		}
		defer s.leave()
		if r.Method == http.MethodDelete {
			s.remove()
			return
		}
		s.serveGet(w, r, from.Identity)
	}
}

func (p *Proxy) servePost(w http.ResponseWriter, r *http.Request, from entrance) {
	// An answer that cannot be read ends its question, or the call would wait for it.
	unreadable := func(glimpse wire.Glimpse, err error) {
		p.mu.Lock()
		s := p.sessions[r.Header.Get(wire.HeaderSession)]
		p.mu.Unlock()
		if s == nil {
			p.tellOwner(r, r.Header.Get(wire.HeaderSession), glimpse, err)
		} else if s.from.same(&from) {
			s.takeUnreadable(glimpse, err)
		}
	}
	value, ok := p.readBody(w, r, unreadable)
	if !ok {
		return
	}
	if value.IsArray() {
		p.postBatch(w, r, from, value.JSON)
		return
	}
	m, err := value.ParseStrict()
	if err != nil {
		unreadable(wire.Glimpse{ID: m.ID, HasMethod: value.Get("method").Given()}, err)
		refuse(w, http.StatusBadRequest, m.ID, err)
		return
	}
	req := newRequest(m)
	req.trace, req.text = traceOf(r), value.JSON
	switch {
	case isModernPost(r, req):
		p.postModern(w, r, from, req)
	case m.Method == wire.Initialize && m.ID != "":
		p.postInitialize(w, r, from, req)
	default:
		p.postLegacy(w, r, from, req)
	}
}

// isModernPost goes by the body, and without a session by the header, so that each era's mistakes get that era's errors.
func isModernPost(r *http.Request, req *request) bool {
	hasSession, header := r.Header.Get(wire.HeaderSession) != "", r.Header.Get(wire.HeaderVersion)
	if version := req.meta.Get(wire.MetaVersion); version != "" {
		return !wire.IsLegacy(version.Text()) || !hasSession && req.Method != wire.Initialize
	}
	return !hasSession && req.Method != wire.Initialize && (req.Method == wire.Discover || header != "" && !wire.IsLegacy(header))
}

func (p *Proxy) postModern(w http.ResponseWriter, r *http.Request, from entrance, req *request) {
	if !req.IsRequest() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	caller, err := modernCaller(from, req, r.Header.Get(wire.HeaderStandIn), nil)
	if mismatch := checkHeaders(r.Header, req); mismatch != nil && wire.Code(err) != wire.InvalidParams && (err == nil || versionDiffers(r.Header, req)) {
		err = mismatch
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, req.ID, err)
		return
	}
	answered, here := p.toHome(w, r, caller, req)
	if answered || !p.takes(w, r, string(req.text), req.ID, here) {
		return
	}
	if req.Method == wire.Listen {
		p.replies.done()
	} else {
		defer p.replies.done()
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	out := &reply{proxy: p, w: w, r: r, who: from.Identity, host: caller.Session, revoke: cancel, lasts: req.Method == wire.Listen}
	out.start(keepAlive)
	req.out, req.resolved = out, func(call *wire.Call) error { return checkMirrors(r.Header, call) }
	result, err := p.serveModern(ctx, caller, req)
	out.finish(modernStatus(err), wire.Reply(req.ID, result, err).Pieces())
}

func modernStatus(err error) int {
	switch code := wire.Code(err); {
	case code == wire.MethodNotFound:
		return http.StatusNotFound
	case code == wire.HeaderMismatch, code == wire.MissingCapability, code == wire.UnsupportedVersion:
		return http.StatusBadRequest
	case errors.Is(err, errDraining):
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

func (p *Proxy) postInitialize(w http.ResponseWriter, r *http.Request, from entrance, req *request) {
	if err := p.admitHost(from.Owner()); errors.Is(err, errDraining) && p.cluster != nil {
		p.handOff(w, r, string(req.text), req.ID)
		return
	} else if err != nil {
		refuseHost(w, req.ID, err)
		return
	}
	s, result, err := p.initialize(p.ctx, from, req, &outbox{replays: true})
	if err != nil {
		p.presence.leave(from.Owner())
		refuse(w, http.StatusBadRequest, req.ID, err)
		return
	}
	id := p.newName()
	s.remove = sync.OnceFunc(func() {
		s.end()
		p.mu.Lock()
		delete(p.sessions, id)
		p.mu.Unlock()
		p.presence.leave(from.Owner())
		s.standalone.close()
		s.streams.clear()
	})
	p.mu.Lock()
	p.sessions[id] = s
	p.mu.Unlock()
	s.expireWhenIdle()
	context.AfterFunc(s.ctx, s.remove)
	if r.Context().Err() != nil {
		s.end() // nobody will ever know its id
	}
	w.Header().Set(wire.HeaderSession, id)
	writeJSON(w, http.StatusOK, wire.Reply(req.ID, result, nil).Pieces())
}

// findSession answers the request itself if it returns nil. Otherwise the caller must leave the session.
func (p *Proxy) findSession(w http.ResponseWriter, r *http.Request, from entrance, id wire.JSON) *session {
	name, version := r.Header.Get(wire.HeaderSession), r.Header.Get(wire.HeaderVersion)
	p.mu.Lock()
	s := p.sessions[name]
	p.mu.Unlock()
	switch {
	case name == "":
		refuse(w, http.StatusBadRequest, id, invalid("send initialize and then its Mcp-Session-Id, or put the protocol version in _meta as revision "+wire.Modern+" does"))
	case s == nil || !s.from.same(&from) || s.ctx.Err() != nil:
		// Another user's session looks like one that never was.
		refuse(w, http.StatusNotFound, id, invalid("the session has ended or never began; send initialize again"))
	case version != "" && !wire.IsLegacy(version):
		refuse(w, http.StatusBadRequest, id, invalid("MCP-Protocol-Version must be "+s.caller.Version+" in this session"))
	default:
		s.enter()
		return s
	}
	return nil
}

func (p *Proxy) postLegacy(w http.ResponseWriter, r *http.Request, from entrance, req *request) {
	if p.toOwner(w, r, r.Header.Get(wire.HeaderSession), req.text) {
		return
	}
	s := p.findSession(w, r, from, req.ID)
	if s == nil {
		return
	}
	defer s.leaveWith(r)()
	if !req.IsRequest() {
		s.take(req.Message)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	p.replies.add()
	defer p.replies.done()
	if s.moves(req.text) {
		refuse(w, http.StatusNotFound, req.ID, errMoved)
		return
	}
	out := s.newReply(w, r, from.Identity)
	req.out = out
	out.finish(http.StatusOK, s.begin(req)())
}

func (p *Proxy) postBatch(w http.ResponseWriter, r *http.Request, from entrance, batch wire.JSON) {
	if r.Header.Get(wire.HeaderSession) == "" {
		refuse(w, http.StatusBadRequest, "", errNoBatches)
		return
	} else if p.toOwner(w, r, r.Header.Get(wire.HeaderSession), batch) {
		return
	}
	s := p.findSession(w, r, from, "")
	if s == nil {
		return
	}
	defer s.leaveWith(r)()
	p.replies.add()
	defer p.replies.done()
	if s.moves(batch) {
		refuse(w, http.StatusNotFound, "", errMoved)
		return
	}
	out := s.newReply(w, r, from.Identity)
	switch run, err := s.beginBatch(batch, out, traceOf(r)); {
	case err != nil:
		out.finish(http.StatusBadRequest, wire.Reply("", nil, err).Pieces())
	case run == nil:
		out.finish(http.StatusAccepted, wire.Encoded{})
	default:
		out.finish(http.StatusOK, run())
	}
}
