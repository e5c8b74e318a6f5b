package main

import (
	"fmt"
	"slices"
	"strings"
)

// era is one of MCP's two eras, named by its latest revision.
type era string

const (
	legacy era = "2025-11-25"
	modern era = "2026-07-28"
)

// size is how much one Patchbay holds.
type size struct {
	// tools are those of each server, and sessions are idle ones with open streams.
	servers, tools, sessions int
}

// single is the size of a scenario that names none.
var single = size{servers: 1, tools: 1}

func (z size) String() string {
	text := fmt.Sprintf("%d tools on %d servers", z.servers*z.tools, z.servers)
	if z.sessions > 0 {
		text = fmt.Sprintf("%d idle sessions", z.sessions)
	}
	return text
}

// scenario is one kind of load.
type scenario struct {
	name         string
	host, server era
	connections  int
	bulk         bulk
	// stdio puts one shared process behind Patchbay. The other paths stay on HTTP.
	stdio bool
	// guarded gives Patchbay keys, rules and a collector of traces.
	guarded bool
	// list has the hosts ask for the tools instead of calling them.
	list bool
	// start times the process's start, and puts no load on it.
	start bool
	// tenth is the size of a second Patchbay, if that is what the first is compared with.
	size, tenth size
}

var scenarios = []scenario{
	{name: "legacy-legacy", host: legacy, server: legacy, connections: 32},
	{name: "legacy-modern", host: legacy, server: modern, connections: 32},
	{name: "modern-legacy", host: modern, server: legacy, connections: 32},
	{name: "modern-modern", host: modern, server: modern, connections: 32},
	{name: "guarded", host: modern, server: modern, connections: 32, guarded: true},
	{name: "one-connection", host: modern, server: modern, connections: 1},
	{name: "stdio-legacy", host: legacy, server: legacy, connections: 32, stdio: true},
	{name: "stdio-modern", host: modern, server: modern, connections: 32, stdio: true},
	{name: "large", host: modern, server: modern, connections: 8, bulk: textBulk},
	{name: "large-legacy", host: legacy, server: legacy, connections: 8, bulk: textBulk},
	{name: "large-image", host: modern, server: modern, connections: 8, bulk: imageBulk},
	{name: "list-legacy", host: legacy, server: modern, connections: 8, list: true, size: size{servers: 20, tools: 50}},
	{name: "list-modern", host: modern, server: modern, connections: 8, list: true, size: size{servers: 20, tools: 50}},
	{name: "servers", host: modern, server: modern, connections: 32, size: size{servers: 200, tools: 1}, tenth: size{servers: 20, tools: 1}},
	{name: "tools", host: modern, server: modern, connections: 32, size: size{servers: 20, tools: 500}, tenth: size{servers: 20, tools: 50}},
	{name: "sessions", host: legacy, server: legacy, connections: 32, size: size{1, 1, 5000}, tenth: size{1, 1, 500}},
	{name: "start", host: modern, server: legacy, connections: 1, start: true, size: size{servers: 20, tools: 10}},
}

func (s scenario) scales() bool { return s.tenth != size{} }

// paths returns what the scenario measures, given the paths that the user chose.
func (s scenario) paths(chosen []string) []string {
	switch {
	case !s.list && !s.start && !s.scales():
		return slices.DeleteFunc(slices.Clone(pathNames), func(name string) bool { return !slices.Contains(chosen, name) })
	case !slices.Contains(chosen, viaPatchbay):
		return nil
	case s.scales():
		return []string{viaTenth, viaPatchbay}
	case s.list && slices.Contains(chosen, viaReverse):
		return []string{viaPatchbay, fromMemory}
	}
	return []string{viaPatchbay}
}

func scenarioNames() []string {
	names := make([]string, len(scenarios))
	for i, s := range scenarios {
		names[i] = s.name
	}
	return names
}

func (s scenario) String() string {
	transport, load := "HTTP", s.bulk.String()
	if s.stdio {
		transport = "shared stdio"
	}
	switch {
	case s.guarded:
		load += fmt.Sprintf(", with keys, %d rules and sampled traces", len(rules))
	case s.list:
		load = fmt.Sprintf("a list of %s", s.size)
	case s.start:
		load = fmt.Sprintf("the first call, with %s", s.size)
	case s.scales():
		load += fmt.Sprintf(", %s against %s", s.size, s.tenth)
	}
	return fmt.Sprintf("%s: %d × %s host, %s %s server, %s", s.name, s.connections, s.host, s.server, transport, load)
}

// choose reads a flag's comma-separated list of known names.
func choose(flag, list string, known []string) ([]string, error) {
	var chosen []string
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); !slices.Contains(known, name) {
			return nil, fmt.Errorf("%w: -%s has no %q; choose from %s", errUsage, flag, name, strings.Join(known, ", "))
		}
		chosen = append(chosen, name)
	}
	return chosen, nil
}
