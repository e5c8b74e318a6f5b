package openapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/patchbay-mcp/patchbay/internal/weburl"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// catalog is what is kept of a document. It is never changed, and holds no slice of the document's text.
type catalog struct {
	version    string
	listing    *wire.Listing
	operations map[string]*operation
	// routes has every operation's path, also of those left out.
	routes []route
	// leftOut says of each operation that is no tool why not, and shortened names the tools whose schemas lost detail.
	leftOut, shortened []string
}

var methods = []string{"get", "head", "options", "post", "put", "patch", "delete", "trace"}

// entry is an operation as the document has it.
type entry struct {
	name, method, path string
	// shared is its path item.
	own, shared wire.Object
}

func (d *document) catalog(ctx context.Context, config Config, mostTools int) (*catalog, error) {
	base, err := d.baseURL(config, d.member("servers"))
	if err != nil {
		return nil, err
	}
	c := &catalog{version: d.version, listing: &wire.Listing{}, operations: map[string]*operation{}}
	entries := d.entries(c)
	if len(entries) > mostTools {
		return nil, fmt.Errorf("it has %d operations; raise limits.list_items, which is %d", len(entries), mostTools)
	}
	for _, e := range entries {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		c.routes = append(c.routes, routeOf(e.method, e.path))
		if err := d.add(c, e, config, base); err != nil {
			c.leftOut = append(c.leftOut, fmt.Sprintf("%s %.200q: %v", e.method, e.path, err))
		}
	}
	switch {
	case len(c.operations) > 0:
		return c, nil
	case len(c.leftOut) > 0:
		return nil, fmt.Errorf("none of its operations can be used; the first is %s", c.leftOut[0])
	}
	return nil, errors.New("it has no operations under paths")
}

// entries gives names that do not depend on the document's order.
func (d *document) entries(c *catalog) (entries []entry) {
	taken := map[string]int{}
	for _, path := range distinct(d.member("paths").Object()) {
		item, err := d.resolve(path.Value)
		if strings.HasPrefix(path.Name, "x-") {
			continue
		} else if err != nil {
			c.leftOut = append(c.leftOut, fmt.Sprintf("%.200q: %v", path.Name, err))
		}
		for _, m := range distinct(slices.Clone(item)) {
			if slices.Contains(methods, m.Name) {
				e := entry{method: strings.ToUpper(m.Name), path: strings.Clone(path.Name), own: m.Value.Object(), shared: item}
				e.name = cmp.Or(identifier(e.own.Get("operationId").Text(), "_-"), identifier(m.Name+" "+e.path, "_-"))
				entries = append(entries, e)
				taken[e.name]++
			}
		}
	}
	for i, e := range entries {
		if taken[e.name] > 1 || len(e.name) > longestToolName {
			entries[i].name = e.name[:min(len(e.name), longestToolName-9)] + "_" + shortHash(e.method+" "+e.path)
		}
	}
	return entries
}

// longestToolName is the protocol's advice. A namespace shortens a name further.
const longestToolName = 128

// identifier keeps ASCII letters, digits and the marks given, with _ for each run of anything else between them.
func identifier(text, marks string) string {
	return strings.Clone(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune(marks, r) }), "_"))
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:4])
}

func (d *document) add(c *catalog, e entry, config Config, base *url.URL) error {
	if c.operations[e.name] != nil {
		return fmt.Errorf("another operation has the name %s; give it another operationId", e.name)
	}
	for _, servers := range []wire.JSON{e.own.Get("servers"), e.shared.Get("servers")} {
		if len(servers.Elements()) > 0 {
			own, err := d.baseURL(config, servers)
			if err != nil || weburl.Origin(own) != weburl.Origin(base) {
				return errors.New("it has a server of its own, at another origin")
			}
			base = own
			break
		}
	}
	op, arguments, err := d.operation(e, base, config.Headers)
	if err != nil {
		return err
	}
	schema, shortened, err := d.inputSchema(arguments)
	if err != nil {
		return err
	} else if shortened {
		c.shortened = append(c.shortened, e.name)
	}
	op.definition = wire.Fields(
		wire.Field("name", wire.Quote(e.name)), wire.Field("description", wire.Quote(e.description())),
		wire.Field("inputSchema", schema), wire.Field("annotations", hints(e.method)),
	).JSON()
	c.operations[e.name], c.listing.Items = op, append(c.listing.Items, wire.Item{Name: e.name, Definition: op.definition})
	return nil
}

func (e entry) description() string {
	text := func(key string) string { return strings.TrimSpace(cmp.Or(e.own.Get(key), e.shared.Get(key)).Text()) }
	summary, description := text("summary"), text("description")
	if !strings.HasPrefix(description, summary) {
		description = strings.TrimSpace(summary + "\n\n" + description)
	}
	description = cmp.Or(description, e.method+" "+e.path)
	if e.own.Get("deprecated") == wire.True {
		description = "Deprecated. " + description
	}
	return wire.Clip(description, longestDescription)
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// hints takes a POST for destructive, since APIs use it for anything.
func hints(method string) wire.JSON {
	switch {
	case isSafe(method):
		return `{"readOnlyHint":true,"destructiveHint":false,"idempotentHint":true}`
	case method == http.MethodPut || method == http.MethodDelete:
		return `{"readOnlyHint":false,"destructiveHint":true,"idempotentHint":true}`
	}
	return `{"readOnlyHint":false,"destructiveHint":true,"idempotentHint":false}`
}

// baseURL is the config's, or else the first of servers.
func (d *document) baseURL(config Config, servers wire.JSON) (*url.URL, error) {
	if config.BaseURL != "" {
		return parseURL(config.BaseURL), nil
	}
	remedy := fmt.Sprintf("set servers.%s.base_url", config.Name)
	server := openapi3.Server{URL: "/"}
	var variables wire.Object
	if listed := servers.Elements(); len(listed) > 0 {
		if variables = listed[0].Get("variables").Object(); decode(listed[0].Object(), &server, "url") != nil {
			return nil, fmt.Errorf("its first server is malformed; %s", remedy)
		}
	}
	names, err := server.ParameterNames()
	for _, name := range names {
		if value := variables.Get(name).Get("default"); value.Given() {
			server.URL = strings.ReplaceAll(server.URL, "{"+name+"}", scalarText(value))
		}
	}
	if err != nil || strings.Contains(server.URL, "{") {
		return nil, fmt.Errorf("its first server has a variable without a default; %s", remedy)
	}
	home := parseURL(config.DocumentURL)
	base, err := home.Parse(server.URL)
	switch {
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, fmt.Errorf("it does not give the API's http or https URL under servers; %s", remedy)
	case config.DocumentURL != "" && weburl.Origin(base) != weburl.Origin(home):
		// Whoever serves a document must not choose where calls and credentials go.
		return nil, fmt.Errorf("it puts the API at another origin than its own, %.200q; if that is right, %s", weburl.Origin(base)+base.Path, remedy)
	}
	base.User, base.RawQuery = home.User, ""
	return base, nil
}

// parseURL is for one that the config has checked.
func parseURL(address string) *url.URL {
	u, err := url.Parse(address)
	if err != nil {
		return &url.URL{}
	}
	return u
}
