package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/cluster"
	"github.com/patchbay-mcp/patchbay/internal/console"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// lastWords is how long hosts get to take their last answers when the proxy stops.
const lastWords = 2 * time.Second

// Serve answers HTTP until stopping ends. It then lets calls in flight finish, unless hurry ends too, and closes the app.
func (a *App) Serve(stopping, hurry context.Context, listener net.Listener) error {
	if address := a.current.Load().config.MetricsListen; address != "" {
		stop, err := a.serveMetrics(address)
		if err != nil {
			return err
		}
		defer stop()
	}
	pages, bound := a.pages(), a.URL(listener.Addr())
	a.bound.Store(&bound)
	server := a.newServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.route(w, r, pages) }))
	if a.cluster != nil {
		if err := a.join(listener.Addr(), server.Handler); err != nil {
			return err
		}
	}
	serve := server.Serve
	if a.current.Load().certificate != nil {
		server.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return a.current.Load().certificate, nil }}
		serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	ended := make(chan error, 1)
	go func() { ended <- serve(listener) }()
	var err error
	select {
	case err = <-ended:
	case <-stopping.Done():
		// The listener stays open meanwhile, since calls may need their hosts' answers.
		a.log.Info("shutting down")
		a.drain(hurry, listener)
	}

	a.closeServers()
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	shut := make(chan struct{})
	go func() {
		defer close(shut)
		_ = server.Shutdown(ctx) // what is left is cut off
		_ = server.Close()
	}()
	err = errors.Join(err, a.Close())
	<-shut
	return err
}

// URL is where this machine reaches a listener of the app's.
func (a *App) URL(bound net.Addr) string {
	return weburl.OfListener(bound.String(), a.current.Load().certificate != nil).String()
}

func (a *App) newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: a.current.Load().config.Limits.HeaderTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    256 << 10,
		ErrorLog:          slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
	}
}

// serveMetrics serves /metrics alone, to whoever can reach the address.
func (a *App) serveMetrics(address string) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; change telemetry.metrics_listen", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", a.meters.Metrics())
	server := a.newServer(routes)
	server.ReadTimeout = server.ReadHeaderTimeout
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // until Close
	a.log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return func() { _ = server.Close(); serving.Wait() }, nil
}

func (a *App) route(w http.ResponseWriter, r *http.Request, pages *http.ServeMux) {
	// Even a body that no route reads is waited for, before the status is sent.
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(a.current.Load().config.Limits.BodyTimeout))
	}
	// A load balancer must not be left with a connection that is about to be closed under a request.
	if a.cluster != nil && a.stopping.Load() {
		w.Header().Set("Connection", "close")
	}
	if a.cluster != nil && !lasts(r) {
		defer a.cluster.Hold()()
	}
	switch r.URL.Path {
	case "/healthz":
		_, _ = io.WriteString(w, "ok\n")
	case "/readyz":
		if reason := a.unready(); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ready\n")
	case "/favicon.ico": // which browsers ask for unbidden, and is no attempt to come in
		http.NotFound(w, r)
	case cluster.LinkPath:
		if a.cluster == nil {
			http.NotFound(w, r)
			return
		}
		a.cluster.ServeLink(w, r)
	case "/metrics":
		if who, ok := a.proxy.Admit(w, r); ok && who.Admin {
			a.meters.Metrics().ServeHTTP(w, r)
		} else if ok {
			http.Error(w, "metrics are for the groups in auth.admins; telemetry.metrics_listen serves them without a key", http.StatusForbidden)
		}
	case "/v1/tools", "/v1/tools/", "/v1/tools/call", "/v1/tools/call/":
		a.serveModelAPI(w, r)
	default:
		if console.Owns(r.URL.Path) {
			if a.proxy.AdmitHostName(w, r) {
				a.console().ServeHTTP(w, r)
			}
		} else if !isPage(r.URL.Path) {
			a.proxy.ServeHTTP(w, r)
		} else if a.proxy.AdmitHostName(w, r) && !a.toLinker(w, r) {
			pages.ServeHTTP(w, r)
		}
	}
}

// lasts reports whether a request may be for a stream or a socket that has no end of its own.
func lasts(r *http.Request) bool {
	if r.Method == http.MethodGet {
		return !isPage(r.URL.Path) && !strings.HasPrefix(r.URL.Path, "/v1/")
	}
	return r.Header.Get(wire.HeaderMethod) == wire.Listen
}

func isPage(path string) bool {
	return strings.HasPrefix(path, "/.well-known/") || strings.HasPrefix(path, "/oauth/") || strings.HasPrefix(path, "/connect/")
}

// unready names no server, since anyone may ask.
func (a *App) unready() string {
	if a.stopping.Load() {
		return "shutting down"
	}
	select {
	case <-a.started:
	default:
		return "starting"
	}
	g := a.current.Load()
	// Another replica may know the stored keys, whose holders this one would have to refuse. The accounts are read with them.
	if auth := &g.config.Auth; a.cluster != nil && (auth.Required || len(auth.Keys) > 0) && !a.accounts.Known() {
		return "waiting for the store"
	}
	for _, s := range g.servers {
		if s.Required && !s.source.Status().Up {
			return "a required server is down; the log says which"
		}
	}
	return ""
}
