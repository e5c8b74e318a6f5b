package terminal

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Visible is Printable for text that a person is to vouch for. It also spells out what
// is drawn as nothing or as a space, and does so in JSON's way, so that JSON stays JSON.
func Visible(s string) string {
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
