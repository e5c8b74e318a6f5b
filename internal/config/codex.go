package config

import (
	"net/textproto"
	"regexp"
	"strings"
)

// Codex has no ${…}; three of its keys name variables instead.

var conventionalName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

// readTokenVariable reads bearer_token_env_var.
func (e *entry) readTokenVariable(n *node) {
	name, ok := e.word(n)
	if !ok {
		return
	}
	switch token, _ := e.lookup(name); {
	case token != "":
		e.replaceHeader(n, "Authorization", "Bearer "+token)
	case conventionalName.MatchString(name) && e.found != nil:
		e.replaceHeader(n, "Authorization", "Bearer "+later(name))
	case conventionalName.MatchString(name):
		e.fail(n, "variable %s is not set; set it to the server's token", name)
	default:
		// People paste the token itself here.
		e.fail(n, "no variable of this name is set; put the token in a variable, and give the variable's name")
	}
}

// readHeaderVariables reads env_http_headers. As in Codex, an unset variable means no header.
func (e *entry) readHeaderVariables(n *node) {
	for _, member := range e.members(n) {
		if !e.validHeader(member) {
			continue
		}
		name, ok := e.word(member)
		if !ok {
			continue
		}
		if value, _ := e.lookup(name); strings.TrimSpace(value) != "" {
			e.replaceHeader(member, member.key, value)
		} else {
			e.warn(member, "its variable is not set, so the header is not sent; set it if the server needs it")
		}
	}
}

// replaceHeader lets a header from a variable win over a written one.
func (e *entry) replaceHeader(n *node, name, value string) {
	for written := range e.server.Headers {
		if strings.EqualFold(written, name) {
			delete(e.server.Headers, written)
		}
	}
	delete(e.given, "header "+textproto.CanonicalMIMEHeaderKey(name))
	e.setHeader(n, name, value)
}

// readPassedVariables reads env_vars, the variables to hand on if they are set. The server's env wins.
func (e *entry) readPassedVariables(n *node) {
	for _, item := range e.items(n) {
		if named := item.get("name"); named != nil {
			item = named
		}
		name, ok := e.word(item)
		if _, written := e.server.Env[name]; !ok || written {
			continue
		}
		if value, set := e.lookup(name); set {
			e.setEnv(name, value)
		} else if e.found != nil {
			e.warn(item, "left out, since its variable is not set; add it to env if the server needs it")
		}
	}
}
