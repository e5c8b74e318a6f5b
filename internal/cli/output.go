package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Nearly every command prints others' text.
var printable, printableLines, visible = terminal.Printable, terminal.PrintableLines, terminal.Visible

// newTable aligns cells that end in tabs, once it is flushed.
func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

// printVisibleJSON prints one object on one line.
func printVisibleJSON(out io.Writer, members ...wire.Member) error {
	_, err := fmt.Fprintln(out, visible(string(wire.Fields(members...).JSON())))
	return err
}

// stamp is empty for the zero time.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// colourState makes a text printable, and colours the state that it starts with.
func colourState(w io.Writer, text string) string {
	end := strings.IndexAny(text+":", ":;")
	return terminal.PaletteOf(w).State(text[:end]) + printable(text[end:])
}
