package openapi

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// style is how a value is written as text.
type style struct {
	form            string
	explode, asJSON bool
}

// checkItems refuses an item that would arrive as two, where a rule saw one.
func (s style) checkItems(value wire.JSON, items []string, between string) error {
	if !s.asJSON && (value.IsArray() || value.IsObject()) && slices.ContainsFunc(items, func(item string) bool { return strings.Contains(item, between) }) {
		return fmt.Errorf("an item cannot hold %q, which is sent between items", decoded(between))
	}
	return nil
}

// pair is a part of a query, form or cookie. Its value is escaped, and its name is not.
type pair struct {
	name, value string
	// chosen marks a name that the caller made up.
	chosen bool
}

var errNested = errors.New("it cannot hold an object or array inside another")

// flatten returns an array's elements, an object's names and values, or the one value, each escaped.
func (s style) flatten(value wire.JSON, escape func(string) string) (items []string, err error) {
	if s.asJSON {
		return []string{escape(string(value))}, nil
	} else if !value.IsArray() && !value.IsObject() {
		return []string{escape(scalarText(value))}, nil
	}
	members := value.Object()
	for _, element := range value.Elements() {
		members = append(members, wire.Field("", element))
	}
	for _, m := range members {
		switch {
		case m.Value.IsArray() || m.Value.IsObject():
			return nil, errNested
		case !m.Value.Given():
		case !value.IsObject():
			items = append(items, escape(scalarText(m.Value)))
		case s.explode:
			items = append(items, escape(m.Name)+"="+escape(scalarText(m.Value)))
		default:
			items = append(items, escape(m.Name), escape(scalarText(m.Value)))
		}
	}
	return items, nil
}

// text writes a value for a path or a header.
func (s style) text(name string, value wire.JSON, escape func(string) string) (string, error) {
	items, err := s.flatten(value, escape)
	prefix, between := "", ","
	switch s.form {
	case openapi3.SerializationLabel:
		prefix = "."
	case openapi3.SerializationMatrix:
		if prefix = ";" + escape(name) + "="; s.explode && value.IsObject() {
			prefix = ";"
		}
	}
	if s.explode && prefix != "" {
		between = prefix
	}
	if len(items) == 0 {
		return "", err
	}
	return prefix + strings.Join(items, between), s.checkItems(value, items, between)
}

// pairs writes a value for a query, a form or a cookie.
func (s style) pairs(name string, value wire.JSON) (pairs []pair, err error) {
	switch {
	case s.asJSON:
	case s.form == openapi3.SerializationDeepObject:
		return deepPairs(nil, name, value)
	case s.explode && value.IsObject():
		for _, m := range value.Object() {
			if m.Value.IsObject() {
				return nil, errNested
			}
			inner, err := s.pairs(m.Name, m.Value)
			if err != nil {
				return nil, err
			}
			for _, p := range inner {
				pairs = append(pairs, pair{p.name, p.value, true})
			}
		}
		return pairs, nil
	}
	if !value.Given() {
		return nil, nil
	}
	items, err := s.flatten(value, escape)
	if !s.explode && len(items) > 0 {
		between := map[string]string{openapi3.SerializationForm: ",", openapi3.SerializationSpaceDelimited: "%20", openapi3.SerializationPipeDelimited: "%7C"}
		err = s.checkItems(value, items, between[s.form])
		items = []string{strings.Join(items, between[s.form])}
	}
	for _, item := range items {
		pairs = append(pairs, pair{name: name, value: item})
	}
	return pairs, err
}

// deepPairs writes a[b][0]=c. OpenAPI defines one level; the rest is what the APIs that use it take.
func deepPairs(pairs []pair, name string, value wire.JSON) (_ []pair, err error) {
	const longestName = 1000 // each value repeats it
	members := value.Object()
	for i, element := range value.Elements() {
		members = append(members, wire.Field(strconv.Itoa(i), element))
	}
	if len(name) > longestName {
		return nil, fmt.Errorf("its names come to more than %d bytes", longestName)
	} else if value.Given() && !value.IsObject() && !value.IsArray() {
		return append(pairs, pair{name: name, value: escape(scalarText(value))}), nil
	}
	for _, m := range members {
		if strings.ContainsAny(m.Name, "[]") {
			return nil, fmt.Errorf("the name %.100q cannot hold a bracket; nest objects instead", m.Name)
		} else if pairs, err = deepPairs(pairs, name+"["+m.Name+"]", m.Value); err != nil {
			return nil, err
		}
	}
	return pairs, nil
}

// joinPairs gives up past limit, since a long name may be repeated for each of many values.
func joinPairs(pairs []pair, between string, limit int) (string, error) {
	var b strings.Builder
	for i, p := range pairs {
		if i > 0 {
			b.WriteString(between)
		}
		if b.WriteString(escape(p.name) + "=" + p.value); b.Len() > limit {
			return "", errRequestTooLarge
		}
	}
	return b.String(), nil
}
