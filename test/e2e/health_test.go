package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func portOf(t *testing.T, proxy *harness.Proxy) string {
	t.Helper()
	_, port, err := net.SplitHostPort(filepath.Base(proxy.URL))
	expect.Must(t, err)
	return port
}

func TestHealthFindsTheListenerWithoutTheServersSecrets(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, harness.Map{"servers": harness.Map{"ill": harness.Map{"command": "no-such-command", "required": true}}})
	port := portOf(t, proxy)

	for _, host := range []string{"127.0.0.1", "0.0.0.0", "[::]", ""} {
		site := harness.NewSite(t, harness.Map{"listen": host + ":" + port, "servers": harness.Map{"s": harness.Map{"url": "${NOT_SET}"}}})
		expect.Equal(t, "the answer for "+host, run(t, site, 0, "health").Stdout, "ok\n")
	}

	bare := harness.NewSite(t, nil)
	run(t, bare, 0, "health", "--url", proxy.URL+"/mcp")
	run(t, bare, 2, "health", "--url", "127.0.0.1:"+port)
	bare.Env = []string{"PATCHBAY_LISTEN=127.0.0.1:" + port}
	run(t, bare, 0, "health")
	expect.Mentions(t, "the reason", run(t, bare, 1, "health", "--ready").Stderr, "/readyz", "503")
}

func TestHealthChecksACertificateOnlyForAGivenURL(t *testing.T) {
	t.Parallel()
	// This server only lends its certificate.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	pair := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	expect.Must(t, err)
	file := filepath.Join(t.TempDir(), "pair.pem")
	expect.Must(t, os.WriteFile(file, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	proxy := harness.Serve(t, harness.Map{"tls": harness.Map{"cert": file, "key": file}})

	site := harness.NewSite(t, harness.Map{"listen": "127.0.0.1:" + portOf(t, proxy), "tls": harness.Map{"cert": "unread.pem", "key": "unread.pem"}})
	harness.Eventually(t, "the proxy is ready", func() bool { return site.Run("health", "--ready").Stdout == "ready\n" })
	expect.Mentions(t, "the error", run(t, site, 1, "health", "--url", proxy.URL).Stderr, "certificate")
}

func TestHealthFailsOnSilenceARedirectAndAClosedConnection(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/silent/healthz":
			<-r.Context().Done()
		case "/moved/healthz":
			http.Redirect(w, r, "/sign-in", http.StatusFound)
		case "/closed/healthz":
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	site := harness.NewSite(t, nil)
	for path, reason := range map[string]string{"/silent": "no answer in 3s", "/moved": "302", "/closed": "start the proxy"} {
		expect.Mentions(t, path, run(t, site, 1, "health", "--url", server.URL+path).Stderr, reason)
	}
}
