package llm

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// These bound the work on one schema, with each $ref written out. A $ref counts as a level.
const mostParts, mostScanned, mostLevels = 5000, 16 << 20, 64

var typeNames = []string{"string", "number", "integer", "boolean", "array", "object", "null"}

// factNames are the keywords that are passed on as they are. All others that hold no schema are dropped.
var factNames = []string{
	"title", "default", "examples", "deprecated", "format", "pattern", "minLength", "maxLength", "contentEncoding", "contentMediaType",
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties",
}

// reader turns a schema of any draft into nodes.
type reader struct {
	*document
	// reach is how many $refs are followed, one within another.
	reach int
	// open has the schemas that are being read, by their text.
	open           map[wire.JSON]*node
	parts, scanned int
	recursive      bool
	err            error
}

// readSchema returns an object with no choices at its root. Its error completes "the schema …".
func readSchema(text wire.JSON) (*node, error) {
	if !text.IsObject() {
		return nil, errors.New("is not an object")
	}
	var r reader
	var root *node
	// Definitions that all refer to each other have too many paths to write out, so fewer are tried.
	for _, reach := range []int{mostLevels, 3, 1} {
		root = &node{}
		r = reader{document: &document{text: text}, reach: reach, open: map[wire.JSON]*node{text: root}, recursive: r.recursive}
		if r.fill(root, text, origin, 0); r.err == nil || !r.recursive {
			break
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	root.narrow([]string{"object"})
	if root.flatten(); root.never || slices.ContainsFunc(root.required, func(name string) bool { return root.properties[name] != nil && root.properties[name].never }) {
		return nil, errors.New("admits no object as arguments")
	}
	return root, nil
}

func (r *reader) fill(n *node, text wire.JSON, base string, level int) *node {
	r.parts, r.scanned = r.parts+1, r.scanned+len(text)
	switch {
	case r.err != nil:
	case r.parts > mostParts || r.scanned > mostScanned:
		r.err = fmt.Errorf("is too large with each $ref written out (the limit is %d parts)", mostParts)
	case level > mostLevels:
		r.err = fmt.Errorf("nests more than %d levels deep", mostLevels)
	}
	if n.never = text == "false"; r.err != nil || !text.IsObject() {
		return n
	}
	s := text.Object()
	base = r.baseOf(text, base)
	read := func(text wire.JSON) *node {
		if text == "" {
			return nil
		}
		return r.fill(&node{}, text, base, level+1)
	}
	n.readFacts(s)
	n.readObject(s, read)
	n.readArray(s, read)
	if ref := cmp.Or(s.Get("$ref"), s.Get("$dynamicRef"), s.Get("$recursiveRef")); ref.IsString() {
		both(n, r.follow(ref.Text(), base, level))
	}
	for _, part := range s.Get("allOf").Elements() {
		both(n, read(part))
	}
	n.choose(each(s.Get("anyOf").Elements(), read))
	n.choose(each(s.Get("oneOf").Elements(), read))
	// What applies only under a condition is offered as optional.
	conditional := []wire.JSON{s.Get("then"), s.Get("else")}
	for _, dependent := range cmp.Or(s.Get("dependentSchemas"), s.Get("dependencies")).Object() {
		conditional = append(conditional, dependent.Value)
	}
	if conditional = slices.DeleteFunc(conditional, func(c wire.JSON) bool { return !c.IsObject() }); len(conditional) > 0 {
		n.fold(append(each(conditional, read), &node{}))
	}
	return n
}

func (r *reader) follow(ref, base string, level int) *node {
	target, base := r.resolve(ref, base)
	r.scanned += len(target)
	enclosing := r.open[target]
	if enclosing == nil && len(r.open) <= r.reach {
		r.open[target] = &node{}
		defer delete(r.open, target)
		return r.fill(r.open[target], target, base, level+1)
	}
	cut := &node{types: typesOf(target.Get("type")), notes: []string{"Its form is not spelled out here."}}
	if enclosing != nil {
		r.recursive, cut.repeats = true, []*node{enclosing}
		cut.notes[0] = "Recursive: has the form of the value that encloses it."
		if target.Get("properties").IsObject() {
			names := each(target.Get("properties").Object(), func(m wire.Member) string { return m.Name })
			cut.notes[0] = "Recursive: has the form of the enclosing object with " + prefix(strings.Join(names, ", "), 200) + "."
		}
	}
	return cut
}

func (n *node) readFacts(s wire.Object) {
	n.types, n.description, n.values = typesOf(s.Get("type")), s.Get("description").Text(), s.Get("enum").Elements()
	if only := s.Get("const"); only != "" {
		n.values = []wire.JSON{only}
	}
	n.never = s.Get("enum").IsArray() && n.values == nil || s.Get("not") == wire.Empty || s.Get("not") == wire.True
	// Draft 4 has a flag where later drafts have a number.
	for _, bound := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if flag := s.Get(bound[0]); flag == wire.True {
			s = s.With(bound[0], s.Get(bound[1])).Without(bound[1])
		} else if flag == "false" {
			s = s.Without(bound[0])
		}
	}
	for _, name := range factNames {
		value := s.Get(name)
		if size, _ := strconv.ParseFloat(string(value), 64); value != "" && !math.IsInf(size, 0) && (name != "examples" || value.IsArray()) {
			n.facts = append(n.facts, wire.Field(name, value))
		}
	}
}

func (n *node) readObject(s wire.Object, read func(wire.JSON) *node) {
	for _, member := range s.Get("properties").Object() {
		n.set(member.Name, read(member.Value))
	}
	n.required = each(s.Get("required").Elements(), wire.JSON.Text)
	var others []*node
	for _, member := range s.Get("patternProperties").Object() {
		others, n.notes = append(others, read(member.Value)), append(n.notes, "Keys may match "+member.Name+".")
	}
	if rest := read(cmp.Or(s.Get("additionalProperties"), s.Get("unevaluatedProperties"))); rest != nil {
		others = append(others, rest)
	}
	n.others = either(others)
	if keys := cmp.Or(s.Get("propertyNames").Get("enum"), s.Get("propertyNames").Get("pattern")); keys != "" {
		n.notes = append(n.notes, "Keys must match "+string(keys)+".")
	}
}

// readArray gives a tuple one schema for all its places, as every API wants items.
func (n *node) readArray(s wire.Object, read func(wire.JSON) *node) {
	tuple, rest := s.Get("prefixItems"), s.Get("items")
	if rest.IsArray() {
		tuple, rest = rest, s.Get("additionalItems")
	}
	places := each(tuple.Elements(), read)
	if places != nil {
		kinds := each(places, func(p *node) string { return cmp.Or(p.description, strings.Join(p.types, " or "), "any value") })
		n.notes = append(n.notes, "In order: "+strings.Join(kinds, "; ")+".")
	}
	if rest == "false" {
		n.learn(wire.Fields(wire.Field("maxItems", wire.Int(int64(len(places))))))
	} else if rest != "" {
		places = append(places, read(rest))
	}
	n.items = either(places)
}

// typesOf reads a type or an array of them.
func typesOf(value wire.JSON) (types []string) {
	for _, kind := range append(value.Elements(), value) {
		if name := kind.Text(); slices.Contains(typeNames, name) && !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	return types
}

// each returns nil for an empty list.
func each[From, To any](list []From, change func(From) To) (changed []To) {
	for _, value := range list {
		changed = append(changed, change(value))
	}
	return changed
}
