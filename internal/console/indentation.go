package console

import "github.com/go-json-experiment/json/jsontext"

// mostIndentation bounds the spaces that are added to one value. Deep nesting would make it hundreds of times as long.
const mostIndentation = 1 << 20

// indented returns the text as it is if it is no JSON, or would grow too much.
func indented(text string) string {
	depth, spaces, quoted := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
			spaces += 4 * depth // for its first line and its last
		case c == ']' || c == '}':
			depth--
		case c == ',':
			spaces += 2 * depth
		}
		if spaces > mostIndentation {
			return text
		}
	}
	value := jsontext.Value(text)
	if value.Indent(jsontext.WithIndent("  ")) != nil {
		return text
	}
	return string(value)
}
