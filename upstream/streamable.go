package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// streamable is the Streamable HTTP transport, in both eras. A request's
// goroutine reads its own response, so the transport names the call of all that comes there.
type streamable struct {
	c                *connection
	client           *client
	session, version atomic.Pointer[string]
	ctx              context.Context
	stop             context.CancelFunc
	work             sync.WaitGroup
}

func newStreamable(c *connection) *streamable {
	h := &streamable{c: c, client: c.server.client}
	h.ctx, h.stop = context.WithCancel(c.ctx)
	return h
}

var (
	jsonType     = []string{"application/json"}
	acceptBoth   = []string{"application/json, text/event-stream"}
	acceptEvents = []string{"text/event-stream"}
	modernHeader = []string{wire.Modern}
)

// header returns the headers of a request in the legacy session.
func (h *streamable) header(accept []string) http.Header {
	header := h.client.header()
	header["Accept"] = accept
	if session := h.session.Load(); session != nil {
		header[wire.HeaderSession] = []string{*session}
	}
	if version := h.version.Load(); version != nil {
		header[wire.HeaderVersion] = []string{*version}
	}
	return header
}

func (h *streamable) post(ctx context.Context, m wire.Message, ex *exchange) (*http.Response, error) {
	header := h.header(acceptBoth)
	header["Content-Type"] = jsonType
	addTrace(header, ex)
	if ex != nil && ex.modern {
		header[wire.HeaderVersion], header[wire.HeaderMethod] = modernHeader, []string{m.Method}
		if member := wire.NameMember(m.Method); member != "" {
			header[wire.HeaderName] = []string{wire.EncodeHeader(m.Params.Get(member).Text())}
		}
		maps.Copy(header, ex.mirrors)
	}
	return h.client.do(ctx, http.MethodPost, h.client.url, header, m.Encode())
}

func (h *streamable) send(ctx context.Context, m wire.Message, ex *exchange) error {
	response, err := h.post(ctx, m, ex)
	if err != nil {
		return broken(err)
	}
	if response.StatusCode/100 != 2 {
		return h.refusal(ctx, response, ex)
	}
	if session := response.Header.Get(wire.HeaderSession); m.Method == wire.Initialize && session != "" {
		h.session.Store(&session)
	}
	// After 202, a sloppy server answers on its GET stream.
	if ex == nil || response.StatusCode == http.StatusAccepted && !ex.modern {
		discard(response)
		return nil
	}
	return h.readAnswer(ctx, response, ex)
}

func broken(err error) error {
	if tokenless, ok := errors.AsType[unauthorized](err); ok {
		return tokenless
	}
	if down, ok := errors.AsType[unreachable](err); ok {
		return down
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

var errCutShort = errors.New("it closed the connection before answering; the request may have run")

// readAnswer goes by the body, since servers mislabel it.
func (h *streamable) readAnswer(ctx context.Context, response *http.Response, ex *exchange) error {
	var first [1]byte
	size := response.ContentLength + 1 // ends as the length from first on, or below zero if that is unknown
	for ; first[0] <= ' '; size-- {
		if _, err := io.ReadFull(response.Body, first[:]); err != nil {
			_ = response.Body.Close()
			return broken(err)
		}
	}
	body := io.MultiReader(bytes.NewReader(first[:]), response.Body)
	if first[0] == '<' {
		_ = response.Body.Close()
		return fmt.Errorf("it answered with a web page, not MCP; check servers.%s.url", h.client.name)
	}
	if first[0] != '{' && first[0] != '[' {
		return h.readStream(ctx, response, body, ex)
	}

	defer response.Body.Close()
	frame, err := wire.ReadBody(body, size, h.c.server.limits.Load().MessageSize)
	if is[*wire.TooLarge](err) {
		return fmt.Errorf("its answer was dropped: %w", err)
	} else if err != nil {
		return broken(err)
	}
	if h.c.receive(frame, ex); len(ex.answer) == 0 {
		return foreign{fmt.Errorf("its reply is no answer to the request: %s", h.client.quote(frame))}
	}
	return nil
}

// readStream reads events until the answer, and resumes a legacy stream that ends sooner.
func (h *streamable) readStream(ctx context.Context, response *http.Response, body io.Reader, ex *exchange) error {
	var position streamPosition
	for failures := 0; ; {
		if response != nil {
			err := h.readEvents(body, &position, ex)
			if err == nil {
				h.drain(response, ex)
				return nil
			}
			_ = response.Body.Close()
			if isRefused(err) {
				return err
			}
		}
		if ex.modern || position.id == "" || failures == 3 {
			return errCutShort
		}
		if !pause(ctx, position.pause()) {
			return context.Cause(ctx)
		}
		if len(ex.answer) > 0 {
			return nil // it came on the GET stream
		}
		var err error
		if response, err = h.get(ctx, position.id); isRefused(err) {
			return errCutShort
		} else if err != nil {
			failures++
		} else {
			body, failures = response.Body, 0
		}
	}
}

// streamPosition is where a stream can be resumed.
type streamPosition struct {
	id    string
	retry time.Duration
}

func (p streamPosition) pause() time.Duration {
	if p.retry > 0 {
		return p.retry
	}
	return tick
}

// readEvents returns nil once ex is answered, and otherwise why the stream ended.
func (h *streamable) readEvents(body io.Reader, position *streamPosition, ex *exchange) error {
	events := wire.NewEventReader(body)
	events.LastID, events.Retry = position.id, position.retry
	defer events.Release()
	for ex == nil || len(ex.answer) == 0 {
		event, err := events.Await(h.c.server.messageSize)
		*position = streamPosition{events.LastID, events.Retry}
		switch large, isLarge := errors.AsType[*wire.TooLarge](err); {
		case isLarge:
			h.c.reject(large.Glimpse, "", large, ex)
		case err != nil:
			return err
		case event.Name == "endpoint" && ex != nil && ex.origin == nil:
			return refused{errors.New("it speaks the HTTP+SSE transport")}
		case event.Name == "" || event.Name == "message":
			h.c.receive(event.Data, ex)
		}
	}
	return nil
}

// drain reads an answered stream to its end in the background, so that its connection can be used again.
func (h *streamable) drain(response *http.Response, ex *exchange) {
	s := h.c.server
	s.mu.Lock()
	ex.lingers = s.spawn(func() {
		defer time.AfterFunc(time.Second, func() { ex.cancel(nil) }).Stop()
		_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
		_ = response.Body.Close()
		ex.cancel(nil)
	})
	s.mu.Unlock()
	if !ex.lingers {
		_ = response.Body.Close()
	}
}

func (h *streamable) close() {
	h.stop()
	h.work.Wait()
	if h.session.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if response, err := h.client.do(ctx, http.MethodDelete, h.client.url, h.header(acceptBoth), nil); err == nil {
		discard(response)
	}
	h.session.Store(nil)
}
