// Package console owns the operator's pages at /ui/ and their JSON API at /api/.
//
// A page and its API route are one function, whose value is rendered by a template or written as JSON.
// Nothing here can change the config, so the console cannot add a command to run.
package console

import (
	"crypto/rand"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/auth"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/seal"
)

// Options are what the console needs from the rest of the program.
type Options struct {
	Version string
	Config  func() *config.Config
	Log     *slog.Logger
	// Key seals the token and the proof that a form is the console's own.
	Key *seal.Key
	// Origin gives the proxy's own URL, with no slash at its end.
	Origin func(*http.Request) string
	Auth   *auth.Authenticator
	// Refused hears of each request that is turned away.
	Refused func(*http.Request, error)

	// Servers serves the overview and the catalog, and Records the other pages.
	Servers Servers
	Records Records
}

// Console is an http.Handler for the paths that Owns accepts.
type Console struct {
	Options
	mux    *http.ServeMux
	routes []string
	// run tells this start's token from an earlier one's. Replicas have none, so that each takes the others' tokens.
	run string
}

// New parses no template until it is needed.
func New(options Options) *Console {
	c := &Console{Options: options, mux: http.NewServeMux()}
	if !options.Config().Replicated() {
		c.run = rand.Text()
	}
	c.open("GET /ui", func(r *request) error { r.redirect(withQuery("/ui/", r.URL.Query())); return nil })
	c.open("GET /ui/static/{file}", serveStatic)
	c.open("POST /ui/sign-in", c.takeToken)
	c.open("POST /ui/sign-out", c.signOut)
	c.serverRoutes()
	c.recordRoutes()
	for _, rest := range []string{"/ui", "/ui/", "/api/"} {
		c.handle(rest, anyone, c.unrouted)
	}
	return c
}

// Routes returns the pattern of each route, as http.ServeMux takes it.
func (c *Console) Routes() []string { return slices.Clone(c.routes) }

func (c *Console) unrouted(r *request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost} {
		if _, pattern := c.mux.Handler(&http.Request{Method: method, URL: r.URL}); strings.Contains(pattern, " ") {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		return fault(http.StatusNotFound, "there is nothing at this address")
	}
	r.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return fault(http.StatusMethodNotAllowed, "this address takes %s", r.w.Header().Get("Allow"))
}

// Owns reports whether a path is the console's.
func Owns(path string) bool {
	return path == "/ui" || strings.HasPrefix(path, "/ui/") || strings.HasPrefix(path, "/api/")
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	// With no-referrer, a form's own Origin would be null.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	c.mux.ServeHTTP(w, r)
}
