package main

import (
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

//go:embed *.tsv
var files embed.FS

// Each set of queries is a file.
var sets = []string{"tuning", "held-out"}

type query struct {
	text string
	// wanted are the tools that would each do the task.
	wanted []string
}

func readQueries(set string, tools wire.JSON) ([]query, error) {
	content, err := files.ReadFile(set + ".tsv")
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for _, tool := range tools.Elements() {
		listed[tool.Get("name").Text()] = true
	}
	var queries []query
	for line := range strings.Lines(string(content)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		text, labels, _ := strings.Cut(strings.TrimSpace(line), "\t")
		q := query{text, strings.Split(labels, " ")}
		if i := slices.IndexFunc(q.wanted, func(name string) bool { return !listed[name] }); i >= 0 {
			return nil, fmt.Errorf("%s.tsv labels %q with %q, which no server lists", set, text, q.wanted[i])
		}
		queries = append(queries, q)
	}
	return queries, nil
}

func report(ctx context.Context, lean *peer.Host, tools wire.JSON, servers int) error {
	short, err := lean.Request(ctx, "tools/list", wire.Empty)
	if err != nil {
		return err
	}
	fmt.Printf("%d tools of %d servers\n", len(tools.Elements()), servers)
	var sizes []int
	for _, set := range sets {
		if *only != "" && *only != set {
			continue
		}
		queries, err := readQueries(set, tools)
		if err != nil {
			return err
		}
		var asked, first, top float64
		for _, q := range queries {
			found, size, err := search(ctx, lean, q.text)
			if err != nil {
				return err
			}
			asked, sizes = asked+1, append(sizes, size)
			place := slices.IndexFunc(found, func(name string) bool { return slices.Contains(q.wanted, name) })
			if place == 0 {
				first++
			}
			if place >= 0 {
				top++
			} else if *misses {
				fmt.Printf("  missed %q: wanted %s, found %s\n", q.text, q.wanted, found)
			}
		}
		fmt.Printf("%s: recall at 5 is %.3f (%.0f of %.0f; the target is 0.9), and at 1 is %.3f\n", set, top/asked, top, asked, first/asked)
	}
	slices.Sort(sizes)
	list, median := len(short.Get("tools")), sizes[len(sizes)/2]
	saved := func(size int) float64 { return 100 - 100*float64(size)/float64(len(tools)) }
	fmt.Printf("the full list: %d bytes\nthe search profile's list: %d bytes (%.1f%% saved)\n", len(tools), list, saved(list))
	fmt.Printf("that list and the median search: %d bytes (%.1f%% saved); the largest search: %d bytes\n", list+median, saved(list+median), slices.Max(sizes))
	return nil
}

// search returns the names of the five best tools, and the size of the text that a model would read.
func search(ctx context.Context, lean *peer.Host, text string) (names []string, size int, err error) {
	result, err := lean.Call(ctx, "search_tools", `{"limit":5,"query":`+wire.Quote(text)+`}`)
	if err != nil {
		return nil, 0, err
	}
	answer := peer.TextOf(result)
	if result.Get("isError") == wire.True {
		return nil, 0, fmt.Errorf("searching for %q: %s", text, answer)
	}
	for _, tool := range wire.JSON(answer).Get("tools").Elements() {
		names = append(names, tool.Get("name").Text())
	}
	return names, len(answer), nil
}
