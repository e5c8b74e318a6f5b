package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

// isolate gives the test an empty home and working folder, and no PATCHBAY_* variables. It returns the home.
func isolate(t testing.TB) string {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PATCHBAY_") {
			t.Setenv(name, "") // restores it afterwards
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("AppData", filepath.Join(home, "AppData", "Roaming"))
	t.Setenv("LOCALAPPDATA", filepath.Join(home, "AppData", "Local"))
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("XDG_DATA_HOME", "")
	t.Chdir(t.TempDir())
	return home
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, path string) *Config {
	t.Helper()
	config, err := Load(Options{File: path})
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func loadText(t *testing.T, name, text string) *Config {
	t.Helper()
	return load(t, write(t, filepath.Join(t.TempDir(), name), text))
}

func names(config *Config) []string {
	var names []string
	for _, server := range config.Servers {
		names = append(names, server.Name)
	}
	return names
}

func TestThreeFormatsGiveTheSameServers(t *testing.T) {
	isolate(t)
	t.Setenv("TOKEN", "from-env")
	folder := t.TempDir()
	zulu, api := NewServer("Zulu"), NewServer("api.example.com")
	zulu.Type, zulu.Command, zulu.Args, zulu.Cwd = "stdio", "node", []string{"é.js", "1.10"}, folder
	zulu.Env = map[string]string{"Api_Key": "from-env", "api_key": "true", "a.b": "80"}
	api.URL, api.Namespace, api.Tools = "https://example.com/mcp", "", ToolFilter{Allow: []string{}, Deny: []string{"x*"}}
	for name, text := range map[string]string{
		"a.yaml": `
servers:
  Zulu:
    command: node
    args: [é.js, 1.10]
    env: {Api_Key: "${TOKEN}", api_key: true, a.b: 80}
  api.example.com:
    url: https://example.com/mcp
    namespace: ""
    tools: {allow: [], deny: [x*]}
`,
		"a.JSON": `{ // ours
  "servers": {
    "Zulu": {"command": "node", "args": ["\u00e9.js", 1.10], "env": {"Api_Key": "${env:TOKEN}", "api_key": true, "a.b": 80}},
    /* remote */ "api.example.com": {"url": "https://example.com/mcp", "namespace": "", "tools": {"allow": [], "deny": ["x*"]},},
  },
} // the end`,
		"a.toml": `
[servers.Zulu]
command = "node"
args = ['é.js', 1.10]
[servers."api.example.com"]
url = "https://example.com/mcp"
namespace = ""
tools = {allow = [], deny = ["x*"]}
[servers.Zulu.env]
Api_Key = "${TOKEN:-other}"
api_key = true
"a.b" = 8_0
`,
	} {
		utf16 := "\xff\xfe"
		for _, c := range text {
			utf16 += string([]byte{byte(c), byte(c >> 8)})
		}
		for saved, text := range map[string]string{
			"plainly": text, "with a BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "as UTF-16": utf16,
		} {
			config := load(t, write(t, filepath.Join(folder, name), text))
			expect.Alike(t, name+" saved "+saved, config.Servers, []Server{zulu, api})
			expect.Alike(t, "secrets", config.Secrets, []string{"from-env"})
		}
	}
}
