package config

import (
	"regexp"
	"strings"
)

var (
	// assignment matches NAME=value at the start of the text, through the end of its last line.
	assignment = regexp.MustCompile(`^(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=` +
		`(?:[ \t]*(?:"((?:[^"\\]|\\(?s:.))*)"|'([^']*)')[ \t]*(?:#.*)?|([ \t]*(?:[^"'\s].*)?))(?:\n|$)`)
	trailingComment = regexp.MustCompile(`[ \t]#.*`)
	escapes         = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`)
	lineBreaks      = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	secretName      = regexp.MustCompile(`(?i)(key|token|secret|password)$`)
)

// readEnvFile reads NAME=value lines. Unlike gotenv it leaves a $ in a value
// alone, and its messages give a line's number instead of its text.
func (e *entry) readEnvFile(n *node) {
	var path string
	if e.path(n, &path); path == "" {
		return
	}
	if e.found != nil {
		e.found.EnvFile = path
		return
	}
	text, err := e.readText(path)
	if err != nil {
		e.fail(n, "%s: %v", e.masked(path), err)
		return
	}
	whole := lineBreaks.Replace(string(text))
	for rest := strings.TrimSpace(whole); rest != ""; rest = strings.TrimSpace(rest) {
		if rest[0] == '#' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		parts := assignment.FindStringSubmatch(rest)
		if parts == nil {
			line := strings.Count(whole[:strings.LastIndex(whole, rest)], "\n") + 1
			e.fail(n, "%s:%d: not valid; write NAME=value, and close any quote", e.masked(path), line)
			return
		}
		value := escapes.Replace(parts[2]) + parts[3] + strings.TrimSpace(trailingComment.ReplaceAllString(parts[4], ""))
		if secretName.MatchString(parts[1]) {
			e.secret(value)
		}
		e.setEnv(parts[1], value)
		rest = rest[len(parts[0]):]
	}
}
