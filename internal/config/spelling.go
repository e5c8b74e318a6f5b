package config

import (
	"cmp"
	"slices"
	"strings"
)

var separators = strings.NewReplacer("_", "", "-", "")

func fold(word string) string {
	return strings.ToLower(separators.Replace(word))
}

// Nearest returns the name that word is likely a slip for, or nothing.
func Nearest(word string, names []string) string {
	if name, distance := nearest(word, names); distance <= max(1, len(name)/3) {
		return name
	}
	return ""
}

// Similar returns up to three names that word may have been meant for: those that are fewest slips of the
// finger away, or else the shortest that contain it.
func Similar(word string, names []string) []string {
	const most, longest = 3, 256
	if word = fold(word); word == "" || len(word) > longest {
		return nil
	}
	var near, wider []string
	least := min(max(1, len(word)/3), 3)
	for _, name := range names {
		folded := fold(name)
		if len(folded) > longest {
			continue
		}
		switch distance := edits(word, folded); {
		case distance < least:
			near, least = []string{name}, distance
		case distance == least:
			near = append(near, name)
		case len(word) >= 3 && strings.Contains(folded, word):
			wider = append(wider, name)
		}
	}
	if near == nil {
		near = slices.SortedStableFunc(slices.Values(wider), func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	}
	return near[:min(len(near), most)]
}

// nearest returns the name that is fewest edits from word, ignoring case, _ and -.
func nearest(word string, names []string) (best string, distance int) {
	const far = 64
	distance = far
	if word = fold(word); len(word) > far {
		return "", far
	}
	for _, name := range names {
		if d := edits(word, fold(name)); d < distance {
			best, distance = name, d
		}
	}
	return best, distance
}

// edits counts the insertions, deletions, replacements and swaps of neighbours between two words.
func edits(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := previous[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
