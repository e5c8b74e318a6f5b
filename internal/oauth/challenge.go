package oauth

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const mostScopes = 100

// validScope is RFC 6749's form.
var validScope = regexp.MustCompile(`^[!#-\[\]-~]+$`)

// challenge is what a server's WWW-Authenticate asks for.
type challenge struct {
	metadataURL string
	scopes      []string
	lacksScope  bool
}

func challengeOf(header http.Header) challenge {
	challenges, _ := oauthex.ParseWWWAuthenticate(header.Values("WWW-Authenticate")) // a malformed one asks for nothing
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return challenge{c.Params["resource_metadata"], union(strings.Fields(c.Params["scope"])), c.Params["error"] == "insufficient_scope"}
		}
	}
	return challenge{}
}

// union keeps the order of the scopes, and the first mostScopes of them.
func union(lists ...[]string) (scopes []string) {
	for _, scope := range slices.Concat(lists...) {
		if len(scopes) < mostScopes && !slices.Contains(scopes, scope) && len(scope) <= 256 && validScope.MatchString(scope) {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// excerpt makes another's text fit for an error.
func excerpt(text string) string { return clip(text, 200) }

func clip(text string, longest int) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(wire.Clip(text, longest), ""), func(r rune) bool { return !unicode.IsPrint(r) }), " ")
}
