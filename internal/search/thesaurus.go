package search

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
	"unicode"
)

//go:embed thesaurus.txt
var thesaurusFile string

// thesaurus gives, for the stems of a word or phrase, the terms of each that can stand for it. The first search reads it.
var thesaurus = sync.OnceValue(func() map[string][][]string {
	synonyms := map[string][][]string{}
	for line := range strings.Lines(thesaurusFile) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		entries := strings.Fields(line)
		for i, entry := range entries {
			var terms []string
			for _, w := range words(entry) {
				terms = append(terms, w.parts...)
			}
			// Without its stop word, "set up" would pass for "set". Such an entry is only looked for in queries.
			if len(terms) != len(stems(entry)) {
				continue
			}
			for _, other := range slices.Concat(entries[:i], entries[i+1:]) {
				key := strings.Join(stems(other), " ")
				synonyms[key] = append(synonyms[key], terms)
			}
		}
	}
	return synonyms
})

// stems keeps stop words, since they tell "turn on" from "turn off".
func stems(text string) []string {
	list := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit) })
	for i, s := range list {
		list[i] = stem(s)
	}
	return list
}
