package config

import (
	"cmp"
	"slices"
	"strings"
)

// Outline returns the names of the file's servers and profiles, or none if it cannot be parsed.
// It fills in no variable and reads no other file.
func Outline(options Options) (servers, profiles []string) {
	r, err := newReader(options)
	if err != nil {
		return nil, nil
	}
	r.readFields(r.root, r.rootFields(), r.readHostRootKey)
	for _, n := range r.serverNodes() {
		servers = append(servers, n.key)
	}
	if section := r.root.get("profiles"); section != nil {
		for _, n := range r.members(section) {
			profiles = append(profiles, n.key)
		}
	}
	return servers, profiles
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
