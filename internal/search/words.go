package search

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

// longestWord keeps out hashes and encoded examples.
const longestWord = 64

// word is a run of letters and digits, as terms. GitHub is the whole "github", and the parts "git" and "hub".
type word struct {
	whole string
	parts []string
}

// words splits text. It leaves out English stop words.
func words(text string) []word {
	var found []word
	separates := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }
	for run := range strings.FieldsFuncSeq(strings.Map(withoutAccent, norm.NFKD.String(text)), separates) {
		var w word
		pieces := split([]rune(norm.NFC.String(run)))
		for _, piece := range pieces {
			if unspaced(piece[0]) {
				found = append(found, pairs(piece)...)
			} else if part := term(string(piece)); part != "" {
				w.parts = append(w.parts, part)
			}
		}
		if len(pieces) > 1 && !strings.ContainsFunc(run, unspaced) {
			w.whole = term(run)
		}
		if w.whole != "" || w.parts != nil {
			found = append(found, w)
		}
	}
	return found
}

// withoutAccent drops the marks of Latin, Greek and Cyrillic letters. In other scripts they are part of the spelling.
func withoutAccent(r rune) rune {
	if 0x300 <= r && r <= 0x36f {
		return -1
	}
	return r
}

// unspaced reports whether a character is of a script whose words cannot be told by the spaces between them.
func unspaced(r rune) bool {
	return r >= utf8.RuneSelf && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// pairs stands in for the words of such a script with each two neighbours, and each ideograph.
func pairs(run []rune) []word {
	var found []word
	for i, r := range run {
		if i > 0 {
			found = append(found, word{parts: []string{string(run[i-1 : i+1])}})
		}
		if len(run) == 1 || unicode.Is(unicode.Han, r) {
			found = append(found, word{parts: []string{string(r)}})
		}
	}
	return found
}

// split cuts getHTTPStatus2 into get, HTTP, Status and 2, but leaves URLs whole.
func split(run []rune) [][]rune {
	var pieces [][]rune
	start := 0
	for i := 1; i < len(run); i++ {
		before, here, rest := run[i-1], run[i], run[i+1:]
		plural := len(rest) > 0 && rest[0] == 's' && (len(rest) == 1 || !unicode.IsLower(rest[1]))
		opensWord := unicode.IsLower(before) || len(rest) > 0 && unicode.IsLower(rest[0]) && !plural
		if unicode.IsUpper(here) && opensWord || unicode.IsDigit(before) != unicode.IsDigit(here) || unspaced(before) != unspaced(here) {
			pieces, start = append(pieces, run[start:i]), i
		}
	}
	return append(pieces, run[start:])
}

func term(s string) string {
	if s = strings.ToLower(s); len(s) > longestWord || english.IsStopWord(s) {
		return ""
	}
	return stem(s)
}

func stem(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return s
	}
	return english.Stem(s, true)
}
