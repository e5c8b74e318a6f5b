package openapi

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/schema"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// TEST_OPENAPI lists more documents to try.
func TestEverySchemaOfADocumentCompiles(t *testing.T) {
	for _, path := range append(filepath.SplitList(os.Getenv("TEST_OPENAPI")), "../../examples/openapi/stock.yaml") {
		before, began := liveHeap(), time.Now()
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		d, err := parseDocument(text)
		if err != nil {
			t.Fatal(err)
		}
		c, err := d.catalog(t.Context(), Config{BaseURL: "http://127.0.0.1"}, 10_000)
		if err != nil {
			t.Fatal(err)
		}
		t.Logf("%s: %s, %d operations, %d tools, %d shortened, %s, %d KiB kept, left out %q", path, c.version,
			len(c.routes), len(c.operations), len(c.shortened), time.Since(began), (liveHeap()-before)>>10, c.leftOut)
		end := wire.HandlerFunc(func(context.Context, *wire.Call) (wire.Object, error) { return nil, nil })
		check := schema.Step(func(string) bool { return true }, slog.New(slog.DiscardHandler))(end)
		for i := range c.listing.Items {
			_, err := check.Handle(t.Context(), &wire.Call{Method: wire.CallTool, Tool: &c.listing.Items[i], Tools: c.listing})
			if err != nil && !strings.Contains(err.Error(), "were not accepted") {
				t.Error(err)
			}
		}
	}
}
