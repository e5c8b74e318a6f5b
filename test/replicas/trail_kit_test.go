package replicas

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// trailBed is an empty store, and the config of those who use it.
type trailBed struct {
	*testing.T
	server *storetest.Postgres
	db     *sql.DB
	config harness.Map
}

func newTrailBed(t *testing.T, server *storetest.Postgres) *trailBed {
	url := server.Fresh()
	db, err := sql.Open("pgx", url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	ask := peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
		_, err := r.Ask(wire.Elicit, `{"message":"Sure?","requestedSchema":{"type":"object","properties":{}}}`)
		return peer.Text("done"), err
	}}
	return &trailBed{t, server, db, harness.Map{
		"store": harness.Map{"url": url}, "cluster": harness.Map{"keys": []string{clusterKey}},
		"servers": harness.Map{"s": harness.Entry(t, "http", &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"echo": peer.Echo, "ask": ask}}, nil)},
	}}
}

// with returns the config with one section replaced, or left out if it is nil.
func (b *trailBed) with(section string, value harness.Map) harness.Map {
	config := maps.Clone(b.config)
	if config[section] = value; value == nil {
		delete(config, section)
	}
	return config
}

func (b *trailBed) site() *harness.Site { return harness.NewSite(b, b.config) }

func (b *trailBed) exec(statements string) {
	b.Helper()
	if _, err := b.db.Exec(statements); err != nil {
		b.Fatalf("%s: %v", statements, err)
	}
}

func (b *trailBed) value(query string) (value string) {
	b.Helper()
	if err := b.db.QueryRow(query).Scan(&value); err != nil {
		b.Fatalf("%s: %v", query, err)
	}
	return value
}

func (b *trailBed) backUp() {
	b.exec(`CREATE TABLE saved_records AS TABLE trail_records; CREATE TABLE saved_chains AS TABLE trail_chains; CREATE TABLE saved_keys AS TABLE trail_keys`)
}

func (b *trailBed) restore() {
	b.exec(`DELETE FROM trail_chains; DELETE FROM trail_records; DELETE FROM trail_keys;
		INSERT INTO trail_records TABLE saved_records; INSERT INTO trail_chains TABLE saved_chains; INSERT INTO trail_keys TABLE saved_keys`)
}

func (b *trailBed) call(p *harness.Proxy, times int) {
	b.Helper()
	host := p.Connect("http", &peer.Host{Revision: wire.Modern})
	for range times {
		if _, err := host.Call(harness.Context(b), "s__echo", `{"text":"naïve \u0000 \\ ' ✓"}`); err != nil {
			b.Fatal(err)
		}
	}
}

func (b *trailBed) stop(proxies ...*harness.Proxy) {
	b.Helper()
	for _, p := range proxies {
		if _ = p.Process.Signal(syscall.SIGTERM); p.Wait() != 0 {
			b.Fatalf("the proxy failed:\n%s", p.Log.String())
		}
	}
}

func (b *trailBed) run(site *harness.Site, args ...string) harness.Result {
	b.Helper()
	result := site.Run(args...)
	if result.Code != 0 {
		b.Fatalf("%v: %+v", args, result)
	}
	return result
}

func (b *trailBed) wantCalls(site *harness.Site, want int, flags ...string) {
	b.Helper()
	list := b.run(site, append([]string{"audit", "list", "--json", "--limit=0", "--kind=call", "--outcome=ok"}, flags...)...).Stdout
	if got := strings.Count(list, "\n"); got != want {
		b.Fatalf("%d calls are listed, want %d", got, want)
	}
}

func (b *trailBed) verify(site *harness.Site, flags ...string) (report audit.Report) {
	b.Helper()
	result := site.Run(append([]string{"audit", "verify", "--json"}, flags...)...)
	if json.Unmarshal([]byte(result.Stdout), &report) != nil || report.OK != (result.Code == 0) {
		b.Fatalf("audit verify: %+v", result)
	}
	return report
}

func (b *trailBed) wantWhole(site *harness.Site, flags ...string) audit.Report {
	b.Helper()
	report := b.verify(site, flags...)
	if !report.OK {
		b.Fatalf("audit verify: %+v", report)
	}
	return report
}

// copied reports whether the database has the sites' segments byte for byte, and no others.
func (b *trailBed) copied(sites ...*harness.Site) bool { return b.difference(sites...) == "" }

func (b *trailBed) difference(sites ...*harness.Site) (text string) {
	files, stored := map[string]string{}, map[string]string{}
	for _, site := range sites {
		paths, _ := filepath.Glob(filepath.Join(site.Data, "audit", "*.jsonl*"))
		// A process that is killed while it compresses leaves a draft.
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, ".draft") }) {
			content, _ := os.ReadFile(path)
			if packed, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
				content, _ = io.ReadAll(packed)
			}
			files[strings.TrimSuffix(filepath.Base(path), ".gz")] = string(content)
		}
	}
	rows, err := b.db.Query(`SELECT chain, segment, string_agg(content || '\x0a', '' ORDER BY start) FROM trail_records GROUP BY 1, 2`)
	if err != nil {
		return err.Error()
	}
	defer rows.Close()
	for rows.Next() {
		var chain, content string
		var segment int
		if err := rows.Scan(&chain, &segment, &content); err != nil {
			b.Fatal(err)
		}
		stored[fmt.Sprintf("%s.%06d.jsonl", chain, segment)] = content
	}
	if rows.Err() != nil || len(files) == 0 {
		return fmt.Sprint("there are no files, or: ", rows.Err())
	}
	both := maps.Clone(stored)
	maps.Copy(both, files)
	for name := range both {
		if file, copied := files[name], stored[name]; file != copied {
			text += fmt.Sprintf("\n%s has %d bytes, and its copy %d", name, len(file), len(copied))
		}
	}
	return text
}

func (b *trailBed) awaitCopy(sites ...*harness.Site) {
	b.Helper()
	harness.Eventually(b, "the database has the journals", func() bool { return b.copied(sites...) })
}

var trailLagMetric = regexp.MustCompile(`(?m)^patchbay_audit_sink_lag_bytes\{.*patchbay_sink="store".*\} (\S+)$`)

func (b *trailBed) lag(p *harness.Proxy) string {
	b.Helper()
	response, err := http.Get(p.URL + "/metrics")
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	found := trailLagMetric.FindSubmatch(page)
	if found == nil {
		b.Fatalf("the metrics lack the copy's lag:\n%s", page)
	}
	return string(found[1])
}
