package config

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

var protocols = append([]string{"auto"}, slices.Sorted(slices.Values(wire.Revisions))...)

// NewServer returns a server with every default, as for a proxy that is not
// Shared. The caller sets Command or URL.
func NewServer(name string) Server {
	return Server{
		Name:         name,
		Namespace:    name,
		Isolation:    "auto",
		MaxProcesses: 32,
		IdleTimeout:  30 * time.Minute,
		Timeout:      5 * time.Minute,
		Roots:        Roots{Host: true},
	}
}

func (r *reader) readServers() {
	names, namespaces := map[string]*node{}, map[string]*node{}
	for _, n := range r.serverNodes() {
		if earlier := names[n.key]; earlier != nil {
			r.fail(n, "already given on line %d; remove or rename one of the two", earlier.line)
			continue
		}
		names[n.key] = n
		server, ok := r.readServer(n)
		if !ok {
			continue
		}
		if earlier := namespaces[server.Namespace]; earlier != nil && server.Namespace != "" {
			r.fail(n, "has the same namespace as %s on line %d; give one of them another", earlier.path(), earlier.line)
		}
		namespaces[server.Namespace] = n
		r.config.Servers = append(r.config.Servers, server)
	}
	if len(r.config.Servers) == 0 && r.config.Path != "" {
		r.warn(&node{}, "no server is enabled; add one under the key servers")
	}
}

// entry is a server that is being read.
type entry struct {
	*reader
	node   *node
	server Server
	// given holds the node behind each setting that has several spellings.
	given map[string]*node
}

// readServer returns false for a server that is left out.
func (r *reader) readServer(n *node) (Server, bool) {
	if n.kind != mapping {
		r.fail(n, "a server needs command or url, or openapi; write its settings indented below its name")
		return Server{}, false
	}
	// A server that is off may use variables that are not set.
	if !r.enabled(n) && r.found == nil || r.leftToHost(n) {
		return Server{}, false
	}
	if strings.TrimSpace(n.key) == "" || strings.ContainsFunc(n.key, unicode.IsControl) {
		r.fail(n, "the name is empty or holds a control character; rename the server")
	}
	mistakes, warnings := len(r.mistakes), len(r.config.Warnings)
	r.flatten(n)
	r.refuseEmptyLists(n, "groups")
	e := &entry{reader: r, node: n, server: NewServer(n.key), given: map[string]*node{}}
	r.readFields(n, e.restrictToKind(append(e.fields(), e.hostFields()...)), r.unknownInHostFile)
	if r.isSelf(e.server) {
		// Its other mistakes, such as an unset key for Patchbay itself, do not matter.
		r.mistakes, r.config.Warnings = r.mistakes[:mistakes], r.config.Warnings[:warnings]
		r.warn(n, "left out, since it is Patchbay itself")
		if r.found != nil {
			r.found.Self = true
		}
		return Server{}, false
	}
	if len(r.mistakes) == mistakes && e.server.IsAPI() {
		e.checkAPI()
	} else if len(r.mistakes) == mistakes {
		e.checkTransport()
	}
	e.applyZedProfile()
	if e.server.Command != "" {
		if n.get("roots") == nil && r.config.Shared() {
			e.server.Roots = Roots{}
		}
		e.server.Cwd = cmp.Or(e.server.Cwd, r.cwd)
	}
	return e.server, true
}

func (r *reader) enabled(n *node) bool {
	enabled, disabled := true, false
	if value := n.get("enabled"); value != nil {
		r.boolean(value, &enabled)
	}
	if value := n.get("disabled"); value != nil {
		r.boolean(value, &disabled)
	}
	return enabled && !disabled && !r.excludedByHost(n.key)
}

// fields are read in this order, so env wins over env_file, and args can see both.
func (e *entry) fields() []field {
	s := &e.server
	return []field{
		{"command", e.readCommand},
		{"env_file", e.forProcess(e.readEnvFile)},
		{"envFile", e.forProcess(e.readEnvFile)},
		{"env", e.forProcess(e.personally(e.readEnv))},
		{"args", e.forProcess(e.readArgs)},
		{"cwd", e.forProcess(func(n *node) {
			if !n.is("") {
				e.path(n, &s.Cwd)
			}
		})},
		{"url", e.readURL},
		{"openapi", e.readOpenAPI},
		{"base_url", e.readBaseURL},
		{"type", e.readType},
		{"headers", e.forURL(e.personally(e.readHeaders))},
		{"ca_file", e.forURL(func(n *node) { e.authorities(n, &s.CA) })},
		{"oauth", e.forURL(e.readOAuth)},
		{"groups", func(n *node) { s.Groups = e.words(n) }},
		{"namespace", func(n *node) {
			namespace, ok := e.text(n)
			if strings.ContainsFunc(namespace, unicode.IsControl) {
				e.fail(n, "the namespace holds a control character; remove it")
			} else if ok {
				s.Namespace = strings.TrimSpace(namespace)
			}
		}},
		{"protocol", func(n *node) {
			if e.choice(n, &s.Protocol, protocols...); s.Protocol == "auto" {
				s.Protocol = ""
			}
		}},
		{"isolation", func(n *node) { e.choice(n, &s.Isolation, "auto", "session", "user", "shared") }},
		{"max_processes", e.forProcess(func(n *node) { e.integer(n, &s.MaxProcesses, 1, math.MaxInt32) })},
		{"idle_timeout", func(n *node) { e.duration(n, &s.IdleTimeout) }},
		{"timeout", func(n *node) { e.duration(n, &s.Timeout) }},
		{"required", func(n *node) { e.boolean(n, &s.Required) }},
		{"validate_arguments", func(n *node) { e.boolean(n, &s.ValidateArguments) }},
		{"roots", e.readRoots},
		{"shared_url_elicitation", func(n *node) { e.boolean(n, &s.SharedURLElicitation) }},
		{"tools", e.readTools},
		{"enabled", readElsewhere},
		{"disabled", readElsewhere},
	}
}

func readElsewhere(*node) {}

// once refuses a second spelling of one setting.
func (e *entry) once(setting string, n *node) bool {
	if earlier := e.given[setting]; earlier != nil {
		e.fail(n, "sets the same thing as %s on line %d; keep one of the two", earlier.key, earlier.line)
		return false
	}
	e.given[setting] = n
	return true
}

func (e *entry) readRoots(n *node) {
	if n.kind == scalar {
		word, ok := e.word(n)
		if word = strings.ToLower(word); ok && word != "host" && word != "none" {
			e.fail(n, "not valid; write host, none, or a list of folders such as [/srv/share]")
		}
		e.server.Roots = Roots{Host: word == "host"}
		return
	}
	e.server.Roots = Roots{}
	for _, folder := range e.words(n) {
		e.server.Roots.Folders = append(e.server.Roots.Folders, resolve(e.base, folder))
	}
}

func (e *entry) readTools(n *node) {
	if n.kind == list {
		e.readAllow(n)
		return
	}
	e.refuseEmptyLists(n, "allow")
	e.readFields(n, e.toolFields(), func(n *node, fields []field) {
		if n.kind == mapping && !e.strict {
			e.skip(n) // Codex keeps a table of approval settings for each tool here.
			return
		}
		e.unknown(n, fields)
	})
}

func (e *entry) toolFields() []field {
	return []field{{"allow", e.readAllow}, {"deny", e.readDeny}, {"rename", e.readRename}, {"describe", e.readDescribe}}
}

func (e *entry) readAllow(n *node) {
	if e.once("allow", n) {
		e.server.Tools.Allow = e.words(n)
	}
}

func (e *entry) readDeny(n *node) {
	e.server.Tools.Deny = append(e.server.Tools.Deny, e.words(n)...)
}
