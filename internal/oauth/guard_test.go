package oauth

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

func TestWhichAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "93.184.216.34 172.32.0.1 100.128.0.1 2606:2800::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822",
		false: `127.0.0.2 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255
			:: ::1 fd00::1 fe80::1%eth0 fec0::1%eth0 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want public %v", address, want)
			}
		}
	}
}

func TestWhichURLsAreSecure(t *testing.T) {
	for address, want := range map[string]bool{
		"https://id.example": true, "http://localhost:1": true, "http://[::1]:1": true,
		"http://id.example": false, "http://localhost.example": false, "file://localhost/a": false, "https:a": false, "": false,
	} {
		if weburl.IsSecure(httpURL(address)) != want {
			t.Errorf("%s: want secure %v", address, want)
		}
	}
}

func TestAResourceMustCoverTheServer(t *testing.T) {
	for resource, want := range map[string]bool{
		"https://a.example/team/mcp": true, "https://A.example:443/team/mcp/": true, "https://a.example/team": true, "https://a.example": true,
		"https://a.example/te": false, "https://a.example/team/mcp/x": false, "http://a.example": false, "https://a.example:8443": false, "https://b.example": false, "": false,
	} {
		if covers(resource, "https://a.example/team/mcp?key=1") != want {
			t.Errorf("%q: want covers %v", resource, want)
		}
	}
}

// The config names 127.0.0.1, so "localhost" is a name that it does not know and that leads to a private address.
func TestADiscoveredURLIsNotFollowedToAPrivateAddress(t *testing.T) {
	t.Parallel()
	r := newRig(t, config.OAuth{})
	var reached atomic.Int32
	inside := strings.Replace(r.serve(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
		reached.Add(1)
		equal(r, "the server's header elsewhere", q.Header.Get("X-Key"), "")
		http.NotFound(w, q)
	})), "127.0.0.1", "localhost", 1)
	r.server.Headers = map[string]string{"X-Key": "k"}
	origin := r.serve(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
		equal(r, "the server's header", q.Header.Get("X-Key"), "k")
		switch q.URL.Path {
		case "/moved":
			http.Redirect(w, q, inside, http.StatusFound)
		case "/names-issuer":
			fmt.Fprintf(w, `{"resource":"http://%s","authorization_servers":[%q]}`, q.Host, inside)
		default:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer resource_metadata=%q", q.URL.Query().Get("at")))
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	for _, at := range []string{inside, origin + "/moved", origin + "/names-issuer"} {
		r.server.URL, r.server.OAuth.PrivateHosts = origin+"/mcp?at="+at, nil
		r.fails(r.begin(), "servers.crm.oauth.private_hosts")
		equal(r, "requests inside", reached.Load(), 0)
		r.server.OAuth.PrivateHosts = []string{"localhost"}
		equal(r, "allowed and reached", r.begin() != nil && reached.Swap(0) > 0, true)
	}
}
