package config

import (
	"maps"
	"regexp"
	"slices"
)

// The readers here are for what decides who sees which servers and tools.

var profileName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// refuseEmptyLists keeps a list whose last item was commented out from admitting everything.
func (r *reader) refuseEmptyLists(n *node, keys ...string) {
	for _, child := range n.children {
		if child.kind == null && slices.Contains(keys, child.key) {
			r.fail(child, "the list is missing; write [] for none, or remove the key for all")
		}
	}
}

func (r *reader) readProfiles(n *node) {
	// Codex keeps settings of its own under this key.
	if r.root.get("mcp_servers") != nil && !r.strict && !slices.ContainsFunc(n.children, func(p *node) bool { return p.get("servers") != nil }) {
		r.skip(n)
		return
	}
	r.config.Profiles = map[string]Profile{}
	for _, member := range r.members(n) {
		if !profileName.MatchString(member.key) {
			r.fail(member, "a profile's name is part of a URL; use letters, digits, dots, - and _")
		}
		var p Profile
		r.refuseEmptyLists(member, "servers", "groups")
		r.readFields(member, []field{
			{"servers", func(n *node) { p.Servers = r.words(n) }},
			{"groups", func(n *node) { p.Groups = r.words(n) }},
			{"search", func(n *node) { r.boolean(n, &p.Search) }},
			{"tools", func(n *node) {
				r.refuseEmptyLists(n, "allow")
				r.readFields(n, []field{
					{"allow", func(n *node) { p.Tools.Allow = r.words(n) }},
					{"deny", func(n *node) { p.Tools.Deny = r.words(n) }},
				}, r.unknown)
			}},
		}, r.unknown)
		r.config.Profiles[member.key] = p
	}
}

func (e *entry) readRename(n *node) {
	e.server.Rename = map[string]string{}
	taken := map[string]string{}
	for _, member := range e.members(n) {
		name, ok := e.word(member)
		if other := taken[name]; ok && other != "" {
			e.fail(member, "gives the same name as %s does; choose another", other)
		}
		e.server.Rename[member.key], taken[name] = name, member.key
	}
}

func (e *entry) readDescribe(n *node) {
	e.server.Describe = map[string]string{}
	for _, member := range e.members(n) {
		e.server.Describe[member.key], _ = e.text(member)
	}
}

// checkViews holds the names in keys and profiles against what the file defines.
func (r *reader) checkViews() {
	c := r.config
	// A server that is switched off may stay in a profile.
	var servers []string
	for _, list := range r.serverMaps {
		for _, n := range list.children {
			servers = append(servers, n.key)
			if groups := n.get("groups"); groups != nil && !c.Auth.On() {
				r.warn(groups, "without auth nobody is in a group, so no host of serve sees this server; add auth.keys or auth.oidc")
			}
		}
	}
	r.checkLinking()
	for _, name := range slices.Sorted(maps.Keys(c.Profiles)) {
		for _, server := range c.Profiles[name].Servers {
			if !slices.Contains(servers, server) {
				r.fail(r.root.get("profiles", name, "servers"), "there is no server %q; use the names under servers", server)
			}
		}
	}
	for _, key := range c.Auth.Keys {
		if _, known := c.Profiles[key.Profile]; key.Profile != "" && !known {
			r.fail(r.source("auth.keys"), "a key of %s has the profile %q, which is not under profiles; add it there", key.User, key.Profile)
		}
	}
}
