package proxy

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// eventSink writes server-sent events.
type eventSink struct {
	w http.ResponseWriter
	// stream is the start of each event's id. It is empty if the stream cannot be resumed.
	stream string
}

// open sends the headers, and then opening.
func (s eventSink) open(opening string) error {
	header := s.w.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-cache, no-transform")
	header.Set("X-Accel-Buffering", "no")
	return s.flush(opening)
}

func (s eventSink) write(number int64, messages []parcel) error {
	if len(messages) == 0 {
		return s.flush(":\n\n")
	}
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(stall))
	for i, message := range messages {
		head := "event: message\ndata: "
		if s.stream != "" {
			head = "id: " + s.eventID(number+int64(i)) + "\n" + head
		}
		_, _ = io.WriteString(s.w, head) // an error stays, and comes again below
		if err := writeSteadily(s.w, message.data); err != nil {
			return err
		}
		_, _ = io.WriteString(s.w, "\n\n")
	}
	return s.flush("")
}

func (s eventSink) eventID(number int64) string {
	return s.stream + "-" + strconv.FormatInt(number, 10)
}

func (s eventSink) flush(text string) error {
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(stall))
	_, _ = io.WriteString(s.w, text) // Flush reports it
	if err := control.Flush(); err != nil {
		return err
	}
	// Over HTTP/2 a deadline ends the stream even if nothing is being written.
	_ = control.SetWriteDeadline(time.Time{})
	return nil
}

func acceptsEvents(r *http.Request) bool {
	accept := strings.ToLower(strings.Join(r.Header["Accept"], ","))
	return accept == "" || strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "/*")
}

// reply is the response to one POST. It is plain JSON if the answer is all
// there is to send, and becomes an event stream when there is more, or the wait is long.
type reply struct {
	proxy *Proxy
	w     http.ResponseWriter
	r     *http.Request
	who   wire.Identity
	// host is its caller's Session.
	host string
	// revoke ends what is being answered, if the credentials stop holding. lasts is set if nothing else would.
	revoke func()
	lasts  bool
	// session is set if the stream can be resumed.
	session *session
	timer   *time.Timer

	mu       sync.Mutex
	box      *outbox // nil until it is a stream
	stream   string
	pumped   chan struct{}
	finished bool
}

// resumableAfter is how long a legacy call may run before its host gets an event id to come back with.
const resumableAfter = 250 * time.Millisecond

// start has the reply become a stream if it is not finished soon.
func (out *reply) start(wait time.Duration) *reply {
	out.timer = time.AfterFunc(wait, func() { out.begin(":\n\n") })
	return out
}

func (s *session) newReply(w http.ResponseWriter, r *http.Request, who wire.Identity) *reply {
	out := &reply{proxy: s.proxy, w: w, r: r, who: who, host: s.caller.Session, session: s}
	out.revoke = func() { s.cancelAll(out) }
	return out.start(resumableAfter)
}

func (out *reply) send(m wire.Message) bool {
	box := out.begin("")
	return box != nil && box.send(m)
}

// begin turns the reply into a stream, if it can be one.
func (out *reply) begin(opening string) *outbox {
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.box != nil || out.finished || out.r.Context().Err() != nil || !acceptsEvents(out.r) {
		return out.box
	}
	out.box, out.pumped = &outbox{replays: out.session != nil}, make(chan struct{})
	events := eventSink{w: out.w}
	if out.session != nil {
		out.stream = out.session.streams.add(out.box)
		events.stream = out.stream
		opening = out.session.priming(events, 0)
	}
	wake := out.box.attach(unsentOnly)
	out.proxy.spawn(func() {
		defer close(out.pumped)
		held, release := out.proxy.hold(out.r, out.who, !out.lasts)
		defer release()
		_ = events.open(opening) // the pump then fails as well
		out.box.pump(held, wake, events)
		if held.Err() != nil && out.r.Context().Err() == nil {
			out.box.close()
			out.revoke()
		}
	})
	return out.box
}

// finish sends the answer, if there is one, and returns when the response is over.
// A stream has sent its status already.
func (out *reply) finish(status int, answer wire.Encoded) {
	out.timer.Stop()
	size := answer.Size()
	// A smaller answer goes into the connection's buffers at once.
	if size > 32<<10 {
		out.proxy.unread.weigh(out.host, size)
		defer out.proxy.unread.weigh(out.host, -size)
	}
	if size == 0 && status != http.StatusAccepted {
		out.begin("")
	}
	out.mu.Lock()
	out.finished = true
	box := out.box
	out.mu.Unlock()
	switch {
	case box == nil && size == 0:
		out.w.WriteHeader(http.StatusAccepted)
	case box == nil:
		writeJSON(out.w, status, answer)
	default:
		if size > 0 {
			box.put(parcel{data: answer.Join()})
		}
		box.close()
		<-out.pumped
		if out.session != nil {
			out.session.streams.finish(out.stream, out.proxy.limits().MessageSize)
		}
	}
}
