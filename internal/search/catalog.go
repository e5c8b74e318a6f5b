package search

import (
	"slices"
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/namespace"
)

const (
	keptCatalogs   = 32
	mostNamespaces = 100
	longestName    = 128
)

// catalog is the tools of one caller's list. Nothing that is hidden from the caller has a part in it.
type catalog struct {
	sum   uint64
	tools []wire.Item
	// links stand for the servers whose tools are not known until the user has linked an account.
	links  []string
	listed *wire.Listing
	index  func() *index
}

func newCatalog(listing *wire.Listing) *catalog {
	c := &catalog{sum: listing.Sum()}
	var namespaces []string
	for _, tool := range listing.Items {
		if !tool.VisibleTo("model") {
			continue
		}
		c.tools = append(c.tools, tool)
		if tool.Link && len(c.links) < mostNamespaces {
			c.links = append(c.links, tool.Name)
		}
		prefix := namespace.PrefixOf(tool.Name)
		if prefix != "" && len(prefix) <= longestName && len(namespaces) < mostNamespaces && !slices.Contains(namespaces, prefix) {
			namespaces = append(namespaces, prefix)
		}
	}
	c.listed = definitions(namespaces)
	c.index = sync.OnceValue(func() *index { return newIndex(c.tools) })
	return c
}

// catalogs finds a catalog by its content, since a list from which a screen hides something is a new Listing each time.
type catalogs struct {
	mu     sync.Mutex
	recent []*catalog // the last used first
}

type catalogKey struct{}

func (k *catalogs) of(listing *wire.Listing) *catalog {
	return wire.Derive(listing, catalogKey{}, func() *catalog {
		sum := listing.Sum()
		k.mu.Lock()
		defer k.mu.Unlock()
		var c *catalog
		if i := slices.IndexFunc(k.recent, func(c *catalog) bool { return c.sum == sum }); i >= 0 {
			c = k.recent[i]
			k.recent = slices.Delete(k.recent, i, i+1)
		} else {
			c = newCatalog(listing)
		}
		k.recent = slices.Insert(k.recent[:min(len(k.recent), keptCatalogs-1)], 0, c)
		return c
	})
}
