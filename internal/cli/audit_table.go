package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/excerpt"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
)

func (t *trailReading) printer(asJSON bool) excerpt.Printer {
	if asJSON {
		return excerpt.NewLines(t.out)
	}
	return &trailTable{out: t.out, palette: terminal.PaletteOf(t.cmd.OutOrStdout())}
}

const (
	// trailTableRows are aligned at a time. Columns only widen from there.
	trailTableRows = 500
	shortIDLength  = 8
	outcomeColumn  = 6
	deepestIndent  = 8
)

type trailTable struct {
	out     io.Writer
	rows    [][]string
	widths  []int
	palette terminal.Palette
}

func (t *trailTable) Print(e audit.Entry, depth int) error {
	if t.widths == nil {
		t.rows = [][]string{{"TIME", "ID", "USER", "METHOD", "SERVER", "NAME", "OUTCOME", "TOOK", "DETAIL"}}
		t.widths = make([]int, len(t.rows[0]))
	}
	branch := ""
	if depth > 0 {
		branch = strings.Repeat("  ", min(depth, deepestIndent)-1) + "└ "
	}
	t.rows = append(t.rows, []string{
		trailTime(e.Time),
		printable(e.ID[:min(len(e.ID), shortIDLength)]),
		trailCell(e.User, 32),
		branch + trailCell(e.Method, 32),
		trailCell(e.Server, 32),
		trailCell(e.Name, 40),
		trailCell(e.Outcome, 16),
		trailDuration(e.DurationMS),
		trailCell(cmp.Or(e.Error, e.Action, string(e.Arguments)), 60),
	})
	if len(t.rows) < trailTableRows {
		return nil
	}
	return t.Flush()
}

func (t *trailTable) Flush() error {
	if len(t.rows) == 0 {
		return nil
	}
	for _, row := range t.rows {
		for i, cell := range row {
			t.widths[i] = max(t.widths[i], utf8.RuneCountInString(cell))
		}
	}
	var text strings.Builder
	for _, row := range t.rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			gap := strings.Repeat(" ", t.widths[i]-utf8.RuneCountInString(cell)+2)
			if i == outcomeColumn {
				cell = t.palette.State(cell)
			}
			text.WriteString(cell + gap)
		}
		text.WriteString(row[last] + "\n")
	}
	t.rows = t.rows[:0]
	_, err := io.WriteString(t.out, text.String())
	return err
}

func trailTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// trailCell keeps anyone's text to one cell of at most width characters.
func trailCell(text string, width int) string {
	cell := []rune(printable(strings.Join(strings.Fields(text), " ")))
	if len(cell) > width {
		cell = append(cell[:width-1], '…')
	}
	return cmp.Or(string(cell), "-")
}

func trailDuration(ms *float64) string {
	switch {
	case ms == nil:
		return "-"
	case *ms < 1000:
		return fmt.Sprintf("%.1fms", *ms)
	}
	return fmt.Sprintf("%.1fs", *ms/1000)
}
