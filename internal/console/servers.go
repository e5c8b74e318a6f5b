package console

import (
	"context"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// ClientName is the console's name in the trail.
const ClientName = "patchbay-console"

// Servers is what the overview and the catalog need.
type Servers struct {
	// Health waits for nothing.
	Health func() Health
	Store  *store.Store
	// Trail lends a reader of the trail.
	Trail func(context.Context, func(context.Context, *audit.Trail) error) error
	// Go runs work that may outlast a request. The proxy ends its context, and waits for it, when it stops.
	Go func(func(context.Context))
	// List gives what someone is shown, or false if their profile is not there for them.
	// If they are imagined, it contacts no server and leaves out those that act as their user.
	List    func(ctx context.Context, who wire.Identity, imagined bool) (Lists, bool)
	Toolbox func(wire.Identity) (wire.Toolbox, error)
}

// Health is this process at one moment.
type Health struct {
	Servers  []ServerHealth `json:"servers"`
	Sessions int            `json:"sessions"`
	InFlight int            `json:"calls_in_flight"`
	Replicas []Replica      `json:"replicas"`
}

// ServerHealth is one server. Its texts hold no secret of the config.
type ServerHealth struct {
	Name string `json:"name"`
	// State is up, down, starting or per-user.
	State       string    `json:"state"`
	Transport   string    `json:"transport,omitempty"`
	Era         string    `json:"era,omitempty"`
	Revision    string    `json:"revision,omitempty"`
	Connections int       `json:"connections"`
	Tools       int       `json:"tools"`
	Prompts     int       `json:"prompts"`
	Resources   int       `json:"resources"`
	Templates   int       `json:"templates"`
	LastError   *Incident `json:"last_error,omitempty"`
}

// Incident is what last went wrong with a server.
type Incident struct {
	Time   time.Time `json:"time,omitzero"`
	Cause  string    `json:"cause"`
	Stderr []string  `json:"stderr"`
}

// Replica is one of the proxies that share a store.
type Replica struct {
	ID      string `json:"id"`
	URL     string `json:"url"`
	Self    bool   `json:"self"`
	Leaving bool   `json:"leaving"`
}

// Lists are what one caller is shown.
type Lists struct {
	// Items is indexed by wire.Kind.
	Items [wire.Instructions][]wire.Item
	// ServerOf takes a public name.
	ServerOf func(kind wire.Kind, name string) string
	// Servers are those that the caller sees. Of them, Down are down, and Unlisted were left out as personal.
	Servers, Down, Unlisted []string
}

func (c *Console) serverRoutes() {
	counts := newCallCounts(c.Servers)
	page(c, "overview", "overview", admins, func(r *request) (overview, error) { return c.overview(r, counts) })
	page(c, "catalog", "catalog", admins, c.catalog)
	page(c, "catalog/tool", "tool", admins, c.showTool)
	c.handle("POST /api/catalog/tool", admins, c.runFromAPI)
	c.handle("POST /ui/catalog/tool", admins, c.runFromForm)
}
