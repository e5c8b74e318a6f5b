package openapi

import (
	"mime"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// mediaKind is a family of media types. They are in the order of preference.
type mediaKind int

const (
	jsonMedia mediaKind = iota
	formMedia
	multipartMedia
	textMedia
	binaryMedia
)

func kindOf(contentType string) mediaKind {
	name, _, _ := mime.ParseMediaType(contentType)
	ends := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	switch {
	case ends("/json") || ends("+json"):
		return jsonMedia
	case name == "application/x-www-form-urlencoded":
		return formMedia
	case name == "multipart/form-data":
		return multipartMedia
	case strings.HasPrefix(name, "text/") || slices.ContainsFunc([]string{"/xml", "+xml", "yaml", "ndjson", "/jsonl", "/javascript", "/graphql", "/sql", "/toml"}, ends):
		return textMedia
	}
	return binaryMedia
}

// choose picks among the media types of a body.
func choose(content wire.Object) (best wire.Member, found bool) {
	content = slices.DeleteFunc(content, func(m wire.Member) bool {
		_, _, err := mime.ParseMediaType(m.Name)
		return err != nil || strings.ContainsAny(m.Name, "\r\n")
	})
	if len(content) == 0 {
		return best, false
	}
	rank := func(m wire.Member) int {
		// Other JSON types often have a form that their schema does not show, as JSON Patch does.
		if i := slices.Index([]string{"application/merge-patch+json", "application/json"}, m.Name); i >= 0 {
			return -1 - i
		}
		return int(kindOf(m.Name))
	}
	return slices.MinFunc(content, func(a, b wire.Member) int { return rank(a) - rank(b) }), true
}
