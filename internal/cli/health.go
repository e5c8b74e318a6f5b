package cli

import (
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

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

// healthTimeout is under the five seconds that the image's health check allows.
const healthTimeout = 3 * time.Second

func healthCommand() *cobra.Command {
	var ready bool
	var address string
	cmd := &cobra.Command{
		Use:     "health",
		Short:   "Ask a running proxy whether it is alive, or ready",
		Example: "  patchbay health --ready\n  patchbay health --url https://mcp.example.com",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var base *url.URL
			own := !cmd.Flags().Changed("url")
			if own {
				base, err = ownListener(cmd)
			} else {
				base, err = givenProxy(address)
			}
			if err != nil {
				return err
			}
			route := "healthz"
			if ready {
				route = "readyz"
			}
			// A certificate names the service, not the listener's address, and a probe sends no secret.
			transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: own}}
			if !own {
				transport.Proxy = http.ProxyFromEnvironment
			}
			if err := probe(cmd.Context(), transport, base.JoinPath(route)); err != nil {
				return err
			}
			answer := "ok"
			if ready {
				answer = "ready"
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), answer)
			return err
		},
	}
	cmd.Flags().BoolVar(&ready, "ready", false, "ask /readyz instead of /healthz")
	cmd.Flags().StringVar(&address, "url", "", "the proxy's `URL` (default: the configured listener)")
	return cmd
}

func ownListener(cmd *cobra.Command) (*url.URL, error) {
	address, secure, err := config.Listener(options(cmd))
	if err != nil {
		return nil, err
	}
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if port == "0" {
		return nil, errors.New("listen has port 0, so the proxy chose its own; give its address with --url")
	}
	return weburl.OfListener(address, secure), nil
}

// givenProxy also takes the URL of a route, since that is what people have at hand.
func givenProxy(address string) (*url.URL, error) {
	base, err := url.Parse(address)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return nil, usageError{errors.New("--url must be an http or https URL, such as http://127.0.0.1:7373")}
	}
	for _, route := range []string{"/", "/mcp", "/healthz", "/readyz"} {
		base.Path = strings.TrimSuffix(base.Path, route)
	}
	return base, nil
}

// probe follows no redirect, since a sign-in page's 200 says nothing of the proxy.
func probe(ctx context.Context, transport http.RoundTripper, target *url.URL) error {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%s: no answer in %s; see the proxy's log", target.Redacted(), healthTimeout)
	} else if err != nil {
		return fmt.Errorf("%s: %w; start the proxy, or give its address with --url", target.Redacted(), err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // the status is the verdict
	reason, _, _ := strings.Cut(string(body), "\n")
	return fmt.Errorf("%s: status %d: %s", target.Redacted(), response.StatusCode, reason)
}
