package config

import (
	"slices"
	"strings"
)

// field is a key that a mapping may hold.
type field struct {
	name string
	read func(*node)
}

// members returns a mapping's entries, refusing a key that comes twice.
func (r *reader) members(n *node) []*node {
	if n.kind != mapping && n.kind != null {
		r.fail(n, "expected keys and values; write them as in {name: value}")
		return nil
	}
	var members []*node
	seen := map[string]*node{}
	for _, child := range n.children {
		if earlier := seen[child.key]; earlier != nil {
			r.fail(child, "already given on line %d; remove or rename one of the two", earlier.line)
			continue
		}
		seen[child.key] = child
		members = append(members, child)
	}
	return members
}

// readFields hands each entry of a mapping to its field, in the order of the
// fields, and the other entries to unknown. A null counts as absent.
func (r *reader) readFields(n *node, fields []field, unknown func(*node, []field)) {
	if r.visit != nil {
		r.visit(n, fields)
	}
	given := make([]*node, len(fields))
	for _, member := range r.members(n) {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.name == member.key }); i >= 0 {
			given[i] = member
		} else {
			unknown(member, fields)
		}
	}
	for i, member := range given {
		if member != nil && member.kind != null {
			fields[i].read(member)
		}
	}
}

func fieldNames(fields []field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return names
}

// unknown refuses a key.
func (r *reader) unknown(n *node, fields []field) {
	if before, _, joined := strings.Cut(strings.Replace(n.key, "=", ":", 1), ":"); joined {
		// What follows is a value, as in {key:secret}.
		r.fail(&node{parent: n.parent, key: before, line: n.line}, "joined to its value; write a colon and a space between them")
		return
	}
	names := fieldNames(fields)
	switch name := Nearest(n.key, names); {
	case name != "":
		r.fail(n, "unknown key; did you mean %q?", name)
	case len(names) <= 8:
		r.fail(n, "unknown key; remove it, or use one of %s", strings.Join(names, ", "))
	default:
		r.fail(n, "unknown key; check its indentation or remove it (docs/configuration.md lists the keys)")
	}
}

// unknownInHostFile skips a key that may be a host's own, but refuses a near miss of one of ours.
func (r *reader) unknownInHostFile(n *node, fields []field) {
	name, distance := nearest(n.key, fieldNames(fields))
	nearMiss := distance <= 1 || distance == 2 && len(name) >= 12
	if r.strict || nearMiss && !slices.Contains(hostLookalikes, n.key) {
		r.unknown(n, fields)
		return
	}
	r.skip(n)
	if consequence := unsupported[n.key]; consequence != "" && n.parent != r.root && !n.empty() && !n.is("false") {
		r.warn(n, "not supported, so %s", consequence)
	}
}
