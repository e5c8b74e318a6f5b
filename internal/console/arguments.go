package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	argumentPrefix, nullPrefix = "arg.", "null."
	// A schema with more properties than mostFields has the rest given as JSON.
	mostFields = 200
	// mostHops bounds the references and wrappers that are followed, since they may go round.
	mostHops = 16
	// Each property may refer to the same large part of a schema, so a form has bounds on the bytes that it reads and that it offers as choices.
	mostRead, mostOffered = 64 << 20, 64 << 10
)

// argumentField is the control for one property of a tool's input.
type argumentField struct {
	Name, Description string
	// Control is text, long, number, choice or json, and Type what the schema calls the value.
	Control, Type      string
	Required, Nullable bool
	// Default is JSON.
	Default string
	Choices []argumentChoice

	// Value and Null are what was entered, and Mistake what is wrong with it.
	Value, Mistake string
	Null           bool
}

// argumentChoice has JSON as its Value.
type argumentChoice struct{ Value, Label string }

// schemaReader counts the bytes that one form has taken.
type schemaReader struct {
	root          wire.JSON
	read, offered int
}

// argumentFields puts the required first. What a schema says beyond its properties is left to the call's own check.
func argumentFields(root wire.JSON) []argumentField {
	reader := &schemaReader{root: root}
	schema, _ := reader.plain(root)
	var required, optional []argumentField
	properties, needed := schema.Get("properties").Object(), map[string]bool{}
	for _, name := range schema.Get("required").Elements() {
		needed[name.Text()] = true
	}
	for _, property := range properties[:min(len(properties), mostFields)] {
		field := reader.field(property)
		if field.Required = needed[field.Name]; field.Required {
			required = append(required, field)
		} else {
			optional = append(optional, field)
		}
	}
	return append(required, optional...)
}

// plain follows local references, and unwraps a combination of one schema with nothing or with null.
func (s *schemaReader) plain(schema wire.JSON) (plain wire.Object, nullable bool) {
	plain = schema.Object()
	for range mostHops {
		keyword, inner := "$ref", s.referent(plain.Get("$ref").Text())
		for _, combiner := range []string{"anyOf", "oneOf", "allOf"} {
			s.read += len(plain.Get(combiner))
			all := plain.Get(combiner).Elements()
			others := slices.DeleteFunc(slices.Clone(all), func(branch wire.JSON) bool { return branch.Get("type").Text() == "null" })
			if nullable = nullable || len(others) < len(all); inner == "" && len(others) == 1 {
				keyword, inner = combiner, others[0]
			}
		}
		if s.read += len(inner); !inner.IsObject() || s.read > mostRead {
			break
		}
		plain = append(inner.Object(), plain.Without(keyword)...) // of two members, the last counts
	}
	if types := plain.Get("type").Elements(); types != nil {
		others := slices.DeleteFunc(slices.Clone(types), func(name wire.JSON) bool { return name.Text() == "null" })
		if nullable = nullable || len(others) < len(types); len(others) == 1 {
			plain = plain.With("type", others[0])
		}
	}
	return plain, nullable
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// referent returns nothing for a reference that leaves the schema, which is never fetched.
func (s *schemaReader) referent(reference string) wire.JSON {
	pointer, err := url.PathUnescape(reference)
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		return ""
	}
	root := s.root
	for _, step := range strings.Split(pointer, "/")[1:] {
		if s.read += len(root); root == "" || s.read > mostRead {
			return ""
		}
		elements := root.Elements()
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(elements) {
			root = elements[i]
		} else {
			root = root.Get(pointerEscapes.Replace(step))
		}
	}
	return root
}

// proseName is for strings that often have lines, which few schemas say.
var proseName = regexp.MustCompile(`(?i)(body|content|text|message|description|comment|notes?|prompt|code|script|sql|markdown|html|diff|patch)$`)

func (s *schemaReader) field(property wire.Member) argumentField {
	schema, nullable := s.plain(property.Value)
	f := argumentField{
		Name: property.Name, Description: cmp.Or(schema.Get("description").Text(), schema.Get("title").Text()),
		Type: schema.Get("type").Text(), Nullable: nullable, Default: string(schema.Get("default")),
	}
	if size := len(schema.Get("enum")) + len(schema.Get("const")) + len(schema.Get("oneOf")) + len(schema.Get("anyOf")); s.offered+size <= mostOffered {
		if f.Choices = choicesOf(schema); f.Choices != nil {
			s.offered += size
		}
	}
	longest, _ := schema.Get("maxLength").Int()
	switch {
	case f.Choices != nil:
		f.Control = "choice"
	case f.Type == "number" || f.Type == "integer":
		f.Control = "number"
	case f.Type != "string":
		f.Control = "json"
	case longest > 200 || longest == 0 && proseName.MatchString(f.Name) || schema.Get("contentMediaType").Given() || strings.Contains(f.Default, `\n`):
		f.Control = "long"
	default:
		f.Control = "text"
	}
	if format := schema.Get("format").Text(); format != "" {
		f.Type += ", " + format
	}
	return f
}

func choicesOf(schema wire.Object) (choices []argumentChoice) {
	add := func(value wire.JSON, title string) {
		// A browser would change the line ends within a value.
		value = wire.JSON(strings.NewReplacer("\r", "", "\n", "").Replace(string(value)))
		choices = append(choices, argumentChoice{string(value), cmp.Or(title, value.Text(), string(value))})
	}
	values := schema.Get("enum").Elements()
	if only := schema.Get("const"); only != "" {
		values = []wire.JSON{only}
	} else if values == nil && schema.Get("type").Text() == "boolean" {
		values = []wire.JSON{"true", "false"}
	}
	for _, value := range values {
		add(value, "")
	}
	if choices != nil {
		return choices
	}
	for _, branch := range cmp.Or(schema.Get("oneOf"), schema.Get("anyOf")).Elements() {
		if value := branch.Get("const"); value != "" {
			add(value, branch.Get("title").Text())
		} else if branch.Get("type").Text() != "null" {
			return nil
		}
	}
	return choices
}

var asSent = strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n")

// readArguments puts what was entered into the fields, and makes the arguments of it or of the form's raw JSON.
// Values stay text throughout, so a number keeps all its digits.
func readArguments(fields []argumentField, form url.Values, depth int) (wire.JSON, error) {
	if form.Has("arguments") {
		arguments, err := wire.CheckArguments(form.Get("arguments"), depth)
		if err != nil {
			return "", fmt.Errorf("the arguments must be one JSON object, but %w", err)
		}
		return arguments, nil
	}
	var arguments wire.Object
	var mistakes []string
	for i := range fields {
		f := &fields[i]
		// Browsers send each line end as CRLF, in names too.
		name := asSent.Replace(f.Name)
		f.Value, f.Null = strings.ReplaceAll(form.Get(argumentPrefix+name), "\r\n", "\n"), form.Has(nullPrefix+name)
		if value, mistake := f.read(depth); mistake != "" {
			f.Mistake, mistakes = mistake, append(mistakes, fmt.Sprintf("%q %s", f.Name, mistake))
		} else if value != "" {
			arguments = append(arguments, wire.Field(f.Name, value))
		}
	}
	if mistakes != nil {
		return "", errors.New(strings.Join(mistakes, "; "))
	}
	return cmp.Or(arguments.Filled(), wire.Empty), nil
}

// read returns no value for a field that is left out.
func (f *argumentField) read(depth int) (value wire.JSON, mistake string) {
	isText := f.Control == "text" || f.Control == "long"
	blank := f.Value == "" || !isText && strings.TrimSpace(f.Value) == ""
	switch {
	case f.Null && !blank:
		return "", "has both a value and null; clear one"
	case f.Null:
		return wire.Null, ""
	case blank && f.Required:
		return "", "is required"
	case blank:
		return "", ""
	case isText:
		return wire.Quote(f.Value), ""
	}
	value, err := wire.Check(f.Value, depth)
	if f.Control == "number" && (err != nil || !value.IsNumber()) {
		return "", "must be a number, such as 12 or -0.5"
	} else if wire.Code(err) == wire.ParseError {
		return "", `must be JSON, such as ["a", 1], {"a": 1} or "text"`
	} else if err != nil {
		return "", "nests deeper than limits.depth"
	}
	return value, ""
}
