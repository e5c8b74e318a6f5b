package config

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// HostFile is a host's file, and what its text does not tell.
type HostFile struct {
	Path string
	// UserWide is set if the host keeps it for all projects.
	UserWide bool
	// Verbatim is set if the host fills in no variables, so that a ${ is likely plain text.
	Verbatim bool
	// Timeout gives a bare number the host's unit. It is nil if that is unknown.
	Timeout func(float64) time.Duration
	// Own is where Patchbay itself is reached.
	Own Endpoint
}

// Found is one entry of a host's file. Its values are as a YAML config would
// have them: Patchbay's variables are not filled in, and a plain ${ is $${.
type Found struct {
	Server
	EnvFile string
	// Folder is where the host would start it, if it has no Cwd. It is empty for the open project, whichever that is.
	Folder string
	// Off is set if the host has it switched off, Self if it is Patchbay, and Unusable if Notes say why it cannot be had.
	Off, Self, Unusable bool
	// Inputs holds VS Code's prompt for each variable that stands for an input with no default.
	Inputs map[string]string
	// Skipped are the keys that were not taken, and Notes the warnings. Neither quotes a value.
	Skipped, Notes []string

	verbatim bool
}

// Survey lists every server in a host's file, with those that are off and
// those of all Claude Code's projects. A mistake in one does not touch the rest.
func Survey(file HostFile) ([]Found, error) {
	r, err := newReader(Options{File: file.Path})
	if err != nil {
		return nil, err
	}
	if r.strict {
		return nil, errors.New(printable(r.config.Path) + ": no host keeps its servers in YAML; give such a file to --config")
	}
	r.config.Listen, r.config.PublicURL = cmp.Or(file.Own.Listen, r.config.Listen), file.Own.PublicURL
	if file.UserWide {
		r.cwd = ""
	}
	var found []Found
	read := func(servers *node) {
		if servers.empty() {
			return
		}
		if servers.kind != mapping {
			r.fail(servers, "expected servers by name; write them as in {name: {…}}")
			return
		}
		for _, n := range servers.children {
			found = append(found, r.surveyServer(n, file))
		}
	}
	for _, name := range serverMapNames {
		read(r.root.get(name))
	}
	read(r.root.get("mcp", "servers"))
	if projects := r.root.get("projects"); projects != nil {
		for _, project := range projects.children {
			folder := filepath.FromSlash(project.key)
			r.workingDir, r.base, r.cwd = folder, folder, folder
			read(project.get("mcpServers"))
		}
	}
	return found, r.err()
}

// carried are the keys of Patchbay's own that a Found has. Hosts have none of the others.
var carried = []string{
	"command", "env_file", "envFile", "env", "args", "cwd", "url", "type", "headers", "oauth", "timeout", "required", "tools", "enabled", "disabled",
}

func (r reader) surveyServer(n *node, file HostFile) Found {
	f := Found{Folder: r.cwd, Inputs: map[string]string{}, verbatim: file.Verbatim}
	r.found, r.mistakes, r.config.Warnings, r.config.Skipped = &f, nil, nil, nil
	if n.parent.key == "context_servers" && n.kind == mapping && n.get("timeout") == nil && n.get("command", "timeout") == nil {
		if shared := r.root.get("context_server_timeout"); shared != nil {
			n.add("timeout", &node{kind: scalar, text: shared.text, line: shared.line})
		}
	}
	for _, timeout := range []*node{n.get("timeout"), n.get("command", "timeout")} {
		if timeout != nil && file.Timeout != nil {
			if number, err := strconv.ParseFloat(timeout.text, 64); err == nil && file.Timeout(number) > 0 {
				timeout.text = file.Timeout(number).String()
			}
		}
	}
	server, ok := r.readServer(n)
	f.Server, f.Off = server, !r.enabled(n)
	f.Name, f.Unusable = n.key, !ok || len(r.mistakes) > 0 || server.IsAPI()
	f.Self = f.Self || n.key == "patchbay" && IsLocalEndpoint(f.URL)
	if !f.Unusable && n.get("cwd").empty() {
		f.Cwd = ""
	}
	if timeout := n.get("timeout"); n.get("tool_timeout_sec") == nil && (timeout == nil || strings.Trim(timeout.text, "0123456789.") == "") {
		f.Timeout = 0
	}
	own := fieldNames((&entry{reader: &r, node: n}).fields())
	for _, child := range n.children {
		if slices.Contains(own, child.key) && !slices.Contains(carried, child.key) {
			r.skip(child)
		} else if child.empty() || child.is("false") {
			r.config.Skipped = slices.DeleteFunc(r.config.Skipped, func(path string) bool { return path == child.path() })
		}
	}
	for _, key := range []string{"rename", "describe"} {
		if child := n.get("tools", key); child != nil {
			r.skip(child)
		}
	}
	for _, path := range r.config.Skipped {
		f.Skipped = append(f.Skipped, strings.TrimPrefix(path, n.path()+"."))
	}
	f.Notes = r.config.Warnings
	for _, m := range r.mistakes {
		f.Notes = append(f.Notes, m.text)
	}
	f.Notes = slices.Compact(f.Notes)
	f.EachValue(func(_, _, value string) string { return written.Replace(value) })
	return f
}

// EachValue replaces each value that may hold a variable. The name is a variable's or a header's, or the argument before.
func (f *Found) EachValue(replace func(key, name, value string) string) {
	o := &f.OAuth
	for _, single := range []struct {
		key   string
		value *string
	}{
		{"command", &f.Command}, {"url", &f.URL}, {"cwd", &f.Cwd}, {"cwd", &f.Folder}, {"env_file", &f.EnvFile},
		{"client_id", &o.ClientID}, {"client_secret", &o.ClientSecret},
	} {
		*single.value = replace(single.key, "", *single.value)
	}
	var before string
	for i, arg := range f.Args {
		f.Args[i], before = replace("args", before, arg), arg
	}
	for _, name := range slices.Sorted(maps.Keys(f.Env)) {
		f.Env[name] = replace("env", name, f.Env[name])
	}
	for _, name := range slices.Sorted(maps.Keys(f.Headers)) {
		f.Headers[name] = replace("headers", name, f.Headers[name])
	}
	for _, list := range [][]string{f.Tools.Allow, f.Tools.Deny, o.Scopes} {
		for i := range list {
			list[i] = replace("names", "", list[i])
		}
	}
}
