package search

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// The fields of a tool.
const (
	nameField = iota
	summaryField
	descriptionField
	parametersField
	fields
)

// These are BM25F's: what a term counts in each field, how soon repeats stop counting, and how much a field's length weighs.
var weights = [fields]float64{nameField: 3, summaryField: 1, descriptionField: 1, parametersField: 0.4}

const (
	k1 = 1.2
	b  = 0.75
)

// A term that begins another, as repo does repository, counts for partShare of a match if it has shortestPart bytes.
const (
	partShare    = 0.5
	shortestPart = 3
)

// A server's text is indexed up to these bounds.
const (
	longestField  = 8 << 10
	deepestSchema = 8
)

// index holds, for each term, what it adds to the score of each tool that has it.
type index struct {
	size     int
	postings map[string][]posting
	terms    []string // sorted
}

type posting struct {
	tool  int
	score float64
}

func newIndex(tools []wire.Item) *index {
	terms := make([][fields][]string, len(tools))
	var average [fields]float64
	for i := range tools {
		for field, text := range fieldsOf(&tools[i]) {
			for _, w := range words(clip(text, longestField)) {
				if terms[i][field] = append(terms[i][field], w.parts...); w.whole != "" {
					terms[i][field] = append(terms[i][field], w.whole)
				}
			}
			average[field] += float64(len(terms[i][field])) / float64(len(tools))
		}
	}
	x := &index{size: len(tools), postings: map[string][]posting{}}
	for i := range tools {
		frequencies := map[string]float64{}
		for field, list := range terms[i] {
			for _, t := range list {
				frequencies[t] += weights[field] / (1 - b + b*float64(len(list))/average[field])
			}
		}
		for t, frequency := range frequencies {
			x.postings[t] = append(x.postings[t], posting{i, frequency / (k1 + frequency)})
		}
	}
	x.terms = slices.Sorted(maps.Keys(x.postings))
	for _, list := range x.postings {
		rarity := math.Log(1 + (float64(len(tools)-len(list))+0.5)/(float64(len(list))+0.5))
		for i := range list {
			list[i].score *= rarity
		}
	}
	return x
}

func fieldsOf(tool *wire.Item) [fields]string {
	definition := tool.Definition.Object()
	description := strings.TrimSpace(definition.Get("description").Text())
	// The first sentence says what the tool does. The rest often says when to use another.
	summary, _, _ := strings.Cut(description, "\n")
	summary, _, _ = strings.Cut(summary, ". ")
	title := cmp.Or(definition.Get("title").Text(), definition.Get("annotations").Get("title").Text())
	var parameters strings.Builder
	writeParameters(&parameters, definition.Get("inputSchema"), deepestSchema)
	return [fields]string{tool.Name, title + " " + summary, description, parameters.String()}
}

// writeParameters gathers a schema's names, descriptions and choices, and none of its keywords.
func writeParameters(text *strings.Builder, schema wire.JSON, depth int) {
	if depth == 0 || text.Len() > longestField {
		return
	}
	for _, member := range schema.Object() {
		switch member.Name {
		case "description":
			text.WriteString(member.Value.Text() + " ")
		case "enum":
			for _, choice := range member.Value.Elements() {
				text.WriteString(choice.Text() + " ")
			}
		case "properties":
			for _, property := range member.Value.Object() {
				text.WriteString(property.Name + " ")
				writeParameters(text, property.Value, depth-1)
			}
		case "items":
			writeParameters(text, member.Value, depth-1)
		case "anyOf", "oneOf", "allOf":
			for _, branch := range member.Value.Elements() {
				writeParameters(text, branch, depth-1)
			}
		}
	}
}

// match gives each tool its best score for a term, or for one that is longer or shorter and begins alike.
func (x *index) match(t string) map[int]float64 {
	best := map[int]float64{}
	consider := func(other string, share float64) {
		for _, p := range x.postings[other] {
			best[p.tool] = max(best[p.tool], share*p.score)
		}
	}
	consider(t, 1)
	if len(t) < shortestPart {
		return best
	}
	for end := shortestPart; end < len(t); end++ {
		consider(t[:end], partShare)
	}
	for i, _ := slices.BinarySearch(x.terms, t); i < len(x.terms) && strings.HasPrefix(x.terms[i], t); i++ {
		consider(x.terms[i], partShare)
	}
	return best
}

// rank returns the tools that have any of the query's terms, the best first. Equals keep the list's order.
func (x *index) rank(query string) []int {
	scores, counted := make([]float64, x.size), map[string]bool{}
	add := func(t string, share float64) {
		if !counted[t] {
			counted[t] = true
			for tool, score := range x.match(t) {
				scores[tool] += share * score
			}
		}
	}
	for _, w := range words(query) {
		// GitHub is one word, and must not count as three.
		share := 1.0
		if x.postings[w.whole] != nil {
			share /= float64(1 + len(w.parts))
			add(w.whole, 1)
		}
		for _, part := range w.parts {
			add(part, share)
		}
	}
	var ranked []int
	for i, score := range scores {
		if score > 0 {
			ranked = append(ranked, i)
		}
	}
	slices.SortStableFunc(ranked, func(i, j int) int { return cmp.Compare(scores[j], scores[i]) })
	return ranked
}
