package proxy

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// serveEvents is the HTTP+SSE transport of 2024-11-05. A GET opens the stream, which names the address for POSTs.
func (p *Proxy) serveEvents(w http.ResponseWriter, r *http.Request, from entrance) {
	id := r.URL.Query().Get("sessionId")
	switch {
	case r.Method == http.MethodGet:
		p.openChannel(w, r, from)
	case r.Method == http.MethodPost && id != "":
		p.postToChannel(w, r, from, id)
	default:
		// Hosts that try Streamable HTTP here take this as their cue to GET.
		refuseMethod(w, "GET", "this is the HTTP+SSE transport, which begins with GET; Streamable HTTP is at /mcp")
	}
}

func (p *Proxy) openChannel(w http.ResponseWriter, r *http.Request, from entrance) {
	if err := p.admitHost(from.Owner()); err != nil {
		refuseHost(w, "", err)
		return
	}
	defer p.presence.leave(from.Owner())
	d, id := p.newDuplex(from), p.newName()
	p.mu.Lock()
	p.channels[id] = d
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.channels, id)
	}()

	prefix := ""
	if public, err := url.Parse(p.settings.Load().PublicURL); err == nil && strings.EqualFold(public.Host, r.Host) {
		prefix = strings.TrimSuffix(public.EscapedPath(), "/")
	}
	query := url.Values{"sessionId": {id}}
	if from.profile != "" {
		query.Set("profile", from.profile)
	}
	events := eventSink{w: w}
	_ = events.open("event: endpoint\ndata: " + prefix + "/sse?" + query.Encode() + "\n\n") // the pump then fails as well
	held, release := p.hold(r, from.Identity, false)
	defer release()
	d.write(held, events)
}

func (p *Proxy) postToChannel(w http.ResponseWriter, r *http.Request, from entrance, id string) {
	p.mu.Lock()
	d := p.channels[id]
	p.mu.Unlock()
	if d == nil && p.cluster != nil {
		value, ok := p.readBody(w, r, func(glimpse wire.Glimpse, err error) { p.tellOwner(r, id, glimpse, err) })
		if !ok || p.toOwner(w, r, id, value.JSON) {
			return
		}
	}
	if d == nil || !d.from.same(&from) {
		refuse(w, http.StatusNotFound, "", invalid("the session has ended or never began; open /sse again"))
		return
	}
	d.box.awaitRoom(d.ctx)
	value, ok := p.readBody(w, r, func(glimpse wire.Glimpse, err error) { d.failQuestion(glimpse, err) })
	if !ok {
		return
	}
	p.replies.add()
	defer p.replies.done()
	if d.moves(value.JSON) {
		refuse(w, http.StatusNotFound, "", errMoved)
		if d.answering.count() == 0 {
			d.end()
		}
		return
	}
	d.receive(value, traceOf(r))
	w.WriteHeader(http.StatusAccepted)
}

func (d *duplex) moves(value wire.JSON) bool {
	d.receiving.Lock()
	defer d.receiving.Unlock()
	return d.session != nil && d.session.moves(value)
}
