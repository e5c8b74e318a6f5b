package config

import (
	"path/filepath"
	"slices"
	"strings"
)

var (
	serverMapNames = []string{"servers", "mcpServers", "mcp_servers", "context_servers"}
	urlNames       = []string{"url", "serverUrl", "httpUrl"}

	// hostLookalikes are hosts' own keys that would pass for a near miss of ours.
	hostLookalikes = []string{"name", "oauth", "auth"}

	// unsupported are hosts' server keys whose loss a user should hear of.
	unsupported = map[string]string{
		"sandboxEnabled":      "the server runs without a sandbox",
		"authProviderType":    "Google's credentials are not used; sign in with patchbay login, or put a token in headers",
		"environment_id":      "the server runs on Patchbay's own machine",
		"http_headers_helper": "the program is not run; put its output in headers",
		"headersHelper":       "the program is not run; put its output in headers",
	}
)

// readHostRootKey takes a top-level key that is not ours. Under some, hosts keep more about their servers.
func (r *reader) readHostRootKey(n *node, fields []field) {
	switch section, rest, _ := strings.Cut(n.key, "."); {
	case slices.ContainsFunc(settings, func(s setting) bool { return s.key == n.key }):
		r.fail(n, "a dot does not make a section here; put %s inside %s", rest, section)
	case n.key == "$schema": // for editors
	case r.strict:
		r.unknown(n, fields)
	case n.key == "mcp" && n.kind == mapping:
		r.readFields(n, []field{
			{"servers", r.addServerMap},
			{"inputs", readElsewhere},
			{"allowed", readElsewhere},
			{"excluded", readElsewhere},
		}, r.unknownInHostFile)
	case n.key == "projects" && r.claudeProject().get("mcpServers") != nil:
		for _, project := range n.children {
			if project != r.claudeProject() && !project.get("mcpServers").empty() {
				r.skip(project)
			}
		}
	case n.key == "agent" && n.get("profiles") != nil:
	case n.key == "inputs", n.key == "allowMCPServers", n.key == "excludeMCPServers":
	default:
		r.unknownInHostFile(n, fields)
	}
}

func (r *reader) addServerMap(n *node) {
	r.serverMaps = append(r.serverMaps, n)
}

// serverNodes lists the servers in the file's order. Those that Claude Code
// keeps for the working folder replace its user-wide ones of the same name.
func (r *reader) serverNodes() []*node {
	var nodes []*node
	slices.SortStableFunc(r.serverMaps, func(a, b *node) int { return a.line - b.line })
	for _, servers := range r.serverMaps {
		if servers.kind == list && servers.empty() {
			continue
		}
		nodes = append(nodes, r.members(servers)...)
	}
	if local := r.claudeProject().get("mcpServers"); local != nil {
		nodes = slices.DeleteFunc(nodes, func(n *node) bool { return local.get(n.key) != nil })
		nodes = append(nodes, r.members(local)...)
	}
	return nodes
}

// claudeProject is the part of ~/.claude.json for the working folder or the nearest folder above it.
func (r *reader) claudeProject() *node {
	projects := r.root.get("projects")
	for folder := r.workingDir; projects != nil; folder = filepath.Dir(folder) {
		for _, key := range []string{folder, filepath.ToSlash(folder)} {
			if project := projects.get(key); project != nil {
				return project
			}
		}
		if folder == filepath.Dir(folder) {
			break
		}
	}
	return nil
}

// isGemini reports whether the file is Gemini CLI's, in which $NAME is a variable too.
func (r *reader) isGemini() bool {
	return filepath.Base(r.config.Path) == "settings.json" && r.root.get("mcpServers") != nil
}

// excludedByHost applies the lists of server names that Gemini CLI and Claude Code keep.
func (r *reader) excludedByHost(name string) bool {
	holds := func(names *node) bool {
		return names != nil && slices.ContainsFunc(names.children, func(n *node) bool { return n.is(name) })
	}
	for _, allowed := range []*node{r.root.get("mcp", "allowed"), r.root.get("allowMCPServers")} {
		if !allowed.empty() && !holds(allowed) {
			return true
		}
	}
	return holds(r.root.get("mcp", "excluded")) || holds(r.root.get("excludeMCPServers")) ||
		holds(r.claudeProject().get("disabledMcpServers"))
}

// leftToHost passes over a server that only its host can reach, so that the rest of the file still loads.
func (r *reader) leftToHost(n *node) bool {
	address := n.get("url")
	switch {
	case r.strict:
		return false
	case n.parent.key == "context_servers" && n.get("command") == nil && address == nil &&
		(n.get("settings") != nil || n.get("source").is("extension")):
		r.warn(n, "left out, since a Zed extension provides it; give it a command or url to use it here")
	case address != nil && (strings.HasPrefix(address.text, "unix:") || strings.HasPrefix(address.text, "pipe:")):
		r.warn(n, "left out, since Patchbay does not connect to sockets or named pipes; give it an http URL")
	default:
		return false
	}
	return true
}

// flatten lifts Zed's command object and Cline's transport object into the server.
func (r *reader) flatten(server *node) {
	var children []*node
	for _, child := range server.children {
		if child.kind != mapping || child.key != "command" && child.key != "transport" {
			children = append(children, child)
			continue
		}
		for _, inner := range child.children {
			if child.key == "command" && inner.key == "path" {
				inner.key = "command"
			}
			children = append(children, inner)
		}
	}
	server.children = children
}

// hostFields are the hosts' spellings of a server's settings.
func (e *entry) hostFields() []field {
	return []field{
		{"serverUrl", e.readURL},
		{"transport", e.readType},
		{"transportType", e.readType},
		{"httpUrl", func(n *node) {
			// In Gemini CLI it wins over url, and means Streamable HTTP.
			if !n.is("") {
				delete(e.given, "url")
				e.readURL(n)
				e.server.Type, e.given["type"] = "http", n
			}
		}},
		{"includeTools", func(n *node) {
			e.readAllow(n)
			for i, name := range e.server.Tools.Allow {
				e.server.Tools.Allow[i], _, _ = strings.Cut(name, "(") // Gemini CLI takes name(args) for name.
			}
		}},
		{"excludeTools", e.readDeny},
		{"enabled_tools", e.readAllow},
		{"disabled_tools", e.readDeny},
		{"disabledTools", e.readDeny},
		{"http_headers", e.forURL(e.readHeaders)},
		{"env_http_headers", e.forURL(e.readHeaderVariables)},
		{"bearer_token_env_var", e.forURL(e.readTokenVariable)},
		{"auth", e.forURL(func(n *node) {
			if e.strict {
				e.fail(n, `unknown key; did you mean "oauth"?`)
			} else {
				e.readOAuth(n)
			}
		})},
		{"scopes", e.forURL(func(n *node) {
			if e.strict {
				e.fail(n, "unknown key; put it inside oauth")
			} else {
				e.readScopes(n)
			}
		})},
		{"env_vars", e.forProcess(e.readPassedVariables)},
		{"tool_timeout_sec", func(n *node) {
			seconds := *n
			seconds.text += "s"
			e.duration(&seconds, &e.server.Timeout)
		}},
	}
}

// applyZedProfile takes the tool switches of the agent profile that Zed starts with.
func (e *entry) applyZedProfile() {
	name := "write"
	if chosen := e.root.get("agent", "default_profile"); chosen != nil {
		name = chosen.text
	}
	profile := e.root.get("agent", "profiles", name)
	if profile == nil || e.node.parent.key != "context_servers" {
		return
	}
	on := []string{}
	if tools := profile.get("context_servers", e.server.Name, "tools"); tools != nil {
		for _, tool := range tools.children {
			if tool.is("true") {
				on = append(on, tool.key)
			} else {
				e.server.Tools.Deny = append(e.server.Tools.Deny, tool.key)
			}
		}
	}
	if all := profile.get("enable_all_context_servers"); all.is("false") && e.server.Tools.Allow == nil {
		e.server.Tools.Allow = on
		if len(on) == 0 {
			e.warn(e.node, "offers no tools, since %s switches none of them on; switch some on", profile.path())
		}
	}
}
