package wire

import (
	"slices"
	"strings"
)

// Member is one name and value of an object.
type Member struct {
	Name  string
	Value JSON
	key   JSON // the name as its sender spelled it
	// These mark a bulky value that is known to have no member named uri, or no line break.
	linkless, unbroken bool
}

// Object is an object's members, in order. Its methods never change their
// receiver, so an Object can be shared. A nil Object is an absent one.
type Object []Member

// Field makes a member.
func Field(name string, value JSON) Member { return Member{Name: name, Value: value} }

// Fields makes an object of the members whose values are present.
func Fields(members ...Member) Object {
	return slices.DeleteFunc(append(Object{}, members...), func(m Member) bool { return m.Value == "" })
}

// Get returns the value of the last member with that name.
func (o Object) Get(name string) JSON {
	for i := len(o) - 1; i >= 0; i-- {
		if o[i].Name == name {
			return o[i].Value
		}
	}
	return ""
}

// MayLink reports whether a member named uri may be somewhere in the value of that name. Most have none, and this is quicker than a walk.
func (o Object) MayLink(name string) bool {
	return slices.ContainsFunc(o, func(m Member) bool {
		return m.Name == name && !m.linkless && maySpellURI(string(m.Value))
	})
}

// maySpellURI also looks for the escapes of u, r and i: \u0075, \u0072 and \u0069.
func maySpellURI(s string) bool {
	return strings.Contains(s, `"uri"`) || strings.Contains(s, `\u00`) && (strings.Contains(s, `\u007`) || strings.Contains(s, `\u0069`))
}

// With sets a member, in its place if it has one. An absent value removes it.
func (o Object) With(name string, value JSON) Object {
	if value == "" {
		return o.Without(name)
	}
	changed, found := append(make(Object, 0, len(o)+1), o...), false
	for i := range changed {
		if changed[i].Name == name {
			changed[i], found = Member{Name: name, Value: value, key: changed[i].key}, true
		}
	}
	if !found {
		changed = append(changed, Field(name, value))
	}
	return changed
}

// Without removes members.
func (o Object) Without(names ...string) Object {
	named := func(m Member) bool { return slices.Contains(names, m.Name) }
	if !slices.ContainsFunc(o, named) {
		return o
	}
	return slices.DeleteFunc(slices.Clone(o), named)
}

// Edit is JSON.Edit for an object that is already split.
func (o Object) Edit(change func(JSON) JSON, path ...string) Object {
	value := o.Get(path[0])
	if edited := value.Edit(change, path[1:]...); edited != value {
		return o.With(path[0], edited)
	}
	return o
}

// Twin returns the name of a member that differs from one of names only by
// case. Go's encoding/json would read it as that member, and we would not.
func (o Object) Twin(names ...string) string {
	for _, member := range o {
		for _, name := range names {
			if member.Name != name && strings.EqualFold(member.Name, name) {
				return member.Name
			}
		}
	}
	return ""
}

// JSON joins the members. That of a nil Object is absent.
func (o Object) JSON() JSON {
	if o == nil {
		return ""
	}
	return JSON(text(o.appendTo(make([]byte, 0, o.size()))))
}

// Filled is JSON, except that an object with no members is absent.
func (o Object) Filled() JSON {
	if len(o) == 0 {
		return ""
	}
	return o.JSON()
}

func (o Object) size() int {
	size := 2
	for _, member := range o {
		size += max(len(member.key), len(member.Name)+2) + len(member.Value) + 2
	}
	return size
}

func (o Object) appendTo(b []byte) []byte {
	b = append(b, '{')
	for i, member := range o {
		if i > 0 {
			b = append(b, ',')
		}
		if member.key != "" {
			b = append(b, member.key...)
		} else {
			b = appendQuoted(b, member.Name)
		}
		b = append(append(b, ':'), member.Value...)
	}
	return append(b, '}')
}
