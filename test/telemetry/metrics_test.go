package telemetry

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const (
	served = "mcp_server_operation_duration_seconds"
	sent   = "mcp_client_operation_duration_seconds"
)

// page is the answer to a scrape.
type page struct {
	status int
	text   string
}

func scrape(t *testing.T, origin, key string) page {
	t.Helper()
	request, _ := http.NewRequestWithContext(harness.Context(t), http.MethodGet, origin+"/metrics", nil)
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return page{response.StatusCode, string(text)}
}

// series returns the lines of a metric that have all these labels.
func (p page) series(name string, labels ...string) (lines []string) {
	for line := range strings.Lines(p.text) {
		lacks := func(label string) bool { return !strings.Contains(line, label) }
		if (strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")) && !slices.ContainsFunc(labels, lacks) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

// sum is -1 if there is no such series.
func (p page) sum(name string, labels ...string) (sum float64) {
	lines := p.series(name, labels...)
	if lines == nil {
		return -1
	}
	for _, line := range lines {
		value, _ := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
		sum += value
	}
	return sum
}

func awaitMetric(t *testing.T, p *harness.Proxy, want float64, name string, labels ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(name, labels, " is ", want), func() bool { return scrape(t, p.URL, "").sum(name, labels...) == want })
}

func TestGaugesFollowTheProxy(t *testing.T) {
	t.Parallel()
	process, remote := newServer(wire.LatestLegacy), newServer(wire.Modern)
	p := serve(t, harness.Map{"servers": harness.Map{
		"process": harness.Entry(t, "stdio", process, harness.Map{"isolation": "shared"}), "remote": harness.Entry(t, "http", remote, nil),
	}})
	awaitMetric(t, p, 2, "patchbay_server_up")
	awaitMetric(t, p, 0, "patchbay_server_restarts_total")
	awaitMetric(t, p, 0, "patchbay_sessions")
	legacy := p.Connect("http", &peer.Host{Revision: wire.LatestLegacy})
	awaitMetric(t, p, 1, "patchbay_sessions")
	legacy.Close()
	awaitMetric(t, p, 0, "patchbay_sessions")

	var during page
	host := p.Connect("http", &peer.Host{Revision: wire.Modern, Capabilities: peer.Interactive,
		Answer: func(context.Context, string, wire.JSON) (wire.JSON, error) {
			during = scrape(t, p.URL, "")
			return `{"action":"decline"}`, nil
		}})
	call(t, host, "process__ask", "{}", "")
	expect.Equal(t, "the parked calls", during.sum("patchbay_calls_parked"), 1)
	expect.Equal(t, "the calls in flight", during.sum("patchbay_calls_in_flight"), 1)
	awaitMetric(t, p, 0, "patchbay_calls_parked")
	awaitMetric(t, p, 0, "patchbay_calls_in_flight")
	awaitMetric(t, p, 1, "patchbay_server_processes")

	call(t, host, "remote__ask", "{}", "")
	after := scrape(t, p.URL, "")
	expect.Equal(t, "the calls in three rounds", after.sum(served+"_count", `patchbay_server="remote"`, `gen_ai_tool_name="ask"`, `"tools/call"`), 1)
	expect.Equal(t, "their requests to the server", after.sum(sent+"_count", `patchbay_server="remote"`), 3)

	process.Stop()
	awaitMetric(t, p, 1, "patchbay_server_restarts_total", `"process"`)
	awaitMetric(t, p, 0, "patchbay_server_up", `"process"`)
	awaitMetric(t, p, 0, "patchbay_server_processes")
}

func TestCallersCannotMakeSeriesOrFloodTheLog(t *testing.T) {
	t.Parallel()
	p := serve(t, oneServer(t))
	const rounds = 40
	began, ctx := time.Now(), harness.Context(t)
	for i := range rounds {
		made := "made-up-" + strconv.Itoa(i)
		host := p.Connect("http", &peer.Host{Revision: harness.Eras[i%2], Name: made})
		// All of these fail.
		_, _ = host.Call(ctx, "s__"+made, "{}")
		_, _ = host.Call(ctx, "s__fail", `{"code":`+wire.Int(int64(1000+i))+`}`)
		_, _ = host.Request(ctx, wire.GetPrompt, wire.JSON(`{"name":"s__`+made+`"}`))
		_, _ = host.Request(ctx, wire.ReadResource, wire.JSON(`{"uri":"s+x://`+made+`"}`))
		_, _ = host.Request(ctx, made, "{}")
	}
	got := scrape(t, p.URL, "")
	if lines := got.series(served + "_count"); len(lines) != 4 || strings.Contains(got.text, "made-up") {
		t.Errorf("want four series and none of the callers' words, got\n%s", strings.Join(lines, "\n"))
	}
	expect.Equal(t, "the calls with a code of their own", got.sum(served+"_count", `error_type="_OTHER"`, `gen_ai_tool_name="fail"`), rounds)
	stop(t, p)
	if lines, most := strings.Count(p.Log.String(), "a call failed"), 21+int(time.Since(began).Seconds()); lines < 20 || lines > most {
		t.Errorf("the log has %d of the failures, want 20 to %d", lines, most)
	}
}

func TestMetricsAreForAdminsOrTheirOwnListener(t *testing.T) {
	t.Parallel()
	const admin, user = "key-of-an-admin-0123456789", "key-of-a-user-0123456789"
	config := oneServer(t)
	config["telemetry"] = harness.Map{"metrics_listen": "127.0.0.1:0"}
	config["auth"] = harness.Map{"admins": []string{"ops"}, "keys": []harness.Map{
		{"user": "ana", "groups": []string{"ops"}, "key": admin}, {"user": "ben", "groups": []string{"sales"}, "key": user},
	}}
	p := serve(t, config)
	p.AwaitLog("serving metrics")
	own := regexp.MustCompile(`(http://[0-9.:]+)/metrics`).FindStringSubmatch(p.Log.String())[1]
	for _, c := range []struct {
		origin, key string
		status      int
	}{{p.URL, "", 401}, {p.URL, "wrong", 401}, {p.URL, user, 403}, {p.URL, admin, 200}, {own, "", 200}, {own + "/mcp?", admin, 404}} {
		got := scrape(t, c.origin, c.key)
		if got.status != c.status || strings.Contains(got.text, "patchbay_server_up") != (c.status == 200) {
			t.Errorf("%s with key %q gave %d, want %d: %.200s", c.origin, c.key, got.status, c.status, got.text)
		}
	}
}
