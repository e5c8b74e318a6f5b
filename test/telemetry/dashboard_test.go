package telemetry

import (
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

// queries returns the PromQL in a dashboard or a file of rules.
func queries(node *yaml.Node) (found []string) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			if value := node.Content[i+1].Value; child.Value == "expr" || strings.HasPrefix(value, "label_values(") {
				found = append(found, value)
			}
		}
		found = append(found, queries(child)...)
	}
	return found
}

var (
	// notNames matches strings, ranges, and functions and aggregations up to their bracket.
	notNames = regexp.MustCompile(`"[^"]*"|\[[^]]*]|(\w+ by |\w+)\(`)
	names    = regexp.MustCompile(`[a-zA-Z_]\w*`)
	// notOurs is PromQL's own, or added by the scraper.
	notOurs = []string{"and", "up", "job", "instance"}
)

func TestDashboardAlertsAndManualNameWhatIsServed(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the metrics of a process differ by system")
	}
	config := harness.Map{"audit": harness.Map{"sinks": []string{"otlp"}}}
	config["servers"] = harness.Map{"s": harness.Entry(t, "stdio", newServer(wire.Modern), nil)}
	p := serve(t, config, newReceiver(t).env("grpc")...)
	call(t, modernHost(p), "s__fail", "{}", "")
	got := scrape(t, p.URL, "")

	for _, path := range []string{"grafana/dashboard.json", "prometheus/alerts.yaml"} {
		var document yaml.Node
		if err := yaml.Unmarshal(read(t, "../../docker/"+path), &document); err != nil || len(queries(&document)) < 5 {
			t.Fatalf("%s has too few queries: %v", path, err)
		}
		for _, query := range queries(&document) {
			for _, name := range names.FindAllString(notNames.ReplaceAllString(query, " "), -1) {
				isLabel := strings.Contains(got.text, "{"+name+`="`) || strings.Contains(got.text, ","+name+`="`)
				if got.series(name) == nil && !isLabel && !slices.Contains(notOurs, name) {
					t.Errorf("%s names %s, which is no metric or label that is served, in %s", path, name, query)
				}
			}
		}
	}
	manual := string(read(t, "../../docs/telemetry.md"))
	for _, match := range regexp.MustCompile(`# TYPE ((?:patchbay|mcp)_\w+)`).FindAllStringSubmatch(got.text, -1) {
		expect.Equal(t, "the manual's mention of "+match[1], strings.Contains(manual, "`"+match[1]+"`"), true)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}
