package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// route is a method and a path's template, split at its slashes.
type route struct {
	method   string
	segments []string
}

func routeOf(method, path string) route {
	if end := strings.IndexAny(path, "?#"); end >= 0 {
		path = path[:end]
	}
	return route{method, strings.Split(strings.TrimPrefix(path, "/"), "/")}
}

// cutVariable splits a segment around its first {name}.
func cutVariable(segment string) (before, name, after string, found bool) {
	before, rest, _ := strings.Cut(segment, "{")
	if name, after, found = strings.Cut(rest, "}"); !found {
		return segment, "", "", false
	}
	return before, name, after, true
}

func (r route) variables() (names []string) {
	for _, segment := range r.segments {
		for _, name, rest, found := cutVariable(segment); found; _, name, rest, found = cutVariable(rest) {
			names = append(names, name)
		}
	}
	return names
}

// fill takes values that are escaped.
func (r route) fill(values map[string]string, others []route) (string, error) {
	filled := make([]string, len(r.segments))
	for i, rest := range r.segments {
		for rest != "" {
			before, name, after, _ := cutVariable(rest)
			filled[i], rest = filled[i]+escapeLiteral(before)+values[name], after
		}
		if climbs(filled[i]) {
			return "", errors.New("they would put . or .. in the path")
		}
	}
	// Otherwise /items/{id} would be a way to /items/all, past a filter or a rule for that tool.
	// Many servers ignore a slash at the end.
	parts := strings.Split(strings.TrimSuffix(decoded(strings.Join(filled, "/")), "/"), "/")
	for _, other := range others {
		if other.takes(r, parts) {
			return "", fmt.Errorf("they make the path of another operation, %s /%s", other.method, strings.Join(other.segments, "/"))
		}
	}
	return "/" + strings.Join(filled, "/"), nil
}

// takes reports whether a server would give r the decoded path that was filled in for meant, since r spells out more of it.
func (r route) takes(meant route, parts []string) bool {
	if last := len(r.segments) - 1; last > 0 && r.segments[last] == "" {
		r.segments = r.segments[:last]
	}
	if r.method != meant.method || len(r.segments) != len(parts) {
		return false
	}
	for i, segment := range r.segments {
		prefix, suffix, open := fixedEnds(segment)
		rest, starts := strings.CutPrefix(strings.ToLower(parts[i]), strings.ToLower(decoded(prefix)))
		if !starts || !open && rest != "" || !strings.HasSuffix(rest, strings.ToLower(decoded(suffix))) {
			return false
		}
	}
	return slices.CompareFunc(r.segments, meant.segments, func(a, b string) int { return cmp.Compare(spelled(a), spelled(b)) }) > 0
}

// fixedEnds gives what a segment has before and after its variables, as in {id}:cancel.
func fixedEnds(segment string) (prefix, suffix string, open bool) {
	prefix, _, suffix, open = cutVariable(segment)
	return prefix, suffix[strings.LastIndexByte(suffix, '}')+1:], open
}

// spelled ranks a segment by how much of it is fixed.
func spelled(segment string) int {
	if prefix, suffix, open := fixedEnds(segment); open {
		return len(prefix) + len(suffix)
	}
	return math.MaxInt
}

// decoded is a text as the most eager server would read it, since some decode more than once.
func decoded(text string) string {
	for range 4 {
		var b strings.Builder
		for i := 0; i < len(text); i++ {
			if text[i] == '%' && i+3 <= len(text) {
				if plain, err := url.PathUnescape(text[i : i+3]); err == nil {
					b.WriteString(plain)
					i += 2
					continue
				}
			}
			b.WriteByte(text[i])
		}
		if b.Len() == len(text) {
			break
		}
		text = b.String()
	}
	return strings.ReplaceAll(norm.NFKC.String(text), `\`, "/")
}

// climbs reports whether a segment could be read as holding . or .., as Java's servers read "..;".
func climbs(segment string) bool {
	return slices.ContainsFunc(strings.Split(decoded(segment), "/"), func(part string) bool {
		part, _, _ = strings.Cut(part, ";")
		part = strings.TrimSpace(part)
		return part == "." || part == ".."
	})
}

// checkSegment takes a path parameter that is escaped. Many servers route by the decoded path, so escaping a slash is not enough.
func checkSegment(escaped string, slashes bool) error {
	text := decoded(escaped)
	switch {
	case strings.TrimSpace(text) == "" || strings.HasPrefix(text, "/") || strings.Contains(text, "//"):
		return errors.New("it is part of the path, and cannot be empty, or have an empty part")
	case strings.Contains(text, "/") && !slashes:
		return errors.New("it is one part of the path, and cannot hold a slash")
	case strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("it is part of the path, and cannot hold a control character")
	}
	return nil
}

// escape leaves only what has no meaning anywhere in a URL.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// escapeLiteral is for the document's own part of a URL, which may be escaped already.
func escapeLiteral(text string) string {
	_, malformed := url.PathUnescape(text)
	var b strings.Builder
	for _, r := range text {
		if strings.ContainsRune("!$&'()*+,;=:@", r) || r == '%' && malformed == nil {
			b.WriteRune(r)
		} else {
			b.WriteString(escape(string(r)))
		}
	}
	return b.String()
}
