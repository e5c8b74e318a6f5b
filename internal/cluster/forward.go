package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	// These say what the replica that a request came to knows of its connection. They count on a link alone.
	addressHeader = "Patchbay-Address"
	secureHeader  = "Patchbay-Secure"
	// stall is how long a host may take no bytes before it is cut off.
	stall = 30 * time.Second
	// askTime is how long a replica may take to ask for a request's body. One that is frozen or cut off never does.
	askTime = 10 * time.Second
)

// hopHeaders belong to one connection.
var hopHeaders = []string{"Connection", "Keep-Alive", "Te", "Trailer", "Upgrade", "Expect", "Accept-Encoding", secureHeader}

type (
	forwardedKey struct{}
	homeKey      struct{}
)

func forwarded(r *http.Request) bool { return r.Context().Value(forwardedKey{}) != nil }

func (c *Cluster) newTransport() *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			home, _ := ctx.Value(homeKey{}).(string)
			return c.dial(ctx, home, carriesRequests)
		},
		DisableCompression: true, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute, ExpectContinueTimeout: time.Minute,
	}
}

func (c *Cluster) serveRequests(handler http.Handler) *links {
	l := &links{conns: make(chan net.Conn)}
	l.closed, l.stop = context.WithCancel(context.Background())
	l.server = &http.Server{
		ReadHeaderTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute, ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelWarn),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r = r.WithContext(context.WithValue(r.Context(), forwardedKey{}, true))
			if r.RemoteAddr = r.Header.Get(addressHeader); r.Header.Get(secureHeader) != "" {
				r.TLS = &tls.ConnectionState{}
			}
			handler.ServeHTTP(w, r)
		}),
	}
	c.work.Go(func() { _ = l.server.Serve(l) }) // until close
	return l
}

// HandOff has any other replica answer a request that this one will not run. It reports false if none would.
func (c *Cluster) HandOff(w http.ResponseWriter, r *http.Request, body string, id wire.JSON) bool {
	if forwarded(r) {
		w.WriteHeader(http.StatusMisdirectedRequest)
		return true
	}
	return slices.ContainsFunc(c.Rank(wire.NewID()), func(home string) bool { return c.Forward(w, r, home, body, id) })
}

// Forward has the replica at home answer a request. body is the request's, and id its JSON-RPC id if it has one.
// It reports false if the request did not run there and w is untouched: home is this replica, or gone, or
// leaving, or the request has been forwarded once.
func (c *Cluster) Forward(w http.ResponseWriter, r *http.Request, home, body string, id wire.JSON) bool {
	if home == "" || home == c.Self() || forwarded(r) {
		return false
	}
	ctx, cancel := context.WithCancel(context.WithValue(r.Context(), homeKey{}, home))
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()

	response, mayHaveRun, err := c.send(ctx, r, home, body)
	switch {
	case err != nil && !mayHaveRun && ctx.Err() == nil:
		c.Log.Warn("another replica cannot be reached", "replica", home, "cause", err)
		return false
	case err != nil:
		status := http.StatusOK // as if the owner had answered, since hosts send a request again after 502
		if id == "" {
			status = http.StatusBadGateway
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(lost(id)) // the host has gone
		return true
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusMisdirectedRequest {
		return false
	}
	relayResponse(w, response, id)
	return true
}

var errLost = errors.New("the replica that had this request stopped before it answered; it may have run, so check its effect before repeating it")

func lost(id wire.JSON) []byte { return wire.Reply(id, nil, errLost).Encode() }

// send holds the body back until the other side asks for it. So a failure on an idle
// link that has gone stale is known not to have run anything.
func (c *Cluster) send(ctx context.Context, r *http.Request, home, body string) (response *http.Response, mayHaveRun bool, err error) {
	id, _, _ := strings.Cut(home, " ")
	for range 2 {
		ctx, giveUp := context.WithCancelCause(ctx) // Forward ends it otherwise
		out := (&http.Request{
			ProtoMajor: 1, ProtoMinor: 1, // without which net/http does not wait for 100 Continue
			Method: r.Method, Host: r.Host, Header: r.Header.Clone(),
			URL: &url.URL{Scheme: "http", Host: id, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery},
		}).WithContext(ctx)
		for _, name := range hopHeaders {
			delete(out.Header, name)
		}
		if out.Header.Set(addressHeader, r.RemoteAddr); r.TLS != nil {
			out.Header.Set(secureHeader, "1")
		}
		content := &heldBody{text: strings.NewReader(body)}
		if body != "" {
			out.Body, out.ContentLength = io.NopCloser(content), int64(len(body))
			out.Header.Set("Expect", "100-continue")
		}
		silence := time.AfterFunc(askTime, func() {
			if body != "" && content.withhold() {
				giveUp(unreached{fmt.Errorf("it did not take the request within %s", askTime)})
			}
		})
		response, err = c.transport.RoundTrip(out)
		if silence.Stop(); err == nil {
			return response, true, nil
		}
		if _, gone := errors.AsType[unreached](err); gone || !content.withhold() {
			return nil, !gone, err
		}
		c.transport.CloseIdleConnections()
	}
	return nil, false, err
}

// heldBody is either sent or withheld, whichever comes first.
type heldBody struct {
	text   *strings.Reader
	decide sync.Once
	sent   bool
}

func (b *heldBody) Read(p []byte) (int, error) {
	if b.decide.Do(func() { b.sent = true }); !b.sent {
		return 0, net.ErrClosed
	}
	return b.text.Read(p)
}

func (b *heldBody) withhold() bool {
	b.decide.Do(func() {})
	return !b.sent
}

// relayResponse ends a call's stream with an error if its replica dies between two events, before the answer.
func relayResponse(w http.ResponseWriter, response *http.Response, id wire.JSON) {
	maps.Copy(w.Header(), response.Header) // net/http has taken out Connection: close
	w.WriteHeader(response.StatusCode)
	events := response.Header.Get("Content-Type") == "text/event-stream"
	out := &steadyWriter{w: w, flush: events}
	var body io.Reader = response.Body
	seen := &streamWatch{head: "\ndata: " + `{"jsonrpc":"2.0","id":` + string(id) + ","}
	if events {
		body = io.TeeReader(body, seen)
	}
	switch _, err := io.CopyBuffer(out, body, make([]byte, 8<<10)); {
	case err == nil:
	case !strings.HasSuffix(seen.tail, "\n\n"):
		panic(http.ErrAbortHandler) // so that the host does not take a part for the whole
	case id != "" && !seen.answered:
		_, _ = fmt.Fprintf(out, "event: message\ndata: %s\n\n", lost(id))
	}
}

// streamWatch notes how an event stream ends, and whether it has had the answer that begins with head.
type streamWatch struct {
	head, tail string
	answered   bool
}

func (s *streamWatch) Write(p []byte) (int, error) {
	text := s.tail + string(p)
	s.answered = s.answered || strings.Contains(text, s.head+`"result"`) || strings.Contains(text, s.head+`"error"`)
	s.tail = text[max(len(text)-len(s.head+`"result"`), 0):]
	return len(p), nil
}

// steadyWriter gives up on a host that stops reading.
type steadyWriter struct {
	w     http.ResponseWriter
	flush bool
}

func (s *steadyWriter) Write(p []byte) (int, error) {
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(stall))
	n, err := s.w.Write(p)
	if s.flush && err == nil {
		err = control.Flush()
	}
	_ = control.SetWriteDeadline(time.Time{})
	return n, err
}
