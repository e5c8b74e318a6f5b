package openapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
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

// unsent is the error of a request that provably did not run.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

func newTransport(ca string) *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSClientConfig: trust.Config(ca),
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
			if err != nil {
				return nil, unsent{err}
			}
			return conn, nil
		},
		// A POST that meets the server's closing of an idle connection cannot be sent
		// again, so we close sooner: gunicorn does after 2 s, Node and uvicorn after 5 s.
		MaxIdleConnsPerHost: 1024, IdleConnTimeout: 1500 * time.Millisecond,
		TLSHandshakeTimeout: 10 * time.Second, MaxResponseHeaderBytes: 256 << 10,
	}
}

func (r *request) trace(meta wire.Object) {
	for _, name := range []string{"traceparent", "tracestate", "baggage"} {
		if value := meta.Get(name).Text(); value != "" && len(value) <= 8<<10 && httpguts.ValidHeaderFieldValue(value) {
			r.offer(http.CanonicalHeaderKey(name), value)
		}
	}
}

// send follows redirects within the origin, so that credentials go nowhere
// else. Any other redirect is returned. The account may be nil.
func (s *Server) send(ctx context.Context, r *request, account wire.Account) (*http.Response, error) {
	const mostRedirects = 5
	r.offer("User-Agent", "patchbay/"+s.options.Version)
	for range mostRedirects + 1 {
		response, err := s.authorized(ctx, r, account)
		if err != nil {
			return nil, err
		}
		target, err := response.Location()
		if err != nil || !repeats(r.method, response.StatusCode) || weburl.Origin(target) != weburl.Origin(r.url) {
			return response, nil
		}
		_ = response.Body.Close()
		for pair := range strings.SplitSeq(r.fixedQuery, "&") {
			if name, _, _ := strings.Cut(pair, "="); !hasKey(target.RawQuery, "&", name) {
				target.RawQuery = joinFilled("&", target.RawQuery, pair)
			}
		}
		r.url = target
	}
	return nil, errors.New("it redirects in a loop")
}

// repeats reports whether a status asks for the same request elsewhere. After a POST, a 302 or 303 says that it ran.
func repeats(method string, status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect ||
		isSafe(method) && status >= http.StatusMovedPermanently && status <= http.StatusSeeOther
}

// authorized sends again if the API refuses a token and there is a better one. What it refuses it has not run.
func (s *Server) authorized(ctx context.Context, r *request, account wire.Account) (*http.Response, error) {
	if account == nil {
		return s.roundTrip(ctx, r)
	}
	const mostTokens = 3
	for attempt := 1; ; attempt++ {
		token, err := account.Token(ctx)
		if err != nil {
			return nil, unsent{err}
		}
		if r.header.Del("Authorization"); token != "" {
			r.header.Set("Authorization", "Bearer "+token)
		}
		response, err := s.roundTrip(ctx, r)
		if err != nil || response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden || attempt == mostTokens {
			return response, err
		}
		remedy := account.Refused(ctx, token, response.StatusCode, response.Header)
		if errors.Is(remedy, wire.ErrNoRemedy) {
			return response, nil
		}
		if _ = response.Body.Close(); remedy != nil {
			return nil, unsent{remedy}
		}
	}
}

func (s *Server) roundTrip(ctx context.Context, r *request) (*http.Response, error) {
	out := (&http.Request{Method: r.method, URL: r.url, Host: r.header.Get("Host"), Header: r.header.Clone()}).WithContext(ctx)
	// Under these spellings net/http would repeat a POST, whether or not the API heeds the key.
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, set := out.Header[name]; set {
			delete(out.Header, name)
			out.Header[strings.ToLower(name)] = values
		}
	}
	if len(r.body) > 0 {
		// net/http uses GetBody for a POST only if none of it was written.
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(r.body)), nil }
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(r.body)), int64(len(r.body))
	}
	response, err := s.transport.RoundTrip(out)
	if _, failed := errors.AsType[*tls.CertificateVerificationError](err); failed {
		err = unsent{fmt.Errorf("%w; if its authority is a private one, set servers.%s.ca_file", err, s.config.Name)}
	}
	return response, err
}

// mask takes secrets out of what an API says about a request, which may quote that request.
func (s *Server) mask(r *request, text string) string {
	const shortest = 8
	_, token, _ := strings.Cut(r.header.Get("Authorization"), " ")
	secrets := []string{token}
	for pair := range strings.SplitSeq(r.fixedQuery, "&") {
		_, value, _ := strings.Cut(pair, "=")
		plain, _ := url.QueryUnescape(value)
		secrets = append(secrets, value, plain)
	}
	for _, secret := range secrets {
		if len(secret) >= shortest {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return s.options.Mask(text)
}
