package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// server is a real MCP server that lists its tools without contacting anything.
type server struct {
	name, module, version, script string
	args                          []string
	env                           map[string]string
}

// servers gives those that have such a setting the URL of a sink in place of their service's.
func servers(sink, folder string) []server {
	const dummy = "unused"
	return []server{
		{"files", "@modelcontextprotocol/server-filesystem", "2026.8.31", "dist/index.js", []string{folder}, nil},
		{"memory", "@modelcontextprotocol/server-memory", "2026.8.31", "dist/index.js", nil, nil},
		{"github", "@modelcontextprotocol/server-github", "2025.4.8", "dist/index.js", nil, nil},
		{"slack", "@modelcontextprotocol/server-slack", "2025.4.25", "dist/index.js", nil, map[string]string{"SLACK_BOT_TOKEN": dummy, "SLACK_TEAM_ID": dummy}},
		{"maps", "@modelcontextprotocol/server-google-maps", "0.6.2", "dist/index.js", nil, map[string]string{"GOOGLE_MAPS_API_KEY": dummy}},
		{"playwright", "@playwright/mcp", "0.0.83", "cli.js", nil, nil},
		{"notion", "@notionhq/notion-mcp-server", "2.5.2", "bin/cli.mjs", nil, map[string]string{"BASE_URL": sink}},
		{"hubspot", "@hubspot/mcp-server", "0.4.0", "dist/index.js", nil, map[string]string{"PRIVATE_APP_ACCESS_TOKEN": dummy, "BASE_URL_OVERRIDE": sink}},
		{"bitwarden", "@bitwarden/mcp-server", "2026.7.0", "dist/index.js", nil, map[string]string{"BW_API_BASE_URL": sink, "BW_IDENTITY_URL": sink}},
		{"launchdarkly", "@launchdarkly/mcp-server", "0.6.2", "bin/mcp-server.js", []string{"start", "--api-key", dummy, "--server-url", sink}, nil},
		// Its docs feature is left out, since that fetches a schema in order to describe its tool.
		{"supabase", "@supabase/mcp-server-supabase", "0.13.0", "dist/cli.js", []string{
			"--access-token", dummy, "--api-url", sink, "--content-api-url", sink,
			"--features", "account,database,debugging,development,functions,branching,storage",
		}, nil},
		// No tuning query is about the rest, so that they show how the ranking does on servers that it was not fitted to.
		{"shortcut", "@shortcut/mcp", "0.25.0", "dist/index.js", nil, map[string]string{"SHORTCUT_API_TOKEN": dummy}},
		{"circleci", "@circleci/mcp-server-circleci", "0.20.0", "dist/index.js", nil, map[string]string{"DISABLE_TELEMETRY": "true", "CIRCLECI_TOKEN": dummy, "CIRCLECI_BASE_URL": sink}},
		{"pinecone", "@pinecone-database/mcp", "0.3.0", "dist/index.js", nil, map[string]string{"PINECONE_API_KEY": dummy, "PINECONE_CONTROLLER_HOST": sink}},
	}
}

// install returns the node_modules folder that holds the servers, in the user's cache folder.
func install(ctx context.Context, all []server) (string, error) {
	var packages []string
	for _, s := range all {
		packages = append(packages, s.module+"@"+s.version)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, "patchbay-ci", fmt.Sprintf("recall-%.6x", sha256.Sum256([]byte(strings.Join(packages, " ")))))
	modules, done := filepath.Join(folder, "node_modules"), filepath.Join(folder, "installed")
	if _, err := os.Stat(done); err == nil {
		return modules, nil
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	fmt.Fprintln(os.Stderr, "Installing the servers in", folder)
	npm := exec.CommandContext(ctx, "npm", slices.Concat([]string{"install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"}, packages)...)
	if output, err := npm.CombinedOutput(); err != nil {
		return "", fmt.Errorf("npm, which must be on PATH with Node 20 or later, did not install the servers: %w\n%s", err, output)
	}
	return modules, os.WriteFile(done, nil, 0o644)
}

func writeConfig(path, modules string, all []server) error {
	type entry struct {
		Command string            `json:"command"`
		Args    []string          `json:"args"`
		Env     map[string]string `json:"env"`
	}
	config := struct {
		Servers  map[string]entry           `json:"servers"`
		Profiles map[string]map[string]bool `json:"profiles"`
	}{map[string]entry{}, map[string]map[string]bool{"lean": {"search": true}}}
	for _, s := range all {
		env := map[string]string{"DO_NOT_TRACK": "1", "HOME": filepath.Dir(path)}
		for name, value := range s.env {
			env[name] = value
		}
		config.Servers[s.name] = entry{"node", append([]string{filepath.Join(modules, s.module, s.script)}, s.args...), env}
	}
	content, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
