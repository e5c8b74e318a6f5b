package config

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// minSecretLength keeps values such as 80 and true from being masked wherever they appear.
const minSecretLength = 6

var (
	// reference matches $${, ${…} with one more ${…} inside at most, an unclosed ${, and $NAME.
	reference = regexp.MustCompile(`\$\$\{|\$\{(?:\$\{[^{}]*\}|[^{}])*\}|\$\{|\$[A-Za-z_]\w*`)
	// environmentForm matches what is inside ${NAME}, ${env:NAME} and ${NAME:-default}.
	environmentForm = regexp.MustCompile(`(?s)^(?:env:)?([A-Za-z_][\w.()-]*)(:-(.*))?$`)
	wholeShellForm  = regexp.MustCompile(`^(?:Bearer )?\$([A-Z_][A-Z0-9_]*)$`)
	notInName       = regexp.MustCompile(`[^A-Z0-9]`)

	// publicVariables describe the machine, so their values are no secrets.
	publicVariables = []string{
		"APPDATA", "HOME", "LANG", "LOCALAPPDATA", "LOGNAME", "PATH", "PWD", "SHELL", "TEMP", "TMP", "TMPDIR",
		"USER", "USERNAME", "USERPROFILE",
	}
)

// expand fills in a scalar's variables. What a variable holds is never expanded again.
func (r *reader) expand(n *node, leave map[string]string) (string, bool) {
	if !strings.Contains(n.text, "$") {
		return n.text, true
	}
	before := len(r.mistakes)
	text := r.substitute(n, n.text, leave)
	if parts := wholeShellForm.FindStringSubmatch(n.text); parts != nil && text == n.text {
		if r.isGemini() {
			r.warn(n, "variable %s is not set, so the value stays as written; set it", parts[1])
		} else if _, set := os.LookupEnv(parts[1]); set {
			r.warn(n, "the value stays as written; for the variable, write ${%s}", parts[1])
		}
	}
	if len(r.mistakes) > before {
		return "", false
	}
	return text, true
}

func (r *reader) substitute(n *node, text string, leave map[string]string) string {
	size := 0
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if size > maxFileSize {
			return ""
		}
		value := r.dereference(n, match, leave)
		if size += len(value); size > maxFileSize {
			r.fail(n, "the value is larger than %d MiB once its variables are filled in; use fewer", maxFileSize>>20)
		}
		return value
	})
}

func (r *reader) dereference(n *node, match string, leave map[string]string) string {
	if r.found != nil {
		if value, ok := r.postpone(n, match, leave); ok {
			return value
		}
	}
	switch {
	case match == "$${":
		return "${"
	case !strings.HasPrefix(match, "${"):
		if r.isGemini() {
			if value, set := r.lookup(match[1:]); set {
				return value
			}
		}
		return match
	}
	inside := strings.TrimSuffix(match[2:], "}")
	if value, ok := r.predefined(inside); ok {
		return value
	}
	if field, ok := strings.CutPrefix(inside, "user."); ok {
		return r.userValue(n, field)
	}
	if parts := environmentForm.FindStringSubmatch(inside); parts != nil {
		value, set := r.lookup(parts[1])
		_, left := leave[inside]
		switch {
		case value == "" && parts[2] != "":
			return r.substitute(n, parts[3], nil)
		case !set && left:
			return match
		case !set:
			r.fail(n, "variable %s is not set; set it, or give a default as in ${%[1]s:-value}", parts[1])
		}
		return value
	}
	switch scheme, rest, _ := strings.Cut(inside, ":"); {
	case scheme == "file":
		return r.fileValue(n, resolve(r.base, r.substitute(n, rest, nil)))
	case scheme == "input":
		return r.inputValue(n, rest)
	case scheme == "command", scheme == "config", scheme == "workspaceFolder":
		r.fail(n, "only the editor can fill in ${%s:…}; write the value, or use ${NAME}", scheme)
	case r.strict:
		r.fail(n, "malformed variable; write ${NAME}, ${NAME:-default} or ${file:PATH}, or $${ for a plain ${")
	}
	// In a host's file, anything else is meant for a shell, as ${1} is.
	return match
}

// predefined gives the variables that editors and hosts provide.
func (r *reader) predefined(name string) (string, bool) {
	switch name {
	case "workspaceFolder", "workspaceRoot":
		return cmp.Or(r.cwd, r.workingDir), true
	case "workspaceFolderBasename":
		return filepath.Base(cmp.Or(r.cwd, r.workingDir)), true
	case "pathSeparator", "/":
		return string(filepath.Separator), true
	case "userHome":
		home, err := os.UserHomeDir()
		return home, err == nil
	}
	return "", false
}

// lookup reads an environment variable and notes its value as a secret.
func (r *reader) lookup(name string) (string, bool) {
	value, set := os.LookupEnv(name)
	if r.found != nil && set {
		return later(name), true
	}
	if !slices.Contains(publicVariables, name) {
		r.secret(value)
	}
	return value, set
}

func (r *reader) secret(value string) {
	if value = strings.TrimSpace(value); len(value) >= minSecretLength {
		r.config.Secrets = append(r.config.Secrets, value)
	}
}

// masked hides what variables put into a path, for a message.
func (r *reader) masked(path string) string {
	for _, secret := range r.config.Secrets {
		path = strings.ReplaceAll(path, secret, "${…}")
	}
	return path
}

func (r *reader) fileValue(n *node, path string) string {
	text, err := r.readText(path)
	if err != nil {
		r.fail(n, "%s: %v", r.masked(path), err)
		return ""
	}
	value := strings.TrimRight(string(text), "\r\n")
	r.secret(value)
	return value
}

// inputValue stands in for VS Code's prompt with a variable, or else the input's default.
func (r *reader) inputValue(n *node, id string) string {
	name := inputVariable(id)
	if value, set := r.lookup(name); set {
		return value
	}
	if fallback := r.input(id).get("default"); fallback != nil {
		return fallback.text
	}
	r.fail(n, "Patchbay cannot prompt for ${input:%s}; set the variable %s", id, name)
	return ""
}

func inputVariable(id string) string {
	return "PATCHBAY_INPUT_" + notInName.ReplaceAllString(strings.ToUpper(id), "_")
}

// input returns the declaration of one of VS Code's inputs, or nil.
func (r *reader) input(id string) *node {
	for _, inputs := range []*node{r.root.get("inputs"), r.root.get("mcp", "inputs")} {
		if inputs == nil {
			continue
		}
		for _, input := range inputs.children {
			if input.get("id").is(id) {
				return input
			}
		}
	}
	return nil
}
