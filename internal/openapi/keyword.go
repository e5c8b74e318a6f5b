package openapi

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/dlclark/regexp2/v2"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const longestDescription, longestExample = 2000, 200

// annotations are the keywords that refuse no value.
var annotations = []string{"title", "description", "default", "examples", "deprecated"}

var jsonTypes = []string{"array", "boolean", "integer", "null", "number", "object", "string"}

// plainKeywords converts the keywords that hold no schema. One that JSON Schema
// lacks, or whose value is of the wrong form, is dropped: the API still has its own checks.
func (c *converter) plainKeywords(in wire.Object, at place) wire.Object {
	out := wire.Object{}
	if types := typesOf(in); len(types) == 1 {
		out = out.With("type", wire.Quote(types[0]))
	} else if len(types) > 1 {
		out = out.With("type", wire.Strings(types))
	}
	prose := at.level <= c.described
	for _, m := range in {
		value, keep := m.Value, false
		switch m.Name {
		case "title", "description":
			keep, value = prose && value.Text() != "", wire.Quote(wire.Clip(value.Text(), longestDescription))
		case "example":
			m.Name, value, keep = "examples", wire.Array(value), prose && len(value) <= longestExample
		case "examples":
			keep = prose && value.IsArray() && len(value) <= longestExample
		case "default":
			keep = len(value) <= longestDescription
		case "const":
			keep = true
		case "enum":
			keep = len(value.Elements()) > 0 && (prose && c.levels > 0 || len(value) <= longestDescription)
		case "format", "contentEncoding", "contentMediaType":
			keep = value.IsString()
		case "pattern":
			keep = value.IsString() && c.compiles(value.Text())
		case "deprecated", "uniqueItems":
			keep = value == wire.True
		case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
			_, err := strconv.ParseFloat(string(value), 64)
			keep = err == nil
		case "multipleOf":
			n, err := strconv.ParseFloat(string(value), 64)
			keep = err == nil && n > 0
		case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
			n, whole := value.Int()
			keep = whole && n >= 0
		}
		if keep {
			out = out.With(m.Name, value)
		}
	}
	// In 3.0 these are flags on the bound.
	for _, pair := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if in.Get(pair[0]) == wire.True {
			out = out.With(pair[0], out.Get(pair[1])).Without(pair[1])
		}
	}
	if isFile(in) {
		out = out.With("type", `"string"`).Without("format").With("contentEncoding", `"base64"`)
	}
	return out
}

// isFile reports whether a schema stands for raw bytes, which an argument gives in base64.
func isFile(schema wire.Object) bool {
	return schema.Get("format").Text() == "binary" || schema.Get("type").Text() == "file" ||
		schema.Get("contentMediaType") != "" && schema.Get("contentEncoding") == "" && kindOf(schema.Get("contentMediaType").Text()) == binaryMedia
}

func typesOf(schema wire.Object) (types []string) {
	given := schema.Get("type")
	names := append(texts(given), given.Text())
	// In YAML, the null of [string, null] needs quotes that are often left out.
	if slices.Contains(given.Elements(), wire.Null) && !slices.Contains(names, "null") {
		names = append(names, "null")
	}
	for _, name := range names {
		// The constant, so that nothing holds on to the document.
		if i := slices.Index(jsonTypes, name); i >= 0 {
			types = append(types, jsonTypes[i])
		}
	}
	return types
}

// texts returns the strings of an array, each once.
func texts(array wire.JSON) (all []string) {
	seen := map[string]bool{}
	for _, element := range array.Elements() {
		if text := element.Text(); element.IsString() && !seen[text] {
			seen[text], all = true, append(all, text)
		}
	}
	return all
}

// distinct keeps the first member of each name.
func distinct(object wire.Object) wire.Object {
	seen := map[string]bool{}
	return slices.DeleteFunc(object, func(m wire.Member) bool {
		repeated := seen[m.Name]
		seen[m.Name] = true
		return repeated
	})
}

func (d *document) compiles(pattern string) bool {
	valid, known := d.patterns[pattern]
	if !known {
		_, err := regexp2.Compile(pattern, regexp2.ECMAScript)
		if err != nil {
			_, err = regexp.Compile(pattern)
		}
		valid = err == nil
		d.patterns[pattern] = valid
	}
	return valid
}
