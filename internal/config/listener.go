package config

import (
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

// Listener returns the address that Load would put in Config.Listen, and whether it speaks TLS.
// It needs no file, and reads no certificate and no secret.
func Listener(options Options) (address string, secure bool, err error) {
	r, err := newOptionalReader(options)
	if err != nil {
		return "", false, err
	}
	if n := r.source("listen"); n != nil {
		r.address(n, &r.config.Listen)
	}
	return r.config.Listen, r.source("tls.cert") != nil, r.err()
}

func (r *reader) address(n *node, target *string) {
	address, ok := r.word(n)
	if !ok {
		return
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || !validPort(port) || strings.ContainsAny(host, "/ @") {
		r.fail(n, "not valid; write a host and a port, such as 127.0.0.1:7373")
		return
	}
	*target = address
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

func listensOnLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && weburl.IsLoopback(host)
}

func (r *reader) readPublicURL(n *node) {
	text, ok := r.text(n)
	if text = strings.TrimSpace(text); !ok || text == "" {
		return
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil ||
		strings.ContainsAny(text, "?#") {
		r.fail(n, "not valid; write an http or https URL with no user, query or fragment, such as https://mcp.example.com")
		return
	}
	r.config.PublicURL = u.Scheme + "://" + u.Host + strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/mcp")
}

func (r *reader) readOrigins(n *node) {
	for _, item := range r.items(n) {
		word, ok := r.word(item)
		if !ok {
			continue
		}
		u, err := url.Parse(strings.ToLower(word))
		if err != nil || u.Scheme == "" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || strings.ContainsAny(word, "*?#@") {
			r.fail(item, "not valid; write one page's scheme, host and port with no wildcard, such as https://app.example.com")
			continue
		}
		r.config.AllowedOrigins = append(r.config.AllowedOrigins, weburl.Origin(u))
	}
}
