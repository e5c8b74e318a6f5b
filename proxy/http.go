package proxy

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// entrance is who has come in, and where.
type entrance struct {
	wire.Identity
	only      string // the server of /servers/{name}/mcp
	profile   string
	transport string
}

func (e *entrance) same(other *entrance) bool {
	return e.Same(&other.Identity) && e.only == other.only && e.profile == other.profile
}

// caller has all but what the host says of itself.
func (e *entrance) caller() *wire.Caller {
	c := e.Caller()
	c.Only, c.Profile, c.Transport = e.only, e.profile, e.transport
	return c
}

// ServeHTTP serves /mcp, /mcp/{profile}, /servers/{name}/mcp, /sse and /ws.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.work.add()
	defer p.work.done()
	identity, ok := p.Admit(w, r)
	if !ok {
		return
	}
	from := entrance{Identity: identity}
	switch from.locate(r.URL); {
	case from.transport == "" || from.Profile != "" && from.profile != from.Profile,
		(from.profile != "" || from.only != "") && !p.options.Exists(from.caller()):
		// What is not for this caller looks like what does not exist.
		refuse(w, http.StatusNotFound, "", invalid("nothing is served here; the endpoints are /mcp, /mcp/{profile}, /servers/{name}/mcp, /sse and /ws"))
	case from.transport == "http":
		p.serveStreamable(w, r, from)
	case from.transport == "sse":
		p.serveEvents(w, r, from)
	default:
		p.serveSocket(w, r, from)
	}
}

// locate leaves the transport empty if the address is no endpoint's.
func (e *entrance) locate(address *url.URL) {
	path := strings.TrimSuffix(address.Path, "/")
	if address.RawQuery != "" {
		e.profile = address.Query().Get("profile")
	}
	if rest, ok := strings.CutPrefix(path, "/servers/"); ok {
		if name, ok := strings.CutSuffix(rest, "/mcp"); ok && name != "" {
			e.only, path = name, "/mcp"
		}
	} else if name, ok := strings.CutPrefix(path, "/mcp/"); ok && name != "" {
		e.profile, path = name, "/mcp"
	}
	e.profile, e.transport = cmp.Or(e.profile, e.Profile), transports[path]
}

var transports = map[string]string{"/mcp": "http", "/sse": "sse", "/ws": "ws"}

func invalid(message string) *wire.Error {
	return &wire.Error{Code: wire.InvalidRequest, Message: message}
}

// readBody answers the request itself if it returns false, and tells unreadable what it could see.
func (p *Proxy) readBody(w http.ResponseWriter, r *http.Request, unreadable func(wire.Glimpse, error)) (wire.Checked, bool) {
	limits, control := p.limits(), http.NewResponseController(w)
	body, err := wire.ReadBody(r.Body, r.ContentLength, limits.MessageSize)
	if err == nil {
		// A deadline that passed later would cancel the request.
		_ = control.SetReadDeadline(time.Time{})
		var value wire.Checked
		if value, err = wire.CheckMessage(strings.TrimPrefix(body, "\ufeff"), limits.Depth); err == nil {
			return value, true
		}
		glimpse := wire.GlimpseOf(body)
		unreadable(glimpse, err)
		refuse(w, http.StatusBadRequest, glimpse.ID, err)
		return value, false
	}

	status := http.StatusBadRequest
	if large, ok := errors.AsType[*wire.TooLarge](err); ok {
		status = http.StatusRequestEntityTooLarge
		defer func() {
			linger(w, r, large)
			unreadable(large.Glimpse, invalid(large.Error()))
		}()
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		status, err = http.StatusRequestTimeout, errors.New("the body did not arrive within limits.body_timeout ("+limits.BodyTimeout.String()+")")
	} else if _, broken := errors.AsType[net.Error](err); !broken {
		err = errors.New("the body ended early")
	}
	_ = control.EnableFullDuplex()
	w.Header().Set("Connection", "close")
	refuse(w, status, "", invalid(err.Error()))
	return wire.Checked{}, false
}

// linger takes more of a refused body for a moment. Many clients read no answer until they have sent it all.
func linger(w http.ResponseWriter, r *http.Request, large *wire.TooLarge) {
	control := http.NewResponseController(w)
	_ = control.Flush()
	_ = control.SetReadDeadline(time.Now().Add(2 * time.Second))
	_ = large.Pass(io.LimitReader(r.Body, 4*int64(large.Limit)+1<<20))
}

func refuse(w http.ResponseWriter, status int, id wire.JSON, err error) {
	writeJSON(w, status, wire.Reply(id, nil, err).Pieces())
}

// refuseHost is refuse for the errors of admitHost.
func refuseHost(w http.ResponseWriter, id wire.JSON, err error) {
	status := http.StatusTooManyRequests
	if errors.Is(err, errDraining) {
		status = http.StatusServiceUnavailable
	}
	refuse(w, status, id, err)
}

func refuseMethod(w http.ResponseWriter, allowed, message string) {
	w.Header().Set("Allow", allowed)
	refuse(w, http.StatusMethodNotAllowed, "", invalid(message))
}

var jsonType = []string{"application/json"}

func writeJSON(w http.ResponseWriter, status int, body wire.Encoded) {
	header := w.Header()
	header["Content-Type"], header["Content-Length"] = jsonType, []string{strconv.Itoa(body.Size())}
	w.WriteHeader(status)
	for _, piece := range body {
		if len(piece) > 0 && writeSteadily(w, piece) != nil {
			return // the host has gone
		}
	}
}

const (
	// stall is how long a host may take no bytes before it is cut off.
	stall = 30 * time.Second
	// piece is how much it must take in that time.
	piece = 256 << 10
)

// writeSteadily gives up on a host that stops reading, but not on a slow one.
func writeSteadily(w http.ResponseWriter, data []byte) error {
	// This much fits in net/http's buffer, so the write cannot wait.
	if len(data) < 2<<10 {
		_, err := w.Write(data)
		return err
	}
	control := http.NewResponseController(w)
	for part := range slices.Chunk(data, piece) {
		_ = control.SetWriteDeadline(time.Now().Add(stall))
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}
