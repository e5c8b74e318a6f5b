package llm

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// longestNote bounds a keyword's value where it is put into a description.
const longestNote = 300

var (
	// narrowFacts are those that Gemini documents.
	narrowFacts = []string{"title", "minimum", "maximum", "minItems", "maxItems"}
	// disputed is the syntax that Go's expressions have and Python's or JavaScript's lack, or read otherwise.
	disputed = regexp.MustCompile(`\\[pPQzAC0-9]|\\x\{|\(\?[^:]|\[:|\\[wdsWDS]-[^\]]|[\^$][*+?{]|\\[bB][*+?{]`)
	// factTypes gives the type that a fact is about, by how its name ends.
	factTypes = map[string]string{
		"Length": "string", "pattern": "string", "format": "string", "Items": "array", "Properties": "object", "imum": "number", "multipleOf": "number",
	}
)

// writer spells nodes in the part of JSON Schema 2020-12 that an API takes.
type writer struct {
	*dialect
	names *aliases
}

func (w writer) root(n *node) wire.Object {
	top := *n
	top.types, top.values, top.items = []string{"object"}, nil, nil
	s := w.schema(&top)
	if n.others == nil {
		// At the root, an object with no properties is a tool with no arguments.
		s = s.Without("additionalProperties")
	}
	return s
}

// schema returns nil for a node that admits nothing.
func (w writer) schema(from *node) wire.Object {
	n := *from
	if n.choices != nil && (n.properties != nil || n.required != nil || n.items != nil || n.others != nil) {
		n.flatten()
	}
	n.infer()
	switch {
	case n.never:
		return nil
	case n.choices != nil && n.values == nil:
		return w.union(&n)
	case w.narrow && len(n.types) > 1:
		return w.union(n.byType())
	}

	s := wire.Object{}
	if len(n.types) == 1 {
		s = append(s, word("type", n.types[0]))
	} else if n.types != nil {
		s = append(s, wire.Field("type", wire.Strings(n.types)))
	}
	notes := slices.Clone(n.notes)
	if values := wire.Array(n.values...); n.values != nil && (!w.narrow || n.types[0] == "string" && !slices.Contains(n.values, `""`)) {
		s = append(s, wire.Field("enum", values))
	} else if n.values != nil && n.types[0] != "null" {
		notes = append(notes, "One of "+string(mend(values))+".")
	}
	for _, fact := range n.facts {
		if w.takes(fact) {
			s = append(s, fact)
		} else if len(fact.Value) <= longestNote {
			notes = append(notes, "("+fact.Name+": "+cmp.Or(fact.Value.Text(), string(fact.Value))+")")
		}
	}
	if slices.Contains(n.types, "object") {
		s = append(s, w.members(&n)...)
	}
	if slices.Contains(n.types, "array") {
		s = append(s, wire.Field("items", cmp.Or(w.schema(cmp.Or(n.items, &node{})).JSON(), wire.Empty)))
	}
	return described(s, append([]string{n.description}, notes...)...)
}

// infer gives a node the types that its other keywords imply, and drops the values that its types refuse.
func (n *node) infer() {
	switch {
	case n.values != nil:
		n.values = slices.DeleteFunc(distinct(n.values), func(value wire.JSON) bool {
			// 1.0 is an integer too.
			return !n.allows(typeOf(value)) && (!value.IsNumber() || !n.allows("integer"))
		})
		n.types, n.never = distinct(each(n.values, typeOf)), n.never || len(n.values) == 0
	case n.types != nil || n.choices != nil:
	case n.properties != nil || n.others != nil || n.required != nil:
		n.types = []string{"object"}
	case n.items != nil:
		n.types = []string{"array"}
	}
}

func typeOf(value wire.JSON) string {
	switch {
	case value.IsString():
		return "string"
	case value.IsObject():
		return "object"
	case value.IsArray():
		return "array"
	case value == wire.Null:
		return "null"
	case !value.IsNumber():
		return "boolean"
	case strings.ContainsAny(string(value), ".eE"):
		return "number"
	}
	return "integer"
}

// byType turns a list of types into choices.
func (n *node) byType() *node {
	split := &node{description: n.description, notes: n.notes, facts: n.facts}
	for _, kind := range n.types {
		one := *n
		one.types, one.description, one.notes, one.facts, one.choices = []string{kind}, "", nil, nil, nil
		if n.values != nil {
			one.values = slices.DeleteFunc(slices.Clone(n.values), func(value wire.JSON) bool { return typeOf(value) != kind })
		}
		split.choices = append(split.choices, &one)
	}
	return split
}

// union writes anyOf with nothing but words beside it. The node's types and facts go into the choices.
func (w writer) union(n *node) wire.Object {
	var choices []wire.JSON
	notes := append([]string{n.description}, n.notes...)
	var typed wire.Object
	for _, fact := range n.facts {
		if typeOfFact(fact.Name) != "" {
			typed = append(typed, fact)
		} else if fact.Name != "title" && len(fact.Value) <= longestNote {
			notes = append(notes, "("+fact.Name+": "+string(fact.Value)+")")
		}
	}
	for _, choice := range n.choices {
		one := *choice
		one.narrow(n.types)
		one.learn(slices.DeleteFunc(slices.Clone(typed), func(fact wire.Member) bool {
			kind := typeOfFact(fact.Name)
			return !one.allows(kind) && (kind != "number" || !one.allows("integer"))
		}))
		if s := w.schema(&one); len(s) == 1 && s[0].Name == "anyOf" {
			choices = append(choices, s[0].Value.Elements()...)
		} else if s != nil {
			choices = append(choices, s.JSON())
		}
	}
	switch choices = joinEnums(distinct(choices)); len(choices) {
	case 0:
		return nil
	case 1:
		only := choices[0].Object()
		return described(only, append(notes, only.Get("description").Text())...)
	}
	return described(wire.Fields(wire.Field("anyOf", wire.Array(choices...))), notes...)
}

func typeOfFact(name string) string {
	for ending, kind := range factTypes {
		if strings.HasSuffix(name, ending) {
			return kind
		}
	}
	return ""
}

// joinEnums makes one of the choices that are only lists of strings, as a union's tag is.
func joinEnums(choices []wire.JSON) (joined []wire.JSON) {
	var values []wire.JSON
	for _, choice := range choices {
		if s := choice.Object(); len(s) == 2 && s.Get("type") == `"string"` && s.Get("enum") != "" {
			values = append(values, s.Get("enum").Elements()...)
		} else {
			joined = append(joined, choice)
		}
	}
	if values == nil {
		return joined
	}
	return slices.Insert(joined, 0, object(word("type", "string"), wire.Field("enum", wire.Array(distinct(values)...))))
}

func (w writer) members(n *node) wire.Object {
	properties, written := wire.Object{}, map[string]bool{}
	// Gemini refuses a required name that is no property.
	for _, name := range distinct(n.order, n.required) {
		s := w.schema(cmp.Or(n.properties[name], &node{}))
		if s == nil {
			continue
		}
		shown := w.names.shown(name)
		if shown != name {
			// Descriptions and errors use the tool's own name for it.
			s = described(s, s.Get("description").Text(), "Stands for "+string(wire.Quote(name))+".")
		}
		properties, written[name] = append(properties, wire.Field(shown, s.JSON())), true
	}
	s := wire.Object{}
	// OpenAI wants the member even if it is empty, and Gemini has refused it so.
	if len(properties) > 0 || !w.narrow {
		s = append(s, wire.Field("properties", properties.JSON()))
	}
	if required := slices.DeleteFunc(distinct(n.required), func(name string) bool { return !written[name] }); len(required) > 0 {
		s = append(s, wire.Field("required", wire.Strings(each(required, w.names.shown))))
	}
	if n.others == nil && len(properties) > 0 {
		return s
	}
	// Said outright, since servers that decode by a grammar take silence for false.
	others := cmp.Or(w.schema(cmp.Or(n.others, &node{})).JSON(), "false")
	if others == wire.Empty {
		others = wire.True
	}
	return append(s, wire.Field("additionalProperties", others))
}

func (w writer) takes(fact wire.Member) bool {
	switch text := fact.Value.Text(); {
	case w.narrow:
		return slices.Contains(narrowFacts, fact.Name) || fact.Name == "format" && text == "date-time"
	case fact.Name == "pattern":
		// APIs compile a pattern, each with its own engine, and some only one that is anchored.
		_, err := regexp.Compile(text)
		return err == nil && strings.HasPrefix(text, "^") && strings.HasSuffix(text, "$") && !disputed.MatchString(text)
	}
	return true
}

func described(s wire.Object, sentences ...string) wire.Object {
	if text := strings.TrimSpace(strings.Join(distinct(sentences), " ")); text != "" {
		return s.With("description", wire.Quote(text))
	}
	return s
}
