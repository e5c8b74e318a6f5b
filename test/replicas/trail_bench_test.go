package replicas

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
)

// BenchmarkTrailCopy sets work on the copy beside the same work on the folder, for 100,000 entries of two records each.
func BenchmarkTrailCopy(b *testing.B) {
	timed := func(work func() error) float64 {
		began := time.Now()
		if err := work(); err != nil {
			b.Fatal(err)
		}
		return time.Since(began).Seconds()
	}
	server, dir, ctx := storetest.Start(b), filepath.Join(b.TempDir(), "audit"), b.Context()
	timed(func() error {
		journal, err := audit.Open(audit.Options{Dir: dir})
		if err != nil {
			return err
		}
		for i := 0; i < 100_000 && err == nil; i++ {
			if err = journal.Record(audit.Event{Method: "server/up", Server: "crm", Details: `{"query":"invoices of the last quarter","limit":20}`}); err != nil {
				b.Error(err)
			}
		}
		return journal.Close()
	})
	list := func(options audit.TrailOptions) func() error {
		return func() error {
			trail := audit.NewTrail(options)
			defer trail.Close()
			return trail.Each(ctx, audit.Query{Limit: 50}, func(audit.Entry, int) error { return nil })
		}
	}
	for b.Loop() {
		state, err := store.Connect(ctx, server.Fresh())
		if err != nil {
			b.Fatal(err)
		}
		shared := audit.Copy{Store: state.Trail(), Secrets: func() [][]byte { return nil }}
		b.ReportMetric(timed(func() error { return shared.Take(ctx, dir) }), "s/copy")
		b.ReportMetric(timed(func() error { _, err := audit.Verify(ctx, dir, audit.Proof{}); return err }), "s/verify-folder")
		b.ReportMetric(timed(func() error { _, err := shared.Verify(ctx, dir, audit.Proof{}); return err }), "s/verify-copy")
		folder, mirror := list(audit.TrailOptions{Dir: dir, IndexDir: b.TempDir()}), list(audit.TrailOptions{Dir: b.TempDir(), IndexDir: b.TempDir(), Copy: &shared})
		for _, turn := range []string{"first", "next"} {
			b.ReportMetric(timed(folder), "s/"+turn+"-list-folder")
			b.ReportMetric(timed(mirror), "s/"+turn+"-list-copy")
		}
		timed(state.Close)
	}
}
