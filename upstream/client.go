package upstream

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/patchbay-mcp/patchbay/internal/trust"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// client makes one server's HTTP requests.
type client struct {
	name      string
	url       *url.URL
	headers   http.Header
	transport *http.Transport
	mask      func(string) string
	account   wire.Account
}

func newClient(config Config, options Options) *client {
	address, err := url.Parse(config.URL)
	if err != nil {
		address = &url.URL{} // every request then fails, naming the scheme
	}
	headers := http.Header{"User-Agent": {"patchbay/" + options.Version}}
	if password, _ := address.User.Password(); address.User != nil {
		headers.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(address.User.Username()+":"+password)))
	}
	for name, value := range config.Headers {
		headers.Set(name, value)
	}
	// A request that meets the server's closing of an idle connection may have run, and cannot
	// be sent again. So we close sooner: Node and uvicorn do after 5 s, load balancers after 60 s.
	idle := 4 * time.Second
	if address.Scheme == "https" {
		idle = 50 * time.Second
	}
	return &client{name: config.Name, url: address, headers: headers, mask: options.Mask, account: options.Account, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dial, ForceAttemptHTTP2: true, DisableCompression: true,
		MaxIdleConnsPerHost: 1024, IdleConnTimeout: idle, TLSHandshakeTimeout: 10 * time.Second,
		MaxResponseHeaderBytes: 256 << 10, TLSClientConfig: trust.Config(config.CA),
	}}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, unreachable{err}
	}
	return conn, nil
}

func (c *client) close() { c.transport.CloseIdleConnections() }

// header returns the configured headers, with room for the protocol's.
func (c *client) header() http.Header {
	header := make(http.Header, len(c.headers)+6)
	maps.Copy(header, c.headers)
	return header
}

// addTrace repeats a request's trace context in its headers, for what stands between and does not read MCP.
func addTrace(header http.Header, ex *exchange) {
	if ex == nil {
		return
	}
	for _, names := range [...][2]string{{"traceparent", "Traceparent"}, {"tracestate", "Tracestate"}, {"baggage", "Baggage"}} {
		if value := ex.meta.Get(names[0]).Text(); value != "" && len(value) <= 8<<10 && httpguts.ValidHeaderFieldValue(value) {
			header[names[1]] = []string{value}
		}
	}
}

// do makes a request with the account's token.
func (c *client) do(ctx context.Context, method string, target *url.URL, header http.Header, body []byte) (*http.Response, error) {
	return c.authorized(ctx, header, func(header http.Header) (*http.Response, error) { return c.follow(ctx, method, target, header, body) })
}

// follow follows the redirects that keep the method, within the server's origin, so that credentials go nowhere else.
func (c *client) follow(ctx context.Context, method string, target *url.URL, header http.Header, body []byte) (*http.Response, error) {
	const mostRedirects = 5
	for range mostRedirects {
		request := (&http.Request{Method: method, URL: target, Host: header.Get("Host"), Header: header}).WithContext(ctx)
		if body != nil {
			// net/http uses GetBody for a POST only if none of it was written.
			request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
			request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		response, err := c.transport.RoundTrip(request)
		err = c.explain(err)
		if err != nil || response.StatusCode != http.StatusTemporaryRedirect && response.StatusCode != http.StatusPermanentRedirect {
			return response, err
		}
		discard(response)
		if target, err = c.within(target, response.Header.Get("Location")); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("it redirects in a loop")
}

// explain marks a failed check of the server's certificate, before which nothing is sent, and adds its remedy.
func (c *client) explain(err error) error {
	switch invalid, _ := errors.AsType[x509.CertificateInvalidError](err); {
	case !is[*tls.CertificateVerificationError](err):
		return err
	case is[x509.HostnameError](err):
		return unreachable{fmt.Errorf("%w; put a name that the certificate has in servers.%s.url", err, c.name)}
	case invalid.Reason == x509.Expired:
		return unreachable{fmt.Errorf("%w; have the certificate renewed, or correct this machine's clock", err)}
	}
	return unreachable{fmt.Errorf("%w; if its authority is a private one, set servers.%s.ca_file", err, c.name)}
}

// within resolves a reference that must not leave the server's origin.
func (c *client) within(base *url.URL, reference string) (*url.URL, error) {
	target, err := base.Parse(reference)
	if err != nil {
		return nil, errors.New("it points to a malformed URL")
	}
	if weburl.Origin(target) != weburl.Origin(c.url) {
		return nil, fmt.Errorf("it points to another origin, %s://%s, where its credentials must not go; if that is right, put it in servers.%s.url", target.Scheme, excerpt(target.Host), c.name)
	}
	return target, nil
}

// discard reads what little is left of a body, so that its connection can be used again.
func discard(response *http.Response) {
	if response.ContentLength >= 0 {
		_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	}
	_ = response.Body.Close()
}

// statusError words a status that is not success. A server's 401 is for the operator, and never reaches a host as one.
func (c *client) statusError(response *http.Response, body string) error {
	if _, token, _ := strings.Cut(response.Request.Header.Get("Authorization"), " "); len(token) >= 8 {
		body = strings.ReplaceAll(body, token, "[redacted]")
	}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("it refused the proxy's credentials (HTTP %d); check the headers or oauth of servers.%s", status, c.name)
	case status/100 == 3:
		location, _ := response.Location()
		if location == nil {
			location = &url.URL{}
		}
		return fmt.Errorf("it has moved to %s://%s%s (HTTP %d); change servers.%s.url", location.Scheme, excerpt(location.Host), c.quote(location.Path), status, c.name)
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		return fmt.Errorf("it answered HTTP %d %s; check servers.%s.url, whose path is often /mcp or /sse", status, http.StatusText(status), c.name)
	case body == "" || body[0] == '<':
		return foreign{fmt.Errorf("it answered HTTP %d %s", status, http.StatusText(status))}
	default:
		return foreign{fmt.Errorf("it answered HTTP %d: %s", status, c.quote(body))}
	}
}

// quote masks before it cuts, since half a secret would not be recognised.
func (c *client) quote(text string) string { return excerpt(c.mask(text[:min(len(text), 16<<10)])) }

// errorBody reads as much of a refusal as can be of use.
func errorBody(response *http.Response) string {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	_ = response.Body.Close()
	return string(bytes.TrimSpace(body))
}
