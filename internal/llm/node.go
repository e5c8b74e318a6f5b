package llm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// node is a schema reduced to what a model needs in order to write a value. It may admit more than the
// schema does, since arguments are checked against the original. Its zero value admits anything.
type node struct {
	never       bool
	types       []string
	description string
	// notes say in words what no keyword here can.
	notes  []string
	values []wire.JSON
	// facts are keywords that hold no schema, such as minimum.
	facts wire.Object

	properties map[string]*node
	order      []string
	// required may name a member twice.
	required []string
	// others describes the members that properties does not name.
	others  *node
	items   *node
	choices []*node
	// repeats are the enclosing schemas to which a $ref here leads back.
	repeats []*node
}

func (n *node) set(name string, property *node) {
	if n.properties == nil {
		n.properties = map[string]*node{}
	}
	if n.properties[name] == nil {
		n.order = append(n.order, name)
	}
	n.properties[name] = property
}

func (n *node) names(member string) bool {
	return n.properties[member] != nil || slices.Contains(n.required, member)
}

func (n *node) allows(kind string) bool {
	return !n.never && (n.types == nil || slices.Contains(n.types, kind) || kind == "integer" && slices.Contains(n.types, "number"))
}

func (n *node) walk(visit func(*node)) {
	if n == nil {
		return
	}
	visit(n)
	for _, child := range n.properties {
		child.walk(visit)
	}
	for _, child := range append([]*node{n.others, n.items}, n.choices...) {
		child.walk(visit)
	}
}

// both narrows a by b, as allOf does. Either may be nil. b's parts become a's.
func both(a, b *node) *node {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	a.narrow(b.types)
	a.never, a.description = a.never || b.never, cmp.Or(a.description, b.description)
	a.notes, a.repeats, a.required = append(a.notes, b.notes...), append(a.repeats, b.repeats...), append(a.required, b.required...)
	if a.values == nil || b.values != nil && len(b.values) < len(a.values) {
		a.values = b.values
	}
	a.learn(b.facts)
	for _, name := range b.order {
		a.set(name, both(a.properties[name], b.properties[name]))
	}
	a.others, a.items = both(a.others, b.others), both(a.items, b.items)
	a.choose(b.choices)
	return a
}

func (n *node) narrow(types []string) {
	if types == nil {
		return
	}
	other := node{types: types}
	n.types = slices.DeleteFunc(distinct(n.types, types), func(kind string) bool { return !n.allows(kind) || !other.allows(kind) })
	n.never = n.never || len(n.types) == 0
}

func (n *node) learn(facts wire.Object) {
	for _, fact := range facts {
		if n.facts.Get(fact.Name) == "" {
			n.facts = n.facts.With(fact.Name, fact.Value)
		}
	}
}

// choose adds that a value must fit one of the choices.
func (n *node) choose(choices []*node) {
	if n.choices == nil {
		n.choices = choices
	} else if choices != nil {
		n.fold(choices)
	}
}

// either admits what any of the nodes does.
func either(nodes []*node) *node {
	switch len(nodes) {
	case 0:
		return nil
	case 1:
		return nodes[0]
	}
	return &node{choices: nodes}
}

// flatten leaves a node with no choices, for where an API takes none.
func (n *node) flatten() {
	choices := n.choices
	n.choices = nil
	n.fold(choices)
}

// fold takes in every choice's properties, and requires those that all of them do. It says the rest in words.
func (n *node) fold(choices []*node) {
	if len(choices) == 0 {
		return
	}
	var ways []*node
	for _, choice := range choices {
		choice.flatten()
		choice.required = distinct(choice.required)
		if !choice.never && (n.types == nil || slices.ContainsFunc(n.types, choice.allows) || slices.ContainsFunc(choice.types, n.allows)) {
			ways = append(ways, choice)
		}
	}
	if len(ways) < 2 {
		both(n, cmp.Or(either(ways), &node{never: true}))
		return
	}
	if note := describeWays(ways); note != "" {
		n.notes = append(n.notes, note)
	}
	var names []string
	var items, others []*node
	variants, needed := map[string][]*node{}, map[string]int{}
	for _, way := range ways {
		names, n.repeats = append(names, way.order...), append(n.repeats, way.repeats...)
		for name, property := range way.properties {
			variants[name] = append(variants[name], property)
		}
		for _, name := range way.required {
			needed[name]++
		}
		if way.items != nil {
			items = append(items, way.items)
		}
		if way.others != nil && !way.others.never {
			others = append(others, way.others)
		}
	}
	for _, name := range distinct(names) {
		if n.properties[name] == nil || len(variants[name]) == len(ways) {
			n.set(name, both(n.properties[name], either(variants[name])))
		}
	}
	for _, name := range ways[0].required {
		if needed[name] == len(ways) {
			n.required = append(n.required, name)
		}
	}
	n.items, n.others = cmp.Or(n.items, either(items)), cmp.Or(n.others, either(others))
}

// describeWays tells what each choice requires, with the value of any property that picks it.
func describeWays(ways []*node) string {
	var sets []string
	for _, way := range ways {
		if len(way.required) == 0 {
			return ""
		}
		names := slices.Clone(way.required)
		for i, name := range names {
			if property := way.properties[name]; property != nil && len(property.values) == 1 {
				names[i] += "=" + string(property.values[0])
			}
		}
		sets = append(sets, "("+strings.Join(names, ", ")+")")
	}
	if sets = distinct(sets); len(sets) < 2 {
		return ""
	}
	return "Give " + strings.Join(sets, " or ") + "."
}

// distinct joins lists, and keeps the first of each value.
func distinct[T comparable](lists ...[]T) (all []T) {
	seen := map[T]bool{}
	for _, value := range slices.Concat(lists...) {
		if !seen[value] {
			seen[value], all = true, append(all, value)
		}
	}
	return all
}
