package config

import (
	"os"
	"strings"
)

// In a survey, what can be filled in only when the proxy runs stays in a value between these marks.
const laterOpen, laterClose = "\U000F0002", "\U000F0003"

var written = strings.NewReplacer("${", "$${", laterOpen, "${", laterClose, "}", userOpen, "${user.", userClose, "}")

func later(inside string) string { return laterOpen + inside + laterClose }

// postpone is dereference for a survey. It returns false for what is filled in or refused as usual.
func (r *reader) postpone(n *node, match string, leave map[string]string) (string, bool) {
	if match == "$${" {
		return match, r.found.verbatim
	}
	inside, braced := strings.CutPrefix(strings.TrimSuffix(match, "}"), "${")
	if !braced {
		return later(match[1:]), r.isGemini() && wholeShellForm.MatchString(n.text)
	}
	if _, ok := r.predefined(inside); ok {
		return "", false
	}
	if strings.HasPrefix(inside, "user.") {
		return match, r.found.verbatim
	}
	parts := environmentForm.FindStringSubmatch(inside)
	if parts == nil && r.found.verbatim {
		return match, true
	}
	if parts != nil {
		value, left := leave[inside]
		asText := left && !strings.Contains(value, laterOpen) || r.found.verbatim && n.text != match && n.text != "Bearer "+match
		if _, set := os.LookupEnv(parts[1]); asText && !set {
			return match, true
		} else if parts[2] == "" {
			return later(parts[1]), true
		}
		return later(parts[1] + ":-" + r.substitute(n, parts[3], nil)), true
	}
	switch scheme, rest, _ := strings.Cut(inside, ":"); scheme {
	case "file":
		return later("file:" + r.absolute(r.base, r.substitute(n, rest, nil))), true
	case "input":
		name, input := inputVariable(rest), r.input(rest)
		fallback := input.get("default")
		if masked := input.get("password"); masked != nil && masked.text == "true" {
			fallback = nil // it is asked for, so that it goes to a private file
		}
		if !fallback.empty() && strings.ContainsAny(fallback.text, "{}") {
			return fallback.text, true
		} else if fallback != nil {
			return later(name + ":-" + fallback.text), true
		}
		if r.found.Inputs[name] = rest; input.get("description") != nil {
			r.found.Inputs[name] = input.get("description").text
		}
		return later(name), true
	}
	return "", false
}

// absolute is resolve, but leaves a path that starts with a postponed variable.
func (r *reader) absolute(base, path string) string {
	if r.found != nil && strings.HasPrefix(path, laterOpen) {
		return path
	}
	return resolve(base, path)
}
