package llm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	headerCount, headerNames = "Patchbay-Omitted-Count", "Patchbay-Omitted"
	// longestHeader leaves room in the 4 KiB that reverse proxies allow all of a response's headers.
	longestHeader = 1024
	// A caller is cut off if it does not take a portion of the answer within stall.
	portion, stall = 256 << 10, 30 * time.Second
)

// Limits bound a request.
type Limits struct {
	MessageSize, Depth int
	// Calls, if set, is how many a user may have in flight. A turn runs no more at a time.
	Calls int
}

// Serve answers /v1/tools and /v1/tools/call for a caller who has been admitted.
func Serve(w http.ResponseWriter, r *http.Request, tools wire.Toolbox, limits Limits) {
	calling, query := strings.HasSuffix(strings.TrimSuffix(r.URL.Path, "/"), "/call"), r.URL.Query()
	methods := "GET, HEAD"
	if calling {
		methods = http.MethodPost
	}
	if calling && r.Method != http.MethodPost || !calling && r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", methods)
		refuse(w, http.StatusMethodNotAllowed, errors.New("GET /v1/tools lists the tools, and POST /v1/tools/call calls them"))
		return
	}
	format, err := ParseFormat(query.Get("format"))
	if err != nil {
		refuse(w, http.StatusBadRequest, fmt.Errorf("%w, given as ?format=", err))
		return
	}
	omitted, err1 := flag(query, "omitted", "false")
	media, err2 := flag(query, "media", "true")
	if err := cmp.Or(err1, err2); err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	var turn wire.JSON
	if calling {
		if turn = readTurn(w, r, limits); turn == "" {
			return
		}
	}
	listing, err := tools.Tools(r.Context())
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, fmt.Errorf("the tools cannot be listed: %w", err))
		return
	}
	catalog := format.Adapt(listing)
	if !calling {
		list(w, catalog, omitted)
		return
	}
	calls, err := catalog.Calls(turn)
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	if !media {
		catalog = catalog.WithoutMedia()
	}
	send(w, http.StatusOK, catalog.Reply(calls, limits.Run(r.Context(), tools, calls)))
}

func flag(query url.Values, name, otherwise string) (bool, error) {
	if query.Has(name) {
		otherwise = cmp.Or(query.Get(name), "true")
	}
	on, err := strconv.ParseBool(otherwise)
	if err != nil {
		return false, fmt.Errorf("?%s= must be true or false", name)
	}
	return on, nil
}

func list(w http.ResponseWriter, catalog *Catalog, report bool) {
	header, names := w.Header(), ""
	for _, omission := range catalog.Omitted {
		if name := url.PathEscape(omission.Tool); len(names)+len(name) < longestHeader {
			names += "," + name
		}
	}
	header.Set(headerCount, strconv.Itoa(len(catalog.Omitted)))
	if names != "" {
		header.Set(headerNames, names[1:])
	}
	if header.Get("Access-Control-Allow-Origin") != "" {
		header.Add("Access-Control-Expose-Headers", headerCount+", "+headerNames)
	}
	body := catalog.Tools
	if report {
		body = wire.Array(each(catalog.Omitted, func(o Omission) wire.JSON { return object(word("tool", o.Tool), word("reason", o.Reason)) })...)
	}
	send(w, http.StatusOK, body)
}

// readTurn returns nothing if it has refused the request.
func readTurn(w http.ResponseWriter, r *http.Request, limits Limits) wire.JSON {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		refuse(w, http.StatusUnsupportedMediaType, errors.New("send the model's turn with Content-Type: application/json"))
		return ""
	}
	control := http.NewResponseController(w)
	body, err := wire.ReadBody(r.Body, r.ContentLength, limits.MessageSize)
	if err == nil {
		// A deadline that passed later would cancel the calls.
		_ = control.SetReadDeadline(time.Time{})
		turn, err := wire.Check(strings.TrimPrefix(body, "\ufeff"), limits.Depth)
		if err != nil {
			refuse(w, http.StatusBadRequest, err)
		}
		return turn
	}
	_ = control.EnableFullDuplex()
	w.Header().Set("Connection", "close")
	if _, large := errors.AsType[*wire.TooLarge](err); large {
		refuse(w, http.StatusRequestEntityTooLarge, err)
		// Many clients read no answer until they have sent it all.
		_ = control.Flush()
		_ = control.SetReadDeadline(time.Now().Add(2 * time.Second))
		_, _ = io.CopyN(io.Discard, r.Body, 4*int64(limits.MessageSize)+1<<20)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		refuse(w, http.StatusRequestTimeout, errors.New("the body did not arrive within limits.body_timeout"))
	} else {
		refuse(w, http.StatusBadRequest, errors.New("the body ended early"))
	}
	return ""
}

// refuse has the form of the refusals that come before Serve, so error.message serves for all.
func refuse(w http.ResponseWriter, status int, err error) {
	code := cmp.Or(wire.Code(err), wire.InvalidRequest)
	send(w, status, wire.JSON(wire.Reply("", nil, wire.Errorf(code, "%v", err)).Encode()))
}

func send(w http.ResponseWriter, status int, body wire.JSON) {
	header, control := w.Header(), http.NewResponseController(w)
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	for rest := string(body); rest != ""; rest = rest[min(portion, len(rest)):] {
		_ = control.SetWriteDeadline(time.Now().Add(stall))
		if _, err := io.WriteString(w, rest[:min(portion, len(rest))]); err != nil {
			return // the caller has gone
		}
	}
}
