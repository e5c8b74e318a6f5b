package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// visible is printable for text that a person is to vouch for. It also spells out what
// is drawn as nothing or as a space, and does so in JSON's way, so that JSON stays JSON.
func visible(s string) string {
	const brailleBlank = '\u2800'
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) && r != brailleBlank && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// printVisibleJSON prints one object on one line.
func printVisibleJSON(out io.Writer, members ...wire.Member) error {
	_, err := fmt.Fprintln(out, visible(string(wire.Fields(members...).JSON())))
	return err
}

// recordDecisions puts what a person decided on the trail. It comes before the decision takes effect.
func recordDecisions(c *config.Config, events ...audit.Event) error {
	journal, err := openJournal(c)
	if err == nil {
		for _, event := range events {
			err = errors.Join(err, journal.Record(event))
		}
		err = errors.Join(err, journal.Close())
	}
	if err != nil {
		return fmt.Errorf("nothing was changed, since the audit trail cannot be written: %w", err)
	}
	return nil
}
