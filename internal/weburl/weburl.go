// Package weburl owns what several parts ask of an address: its origin, and whether it is this machine's.
package weburl

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// Origin is spelled as a browser would: in lower case, and without the usual port.
func Origin(u *url.URL) string {
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.Map(lowerASCII, u.Host), usualPort)
}

// lowerASCII leaves other letters alone. Unicode would turn İ into i, though a host with it is another host.
func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// IsLoopback reports whether a host is this machine by its spelling alone.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// IsSecure reports whether a request to the URL is safe from the network: it is https, or stays on this machine.
func IsSecure(u *url.URL) bool {
	return u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && IsLoopback(u.Hostname())
}

// IsWildcard reports whether a listener's host stands for every address.
func IsWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// OfListener is where this machine reaches a listener at a host:port.
func OfListener(address string, secure bool) *url.URL {
	u := &url.URL{Scheme: "http", Host: address}
	// Go's wildcard listeners take both families, whichever was written.
	if host, port, _ := net.SplitHostPort(address); IsWildcard(host) {
		u.Host = net.JoinHostPort("127.0.0.1", port)
	}
	if secure {
		u.Scheme = "https"
	}
	return u
}

// Cause drops from an error the URL that net/http quotes, which may hold a secret.
func Cause(err error) error {
	if quoted, ok := errors.AsType[*url.Error](err); ok {
		return quoted.Err
	}
	return err
}
