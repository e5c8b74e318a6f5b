package llm

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// longestName holds for tools and for properties. Some APIs take more, but not at all their resellers.
const longestName = 64

var (
	plainName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	oddRun    = regexp.MustCompile(`[^A-Za-z0-9_]+`)
)

// nameOf depends on nothing but the tool's own name, so it holds on any replica and as other tools come and go.
func (d *dialect) nameOf(tool string) string {
	if d.toolName.MatchString(tool) {
		return tool
	}
	return hashed(tool, tool)
}

// cleaned is a name that every API takes, if it is short enough.
func cleaned(name string) string {
	name = strings.Join(strings.Fields(oddRun.ReplaceAllString(name, " ")), "_")
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

func hashed(name, seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return fmt.Sprintf("%s_%x", prefix(cleaned(name), longestName-9), sum[:4])
}

// aliases are the names that stand for those properties of one tool that an API would refuse.
// No alias is another name anywhere in the tool, so no union makes one ambiguous.
type aliases struct {
	root         *node
	of, original map[string]string
}

func (d *dialect) aliasesOf(input wire.JSON) *aliases {
	if d.propertyName == nil {
		return nil
	}
	root, err := readSchema(input)
	if err != nil {
		return nil
	}
	return d.aliases(root)
}

// aliases returns nil if none is needed.
func (d *dialect) aliases(root *node) *aliases {
	if d.propertyName == nil {
		return nil
	}
	taken := map[string]bool{}
	root.walk(func(n *node) {
		for _, name := range slices.Concat(n.order, n.required) {
			taken[name] = true
		}
	})
	a := &aliases{root, map[string]string{}, map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(taken)) {
		if d.propertyName.MatchString(name) {
			continue
		}
		alias := cleaned(name)
		for seed := name; taken[alias] || len(alias) > longestName || alias == "_"; seed = alias {
			alias = hashed(name, seed)
		}
		taken[alias], a.of[name], a.original[alias] = true, alias, name
	}
	if len(a.of) == 0 {
		return nil
	}
	return a
}

// shown is a property's name as the model has it.
func (a *aliases) shown(name string) string {
	if a != nil && a.of[name] != "" {
		return a.of[name]
	}
	return name
}

// restore gives arguments their own names back. Those that are malformed stay as they are, to be refused.
func (a *aliases) restore(arguments string) string {
	if a == nil {
		return arguments
	}
	// Far deeper than limits.depth is ever set, and shallow enough that rescanning each level is cheap.
	value, err := wire.Check(arguments, 1000)
	if err != nil {
		return arguments
	}
	return string(a.within(value, []*node{a.root}))
}

// within follows the schemas that may describe a value, since a key of a free-form object is data, and stays.
func (a *aliases) within(value wire.JSON, schemas []*node) wire.JSON {
	if len(schemas) == 0 || !value.IsObject() && !value.IsArray() {
		return value
	}
	schemas = alternatives(schemas)
	below := func(child func(*node) *node) (children []*node) {
		for _, n := range schemas {
			if c := child(n); c != nil {
				children = append(children, c)
			}
		}
		return children
	}
	if value.IsArray() {
		items := below(func(n *node) *node { return n.items })
		return value.Edit(func(element wire.JSON) wire.JSON { return a.within(element, items) }, "*")
	}
	members := value.Object()
	for i, member := range members {
		if name, ok := a.original[member.Name]; ok && slices.ContainsFunc(schemas, func(n *node) bool { return n.names(name) }) {
			members[i] = wire.Field(name, member.Value)
		}
		members[i].Value = a.within(member.Value, below(func(n *node) *node {
			if property := n.properties[members[i].Name]; property != nil {
				return property
			}
			return n.others
		}))
	}
	return members.JSON()
}

// alternatives adds all that the schemas offer as choices or refer back to.
func alternatives(schemas []*node) (all []*node) {
	seen := map[*node]bool{}
	for queue := slices.Clone(schemas); len(queue) > 0; queue = queue[1:] {
		if n := queue[0]; !seen[n] {
			seen[n], all = true, append(all, n)
			queue = append(append(queue, n.choices...), n.repeats...)
		}
	}
	return all
}
