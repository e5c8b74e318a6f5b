package layout

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

// A store counts the migrations that it has run, so it would miss an edit, and run the wrong one after an insertion.
func TestReleasedMigrationsKeepTheirTextAndPlace(t *testing.T) {
	t.Parallel()
	const list = "testdata/migrations.txt"
	files, err := fs.Glob(root, "internal/store/migrations/*.sql")
	expect.Must(t, err)
	var found []string
	for i, file := range files {
		text, err := fs.ReadFile(root, file)
		expect.Must(t, err)
		found = append(found, fmt.Sprintf("%d %s %x", i+1, path.Base(file), sha256.Sum256([]byte(strings.ReplaceAll(string(text), "\r\n", "\n")))))
	}
	released := listed(t, list)
	for _, line := range released {
		if !slices.Contains(found, line) {
			t.Errorf("this migration was edited, moved or removed; put it back, and add another after the last:\n%s", line)
		}
	}
	for _, line := range found[min(len(released), len(found)):] {
		t.Errorf("this migration is new; add it to %s:\n%s", list, line)
	}
}
