package proxy

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/weburl"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Admit checks a request's origin and credentials. If it returns false, it has answered the request.
func (p *Proxy) Admit(w http.ResponseWriter, r *http.Request) (wire.Identity, bool) {
	settings := p.settings.Load()
	if err := settings.checkOrigin(r); err != nil {
		p.options.Refused(r, err)
		refuse(w, http.StatusForbidden, "", err)
		return wire.Identity{}, false
	}
	if r.Header["Origin"] != nil && shareWithPage(w, r) {
		return wire.Identity{}, false
	}
	identity, err := settings.Authenticate(r)
	if err == nil {
		return identity, true
	}
	p.options.Refused(r, err)
	rejection, ok := errors.AsType[*wire.Rejection](err)
	if !ok {
		rejection = &wire.Rejection{Status: http.StatusUnauthorized, Challenge: `Bearer realm="patchbay"`}
	}
	if rejection.Challenge != "" {
		w.Header().Set("WWW-Authenticate", rejection.Challenge)
	}
	refuse(w, rejection.Status, "", invalid(err.Error()))
	return wire.Identity{}, false
}

// AdmitHostName is the part of Admit that holds for pages and public documents: it checks the Host header alone.
func (p *Proxy) AdmitHostName(w http.ResponseWriter, r *http.Request) bool {
	err := p.settings.Load().checkOrigin(&http.Request{Host: r.Host})
	if err != nil {
		refuse(w, http.StatusForbidden, "", err)
	}
	return err == nil
}

// checkOrigin keeps web pages out, also those that have pointed their own name at this machine.
func (s *Settings) checkOrigin(r *http.Request) error {
	public := func() *url.URL {
		if address, err := url.Parse(s.PublicURL); err == nil && s.PublicURL != "" {
			return address
		}
		return &url.URL{Host: "\x00"}
	}
	host := url.URL{Host: r.Host}
	if s.Loopback && !isLoopback(host.Hostname()) && !strings.EqualFold(host.Hostname(), public().Hostname()) {
		return invalid("the Host header names another machine; if a reverse proxy stands in front, set public_url")
	}
	header, present := r.Header["Origin"]
	if !present || slices.Contains(s.AllowedOrigins, strings.ToLower(header[0])) {
		return nil
	}
	if origin, err := url.Parse(header[0]); err == nil && origin.Host != "" {
		own := isLoopback(origin.Hostname()) && isLoopback(host.Hostname()) && origin.Port() == host.Port()
		if own || origin.Scheme == public().Scheme && strings.EqualFold(origin.Host, public().Host) {
			return nil
		}
	}
	return invalid("requests from web pages of another origin are refused, unless it is in allowed_origins")
}

// shareWithPage adds the CORS headers for an origin that has been checked. It
// reports whether it has answered a preflight, which comes without credentials.
func shareWithPage(w http.ResponseWriter, r *http.Request) bool {
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	header.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, Mcp-Protocol-Version, WWW-Authenticate")
	header.Set("Vary", "Origin, Access-Control-Request-Headers")
	if r.Method != http.MethodOptions {
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	// No fixed list would do, since tools name Mcp-Param-* headers of their own.
	header["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}

func isLoopback(host string) bool { return weburl.IsLoopback(strings.TrimSuffix(host, ".")) }
