package search

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// A term that begins another, as repo does repository, counts for partShare of a match if it has shortestPart bytes.
	partShare    = 0.5
	shortestPart = 3
	synonymShare = 0.8
	// nameBonus is what a tool's score gains when the query has the whole of its name.
	nameBonus = 0.5
)

// ranking is the state of one search.
type ranking struct {
	*index
	scores []float64
	// shares holds how well the query matches each term that it matches at all.
	shares  map[string]float64
	counted map[string]bool
}

// rank returns the tools that have any of the query's words or their synonyms, the best first. Equals keep the list's order.
func (x *index) rank(query string) []int {
	r := ranking{x, make([]float64, len(x.names)), map[string]float64{}, map[string]bool{}}
	for _, w := range words(query) {
		// GitHub is one word, and must not count as three.
		share := 1.0
		if x.postings[w.whole] != nil {
			share /= float64(1 + len(w.parts))
			r.add(w.whole, 1, r.spellings(w.whole))
		}
		for _, part := range w.parts {
			r.add(part, share, r.spellings(part))
		}
	}
	// What is left is the thesaurus's stop words and phrases, and words that a tool writes as one, as in "drop down".
	all := stems(query)
	for i, s := range all {
		r.add(s, 1, nil)
		if i > 0 {
			r.add(all[i-1]+" "+s, 1, map[string]float64{all[i-1] + s: 1})
		}
	}
	var ranked []int
	for i, score := range r.scores {
		if score > 0 {
			r.scores[i] *= 1 + nameBonus*r.coverage(i)
			ranked = append(ranked, i)
		}
	}
	slices.SortStableFunc(ranked, func(i, j int) int { return cmp.Compare(r.scores[j], r.scores[i]) })
	return ranked
}

// spellings gives the shares of a term, and of those that are longer or shorter and begin alike.
func (x *index) spellings(t string) map[string]float64 {
	shares := map[string]float64{}
	if len(t) >= shortestPart {
		for end := shortestPart; end < len(t); end++ {
			shares[t[:end]] = partShare
		}
		for i, _ := slices.BinarySearch(x.terms, t); i < len(x.terms) && strings.HasPrefix(x.terms[i], t); i++ {
			shares[x.terms[i]] = partShare
		}
	}
	shares[t] = 1
	return shares
}

// add counts a word or phrase of the query once. Each tool gets the best of its spellings and synonyms, and not their sum.
func (r *ranking) add(key string, weight float64, spellings map[string]float64) {
	if r.counted[key] {
		return
	}
	r.counted[key] = true
	best := map[int]float64{}
	for t, share := range spellings {
		r.shares[t] = max(r.shares[t], share)
		rarity := r.rarity(len(r.postings[t]))
		for _, p := range r.postings[t] {
			best[p.tool] = max(best[p.tool], share*rarity*p.weight)
		}
	}
	for _, synonym := range thesaurus()[key] {
		scores, held := map[int]float64{}, map[int]int{}
		for _, t := range synonym {
			r.shares[t] = max(r.shares[t], synonymShare)
			// A rare synonym of a common word says no more than that word does.
			rarity := r.rarity(max(len(r.postings[t]), len(r.postings[key])))
			for _, p := range r.postings[t] {
				scores[p.tool] += synonymShare * rarity * p.weight
				held[p.tool]++
			}
		}
		for tool, score := range scores {
			if held[tool] == len(synonym) {
				best[tool] = max(best[tool], score)
			}
		}
	}
	for tool, score := range best {
		r.scores[tool] += weight * score
	}
}

// coverage is how much of a tool's name the query has, from 0 to 1. It puts get_issue before get_issue_comments.
func (r *ranking) coverage(tool int) float64 {
	var matched, whole float64
	for _, t := range r.names[tool] {
		rarity := r.rarity(len(r.postings[t]))
		matched, whole = matched+r.shares[t]*rarity, whole+rarity
	}
	if whole == 0 {
		return 0
	}
	return matched / whole
}
