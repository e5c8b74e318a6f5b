// Package wire is the vocabulary that the other packages share: JSON kept as
// text, JSON-RPC messages and their framing, and the three interfaces at which
// hosts, steps and servers meet.
//
// A message is validated once, when it is parsed. After that its parts are
// slices of the same text, so nothing is rounded, reordered or dropped.
package wire

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON is the text of one valid JSON value, with no space around it. The empty
// string stands for a value that is absent.
type JSON string

// Constants for building messages.
const (
	Null  JSON = "null"
	True  JSON = "true"
	Empty JSON = "{}"
)

// Quote returns s as a JSON string.
func Quote(s string) JSON {
	// The error only reports that invalid UTF-8 was replaced.
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(s)+2), s)
	return JSON(text(quoted))
}

// Int returns n as a JSON number.
func Int(n int64) JSON { return JSON(strconv.FormatInt(n, 10)) }

// Array joins values into a JSON array.
func Array(values ...JSON) JSON {
	size := 2
	for _, value := range values {
		size += len(value) + 1
	}
	b := append(make([]byte, 0, size), '[')
	for i, value := range values {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, value...)
	}
	return JSON(text(append(b, ']')))
}

// Strings returns a JSON array of strings.
func Strings(list []string) JSON {
	values := make([]JSON, len(list))
	for i, s := range list {
		values[i] = Quote(s)
	}
	return Array(values...)
}

// Bytes lends the text to what only reads it, such as a hash.
func (j JSON) Bytes() []byte { return view(string(j)) }

// Given reports whether the value is present and not null.
func (j JSON) Given() bool { return j != "" && j != Null }

// IsObject reports whether the value is an object.
func (j JSON) IsObject() bool { return j != "" && j[0] == '{' }

// IsArray reports whether the value is an array.
func (j JSON) IsArray() bool { return j != "" && j[0] == '[' }

// IsString reports whether the value is a string.
func (j JSON) IsString() bool { return j != "" && j[0] == '"' }

// IsNumber reports whether the value is a number.
func (j JSON) IsNumber() bool { return j != "" && (j[0] == '-' || '0' <= j[0] && j[0] <= '9') }

// Text returns the content of a string, and "" for any other value.
func (j JSON) Text() string {
	if len(j) < 2 || !j.IsString() {
		return ""
	}
	if inner := string(j[1 : len(j)-1]); strings.IndexByte(inner, '\\') < 0 {
		return inner
	}
	// The error only reports that a lone surrogate was replaced.
	content, _ := jsontext.AppendUnquote(nil, j)
	return text(content)
}

// Int returns the value of an integer, and whether it is one.
func (j JSON) Int() (int64, bool) {
	n, err := strconv.ParseInt(string(j), 10, 64)
	return n, err == nil
}

// Object returns an object's members, and nil for any other value.
func (j JSON) Object() Object {
	if !j.IsObject() {
		return nil
	}
	object := make(Object, 0, 4)
	for at := 1; ; {
		key, value, next := nextMember(j, at)
		if key == "" {
			return object
		}
		object, at = append(object, Member{Name: key.Text(), Value: value, key: key}), next
	}
}

// Get follows member names into nested objects. Of two members with one name
// it takes the last, as the JSON readers of Go, JavaScript and Python do.
func (j JSON) Get(path ...string) JSON {
	for _, name := range path {
		if !j.IsObject() {
			return ""
		}
		var found JSON
		for key, value, at := nextMember(j, 1); key != ""; key, value, at = nextMember(j, at) {
			if key.Text() == name {
				found = value
			}
		}
		j = found
	}
	return j
}

// Elements returns an array's elements, and nil for any other value.
func (j JSON) Elements() []JSON {
	if !j.IsArray() {
		return nil
	}
	var elements []JSON
	for at := skipBetween(j, 1); at < len(j) && j[at] != ']'; {
		end := skipValue(j, at)
		elements = append(elements, j[at:end])
		at = skipBetween(j, end)
	}
	return elements
}

// Edit returns j with change applied to the value at path. The name "*" stands
// for each element of an array. Where the path leads nowhere, or change returns
// its argument, the text stays as it is. An absent result removes the value.
func (j JSON) Edit(change func(JSON) JSON, path ...string) JSON {
	switch {
	case j == "":
		return j
	case len(path) == 0:
		return change(j)
	case path[0] == "*":
		elements, changed := j.Elements(), false
		for i, element := range elements {
			elements[i] = element.Edit(change, path[1:]...)
			changed = changed || elements[i] != element
		}
		if changed {
			return Array(slices.DeleteFunc(elements, func(e JSON) bool { return e == "" })...)
		}
	default:
		object := j.Object()
		value := object.Get(path[0])
		if edited := value.Edit(change, path[1:]...); edited != value {
			return object.With(path[0], edited).JSON()
		}
	}
	return j
}

// Canonical returns the value without space and with its members in order, so
// that two spellings of it compare equal. Numbers keep their digits. A value with
// repeated members or broken Unicode stays as it is, lest it equal a different one.
func (j JSON) Canonical() JSON {
	b, err := jsontext.AppendFormat(nil, j, jsontext.ReorderRawObjects(true))
	if err != nil {
		return j
	}
	return JSON(text(b))
}
