package config

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

func TestPluginsAreReadWithPathsFromTheConfigsFolder(t *testing.T) {
	isolate(t)
	c := loadText(t, "a.yaml", `
plugins:
  - {name: dlp, command: ./dlp, sha256: `+strings.Repeat("AB", 32)+`}
  - {name: siem, command: siem, args: [-v], env: {PORT: 514}, cwd: sub, timeout: 1s, start_timeout: 1m, fail_open: true, servers: [a], hooks: [audit]}
servers: {a: {command: x}}
`)
	folder := filepath.Dir(absolute(t, c.Path))
	expect.Alike(t, "plugins", c.Plugins, []Plugin{
		{Name: "dlp", Command: filepath.Join(folder, "dlp"), Cwd: folder, SHA256: strings.Repeat("ab", 32), Timeout: 5 * time.Second, StartTimeout: 10 * time.Second},
		{
			Name: "siem", Command: "siem", Args: []string{"-v"}, Env: map[string]string{"PORT": "514"}, Cwd: filepath.Join(folder, "sub"),
			Timeout: time.Second, StartTimeout: time.Minute, FailOpen: true, Servers: []string{"a"}, Hooks: []string{"audit"},
		},
	})
	expect.Alike(t, "sinks", c.PluginSinks(), []string{"plugin-siem"})
}

func TestMistakesInPluginsAreNamed(t *testing.T) {
	isolate(t)
	for text, want := range map[string]string{
		"{dlp: {command: x}}":        "plugins: expected a list",
		"[dlp]":                      "needs name and command",
		"[{name: a}]":                "needs name and command",
		"[{command: x}]":             "needs name and command",
		"[{name: ../a, command: x}]": "plugins[0].name: not valid",
		"[{name: a, command: x}, {name: A, command: y}]": "another plugin has the name",
		"[{name: a, command: [x, y]}]":                   "put its arguments in args",
		"[{name: a, command: x, sha256: abc}]":           "64 hex digits",
		"[{name: a, command: x, sha256: }]":              "sha256 has no value",
		"[{name: a, command: x, failopen: true}]":        `did you mean "fail_open"?`,
		"[{name: a, command: x, hooks: [results]}]":      `did you mean "result"?`,
		"[{name: a, command: x, hooks: []}]":             "the list is empty",
		"[{name: a, command: x, servers: []}]":           "the list is empty",
		"[{name: a, command: x, servers: [b]}]":          `there is no server "b"`,
		"[{name: a, command: x, timeout: 0s}]":           "above zero",
	} {
		expect.Says(t, refusal(t, "a.yaml", "servers: {a: {command: x}}\nplugins: "+text), want)
	}
}

func TestAHostsOwnPluginsAreSkipped(t *testing.T) {
	isolate(t)
	const server = "[mcp_servers.a]\ncommand = 'x'\n"
	expect.Alike(t, "plugins", loadText(t, "a.toml", server+"[plugins.'mail@market']\nenabled = true\n").Plugins, nil)
	expect.Says(t, refusal(t, "a.toml", server+"[plugins.dlp]\ncommand = 'x'\n"), "expected a list")
}
