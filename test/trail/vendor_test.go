package trail

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// vendorURL is where the sample's accounts are. Tokens are bound to a URL, so it can have no port of a test's.
const vendorURL = "https://vendor.test"

// vendor is a server with its own authorization server, which the binary reaches through an HTTPS_PROXY on loopback.
// Its tool who answers with the caller's token.
type vendor struct{ caFile, proxy string }

func startVendor(t *testing.T) vendor {
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"who": {Run: func(r *peer.Request) (wire.JSON, error) {
		return peer.Text(r.Header.Get("Authorization")), nil
	}}}}
	harness.Entry(t, "http", server, nil)
	behind, err := url.Parse(strings.TrimSuffix(server.URL(), "/mcp"))
	expect.Must(t, err)
	forward := harness.Buffered(httputil.NewSingleHostReverseProxy(behind))

	mux, caFile := http.NewServeMux(), filepath.Join(t.TempDir(), "ca.pem")
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("Authorization"), "Bearer good-") {
			forward.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	mux.HandleFunc("GET /.well-known/oauth-protected-resource/mcp", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, harness.Map{"resource": vendorURL + "/mcp", "authorization_servers": []string{vendorURL}})
	})
	mux.HandleFunc("GET /.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, harness.Map{
			"issuer": vendorURL, "authorization_endpoint": vendorURL + "/authorize", "token_endpoint": vendorURL + "/token",
			"registration_endpoint": vendorURL + "/register", "code_challenge_methods_supported": []string{"S256"},
		})
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); id != "sample-client" || secret != "sample-secret" || r.FormValue("refresh_token") != "refresh-of-ana" {
			reply(w, http.StatusBadRequest, harness.Map{"error": "invalid_grant"})
			return
		}
		reply(w, http.StatusOK, harness.Map{"access_token": "good-refreshed", "token_type": "Bearer"})
	})

	front := httptest.NewUnstartedServer(mux)
	front.TLS = &tls.Config{Certificates: []tls.Certificate{certify(t, caFile)}}
	front.StartTLS()
	t.Cleanup(front.Close)
	return vendor{caFile, tunnel(t, front.Listener.Addr().String())}
}

func reply(w http.ResponseWriter, status int, body harness.Map) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// certify makes the vendor's certificate, and writes it to a file for ca_file.
func certify(t *testing.T, file string) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	expect.Must(t, err)
	template := &x509.Certificate{DNSNames: []string{"vendor.test"}, NotAfter: time.Now().AddDate(100, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	expect.Must(t, err)
	expect.Must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

// tunnel returns the URL of a proxy that leads every CONNECT to one address.
func tunnel(t *testing.T, address string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near)
			_ = far.Close()
		}()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}
