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

// A server's text is indexed up to these bounds.
const (
	longestField  = 8 << 10
	deepestSchema = 8
)

// index holds, for each term, the tools that have it.
type index struct {
	names    [][]string // the distinct terms of each tool's name
	postings map[string][]posting
	terms    []string // sorted
}

type posting struct {
	tool   int
	weight float64 // from 0 to 1
}

func newIndex(tools []wire.Item) *index {
	terms := make([][fields][]string, len(tools))
	var average [fields]float64
	for i := range tools {
		for field, text := range fieldsOf(&tools[i]) {
			for _, w := range words(wire.Clip(text, longestField)) {
				if terms[i][field] = append(terms[i][field], w.parts...); w.whole != "" {
					terms[i][field] = append(terms[i][field], w.whole)
				}
			}
			average[field] += float64(len(terms[i][field])) / float64(len(tools))
		}
	}
	x := &index{postings: map[string][]posting{}}
	for i := range tools {
		x.names = append(x.names, slices.Compact(slices.Sorted(slices.Values(terms[i][nameField]))))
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
	return x
}

// rarity is the inverse document frequency of a term that so many tools have.
func (x *index) rarity(tools int) float64 {
	return math.Log(1 + (float64(len(x.names)-tools)+0.5)/(float64(tools)+0.5))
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
