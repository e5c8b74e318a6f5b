package llm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/schema"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

var formats = []Format{OpenAIChat, OpenAIResponses, Anthropic, Gemini}

func item(name string, input wire.JSON, more ...wire.Member) wire.Item {
	return wire.Item{Name: name, Definition: object(append(more, wire.Field("name", wire.Quote(name)), wire.Field("inputSchema", input))...)}
}

func listing(items ...wire.Item) *wire.Listing { return &wire.Listing{Items: items} }

// declaration is a tool as read back from a catalog.
type declaration struct {
	name, description string
	parameters        wire.JSON
}

func declarations(f Format, c *Catalog) []declaration {
	tools, member := c.Tools.Elements(), "parameters"
	switch f {
	case OpenAIChat:
		tools = each(tools, func(tool wire.JSON) wire.JSON { return tool.Get("function") })
	case Anthropic:
		member = "input_schema"
	case Gemini:
		if member = "parametersJsonSchema"; len(tools) > 0 {
			tools = tools[0].Get("functionDeclarations").Elements()
		}
	}
	return each(tools, func(tool wire.JSON) declaration {
		return declaration{tool.Get("name").Text(), tool.Get("description").Text(), tool.Get(member)}
	})
}

// turnOf is a turn with one call.
func turnOf(f Format, name string, arguments wire.JSON) wire.JSON {
	n, text := wire.Quote(name), wire.Quote(string(arguments))
	return map[Format]wire.JSON{
		OpenAIChat:      `{"role":"assistant","tool_calls":[{"id":"c","function":{"name":` + n + `,"arguments":` + text + `}}]}`,
		OpenAIResponses: `[{"type":"function_call","call_id":"c","name":` + n + `,"arguments":` + text + `}]`,
		Anthropic:       `{"role":"assistant","content":[{"type":"tool_use","id":"c","name":` + n + `,"input":` + arguments + `}]}`,
		Gemini:          `{"role":"model","parts":[{"functionCall":{"id":"c","name":` + n + `,"args":` + arguments + `}}]}`,
	}[f]
}

func mappedBack(t *testing.T, f Format, c *Catalog, name string, arguments wire.JSON) Call {
	t.Helper()
	calls, err := c.Calls(turnOf(f, name, arguments))
	if err != nil || len(calls) != 1 {
		t.Fatalf("%s: got %v, %v; want one call", f, calls, err)
	}
	return calls[0]
}

// The providers' rules, stated apart from the code that follows them.
var (
	anyToolName    = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	anthropicKey   = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	geminiKey      = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]{0,63}$`)
	geminiKeywords = strings.Fields("type format title description enum items minItems maxItems minimum maximum anyOf properties additionalProperties required")
	neverSent      = strings.Fields("$ref $defs definitions $schema $id allOf oneOf not if const prefixItems patternProperties nullable")
)

// breaches lists what an API would refuse in a catalog.
func breaches(f Format, c *Catalog) (found []string) {
	breach := func(holds bool, what string, about wire.JSON) {
		if holds {
			found = append(found, fmt.Sprintf("%s: %s", what, about))
		}
	}
	var visit func(s wire.JSON)
	visit = func(s wire.JSON) {
		breach(!s.IsObject(), "a schema that is no object", s)
		types := string(s.Get("type"))
		breach(strings.Contains(types, "array") && !s.Get("items").IsObject(), "an array without items", s)
		breach(f != Gemini && strings.Contains(types, "object") && !s.Get("properties").IsObject(), "an object without properties", s)
		for _, member := range s.Object() {
			breach(slices.Contains(neverSent, member.Name) || f == Gemini && !slices.Contains(geminiKeywords, member.Name), "the keyword "+member.Name, s)
		}
		for _, name := range s.Get("required").Elements() {
			breach(s.Get("properties", name.Text()) == "", "a required name that is no property", s)
		}
		if f == Gemini {
			breach(s.Get("type").IsArray(), "a list of types", s)
			breach(s.Get("properties") == wire.Empty, "empty properties", s)
			breach(s.Get("anyOf") != "" && len(s.Object().Without("description")) > 1, "keywords beside anyOf", s)
			breach(slices.ContainsFunc(s.Get("enum").Elements(), func(v wire.JSON) bool { return !v.IsString() }), "an enum of other than strings", s)
			breach(slices.Contains(s.Get("enum").Elements(), `""`), "an empty string in an enum", s)
		}
		for _, property := range s.Get("properties").Object() {
			breach(f == Anthropic && !anthropicKey.MatchString(property.Name) || f == Gemini && !geminiKey.MatchString(property.Name), "the name "+property.Name, s)
			visit(property.Value)
		}
		for _, child := range append(s.Get("anyOf").Elements(), s.Get("items"), s.Get("additionalProperties")) {
			if child.IsObject() {
				visit(child)
			}
		}
	}
	breach(!jsontext.Value(c.Tools).IsValid(), "repeated members or broken Unicode", c.Tools)
	var names []string
	for _, d := range declarations(f, c) {
		breach(!anyToolName.MatchString(d.name) || f == Gemini && !geminiKey.MatchString(d.name[:1]) || slices.Contains(names, d.name), "the tool's name", wire.Quote(d.name))
		breach(f == OpenAIChat && utf8.RuneCountInString(d.description) > 1024, "a long description", wire.Quote(d.name))
		if names = append(names, d.name); d.parameters != "" || f != Gemini {
			breach(d.parameters.Get("type") != `"object"` || d.parameters.Get("anyOf") != "" || d.parameters.Get("enum") != "", "the root", d.parameters)
			breach(schema.Usable(d.parameters) != nil, "not JSON Schema 2020-12", d.parameters)
			visit(d.parameters)
		}
	}
	return found
}
