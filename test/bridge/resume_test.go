package bridge

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func (s *stage) resume(session http.Header, lastID string) *exchange {
	s.t.Helper()
	header := session.Clone()
	header.Set(wire.HeaderLastEvent, lastID)
	return s.send(http.MethodGet, header, "")
}

func TestALegacyHostResumesACallsStream(t *testing.T) {
	pairingsOf(t, []string{wire.Revision20250326, legacy}, anyEra, func(t *testing.T, p pairing) {
		g := newGate()
		s := p.serve(t, &peer.Server{Tools: tools{"work": {Run: func(r *peer.Request) (wire.JSON, error) {
			r.Progress(1, "")
			return g.tool().Run(r)
		}}}}, nil, nil)
		session := s.session(p.host)
		stream := s.send(http.MethodPost, session, message("1", wire.CallTool, tracked("work", `"t"`)))
		running := g.await(t)
		other := s.send(http.MethodPost, session, message("2", wire.CallTool, tracked("work", `"other"`)))
		_, first := stream.next()
		if _, id := other.next(); id == first {
			t.Errorf("two streams of a session share the event id %q", id)
		}
		stream.drop()

		running.Progress(2, "")
		stream = s.resume(session, first)
		missed, second := stream.next()
		expect.Equal(t, "what was missed", missed.Get("params", "progress"), "2")
		stream.drop()
		running.Progress(3, "")
		close(g.open)
		other.rest()

		rest := s.resume(session, second).rest()
		expect.Equal(t, "the rest", each(rest, "params", "progress")+each(rest, "id"), "3  1")
		expect.Equal(t, "again, from further back", each(s.resume(session, first).rest(), "params", "progress"), "2 3 ")
		expect.Equal(t, "calls at the server", s.server.Received(wire.CallTool), 2)
		expect.Equal(t, "from another session", s.resume(s.session(p.host), first).status, http.StatusBadRequest)
		expect.Equal(t, "from an id never given", s.resume(session, "nonsense").status, http.StatusBadRequest)
	})
}

func TestAQuestionAskedWhileTheHostIsAwayIsReplayed(t *testing.T) {
	pairingsOf(t, onlyLegacy, anyEra, func(t *testing.T, p pairing) {
		g := newGate()
		s := p.serve(t, &peer.Server{Tools: tools{"ask": {Run: func(r *peer.Request) (wire.JSON, error) {
			if _, err := g.tool().Run(r); err != nil {
				return "", err
			}
			return asking(wire.Elicit, form).Run(r)
		}}}}, nil, nil)
		session := s.session(legacy)
		stream := s.send(http.MethodPost, session, message("1", wire.CallTool, calling("ask")))
		priming := make([]byte, 64)
		n, _ := stream.body.Read(priming)
		id, _, _ := strings.Cut(strings.TrimPrefix(string(priming[:n]), "id: "), "\n")
		stream.drop()
		close(g.open)

		stream = s.resume(session, id)
		question, _ := stream.next()
		expect.Equal(t, "question", question.Get("params", "message").Text(), "[s] Who?")
		s.send(http.MethodPost, session, `{"jsonrpc":"2.0","id":`+question.Get("id")+`,"result":`+filled+`}`)
		expect.Equal(t, "result", each(stream.rest(), "result"), string(peer.Text(string(filled))))
	})
}

func TestALegacyHostResumesItsStandaloneStream(t *testing.T) {
	t.Parallel()
	s := pairing{legacy, legacy, "stdio"}.serve(t, &peer.Server{}, nil, nil)
	session := s.session(legacy)
	for _, uri := range []wire.JSON{`"s+note://1"`, `"s+note://2"`, `"s+note://3"`} {
		s.send(http.MethodPost, session, message("1", wire.Subscribe, `{"uri":`+uri+`}`)).rest()
	}
	stream := s.send(http.MethodGet, session, "")
	s.server.Announce(wire.ResourceUpdated, "note://1")
	s.server.Announce(wire.ResourceUpdated, "note://2")
	_, first := stream.next()
	stream.next() // sent, but lost on the way
	stream.drop()
	s.server.Announce(wire.ResourceUpdated, "note://3")

	stream = s.resume(session, first)
	for _, want := range []string{"s+note://2", "s+note://3"} {
		notice, _ := stream.next()
		expect.Equal(t, "notice", notice.Get("params", "uri").Text(), want)
	}
}

// cutting is a server that ends a call's stream after opening, and serves the streams that resume it by Last-Event-ID.
// In their text, ID stands for the call's id and TOKEN for its progress token.
func cutting(opening string, resumed map[string]string, calls *atomic.Int32) *peer.Server {
	var blanks atomic.Pointer[strings.Replacer]
	return &peer.Server{Tools: tools{"work": peer.Echo}, Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			events, known := resumed[r.Header.Get(wire.HeaderLastEvent)]
			switch m := wire.JSON(body); {
			case m.Get("method").Text() == wire.CallTool:
				calls.Add(1)
				blanks.Store(strings.NewReplacer("ID", string(m.Get("id")), "TOKEN", string(m.Get("params", "_meta", "progressToken"))))
				events = opening
			case r.Header.Get(wire.HeaderLastEvent) == "":
				next.ServeHTTP(w, r)
				return
			case !known:
				http.Error(w, "no such event", http.StatusBadRequest)
				return
			}
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = blanks.Load().WriteString(w, events)
		})
	}}
}

func TestALegacyServersStreamIsResumed(t *testing.T) {
	t.Parallel()
	const progress = `data: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":TOKEN,"progress":1}}` + "\n\n"
	const answer = `data: {"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"done"}]}}` + "\n\n"
	for _, era := range anyEra {
		var calls atomic.Int32
		server := cutting("id: a\nretry: 10\ndata:\n\n", map[string]string{
			"a": "id: b\n" + progress + "id: torn\ndata: {\"jsonrpc\"", "b": "id: c\n" + answer,
		}, &calls)
		h := pairing{era, legacy, "http"}.serve(t, server, nil, nil).join("")
		expect.Equal(t, "result", peer.TextOf(h.request(wire.CallTool, tracked("work", `"t"`))), "done")
		expect.Equal(t, "progress", each(h.heard(wire.Progress), "progress"), "1")
		expect.Equal(t, "calls at the server", calls.Load(), 1)
	}
}

func TestAServersStreamThatCannotBeResumedIsOneError(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ server, opening string }{
		{legacy, ":\n\n"}, {legacy, "id: forgotten\nretry: 10\ndata:\n\n"}, {modern, "id: a\ndata:\n\n"},
	} {
		var calls atomic.Int32
		h := pairing{legacy, c.server, "http"}.serve(t, cutting(c.opening, nil, &calls), nil, nil).join("")
		failed(t, h.request(wire.CallTool, calling("work")), "may have run")
		expect.Equal(t, "calls at the server", calls.Load(), 1)
	}
}

func TestALegacyServersStandaloneStreamIsResumed(t *testing.T) {
	t.Parallel()
	cut := make(chan struct{})
	s := pairing{modern, legacy, "http"}.serve(t, &peer.Server{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				next.ServeHTTP(w, r)
				return
			}
			events, end := "id: a\nretry: 10\ndata:\n\n", cut
			if r.Header.Get(wire.HeaderLastEvent) == "a" {
				events, end = "id: b\ndata: "+string(message("", wire.ResourceUpdated, `{"uri":"note://1"}`))+"\n\n", nil
			}
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, events)
			_ = http.NewResponseController(w).Flush()
			select {
			case <-end:
			case <-r.Context().Done():
			}
		})
	}}, nil, nil)
	h := s.join("")
	h.follow("s+note://1")
	close(cut)
	expect.Equal(t, "notice", each(h.await(wire.ResourceUpdated, 1), "uri"), "s+note://1")
}
