package openapi

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	largestSchema = 64 << 10
	// mostSubschemas and deepestSchema end a conversion that could not fit anyway.
	mostSubschemas, deepestSchema = 5000, 48
)

// detail is how many levels of properties a schema keeps, and how many of those keep their prose.
type detail struct{ levels, described int }

// details are tried in turn, until the schema fits.
var details = []detail{{deepestSchema, deepestSchema}, {deepestSchema, 2}, {6, 2}, {4, 2}, {3, 1}, {2, 1}, {1, 1}, {0, 0}}

var errSchemaTooLarge = fmt.Errorf("its arguments cannot be described in %d KiB", largestSchema>>10)

// converter turns the schemas of one tool into JSON Schema 2020-12.
type converter struct {
	*document
	detail
	// uses counts each $ref. Those in shared, which a first pass fills, go to $defs; the rest are written in place.
	uses, shared map[string]int
	names        map[string]string
	defs         wire.Object
	steps        int
	err          error
}

// place is where a subschema stands.
type place struct {
	level, nesting int
	// readOnly are properties that the allOf around it marks so.
	readOnly []string
}

// inputSchema also says whether detail was given up.
func (d *document) inputSchema(arguments []argument) (schema wire.JSON, shortened bool, err error) {
	for i, detail := range details {
		first := &converter{document: d, detail: detail}
		if schema, err = first.run(arguments); err == nil && len(first.uses) > 0 {
			schema, err = (&converter{document: d, detail: detail, shared: first.uses}).run(arguments)
		}
		if err == nil && len(schema) > largestSchema {
			err = errSchemaTooLarge
		}
		if !errors.Is(err, errSchemaTooLarge) {
			return schema, i > 0, err
		}
	}
	return "", false, err
}

func (c *converter) run(arguments []argument) (wire.JSON, error) {
	c.uses, c.names = map[string]int{}, map[string]string{}
	properties, required := wire.Object{}, []string{}
	for _, a := range arguments {
		schema := asObject(c.convert(a.schema, place{}))
		if a.description != "" {
			schema = schema.With("description", wire.Quote(wire.Clip(a.description, longestDescription)))
		}
		if properties = append(properties, wire.Field(a.name, schema.JSON())); a.required {
			required = append(required, a.name)
		}
	}
	schema := wire.Fields(wire.Field("type", `"object"`), wire.Field("properties", properties.JSON()))
	if len(required) > 0 {
		schema = schema.With("required", wire.Strings(required))
	}
	return schema.With("additionalProperties", "false").With("$defs", c.defs.Filled()).JSON(), c.err
}

func asObject(schema wire.JSON) wire.Object {
	if schema == "false" {
		return wire.Fields(wire.Field("not", wire.Empty))
	}
	return append(wire.Object{}, schema.Object()...)
}

func (c *converter) convert(schema wire.JSON, at place) wire.JSON {
	if c.steps++; c.steps > mostSubschemas && c.err == nil {
		c.err = errSchemaTooLarge
	}
	if schema == wire.True || schema == "false" {
		return schema
	} else if at.nesting++; c.err != nil || !schema.IsObject() || at.nesting > deepestSchema {
		return wire.Empty
	}
	in := schema.Object()
	if in.Get("allOf") != "" || in.Get("properties") != "" {
		at.readOnly = slices.Clip(at.readOnly)
		for _, property := range c.properties(schema) {
			if resolved, _ := c.resolve(property.Value); resolved.Get("readOnly") == wire.True {
				at.readOnly = append(at.readOnly, property.Name)
			}
		}
	}
	out := c.plainKeywords(in, at)
	if at.level < c.levels {
		out = c.members(in, out, at)
	} else if slices.Contains(typesOf(in), "array") {
		out = out.With("items", wire.Empty)
	}
	out = c.combinations(in, out, at)
	if ref := in.Get("$ref"); ref.IsString() {
		out = merge(asObject(c.reference(ref.Text(), at)), out)
	}
	if in.Get("nullable") == wire.True {
		out = orNull(out)
	}
	return out.JSON()
}

// merge joins what a $ref points to and the keywords beside it.
func merge(target, beside wire.Object) wire.Object {
	if len(beside.Without(annotations...)) > 0 {
		return beside.With("allOf", wire.Array(append(beside.Get("allOf").Elements(), target.JSON())...))
	}
	for _, m := range beside {
		target = target.With(m.Name, m.Value)
	}
	return target
}

func orNull(schema wire.Object) wire.Object {
	if len(schema.Without("$ref", "allOf", "anyOf", "const", "not")) < len(schema) {
		either := wire.Array(schema.Without("description").JSON(), `{"type":"null"}`)
		return wire.Fields(wire.Field("description", schema.Get("description")), wire.Field("anyOf", either))
	}
	if types := typesOf(schema); len(types) > 0 && !slices.Contains(types, "null") {
		schema = schema.With("type", wire.Strings(append(types, "null")))
	}
	if choices := schema.Get("enum").Elements(); choices != nil && !slices.Contains(choices, wire.Null) {
		schema = schema.With("enum", wire.Array(append(choices, wire.Null)...))
	}
	return schema
}

// members converts the keywords about what is inside an object or array.
func (c *converter) members(in, out wire.Object, at place) wire.Object {
	inside := place{level: at.level + 1, nesting: at.nesting}
	var properties, patterned wire.Object
	for _, m := range distinct(in.Get("properties").Object()) {
		if !slices.Contains(at.readOnly, m.Name) {
			properties = append(properties, wire.Field(m.Name, c.convert(m.Value, inside)))
		}
	}
	for _, m := range distinct(in.Get("patternProperties").Object()) {
		if c.compiles(m.Name) {
			patterned = append(patterned, wire.Field(m.Name, c.convert(m.Value, inside)))
		} else {
			in = in.Without("additionalProperties") // it would refuse what the pattern admits
		}
	}
	out = out.With("properties", properties.JSON()).With("patternProperties", patterned.JSON())
	if required := slices.DeleteFunc(texts(in.Get("required")), func(name string) bool { return slices.Contains(at.readOnly, name) }); len(required) > 0 {
		out = out.With("required", wire.Strings(required))
	}
	for _, keyword := range []string{"items", "additionalProperties", "propertyNames"} {
		if value := in.Get(keyword); value != "" {
			out = out.With(keyword, c.convert(value, inside))
		}
	}
	return out.With("prefixItems", c.each(in.Get("prefixItems"), inside))
}

func (c *converter) each(schemas wire.JSON, at place) wire.JSON {
	elements := schemas.Elements()
	if elements == nil {
		return ""
	}
	for i, element := range elements {
		elements[i] = c.convert(element, at)
	}
	return wire.Array(elements...)
}

func (c *converter) combinations(in, out wire.Object, at place) wire.Object {
	all, some := c.each(in.Get("allOf"), at), c.each(in.Get("anyOf"), at)
	// Choices overlap once a discriminator, a readOnly property or a level is gone, and oneOf would then refuse them all.
	if one := c.each(in.Get("oneOf"), at); some == "" {
		some = one
	} else if one != "" {
		all = wire.Array(append(all.Elements(), wire.Fields(wire.Field("anyOf", one)).JSON())...)
	}
	out = out.With("allOf", all).With("anyOf", some)
	if len(all.Elements()) == 1 && len(out.Without(annotations...)) == 1 {
		out = merge(asObject(all.Elements()[0]), out.Without("allOf"))
	}
	// Around a schema that is cut short, these would refuse what is right.
	for _, keyword := range []string{"not", "if", "then", "else", "contains", "unevaluatedProperties", "unevaluatedItems"} {
		if value := in.Get(keyword); value != "" && c.levels == deepestSchema {
			out = out.With(keyword, c.convert(value, at))
		}
	}
	return out
}

func (c *converter) reference(ref string, at place) wire.JSON {
	target, err := c.find(ref)
	if err == nil {
		_, err = c.resolve(target)
	}
	if err != nil {
		c.err = err
		return wire.Empty
	}
	// A small schema that refers to no other reads best in place, however often it is used.
	if at.level >= c.levels || len(target) < 200 && !strings.Contains(string(target), `"$ref"`) {
		return c.convert(target, at)
	}
	if c.uses[ref]++; c.shared[ref] == 1 {
		return c.convert(target, at)
	}
	if c.uses[ref] == 1 {
		name := identifier(path.Base(ref), "_-.")
		if name == "" || c.defs.Get(name) != "" {
			name += "_" + shortHash(ref)
		}
		i := len(c.defs)
		c.names[ref], c.defs, at.readOnly = name, append(c.defs, wire.Field(name, wire.Empty)), nil
		converted := c.convert(target, at)
		c.defs[i].Value = converted
	}
	return wire.Fields(wire.Field("$ref", wire.Quote("#/$defs/"+c.names[ref]))).JSON()
}

// parts returns a schema and those that it combines by the keywords, with their $refs followed.
func (d *document) parts(schema wire.JSON, keywords ...string) (parts []wire.Object) {
	const most = 200
	for waiting := []wire.JSON{schema}; len(waiting) > 0 && len(parts) < most; waiting = waiting[1:] {
		part, _ := d.resolve(waiting[0]) // converting it reports a bad $ref
		parts = append(parts, part)
		for _, keyword := range keywords {
			waiting = append(waiting, part.Get(keyword).Elements()...)
		}
	}
	return parts
}

// properties includes those of an allOf, and of the other keywords given.
func (d *document) properties(schema wire.JSON, keywords ...string) (all wire.Object) {
	for _, part := range d.parts(schema, append(keywords, "allOf")...) {
		all = append(all, part.Get("properties").Object()...)
	}
	return all
}

// types returns those that a value may have, or nil if the schema does not say.
func (d *document) types(schema wire.JSON) (types []string) {
	for _, part := range d.parts(schema, "allOf", "anyOf", "oneOf") {
		types = append(types, typesOf(part)...)
	}
	slices.Sort(types)
	return slices.Compact(types)
}
