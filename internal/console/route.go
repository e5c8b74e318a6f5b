package console

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// request has the way to answer it, and once it has passed the gate, who it is from.
type request struct {
	*http.Request
	w       http.ResponseWriter
	console *Console
	who     wire.Identity
	// api is set under /api/.
	api bool
	// proof goes into each form.
	proof string
}

// problem is an error with its status. Any other is a 500.
type problem struct {
	status  int
	message string
}

func (p *problem) Error() string { return p.message }

func fault(status int, format string, args ...any) error {
	return &problem{status, fmt.Sprintf(format, args...)}
}

// handle adds a route that writes its own answer, unless it fails first.
func (c *Console) handle(pattern string, only audience, serve func(*request) error) {
	c.open(pattern, func(r *request) error {
		err := c.admit(r, only)
		if err == nil {
			return serve(r)
		}
		// A page that is left open goes on asking, and has offered nothing that was wrong.
		if !errors.Is(err, errAnswered) && !errors.Is(err, errSignedOut) && !r.isRefresh() {
			c.Refused(r.Request, err)
		}
		return err
	})
}

// open adds a route that needs no sign-in.
func (c *Console) open(pattern string, serve func(*request) error) {
	c.routes = append(c.routes, pattern)
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, hr *http.Request) {
		r := &request{Request: hr, w: w, console: c, api: strings.HasPrefix(hr.URL.Path, "/api/")}
		r.Body = http.MaxBytesReader(w, hr.Body, largestForm)
		if err := serve(r); err != nil && !errors.Is(err, errAnswered) {
			r.fail(err)
		}
	})
}

// page adds GET /ui/path, which renders load's value with the template of that name, and GET /api/path, which writes it as JSON.
func page[T any](c *Console, path, name string, only audience, load func(*request) (T, error)) {
	both(c, http.MethodGet, path, only, load, func(r *request, value T) { r.render(http.StatusOK, name, value) })
}

// action adds POST /ui/path for a form, and POST /api/path for a JSON object. The form's answer is up to then.
func action[T any](c *Console, path string, only audience, act func(*request) (T, error), then func(*request, T)) {
	both(c, http.MethodPost, path, only, act, then)
}

func both[T any](c *Console, method, path string, only audience, run func(*request) (T, error), show func(*request, T)) {
	serve := func(r *request) error {
		value, err := run(r)
		if err == nil && r.api {
			writeJSON(r.w, http.StatusOK, value)
		} else if err == nil {
			show(r, value)
		}
		return err
	}
	if c.handle(method+" /api/"+path, only, serve); path == "overview" {
		path = "{$}"
	}
	c.handle(method+" /ui/"+path, only, serve)
}

var errTooLarge = fault(http.StatusRequestEntityTooLarge, "the body is larger than 1 MiB")

func (r *request) readForm() error {
	err := r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return errTooLarge
	} else if err != nil {
		return fault(http.StatusBadRequest, "the form cannot be read: %v", err)
	}
	return nil
}

// isRefresh reports whether a page's script sent the request. Over plain HTTP a browser does not say so itself.
func (r *request) isRefresh() bool {
	return !r.api && r.Method == http.MethodGet && (r.Header.Get("Patchbay-Refresh") != "" || r.Header.Get("Accept") == "text/event-stream")
}

// decode reads the JSON body of a request to the API. No body leaves into as it is.
func decode[T any](r *request, into *T) error {
	body, err := io.ReadAll(r.Body)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return errTooLarge
	} else if err == nil && len(body) > 0 {
		err = json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), into, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return fault(http.StatusBadRequest, "the body is not the JSON object that this route takes: %v", err)
	}
	return nil
}

// linger lifts the deadline for the body, which would otherwise cancel a long request. Call it once the body is read.
func (r *request) linger() { _ = http.NewResponseController(r.w).SetReadDeadline(time.Time{}) }

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // the reader has gone
}

func (r *request) fail(err error) {
	status := http.StatusInternalServerError
	if p, ok := errors.AsType[*problem](err); ok {
		status = p.status
	}
	type failure struct {
		Status string `json:"-"`
		Error  string `json:"error"`
	}
	if value := (failure{http.StatusText(status), err.Error()}); r.api {
		writeJSON(r.w, status, value)
	} else {
		r.render(status, "error", value)
	}
}

// root is what a reverse proxy puts before the proxy's own paths.
func (r *request) root() string {
	public, err := url.Parse(r.console.Config().PublicURL)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(public.EscapedPath(), "/")
}

func withQuery(path string, query url.Values) string {
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// redirect takes a path of the proxy's own.
func (r *request) redirect(path string) {
	http.Redirect(r.w, r.Request, r.root()+path, http.StatusSeeOther)
}
