package team

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

// certificate is a self-signed one for loopback, and so its own authority.
type certificate struct{ cert, key []byte }

func newCertificate(t *testing.T) certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.Must(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	expect.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	expect.Must(t, err)
	return certificate{pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})}
}

func write(t *testing.T, site *harness.Site, name string, content []byte) {
	expect.Must(t, os.WriteFile(filepath.Join(site.Dir, name), content, 0o600))
}

func (c certificate) trust() *tls.Config {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(c.cert)
	return &tls.Config{RootCAs: pool}
}

func (c certificate) serve(t *testing.T) *harness.Proxy {
	site := harness.NewSite(t, object{
		"tls":     object{"cert": "cert.pem", "key": "key.pem"},
		"servers": object{"crm": harness.Entry(t, "http", shop(legacy, "crm", "find"), nil)},
	})
	write(t, site, "cert.pem", c.cert)
	write(t, site, "key.pem", c.key)
	return site.Serve()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestTLSServesHTTP2AndTakesARenewedCertificate(t *testing.T) {
	t.Parallel()
	former, next := newCertificate(t), newCertificate(t)
	proxy := former.serve(t)
	transport := &http.Transport{TLSClientConfig: former.trust(), ForceAttemptHTTP2: true}
	t.Cleanup(transport.CloseIdleConnections)
	client := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := transport.RoundTrip(r)
		if err == nil && response.ProtoMajor != 2 {
			t.Errorf("got %s, want HTTP/2", response.Proto)
		}
		return response, err
	})}
	var sessions []*mcp.ClientSession
	for _, way := range []mcp.Transport{
		&mcp.StreamableClientTransport{Endpoint: proxy.URL + "/mcp", HTTPClient: client},
		&mcp.SSEClientTransport{Endpoint: proxy.URL + "/sse", HTTPClient: client},
	} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "sdk"}, nil).Connect(harness.Context(t), way, nil)
		expect.Must(t, err)
		defer session.Close()
		sessions = append(sessions, session)
	}
	address := strings.TrimPrefix(proxy.URL, "https://")
	expect.Equal(t, "the status without TLS", send(t, http.DefaultClient, http.MethodGet, "http://"+address+"/healthz", nil, "").status, http.StatusBadRequest)
	shakes := func(config *tls.Config) bool {
		conn, err := tls.Dial("tcp", address, config)
		return err == nil && conn.Close() == nil
	}
	old := former.trust()
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	expect.Equal(t, "a handshake in TLS 1.1", shakes(old), false)

	write(t, proxy.Site, "cert.pem", next.cert)
	proxy.AwaitLog("the config was not reloaded")
	expect.Equal(t, "the former certificate, while the key is not yet renewed", shakes(former.trust()), true)
	write(t, proxy.Site, "key.pem", next.key)
	harness.Eventually(t, "the renewed certificate is served", func() bool { return shakes(next.trust()) })
	for _, session := range sessions {
		expect.Equal(t, "a call on a connection from before", sdkCall(t, session, "crm__find"), "crm find")
	}
}

func sdkCall(t *testing.T, session *mcp.ClientSession, tool string) string {
	t.Helper()
	result, err := session.CallTool(harness.Context(t), &mcp.CallToolParams{Name: tool})
	expect.Must(t, err)
	return result.Content[0].(*mcp.TextContent).Text
}

// The server is another Patchbay, so this tries its listener too.
func TestCAFileIsTrustedForItsServerAlone(t *testing.T) {
	t.Parallel()
	right := newCertificate(t)
	inner := right.serve(t).URL
	servers := object{
		"http":  object{"url": inner + "/mcp", "ca_file": "right.pem"},
		"sse":   object{"url": inner + "/sse", "type": "sse", "ca_file": "right.pem"},
		"wss":   object{"url": "wss" + strings.TrimPrefix(inner, "https") + "/ws", "ca_file": "right.pem"},
		"none":  object{"url": inner + "/mcp"},
		"wrong": object{"url": inner + "/mcp", "ca_file": "wrong.pem"},
	}
	site := harness.NewSite(t, object{"auth": staff(), "servers": servers})
	write(t, site, "right.pem", right.cert)
	write(t, site, "wrong.pem", newCertificate(t).cert)
	proxy := site.Serve()
	h := join(t, proxy, modern, "ana", "/mcp")
	for _, name := range []string{"http", "sse", "wss"} {
		expect.Equal(t, "the call by "+name, h.call(name+"__crm__find"), "crm find")
	}
	for _, name := range []string{"none", "wrong"} {
		expect.Mentions(t, "the call to "+name, h.call(name+"__crm__find"), "certificate", "ca_file")
	}
	write(t, site, "wrong.pem", right.cert)
	harness.Eventually(t, "the changed file is trusted", func() bool { return strings.Contains(h.list(wire.Tools), "wrong__crm__find") })
}
