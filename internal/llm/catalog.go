package llm

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/schema"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// largestTool bounds one declaration, in bytes. That is some 60,000 tokens.
const largestTool = 256 << 10

// Catalog is a list of tools as one API takes it. It is never changed.
type Catalog struct {
	// Tools is the array to send as a request's tools.
	Tools wire.JSON
	// Omitted are the tools that the API could not take.
	Omitted []Omission

	dialect *dialect
	media   map[string]int
	// known has the tools by the names that the model uses, also those that were left out:
	// the model may have had an earlier list.
	known map[string]entry
}

// Omission is a tool that was left out, and why.
type Omission struct{ Tool, Reason string }

type entry struct {
	name string
	// aliases is nil if no property has one.
	aliases func() *aliases
}

type catalogKey struct{ Format }

// Adapt returns a listing's catalog, which it makes once.
func (f Format) Adapt(listing *wire.Listing) *Catalog {
	return wire.Derive(listing, catalogKey{f}, func() func() *Catalog {
		return sync.OnceValue(func() *Catalog { return dialects[f].adapt(listing.Items) })
	})()
}

// WithoutMedia returns the catalog for a model that takes only text in results.
func (c *Catalog) WithoutMedia() *Catalog {
	plain := *c
	plain.media = nil
	return &plain
}

func (d *dialect) adapt(items []wire.Item) *Catalog {
	c := &Catalog{dialect: d, media: d.media, known: make(map[string]entry, len(items))}
	var tools []wire.JSON
	for _, item := range items {
		name := d.nameOf(item.Name)
		if other, taken := c.known[name]; taken {
			c.omit(item, fmt.Errorf("its name in this format, %s, is that of %.200q; rename one of them", name, other.name))
			continue
		}
		c.known[name] = entry{item.Name, sync.OnceValue(func() *aliases { return d.aliasesOf(item.Definition.Get("inputSchema")) })}
		if len(tools) == d.mostTools && d.mostTools > 0 {
			c.omit(item, fmt.Errorf("this API takes at most %d tools; use a profile with fewer, or with search", d.mostTools))
		} else if tool, err := d.tool(name, item.Definition); err != nil {
			c.omit(item, err)
		} else {
			tools = append(tools, tool)
		}
	}
	c.Tools = d.list(tools...)
	return c
}

func (c *Catalog) omit(item wire.Item, why error) {
	c.Omitted = append(c.Omitted, Omission{item.Name, why.Error()})
}

func (d *dialect) tool(name string, definition wire.JSON) (wire.JSON, error) {
	input := definition.Get("inputSchema")
	root, err := readSchema(input)
	if err != nil {
		return "", fmt.Errorf("its inputSchema %w", err)
	}
	if err := schema.Usable(input); err != nil {
		return "", fmt.Errorf("its inputSchema cannot be used to check arguments: %w", err)
	}
	description := cmp.Or(definition.Get("description").Text(), definition.Get("title").Text(), definition.Get("annotations", "title").Text())
	w := writer{d, d.aliases(root)}
	tool := mend(d.declare(name, description, w.root(root)))
	if len(tool) > largestTool {
		return "", fmt.Errorf("it takes more than %d KiB with each $ref written out", largestTool>>10)
	}
	return tool, nil
}
