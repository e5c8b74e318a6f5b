package terminal

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/mail"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const mostFields, mostOptions = 100, 1000

// field is one property of a form.
type field struct {
	name, kind string
	schema     wire.JSON
	required   bool
	options    []option
	// preset is what an empty line stands for.
	preset wire.JSON
}

type option struct {
	value wire.JSON
	title string
}

func (o option) text() string { return cmp.Or(o.value.Text(), string(o.value)) }

func parseFields(schema wire.JSON) ([]field, error) {
	properties, required := schema.Get("properties").Object(), schema.Get("required").Elements()
	if len(properties) > mostFields {
		return nil, fmt.Errorf("the form has more than %d fields", mostFields)
	}
	var fields []field
	for _, p := range properties {
		f := field{name: p.Name, kind: p.Value.Get("type").Text(), schema: p.Value, options: parseOptions(p.Value)}
		f.required = slices.ContainsFunc(required, func(name wire.JSON) bool { return name.Text() == p.Name })
		if f.kind == "array" {
			f.options = parseOptions(p.Value.Get("items"))
		}
		switch {
		case len(f.options) > mostOptions:
			return nil, fmt.Errorf("the field %.100q has more than %d choices", f.name, mostOptions)
		case f.options == nil && !slices.Contains([]string{"string", "number", "integer", "boolean"}, f.kind):
			return nil, fmt.Errorf("the field %.100q must be a string, number, integer, boolean or choice", f.name)
		}
		if preset := p.Value.Get("default"); preset.Given() && f.check(preset) == nil {
			f.preset = preset
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func parseOptions(schema wire.JSON) (options []option) {
	titles := schema.Get("enumNames").Elements()
	for i, value := range schema.Get("enum").Elements() {
		if options = append(options, option{value: value}); i < len(titles) {
			options[i].title = titles[i].Text()
		}
	}
	for _, entry := range cmp.Or(schema.Get("oneOf"), schema.Get("anyOf")).Elements() {
		if value := entry.Get("const"); value != "" {
			options = append(options, option{value, entry.Get("title").Text()})
		}
	}
	return options
}

func (f *field) heading() string {
	text := Printable(cmp.Or(f.schema.Get("title").Text(), f.name))
	if !f.required {
		text += " (optional)"
	}
	if description := f.schema.Get("description").Text(); description != "" {
		text += "\n" + description
	}
	for i, o := range f.options {
		text += fmt.Sprintf("\n  %d) %s", i+1, Printable(cmp.Or(o.title, o.text())))
	}
	return Quoted(text)
}

func (f *field) prompt() string {
	switch {
	case f.preset == "":
		return "  " + f.wanted() + ": "
	case f.required:
		return fmt.Sprintf("  %s [%s]: ", f.wanted(), f.preset)
	}
	return fmt.Sprintf("  %s [%s, or - for none]: ", f.wanted(), f.preset)
}

// formats are the spec's: how to ask for each, and its test.
var formats = map[string]struct {
	wanted string
	holds  func(string) bool
}{
	"email": {"an email address", func(s string) bool { a, err := mail.ParseAddress(s); return err == nil && a.Address == s }},
	"uri": {"a URI, such as https://example.com", func(s string) bool {
		u, err := url.Parse(s)
		return err == nil && u.IsAbs() && !strings.Contains(s, " ")
	}},
	"date":      {"a date, such as 2030-01-31", func(s string) bool { _, err := time.Parse(time.DateOnly, s); return err == nil }},
	"date-time": {"a time, such as 2030-01-31T09:00:00Z", func(s string) bool { _, err := time.Parse(time.RFC3339, s); return err == nil }},
}

func (f *field) wanted() string {
	switch {
	case f.kind == "array":
		return "choices, with commas between" + f.bounds("minItems", "maxItems", "")
	case f.options != nil:
		return "one choice"
	case f.kind == "boolean":
		return "yes or no"
	case f.kind == "integer":
		return "a whole number" + f.bounds("minimum", "maximum", "")
	case f.kind == "number":
		return "a number" + f.bounds("minimum", "maximum", "")
	}
	return cmp.Or(formats[f.schema.Get("format").Text()].wanted, "text") + f.bounds("minLength", "maxLength", " characters")
}

func (f *field) bounds(least, most, unit string) string {
	switch low, high := f.schema.Get(least), f.schema.Get(most); {
	case low.IsNumber() && high.IsNumber():
		return fmt.Sprintf(" (%s to %s%s)", low, high, unit)
	case low.IsNumber():
		return fmt.Sprintf(" (at least %s%s)", low, unit)
	case high.IsNumber():
		return fmt.Sprintf(" (at most %s%s)", high, unit)
	}
	return ""
}

func (f *field) within(n float64, least, most string) bool {
	low, high := f.schema.Get(least), f.schema.Get(most)
	return (!low.IsNumber() || n >= number(low)) && (!high.IsNumber() || n <= number(high))
}

func number(value wire.JSON) float64 {
	n, _ := strconv.ParseFloat(string(value), 64)
	return n
}

// answer returns the value that a line stands for, which is absent for a field that is left out.
func (f *field) answer(text string) (wire.JSON, error) {
	switch text = strings.TrimSpace(text); {
	case text == "" && (f.preset != "" || !f.required):
		return f.preset, nil
	case text == "-" && f.preset != "" && !f.required:
		return "", nil
	case text == "" && f.kind != "array":
		return "", errors.New("this field is required; Ctrl-D cancels the form")
	}
	value := f.parse(text)
	return value, f.check(value)
}

// parse leaves what it cannot read as a string, for check to refuse.
func (f *field) parse(text string) wire.JSON {
	switch word := strings.ToLower(text); {
	case f.kind == "array":
		var values []wire.JSON
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			if value := f.pick(strings.TrimSpace(part)); !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		return wire.Array(values...)
	case f.options != nil:
		return f.pick(text)
	case f.kind == "boolean" && slices.Contains([]string{"y", "yes", "true"}, word):
		return wire.True
	case f.kind == "boolean" && slices.Contains([]string{"n", "no", "false"}, word):
		return "false"
	case f.kind == "integer" || f.kind == "number":
		if value, err := wire.Check(text, 1); err == nil {
			return value
		}
	}
	return wire.Quote(text)
}

// pick reads a choice's number, title or value. The number wins, since it is what the list shows.
func (f *field) pick(text string) wire.JSON {
	if n, err := strconv.Atoi(text); err == nil && n >= 1 && n <= len(f.options) {
		return f.options[n-1].value
	}
	for _, o := range f.options {
		if o.text() == text || text != "" && strings.EqualFold(o.title, text) {
			return o.value
		}
	}
	return wire.Quote(text)
}

func (f *field) check(value wire.JSON) error {
	offered := func(value wire.JSON) bool {
		return slices.ContainsFunc(f.options, func(o option) bool { return o.value.Canonical() == value.Canonical() })
	}
	var ok bool
	switch {
	case f.kind == "array":
		values := value.Elements()
		ok = value.IsArray() && f.within(float64(len(values)), "minItems", "maxItems") &&
			!slices.ContainsFunc(values, func(v wire.JSON) bool { return !offered(v) })
	case f.options != nil:
		ok = offered(value)
	case f.kind == "boolean":
		ok = value == wire.True || value == "false"
	case f.kind == "string":
		format, known := formats[f.schema.Get("format").Text()]
		ok = value.IsString() && (!known || format.holds(value.Text())) &&
			f.within(float64(utf8.RuneCountInString(value.Text())), "minLength", "maxLength")
	default:
		n := number(value)
		ok = value.IsNumber() && !math.IsInf(n, 0) && (f.kind == "number" || n == math.Trunc(n)) && f.within(n, "minimum", "maximum")
	}
	if !ok {
		return errors.New("give " + Printable(f.wanted()))
	}
	return nil
}
