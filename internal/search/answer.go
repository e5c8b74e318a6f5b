package search

import (
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	usualResults = 5
	mostResults  = 20
	longestQuery = 1000

	// The best match may take firstBudget bytes, and the others together restBudget.
	// One that does not fit is given in brief, with at most longestBrief of its description.
	firstBudget  = 128 << 10
	restBudget   = 16 << 10
	longestBrief = 300
)

func readQuery(arguments wire.JSON) (query string, limit int, err error) {
	switch query = strings.TrimSpace(arguments.Get("query").Text()); {
	case query == "":
		return "", 0, wire.Failf(`%s needs "query", a few words for what the tool should do`, searchTools)
	case len(query) > longestQuery:
		return "", 0, wire.Failf("the query is longer than %d bytes; send a few keywords", longestQuery)
	case !arguments.Get("limit").Given():
		return query, usualResults, nil
	}
	n, err := strconv.ParseFloat(string(arguments.Get("limit")), 64)
	if err != nil || n < 1 || n > mostResults || n != float64(int(n)) {
		return "", 0, wire.Failf(`"limit" must be a whole number from 1 to %d`, mostResults)
	}
	return query, int(n), nil
}

// answer is the text of a search's result.
func (c *catalog) answer(query string, limit int) wire.JSON {
	ranked := c.index().rank(query)
	if named := slices.IndexFunc(c.tools, func(tool wire.Item) bool { return tool.Name == query }); named >= 0 {
		ranked = slices.Insert(slices.DeleteFunc(ranked, func(i int) bool { return i == named }), 0, named)
	}
	var entries []wire.JSON
	var notes []string
	budget, shortened := firstBudget, false
	for place, i := range ranked[:min(limit, len(ranked))] {
		if place == 1 {
			budget = restBudget
		}
		tool := &c.tools[i]
		description := tool.Definition.Get("description").Text()
		found := entry(tool, description, tool.Definition.Get("inputSchema"))
		if len(found) <= budget {
			budget -= len(found)
		} else {
			found, shortened = entry(tool, wire.Clip(description, longestBrief), ""), true
		}
		entries = append(entries, found)
	}
	if len(entries) == 0 {
		notes = append(notes, "No tool has any of these words. Try synonyms, or the name of the service.")
	}
	if shortened {
		notes = append(notes, "Tools without an inputSchema were shortened to save space. Search for one's exact name to get it whole.")
	}
	if len(c.links) > 0 {
		notes = append(notes, "Some servers' tools cannot be found until the user links an account. To do that, call: "+strings.Join(c.links, ", ")+".")
	}
	answer := wire.Fields(wire.Field("tools", wire.Array(entries...)))
	if notes != nil {
		answer = answer.With("note", wire.Quote(strings.Join(notes, " ")))
	}
	return answer.JSON()
}

func entry(tool *wire.Item, description string, schema wire.JSON) wire.JSON {
	return wire.Fields(
		wire.Field("name", wire.Quote(tool.Name)), wire.Field("description", wire.Quote(description)),
		wire.Field("readOnly", wire.JSON(strconv.FormatBool(readOnly(tool)))), wire.Field("inputSchema", schema),
	).JSON()
}
