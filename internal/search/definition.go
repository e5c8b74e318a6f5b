package search

import (
	"fmt"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	searchTools  = "search_tools"
	callTool     = "call_tool"
	callReadOnly = "call_read_only_tool"
)

// instructions come before the servers' own, which name tools that the host does not list.
const instructions = "The servers' tools are not listed. Find one, by its name or by what it does, with " + searchTools +
	". Then run it with " + callReadOnly + " if it is read-only, and otherwise with " + callTool + "."

var searchSchema = wire.JSON(fmt.Sprintf(`{"type":"object","properties":{`+
	`"query":{"type":"string","description":"Keywords for one task: the service, the action and its object. Or a tool's exact name."},`+
	`"limit":{"type":"integer","minimum":1,"maximum":%d,"description":"How many tools to return; %d if left out."}},`+
	`"required":["query"]}`, mostResults, usualResults))

const callSchema wire.JSON = `{"type":"object","properties":{` +
	`"name":{"type":"string","description":"The tool's name, as ` + searchTools + ` gave it."},` +
	`"arguments":{"type":"object","additionalProperties":true,"description":"The tool's arguments, which must fit its inputSchema."}},` +
	`"required":["name"]}`

// definitions names the catalog's namespaces, so that a model knows what is worth searching for.
func definitions(namespaces []string) *wire.Listing {
	about := "Find tools for a task. Returns each tool's name, description and inputSchema, and whether it is read-only. " +
		"It matches words, not meanings: if nothing fits, search again with synonyms."
	if len(namespaces) > 0 {
		about += " There are tools for: " + strings.Join(namespaces, ", ") + "."
	}
	return &wire.Listing{Items: []wire.Item{
		define(searchTools, about, searchSchema, `{"readOnlyHint":true,"openWorldHint":false}`),
		define(callTool, "Run a tool that "+searchTools+" found. It may change or delete things. For a read-only tool, use "+callReadOnly+".",
			callSchema, `{"readOnlyHint":false,"destructiveHint":true}`),
		define(callReadOnly, "Run a tool that "+searchTools+" found and marked readOnly. Any other is refused.",
			callSchema, `{"readOnlyHint":true}`),
	}}
}

func define(name, description string, schema, annotations wire.JSON) wire.Item {
	return wire.Item{Name: name, Definition: wire.Fields(
		wire.Field("name", wire.Quote(name)), wire.Field("description", wire.Quote(description)),
		wire.Field("inputSchema", schema), wire.Field("annotations", annotations),
	).JSON()}
}
