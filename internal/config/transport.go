package config

import (
	"net/textproto"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// transports maps each spelling of type, folded, to ours.
var transports = map[string]string{
	"stdio": "stdio", "local": "stdio",
	"http": "http", "streamablehttp": "http",
	"sse": "sse",
	"ws":  "ws", "websocket": "ws",
}

func (e *entry) hasCommand() bool {
	return !e.node.get("command").empty()
}

func (e *entry) hasURL() bool {
	return slices.ContainsFunc(urlNames, func(name string) bool { return !e.node.get(name).empty() })
}

// forProcess and forURL wrap the readers of keys that would do nothing on the other kind of server.
func (e *entry) forProcess(read func(*node)) func(*node) {
	return e.unless(e.hasURL() && !e.hasCommand(), "command", read)
}

func (e *entry) forURL(read func(*node)) func(*node) {
	return e.unless(e.hasCommand() && !e.hasURL(), "url", read)
}

func (e *entry) unless(misplaced bool, needs string, read func(*node)) func(*node) {
	return func(n *node) {
		switch {
		case !misplaced:
			read(n)
		case n.empty():
		case e.strict:
			e.fail(n, "applies only to a server with a %s; remove it", needs)
		default:
			e.skip(n)
		}
	}
}

func (e *entry) readCommand(n *node) {
	if n.kind == list {
		e.fail(n, "expected the program alone; put its arguments in args")
	} else if !n.is("") {
		command, _ := e.word(n)
		e.server.Command = withHome(command)
	}
}

func (e *entry) readArgs(n *node) {
	// Hosts that fill in no variables pass ${NAME} on, and programs such as
	// mcp-remote and sh then take it from the server's env.
	var leave map[string]string
	if !e.strict {
		leave = e.server.Env
	}
	for _, item := range e.items(n) {
		arg, _ := e.textLeaving(item, leave)
		e.server.Args = append(e.server.Args, arg)
	}
}

func (e *entry) readEnv(n *node) {
	for _, member := range e.members(n) {
		switch {
		case member.key == "" || strings.ContainsAny(member.key, "=\x00") ||
			member.kind == null && strings.Contains(member.key, ":"):
			e.fail(unnamed(member), "a name is empty or joined to its value; write NAME: value")
		case member.kind == null && !e.strict:
			delete(e.server.Env, member.key) // as in VS Code
		default:
			value, _ := e.text(member)
			e.setEnv(member.key, value)
		}
	}
}

// unnamed stands for a member whose key may hold a secret: it has its line, and its parent's path.
func unnamed(member *node) *node {
	return &node{parent: member.parent.parent, key: member.parent.key, line: member.line}
}

func (e *entry) setEnv(name, value string) {
	if e.server.Env == nil {
		e.server.Env = map[string]string{}
	}
	e.server.Env[name] = value
}

func (e *entry) readURL(n *node) {
	if n.is("") || !e.once("url", n) {
		return
	}
	word, ok := e.word(n)
	if !ok {
		return
	}
	if e.found != nil && strings.Contains(word, laterOpen) {
		e.server.URL = word
		return
	}
	u, err := url.Parse(word)
	if err != nil || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) || u.Hostname() == "" ||
		u.Port() != "" && !validPort(u.Port()) {
		e.fail(n, "not valid; write a full http, https, ws or wss URL, such as https://example.com/mcp")
		return
	}
	e.server.URL = u.Scheme + word[len(u.Scheme):]
}

func (e *entry) readType(n *node) {
	word, ok := e.word(n)
	if !ok {
		return
	}
	switch transport := transports[fold(word)]; {
	case transport == "":
		e.failChoice(n, word, []string{"stdio", "http", "sse", "ws"})
	case transport != e.server.Type && e.once("type", n):
		e.server.Type = transport
	}
}

func (e *entry) readHeaders(n *node) {
	for _, member := range e.members(n) {
		if !e.validHeader(member) {
			continue
		}
		if value, ok := e.text(member); ok {
			e.setHeader(member, member.key, value)
		}
	}
}

func (e *entry) validHeader(member *node) bool {
	valid := httpguts.ValidHeaderFieldName(member.key)
	if !valid {
		e.fail(unnamed(member), "a name holds a space, a colon or the like; write Name: value")
	}
	return valid
}

func (e *entry) setHeader(n *node, name, value string) {
	if strings.ContainsFunc(value, func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }) {
		e.fail(n, "the value holds a line break or another control character; put it on one line")
		return
	}
	if !e.once("header "+textproto.CanonicalMIMEHeaderKey(name), n) {
		return
	}
	if e.server.Headers == nil {
		e.server.Headers = map[string]string{}
	}
	e.server.Headers[name] = strings.TrimSpace(value)
}

// checkTransport holds command, url and type to one story, and sets the type where they tell it.
func (e *entry) checkTransport() {
	s := &e.server
	webSocket := strings.HasPrefix(s.URL, "ws")
	switch {
	case s.Command == "" && s.URL == "":
		e.fail(e.node, "a server needs command or url, or openapi; add one of them")
	case s.Command != "" && s.URL != "":
		e.fail(e.node, "has both command and url; keep one of them")
	case s.Type != "" && (s.Type == "stdio") != (s.Command != ""):
		e.fail(e.given["type"], "a command is stdio, and a url is http, sse or ws; correct the type or remove it")
	case s.Command != "":
		s.Type = "stdio"
	case webSocket && s.Type != "" && s.Type != "ws":
		e.fail(e.given["type"], "the url is a WebSocket's; correct the type or remove it")
	case webSocket:
		s.Type = "ws"
	case s.Type == "ws" && strings.HasPrefix(s.URL, "http"):
		s.URL = "ws" + strings.TrimPrefix(s.URL, "http")
	}
}
