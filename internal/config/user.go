package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/patchbay-mcp/patchbay/internal/policy/condition"
)

// A ${user.…} stays in a value, between marks from Unicode's private range, until there is a user.
const userOpen, userClose = "\U000F0000", "\U000F0001"

var (
	userFields    = []string{"name", "id", "email", "groups"}
	userReference = regexp.MustCompile(userOpen + `(` + strings.Join(userFields, "|") + `)` + userClose)
)

// User is what ${user.…} stands for.
type User struct {
	Name, ID, Email string
	Groups          []string
}

// personally lets ${user.…} appear in what read reads.
func (r *reader) personally(read func(*node)) func(*node) {
	return func(n *node) {
		r.personal = true
		read(n)
		r.personal = false
	}
}

func (r *reader) userValue(n *node, field string) string {
	if !r.personal {
		r.fail(n, "${user.…} can stand only in a server's headers and env; move it there")
	} else if !slices.Contains(userFields, field) {
		r.fail(n, "unknown variable; after user. write one of %s", strings.Join(userFields, ", "))
	}
	return userOpen + field + userClose
}

// Personal reports whether each user reaches the server as themselves.
func (s Server) Personal() bool { return s.OAuth.Personal() || s.sends(userOpen) }

// SharedHeaders are the Headers that are the same for every user.
func (s Server) SharedHeaders() map[string]string {
	shared := maps.Clone(s.Headers)
	maps.DeleteFunc(shared, func(_, value string) bool { return strings.Contains(value, userOpen) })
	return shared
}

// UsesGroups reports whether users' groups decide what they see or may do, or are told to a server.
func (c *Config) UsesGroups() bool {
	return slices.ContainsFunc(c.Servers, func(s Server) bool { return len(s.Groups) > 0 || s.sends(userOpen+"groups") }) ||
		slices.ContainsFunc(slices.Collect(maps.Values(c.Profiles)), func(p Profile) bool { return len(p.Groups) > 0 }) ||
		slices.ContainsFunc(c.Policy.Rules, func(rule Rule) bool { return rule.When.Reads&condition.Groups != 0 })
}

func (s Server) sends(text string) bool {
	values := slices.AppendSeq(slices.Collect(maps.Values(s.Env)), maps.Values(s.Headers))
	return slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, text) })
}

// Fill returns a server's env or headers for one user. What it fills in is never read for variables.
func (u User) Fill(values map[string]string) (map[string]string, error) {
	var trouble error
	filled := maps.Clone(values)
	for name, value := range values {
		if !strings.Contains(value, userOpen) {
			continue
		}
		filled[name] = userReference.ReplaceAllStringFunc(value, func(reference string) string {
			field := strings.Trim(reference, userOpen+userClose)
			text, err := u.field(field)
			trouble = cmp.Or(trouble, err)
			return text
		})
	}
	return filled, trouble
}

func (u User) field(name string) (string, error) {
	var text string
	switch name {
	case "name":
		text = u.Name
	case "id":
		text = u.ID
	case "email":
		text = u.Email
	default:
		// A comma in a name would read as two groups.
		text = strings.Join(slices.DeleteFunc(slices.Clone(u.Groups), func(group string) bool { return strings.Contains(group, ",") }), ",")
	}
	if text == "" && name != "groups" || strings.ContainsFunc(text, unicode.IsControl) || strings.TrimSpace(text) != text {
		return "", fmt.Errorf("it needs ${user.%s}, which this user lacks or has in a form that cannot be sent", name)
	}
	return text, nil
}
