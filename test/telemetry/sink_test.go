package telemetry

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"

	logspb "go.opentelemetry.io/proto/otlp/logs/v1"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const sinkLag = "patchbay_audit_sink_lag_bytes"

func withSinks(t *testing.T, sinks ...string) harness.Map {
	config := oneServer(t)
	config["audit"] = harness.Map{"sinks": sinks}
	return config
}

// logsOnly sends the trail, and no other signal.
func (r *receiver) logsOnly(protocol string) []string {
	return r.env(protocol, "OTEL_TRACES_EXPORTER=none", "OTEL_METRICS_EXPORTER=none")
}

// chains holds the lines of each.
type chains map[string][]string

// journal reads the files, whether packed or not.
func journal(t *testing.T, site *harness.Site) chains {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(site.Data, "audit", "*.jsonl*"))
	all := chains{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if strings.HasSuffix(path, ".gz") && err == nil {
			var packed io.Reader
			if packed, err = gzip.NewReader(bytes.NewReader(content)); err == nil {
				content, _ = io.ReadAll(packed)
			}
		}
		chain, _, _ := strings.Cut(filepath.Base(path), ".")
		for line := range strings.Lines(string(content)) {
			all[chain] = append(all[chain], strings.TrimSuffix(line, "\n"))
		}
	}
	return all
}

func (r *receiver) chains() chains {
	all := chains{}
	for _, record := range r.snapshot().logs {
		chain := flatten(record.Attributes)["patchbay.audit.chain"]
		all[chain] = append(all[chain], record.Body.GetStringValue())
	}
	return all
}

// awaitCopy waits until a sink has the whole journal, each line once and in order.
func awaitCopy(t *testing.T, site *harness.Site, calls int, copied func() chains) {
	t.Helper()
	harness.Eventually(t, "the sink has the journal", func() bool { return reflect.DeepEqual(copied(), journal(t, site)) })
	expect.Equal(t, "the calls in the copy", strings.Count(fmt.Sprint(copied()), `"name":"echo"`), calls)
}

func echo(t *testing.T, host *peer.Host, times int) {
	t.Helper()
	for i := range times {
		call(t, host, "s__echo", `{"n":`+wire.Int(int64(i))+`,"text":"`+wire.JSON(strings.Repeat("word ", 400))+`"}`, "")
	}
}

func TestTheOTLPSinkGetsEachRecordWithItsTrace(t *testing.T) {
	t.Parallel()
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t)
			r.mode.Store(warning) // which is no reason to send again
			p := serve(t, withSinks(t, "otlp"), r.logsOnly(protocol)...)
			host := modernHost(p)
			call(t, host, "s__context", "{}", `{"traceparent":"`+hostParent+`"}`)
			echo(t, host, 20)
			stop(t, p)
			awaitCopy(t, p.Site, 20, r.chains)

			records := r.snapshot().logs
			i := slices.IndexFunc(records, func(r *logspb.LogRecord) bool { return hex.EncodeToString(r.TraceId) == hostTrace })
			if i < 0 {
				t.Fatal("no record is in the host's trace")
			}
			attributes, line := flatten(records[i].Attributes), wire.JSON(records[i].Body.GetStringValue())
			expect.Equal(t, "its type and number", attributes["patchbay.audit.type"]+" "+attributes["patchbay.audit.seq"], "start "+string(line.Get("seq")))
			at, _ := time.Parse(time.RFC3339Nano, line.Get("time").Text())
			expect.Equal(t, "its time", records[i].TimeUnixNano, uint64(at.UnixNano()))
		})
	}
}

func TestAReceiverInTroubleLosesNothing(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]int32{"refusing": refusing, "hanging": hanging, "rejecting": rejecting, "redirecting": redirecting} {
		for _, protocol := range protocols {
			if mode == redirecting && protocol == "grpc" {
				continue
			}
			t.Run(name+" "+protocol, func(t *testing.T) {
				t.Parallel()
				r := newReceiver(t)
				r.mode.Store(mode)
				p := serve(t, withSinks(t, "otlp"), append(r.logsOnly(protocol), "OTEL_EXPORTER_OTLP_TIMEOUT=600000")...)
				echo(t, modernHost(p), 20)
				if mode != hanging {
					p.AwaitLog("a sink is failing")
				}
				harness.Eventually(t, "the sink lags", func() bool { return scrape(t, p.URL, "").sum(sinkLag, `"otlp"`) > 0 })
				expect.Equal(t, "the records taken", len(r.snapshot().logs), 0)
				r.mode.Store(taking)
				awaitCopy(t, p.Site, 20, r.chains)
				awaitMetric(t, p, 0, sinkLag)
			})
		}
	}
}

func TestTheOTLPSinkGoesOnAfterARestart(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	p := serve(t, withSinks(t, "otlp"), r.logsOnly("grpc")...)
	host := modernHost(p)
	echo(t, host, 5)
	awaitCopy(t, p.Site, 5, r.chains)
	r.mode.Store(refusing)
	echo(t, host, 5)
	p.AwaitLog("a sink is failing")
	_ = p.Process.Kill()
	p.Wait()

	r.mode.Store(taking)
	echo(t, modernHost(p.Serve()), 5)
	awaitCopy(t, p.Site, 15, r.chains)
}

func TestTwoProcessesOnOneFolderSendEachRecordOnce(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	one := serve(t, withSinks(t, "otlp"), r.logsOnly("http/protobuf")...)
	echo(t, modernHost(one), 5)
	awaitCopy(t, one.Site, 5, r.chains)
	host := modernHost(one.Serve())
	echo(t, host, 5)
	awaitCopy(t, one.Site, 10, r.chains)
	stop(t, one)
	echo(t, host, 5)
	awaitCopy(t, one.Site, 15, r.chains)
}

func TestTheOTLPSinkSaysWhenItHasNoEndpoint(t *testing.T) {
	t.Parallel()
	p := serve(t, withSinks(t, "otlp"))
	echo(t, modernHost(p), 1)
	p.AwaitLog("set OTEL_EXPORTER_OTLP_ENDPOINT or OTEL_EXPORTER_OTLP_LOGS_ENDPOINT")
}

func TestAProcessWithNoEndpointLeavesTheSinkToOneThatHas(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	site, host := harness.NewSite(t, withSinks(t, "otlp")), &peer.Host{Revision: wire.Modern}
	launched := site.Stdio(host) // as a host would, without the operator's variables
	echo(t, host, 1)
	launched.AwaitLog("OTEL_EXPORTER_OTLP_ENDPOINT")
	site.Env = r.logsOnly("grpc")
	site.Serve()
	awaitCopy(t, site, 1, r.chains)
}
