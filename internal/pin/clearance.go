package pin

import (
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/store"
)

// mostClearances bounds the memory. A definition that is forgotten is held during an outage.
const mostClearances = 100_000

// clearances are the definitions that the store last let through. While it is away they stay good, also in a new list.
type clearances struct {
	mu  sync.Mutex
	all map[clearance]bool
}

type clearance struct{ server, digest string }

func (c *clearances) note(server string, tools []store.Pin, holds map[string]hold) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.all == nil || len(c.all) >= mostClearances {
		c.all = map[clearance]bool{}
	}
	for _, tool := range tools {
		if holds[tool.Tool] == "" {
			c.all[clearance{server, tool.Digest}] = true
		} else {
			delete(c.all, clearance{server, tool.Digest})
		}
	}
}

func (c *clearances) has(server string, tool store.Pin) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.all[clearance{server, tool.Digest}]
}
