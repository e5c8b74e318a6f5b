package cli

import "github.com/patchbay-mcp/patchbay/internal/terminal"

// Nearly every command prints others' text.
var printable, printableLines, visible = terminal.Printable, terminal.PrintableLines, terminal.Visible
