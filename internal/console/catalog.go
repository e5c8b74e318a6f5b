package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const catalogPageSize, longestParameter = 50, 4096

// catalogKinds is indexed by wire.Kind.
var catalogKinds = []string{"tools", "prompts", "resources", "templates"}

type catalog struct {
	As   viewer `json:"as"`
	Kind string `json:"kind"`
	// Counts are of what matches, by kind.
	Counts   map[string]int `json:"counts"`
	Page     int            `json:"page"`
	Pages    int            `json:"pages"`
	Items    []catalogItem  `json:"items"`
	Unlisted []string       `json:"unlisted_servers"`

	Search, Server                 string   `json:"-"`
	Servers, Down, Users, Profiles []string `json:"-"`
}

type catalogItem struct {
	Name       string         `json:"name"`
	Server     string         `json:"server"`
	Definition jsontext.Value `json:"definition"`
}

func (c *Console) catalog(r *request) (p catalog, err error) {
	query := r.URL.Query()
	p = catalog{Kind: cmp.Or(query.Get("kind"), "tools"), Search: query.Get("q"), Server: query.Get("server"), Counts: map[string]int{}}
	if !slices.Contains(catalogKinds, p.Kind) {
		return p, fault(http.StatusBadRequest, "kind must be one of %s", strings.Join(catalogKinds, ", "))
	} else if p.Page, err = strconv.Atoi(cmp.Or(query.Get("page"), "1")); err != nil || p.Page < 1 {
		return p, fault(http.StatusBadRequest, "page must be a whole number from 1")
	} else if len(p.Search) > longestParameter {
		return p, fault(http.StatusBadRequest, "q takes up to %d bytes", longestParameter)
	}
	var lists Lists
	if p.As, lists, err = c.view(r); err != nil {
		return p, err
	}
	p.Servers, p.Down, p.Unlisted = lists.Servers, lists.Down, lists.Unlisted
	for i, name := range catalogKinds {
		kind := wire.Kind(i)
		found := matching(lists.Items[kind], p.Search)
		if p.Server != "" {
			found = slices.DeleteFunc(found, func(item wire.Item) bool { return lists.ServerOf(kind, item.Name) != p.Server })
		}
		if p.Counts[name] = len(found); name != p.Kind {
			continue
		}
		p.Pages = max(1, (len(found)+catalogPageSize-1)/catalogPageSize)
		first := min(len(found), min(p.Page-1, p.Pages)*catalogPageSize)
		for _, item := range found[first:min(len(found), first+catalogPageSize)] {
			p.Items = append(p.Items, catalogItem{item.Name, lists.ServerOf(kind, item.Name), jsontext.Value(item.Definition)})
		}
	}
	if !r.api {
		holders, _ := c.keyHolders(r.Context()) // they are only suggestions
		for _, holder := range holders {
			p.Users = append(p.Users, holder.User)
		}
		slices.Sort(p.Users)
		p.Users, p.Profiles = slices.Compact(p.Users), slices.Sorted(maps.Keys(c.Config().Profiles))
	}
	return p, nil
}

// matching returns a new list of the items that have every word, with those first whose names alone do.
func matching(items []wire.Item, search string) []wire.Item {
	words := strings.Fields(strings.ToLower(search))
	hasAll := func(text string) bool {
		text = strings.ToLower(text)
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	}
	var named, described []wire.Item
	for _, item := range items {
		if hasAll(item.Name) {
			named = append(named, item)
		} else if hasAll(item.Name + " " + titleOf(item.Definition, item.Name) + " " + item.Definition.Get("description").Text()) {
			described = append(described, item)
		}
	}
	return append(named, described...)
}

// titleOf returns what people call an item, unless that is just its name. A resource's own name is such a title.
func titleOf(definition wire.JSON, name string) string {
	title := cmp.Or(definition.Get("title").Text(), definition.Get("annotations", "title").Text(), definition.Get("name").Text())
	if title == name {
		return ""
	}
	return title
}

func (catalog) Kinds() []string { return catalogKinds }

// At links to a page of a kind, with the same search.
func (p catalog) At(root, kind string, page int) string {
	number := ""
	if page > 1 {
		number = strconv.Itoa(page)
	}
	return p.As.Link(root, "/ui/catalog", "q", p.Search, "server", p.Server, "kind", kind, "page", number)
}

func (p catalog) Previous() int { return min(p.Page-1, p.Pages) }
func (p catalog) Next() int     { return p.Page + 1 }

// Choices are the servers to filter by, with the chosen one even if the viewer does not see it.
func (p catalog) Choices() []string {
	if p.Server == "" || slices.Contains(p.Servers, p.Server) {
		return p.Servers
	}
	return append(slices.Clone(p.Servers), p.Server)
}

func (i catalogItem) get(path ...string) wire.JSON { return wire.JSON(i.Definition).Get(path...) }

func (i catalogItem) Title() string       { return titleOf(wire.JSON(i.Definition), i.Name) }
func (i catalogItem) Description() string { return i.get("description").Text() }
func (i catalogItem) MediaType() string   { return i.get("mimeType").Text() }

// Member is empty if the definition lacks it.
func (i catalogItem) Member(name string) jsontext.Value { return jsontext.Value(i.get(name)) }

// Arguments names those of a prompt.
func (i catalogItem) Arguments() string {
	var names []string
	for _, argument := range i.get("arguments").Elements() {
		name := argument.Get("name").Text()
		if argument.Get("required") != wire.True {
			name += " (optional)"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

type toolHint struct{ Label, Tone string }

// Hints are what a tool's server says of it outright.
func (i catalogItem) Hints() (hints []toolHint) {
	says := func(hint string) bool { return i.get("annotations", hint) == wire.True }
	if says("readOnlyHint") {
		hints = append(hints, toolHint{"read-only", "good"})
	} else if says("destructiveHint") {
		hints = append(hints, toolHint{"destructive", "bad"})
	}
	if says("idempotentHint") {
		hints = append(hints, toolHint{"idempotent", ""})
	}
	if says("openWorldHint") {
		hints = append(hints, toolHint{"open world", ""})
	}
	return hints
}
