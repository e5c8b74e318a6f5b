package pin

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func start(t testing.TB, mode string) *Pins {
	state, err := store.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	x := New(&config.Config{Pinning: mode}, Options{Log: slog.New(slog.DiscardHandler), Record: func(audit.Event) {}, Store: state, Changed: func() {}})
	t.Cleanup(func() { x.Close(); _ = state.Close() })
	return x
}

func listing(tools int, description string) *wire.Listing {
	l := &wire.Listing{}
	for i := range tools {
		l.Items = append(l.Items, wire.Item{Name: fmt.Sprint("t", i), Definition: wire.JSON(fmt.Sprintf(`{"name":"t%d","description":%q}`, i, description))})
	}
	return l
}

func TestSessionsWithDifferentListsDoNotUndoEachOthersChange(t *testing.T) {
	x := start(t, enforce)
	lists := []*wire.Listing{listing(1, "pinned"), listing(1, "one"), listing(1, "another")}
	look := func() (waiting string) {
		for i, l := range lists {
			x.revision.Add(1)
			if held := slices.Contains(x.Screen(&wire.Caller{}, "a", l), true); held != (i > 0) {
				t.Errorf("list %d: held is %v", i, held)
			}
			changes, err := x.options.Store.ReviewChanges(t.Context(), "a")
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range changes {
				waiting += wire.JSON(c.Current).Get("description").Text() + " "
			}
		}
		return waiting
	}
	look()
	if got := look(); got != "another another another " {
		t.Errorf("what waited after each list was judged again: %s", got)
	}
}

func BenchmarkScreen(b *testing.B) {
	for _, mode := range []string{"off", warn, enforce} {
		b.Run(mode, func(b *testing.B) {
			x, l, caller := start(b, mode), listing(1000, "text"), &wire.Caller{}
			x.Screen(caller, "a", l)
			b.ReportAllocs()
			for b.Loop() {
				x.Screen(caller, "a", l)
			}
		})
	}
}

func TestADifferenceIsNoLargerThanItsDefinitionsAllow(t *testing.T) {
	wide := wire.JSON(`{"` + strings.Repeat("k", 10_000) + `":[` + strings.Repeat("0,", 3000) + `0]}`)
	if lines := Difference(wire.Empty, wide); !slices.Equal(lines, []string{"- {}", "+ " + string(wide)}) {
		t.Errorf("got %d lines, want the two definitions", len(lines))
	}
}
