package oauth

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/trust"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

// requestTime bounds one request, with its redirects and its body.
const requestTime = 20 * time.Second

// reserved are the ranges beyond those that netip knows. Some carry an IPv4 address inside.
var reserved = func() (ranges []netip.Prefix) {
	for text := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 192.0.2.0/24 198.18.0.0/15 198.51.100.0/24
		203.0.113.0/24 240.0.0.0/4 ::/96 64:ff9b:1::/48 100::/64 2001::/32 2001:db8::/32 2002::/16 fec0::/10`) {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
}()

// nat64 is how a network with IPv6 alone reaches IPv4 addresses, public or not.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func isPublic(address netip.Addr) bool {
	if address = address.Unmap().WithZone(""); nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && !slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(address) })
}

// guard is the transport for URLs that a server may have chosen. Each redirect passes it too.
type guard struct{ server config.Server }

func guardedClient(server config.Server) *http.Client {
	return &http.Client{Transport: guard{server}, Timeout: requestTime, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > 5 {
			return errors.New("it redirects in a loop")
		} else if via[0].Method != http.MethodGet && weburl.Origin(next.URL) != weburl.Origin(via[0].URL) {
			return errors.New("it redirects to another origin, where credentials must not go")
		}
		return nil
	}}
}

// configured reports whether the operator named the host.
func (g guard) configured(host string) bool {
	same := func(name string) bool { return strings.EqualFold(name, host) }
	o := g.server.OAuth
	return slices.ContainsFunc(o.PrivateHosts, same) || slices.ContainsFunc([]string{g.server.URL, o.Issuer, o.TokenURL}, func(address string) bool {
		return address != "" && same(httpURL(address).Hostname())
	})
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Hostname()
	if weburl.Origin(request.URL) == weburl.Origin(httpURL(g.server.URL)) {
		// What stands in front of the server may want its headers.
		request = request.Clone(request.Context())
		for name, value := range g.server.SharedHeaders() {
			if request.Header.Get(name) == "" {
				request.Header.Set(name, value)
			}
		}
	} else if !weburl.IsSecure(request.URL) {
		return nil, fmt.Errorf("%s is not https", excerpt(request.URL.Scheme+"://"+request.URL.Host))
	}
	proxy, err := http.ProxyFromEnvironment(request)
	if err != nil {
		return nil, err
	}
	private := fmt.Errorf("%s has a private address that the config does not name; if it is right, add it to %s", excerpt(host), setting(g.server, "private_hosts"))
	var dialer net.Dialer
	switch {
	case g.configured(host):
	case proxy != nil:
		// The proxy dials, so this is all that can be known. A name may resolve only there.
		addresses, _ := net.DefaultResolver.LookupNetIP(request.Context(), "ip", host)
		if slices.ContainsFunc(addresses, func(address netip.Addr) bool { return !isPublic(address) }) {
			return nil, private
		}
	default:
		dialer.Control = func(_, dialled string, _ syscall.RawConn) error {
			if address, err := netip.ParseAddrPort(dialled); err != nil || !isPublic(address.Addr()) {
				return private
			}
			return nil
		}
	}
	// These requests are rare, so no connection is kept.
	transport := http.Transport{
		Proxy: http.ProxyURL(proxy), DialContext: dialer.DialContext, TLSClientConfig: trust.Config(g.server.CA),
		DisableKeepAlives: true, MaxResponseHeaderBytes: 256 << 10,
	}
	return transport.RoundTrip(request)
}

// httpURL parses a URL, taking a WebSocket's for that of its handshake. A malformed one is empty.
func httpURL(address string) *url.URL {
	u, err := url.Parse(address)
	if err != nil {
		return &url.URL{}
	}
	if rest, ok := strings.CutPrefix(u.Scheme, "ws"); ok {
		u.Scheme = "http" + rest
	}
	return u
}
