// Package terminal owns what passes between a person's terminal and others' text: showing it
// harmlessly, and asking the person about it.
package terminal

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable spells out whatever a terminal would obey or hide, so that others' text stays text.
func Printable(s string) string { return escape(s, "") }

// PrintableLines is Printable for text that may have lines and tabs of its own.
func PrintableLines(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

func escape(s, kept string) string {
	// Emoji and several scripts need the two joiners.
	const joiners = "\u200c\u200d"
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) || strings.ContainsRune(kept+joiners, r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// Quoted sets others' lines behind a bar, so that none can pass for one of ours.
func Quoted(s string) string {
	return "  | " + strings.ReplaceAll(PrintableLines(strings.TrimRight(s, "\r\n")), "\n", "\n  | ")
}
