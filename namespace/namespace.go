// Package namespace maps a server's own names and URIs to the public ones.
//
// Every function is pure, and a public name depends on nothing but its own
// server's namespace and its own spelling. Hosts store these names, so the
// forms are fixed.
//
// Another program can use all of it, say to work out the name that a tool will
// have. It knows nothing of a config's renames, or of which names exist.
package namespace

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	separator  = "__"
	hashLength = 6
	// shortestName is the room that a prefix must leave for the name.
	shortestName = 10
	appScheme    = "ui://"
)

// Namespace is one server's share of the public names. The zero value is no
// namespace: names and URIs pass unchanged.
type Namespace struct {
	prefix, scheme string
	maxLength      int
}

// New returns the namespace called name, whose tool and prompt names have at
// most maxLength characters. maxLength must be at least 24.
func New(name string, maxLength int) Namespace {
	if name == "" {
		return Namespace{}
	}
	// With no separator inside a prefix and no underscore at its end, no
	// server's prefix can be the start of another server's names.
	prefix := strings.Join(strings.FieldsFunc(clean(name), func(r rune) bool { return r == '_' }), "_")
	if len(name) > 1 && name[0] == '_' && name[1] != '_' {
		prefix = "_" + prefix
	}
	return Namespace{
		prefix:    fit(prefix, name, maxLength-len(separator)-shortestName),
		scheme:    scheme(name),
		maxLength: maxLength,
	}
}

// Prefix is what PrefixOf returns for this namespace's names.
func (n Namespace) Prefix() string { return n.prefix }

// Scheme is what SplitURI returns for this namespace's URIs.
func (n Namespace) Scheme() string { return n.scheme }

// Name returns the public name of a tool or prompt.
func (n Namespace) Name(original string) string {
	if n.prefix == "" {
		return original
	}
	return n.prefix + separator + fit(clean(original), original, n.maxLength-len(n.prefix)-len(separator))
}

// URI returns the public form of a URI or URI template.
func (n Namespace) URI(original string) string {
	if n.scheme == "" {
		return original
	}
	if rest, ok := strings.CutPrefix(original, appScheme); ok {
		return appScheme + n.scheme + "+" + rest
	}
	return n.scheme + "+" + original
}

// PrefixOf returns the prefix that a public name would have, or "". The rest
// of the name may have been shortened, so only a table can give the original.
func PrefixOf(public string) string {
	if prefix, _, found := strings.Cut(public, separator); found {
		return prefix
	}
	return ""
}

// SplitURI undoes URI. Many URIs have this form by chance, so the result means
// something only if scheme is that of a namespace in use.
func SplitURI(public string) (scheme, original string) {
	rest, isApp := strings.CutPrefix(public, appScheme)
	scheme, original, found := strings.Cut(rest, "+")
	switch {
	case !found:
		return "", public
	case isApp:
		return scheme, appScheme + original
	}
	return scheme, original
}

func clean(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
}

// fit returns cleaned if it is the original and short enough, and otherwise as much of it as leaves room for a hash.
func fit(cleaned, original string, room int) string {
	if cleaned == original && cleaned != "" && len(cleaned) <= room {
		return cleaned
	}
	kept := cleaned[:min(len(cleaned), max(room-hashLength-1, 0))]
	return strings.TrimPrefix(strings.TrimRight(kept, "_")+"_"+hash(original), "_")
}

func scheme(name string) string {
	cleaned := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '.' {
			return r
		}
		return '-'
	}, strings.ToLower(name))
	if cleaned[0] < 'a' || cleaned[0] > 'z' {
		cleaned = "x" + cleaned
	}
	if cleaned != name {
		cleaned += "-" + hash(name)
	}
	return cleaned
}

func hash(original string) string {
	sum := sha256.Sum256([]byte(original))
	return hex.EncodeToString(sum[:hashLength/2])
}
