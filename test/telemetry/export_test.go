package telemetry

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

// runCall makes one call from the command line, and checks that stdout has its result alone.
func runCall(t *testing.T, config harness.Map, env ...string) (stderr string) {
	t.Helper()
	site := harness.NewSite(t, config)
	site.Env = env
	result := site.Run("call", "s__echo", `{"a":1}`)
	if result.Code != 0 || strings.TrimSpace(result.Stdout) != `{"a":1}` {
		t.Fatalf("the call gave %+v", result)
	}
	return result.Stderr
}

func TestACommandSendsEverySignalBeforeItExits(t *testing.T) {
	t.Parallel()
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t)
			expect.Equal(t, "stderr", runCall(t, withSinks(t, "otlp"), r.env(protocol, "OTEL_BSP_SCHEDULE_DELAY=600000",
				"OTEL_EXPORTER_OTLP_HEADERS=x-key=a%20b", "OTEL_SERVICE_NAME=gateway", "OTEL_RESOURCE_ATTRIBUTES=team=tools")...), "")
			got := r.snapshot()
			expect.Equal(t, "the number of spans", len(got.spans), 2)
			expect.Equal(t, "the resource", got.resource["service.name"]+" "+got.resource["team"], "gateway tools")
			for _, name := range []string{"mcp.server.operation.duration", "mcp.client.operation.duration", "patchbay.server.up"} {
				expect.Equal(t, "the arrival of "+name, got.metrics[name], true)
			}
			expect.Equal(t, "the number of services called", len(got.headers), 3)
			for path, header := range got.headers {
				expect.Equal(t, "the header at "+path, header.Get("X-Key"), "a b")
				expect.Equal(t, "the use of gRPC at "+path, header.Get("Content-Type") == "application/grpc", protocol == "grpc")
			}
		})
	}
}

func TestVariablesChooseWhatIsSent(t *testing.T) {
	t.Parallel()
	const general = "OTEL_EXPORTER_OTLP_ENDPOINT=@ "
	for name, c := range map[string]struct{ env, paths, says string }{
		"nothing":           {"", "[]", ""},
		"a base URL":        {"OTEL_EXPORTER_OTLP_ENDPOINT=@/base/", "[/base/v1/metrics /base/v1/traces]", ""},
		"one signal":        {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=@/my/traces", "[/my/traces]", ""},
		"its own protocol":  {general + "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=grpc", "[/opentelemetry.proto.collector.trace.v1.TraceService/Export /v1/metrics]", ""},
		"disabled":          {general + "OTEL_SDK_DISABLED=TRUE", "[]", ""},
		"no traces":         {general + "OTEL_TRACES_EXPORTER=none", "[/v1/metrics]", ""},
		"no metrics":        {general + "OTEL_METRICS_EXPORTER=none", "[/v1/traces]", ""},
		"a sampler":         {general + "OTEL_TRACES_SAMPLER=traceidratio OTEL_TRACES_SAMPLER_ARG=0", "[/v1/metrics]", ""},
		"an unknown one":    {general + "OTEL_TRACES_SAMPLER=some", "[/v1/metrics /v1/traces]", "unsupported sampler: some"},
		"the console":       {general + "OTEL_TRACES_EXPORTER=console", "[/v1/metrics]", "use otlp or none"},
		"JSON":              {general + "OTEL_EXPORTER_OTLP_PROTOCOL=http/json", "[]", "use http/protobuf or grpc"},
		"malformed headers": {general + "OTEL_EXPORTER_OTLP_HEADERS=Authorization:hunter2", "[]", "OTEL_EXPORTER_OTLP_HEADERS must be name=value"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t)
			stderr := runCall(t, oneServer(t), strings.Fields(strings.ReplaceAll(c.env, "@", r.url))...)
			expect.Equal(t, "what was called", fmt.Sprint(slices.Sorted(maps.Keys(r.snapshot().headers))), c.paths)
			if !strings.Contains(stderr, c.says) || c.says == "" && stderr != "" || strings.Contains(stderr, "hunter2") {
				t.Errorf("stderr is %q, want %q", stderr, c.says)
			}
		})
	}
}

func TestACollectorThatHangsHoldsUpNoCallAndNoExit(t *testing.T) {
	t.Parallel()
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t)
			r.mode.Store(hanging)
			// Whatever waited for an export would outlast the test's patience.
			p := serve(t, withSinks(t, "otlp"), r.env(protocol, "OTEL_EXPORTER_OTLP_TIMEOUT=600000", "OTEL_BSP_EXPORT_TIMEOUT=600000",
				"OTEL_METRIC_EXPORT_TIMEOUT=600000", "OTEL_METRIC_EXPORT_INTERVAL=20", "OTEL_BSP_MAX_QUEUE_SIZE=8", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=4")...)
			host := modernHost(p)
			call(t, host, "s__echo", "{}", "")
			harness.Eventually(t, "each signal hangs", func() bool { return r.requests.Load() >= 3 })
			for range 50 {
				call(t, host, "s__echo", "{}", "")
			}
			expect.Equal(t, "the calls counted", scrape(t, p.URL, "").sum(served+"_count"), 51)
			stop(t, p)
			p.AwaitLog("the last telemetry was not exported")
		})
	}
}
