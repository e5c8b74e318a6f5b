// Package telemetry owns what the proxy says about itself: its log, its traces and its metrics.
//
// Another program can use [NewLog], a log/slog logger that masks secrets. It cannot
// trace or measure its own work here: the steps take types that are internal to
// this module, and that may change in any release.
package telemetry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
)

const (
	// scope names the instrumentation.
	scope = "github.com/patchbay-mcp/patchbay"
	// lastExport is how long a collector gets when the process ends.
	lastExport = 2 * time.Second
)

// Options are what Telemetry is started with.
type Options struct {
	Version string
	Log     *Log
	// State is asked at each collection of metrics.
	State func() State
}

// State is the proxy at one moment.
type State struct {
	Sessions, Calls, Parked int
	Servers                 []ServerState
	// SinkLag is the bytes of the journal that each sink has yet to take.
	SinkLag map[string]int64
}

// ServerState is one configured server.
type ServerState struct {
	Name        string
	Up, Process bool
	Connections int
}

// Telemetry makes the traces and metrics.
type Telemetry struct {
	log      *Log
	failures *throttle
	tracer   trace.Tracer // nil unless spans are exported
	meters   *meters
	trail    *trail
	closers  []func(context.Context) error
}

// Start reads the standard OTEL_* variables. A bad one costs a warning and its signal,
// but not the start, since a host may pass on variables that were meant for itself.
func Start(options Options) (*Telemetry, error) {
	log := options.Log
	// A failed call is no warning, so that a command which prints the failure does not say it twice.
	t := &Telemetry{log: log, failures: newThrottle(log, slog.LevelInfo, time.Second, 20)}
	hearLibrary(log)
	ctx := context.Background()
	self, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName("patchbay"), semconv.ServiceVersion(options.Version), semconv.ServiceInstanceID(rand.Text())),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn("a part of OTEL_RESOURCE_ATTRIBUTES is ignored; write it as key=value,key=value", "cause", err)
	}
	warn := func(s signal, err error) {
		if err != nil && !errors.Is(err, errOff) {
			log.Warn(fmt.Sprintf("%s are not exported", s), "cause", err)
		}
	}

	metricExporter, err := newMetricExporter(ctx, os.Getenv)
	warn(metrics, err)
	if t.meters, err = newMeters(options, self, metricExporter); err != nil {
		return nil, fmt.Errorf("metrics: %w", err)
	}
	t.closers = append(t.closers, t.meters.provider.Shutdown)

	spanExporter, err := newSpanExporter(ctx, os.Getenv)
	if warn(traces, err); err == nil {
		provider := sdktrace.NewTracerProvider(sdktrace.WithResource(self), sdktrace.WithBatcher(spanExporter))
		t.tracer = provider.Tracer(scope, trace.WithInstrumentationVersion(options.Version), trace.WithSchemaURL(semconv.SchemaURL))
		t.closers = append(t.closers, provider.Shutdown)
	}

	t.trail = newTrail(ctx, self, options.Version)
	t.closers = append(t.closers, t.trail.close)
	return t, nil
}

// Restarted counts a connection or process that ended by itself.
func (t *Telemetry) Restarted(server string) { t.meters.restarted(server) }

// Metrics serves Prometheus.
func (t *Telemetry) Metrics() http.Handler { return t.meters.handler }

// ExportTrail sends one chain's journal lines as OTLP logs, and returns when the receiver has taken them.
func (t *Telemetry) ExportTrail(ctx context.Context, chain string, lines [][]byte) error {
	return t.trail.export(ctx, chain, lines)
}

// Close sends what is left, within a bounded time.
func (t *Telemetry) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), lastExport)
	defer cancel()
	var closing sync.WaitGroup
	for _, shut := range t.closers {
		closing.Go(func() {
			if err := shut(ctx); err != nil {
				t.log.Warn("the last telemetry was not exported; check the collector at OTEL_EXPORTER_OTLP_ENDPOINT", "cause", err)
			}
		})
	}
	closing.Wait()
}
