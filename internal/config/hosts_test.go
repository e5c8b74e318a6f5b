package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestHostsFilesLoadUnchanged(t *testing.T) {
	samples, err := filepath.Abs("testdata/hosts")
	if err != nil {
		t.Fatal(err)
	}
	home := isolate(t)
	project := filepath.Join(t.TempDir(), "shop")
	write(t, filepath.Join(project, ".env"), "KEY=loses\nMODE=fast\nDROPPED=1\n")
	write(t, filepath.Join(project, "token.txt"), "from-file\r\n")
	t.Setenv("TOKEN", "s3cret")
	t.Setenv("REGION", "us")
	t.Setenv("PATCHBAY_INPUT_API_KEY", "typed")

	type pairs = map[string]string
	local := func(name string, change func(*Server)) Server {
		s := NewServer(name)
		s.Type, s.Command, s.Cwd = "stdio", "node", project
		change(&s)
		return s
	}
	remote := func(name, transport string, headers pairs) Server {
		s := NewServer(name)
		s.Type, s.URL, s.Headers = transport, "https://example.com/mcp", headers
		return s
	}
	bearer := pairs{"Authorization": "Bearer s3cret"}
	cursorRemote := remote("remote", "", nil)
	cursorRemote.OAuth.ClientID = "abc"
	zedRemote := remote("remote", "", nil)
	zedRemote.Tools.Allow = []string{}

	for _, host := range []struct {
		sample, place     string
		servers           []Server
		skipped, warnings []string
	}{
		{
			"claude_desktop_config.json", "claude_desktop_config.json",
			[]Server{local("local", func(s *Server) {
				s.Command, s.Args = "npx", []string{"mcp-remote", "https://example.com/mcp", "--header", "Authorization:${AUTH_HEADER}"}
				s.Env = pairs{"AUTH_HEADER": "Bearer pa$TOKEN", "PORT": "8080"}
			})},
			[]string{"globalShortcut", "preferences"},
			[]string{":10: mcpServers.patchbay: left out"},
		},
		{
			"claude_code.json", ".mcp.json",
			[]Server{
				local("local", func(s *Server) { s.Args, s.Env = []string{"index.js"}, pairs{"KEY": "s3cret"} }),
				remote("remote", "http", bearer),
			},
			[]string{"mcpServers.remote.oauth"}, // its header wins
			nil,
		},
		{
			"cursor.json", ".cursor/mcp.json",
			[]Server{
				local("local", func(s *Server) {
					s.Command, s.Args = filepath.Join(home, "server"), []string{filepath.Join(project, "src"), "shop"}
					s.Env = pairs{"KEY": "s3cret"}
				}),
				cursorRemote,
			},
			nil, nil,
		},
		{
			"vscode.json", ".vscode/mcp.json",
			[]Server{
				local("local", func(s *Server) { s.Args, s.Env = []string{"eu"}, pairs{"KEY": "typed", "MODE": "fast"} }),
				remote("remote", "sse", nil),
			},
			[]string{"servers.local.dev", "servers.local.sandboxEnabled", "servers.remote.gallery", "servers.remote.version"},
			[]string{"without a sandbox", "servers.socket: left out"},
		},
		{
			"vscode_settings.json", ".vscode/settings.json",
			[]Server{local("local", func(s *Server) { s.Args = []string{"eu"} })},
			[]string{"editor.fontSize", "[go]"},
			nil,
		},
		{
			"windsurf.json", "mcp_config.json",
			[]Server{
				local("local", func(s *Server) { s.Env, s.Tools.Deny = pairs{"KEY": "from-file"}, []string{"drop"} }),
				remote("remote", "", bearer),
			},
			nil, nil,
		},
		{
			"gemini.json", ".gemini/settings.json",
			[]Server{
				local("local", func(s *Server) {
					s.Args, s.Env, s.Cwd = []string{"-e", "$1 $not_set"}, pairs{"KEY": "s3cret"}, filepath.Join(project, "server")
					s.Tools = ToolFilter{Allow: []string{"find", "read"}, Deny: []string{"drop"}}
				}),
				remote("remote", "http", bearer),
			},
			[]string{"agents", "tools", "mcp.serverCommand", "mcpServers.local.trust"},
			[]string{":11: mcpServers.local.timeout: ignored"},
		},
		{
			"codex.toml", ".codex/config.toml",
			[]Server{
				local("local", func(s *Server) {
					s.Env, s.Timeout, s.Required = pairs{"TOKEN": "s3cret", "REGION": "eu"}, 45500*time.Millisecond, true
					s.Tools = ToolFilter{Allow: []string{"find", "drop"}, Deny: []string{"drop"}}
				}),
				remote("remote", "", pairs{"Authorization": "Bearer s3cret", "X-Team": "sales", "X-Key": "s3cret"}),
			},
			[]string{"model", "skills", "mcp_servers.local.startup_timeout_sec", "mcp_servers.local.tools.find"},
			[]string{":26: mcp_servers.remote.env_http_headers.X-Absent: its variable is not set"},
		},
		{
			"zed.json", ".zed/settings.json",
			[]Server{
				local("local", func(s *Server) { s.Tools = ToolFilter{Allow: []string{"find"}, Deny: []string{"drop"}} }),
				local("older", func(s *Server) { s.Args, s.Env, s.Tools.Allow = []string{"a.js"}, pairs{"KEY": "k"}, []string{"find"} }),
				zedRemote,
			},
			[]string{"theme", "lsp", "agent_servers", "context_servers.local.source", "context_servers.older.settings"},
			[]string{"context_servers.remote: offers no tools", "context_servers.from-extension: left out"},
		},
		{
			"cline.json", "cline_mcp_settings.json",
			[]Server{
				local("local", func(*Server) {}),
				remote("remote", "http", nil),
				remote("github.com/a/b", "sse", pairs{"X-Team": "sales"}),
			},
			[]string{"mcpServers.local.autoApprove"},
			[]string{"timeout: ignored"},
		},
	} {
		t.Run(host.sample, func(t *testing.T) {
			config := load(t, write(t, filepath.Join(project, host.place), readFile(t, filepath.Join(samples, host.sample))))
			expect.Alike(t, "servers", config.Servers, host.servers)
			expect.Alike(t, "skipped", config.Skipped, host.skipped)
			expect.Alike(t, "number of warnings", len(config.Warnings), len(host.warnings))
			expect.Says(t, strings.Join(config.Warnings, "\n"), host.warnings...)
		})
	}
}

func TestClaudeCodeAddsTheServersOfTheWorkingFolder(t *testing.T) {
	home := isolate(t)
	project := t.TempDir()
	t.Chdir(filepath.Dir(write(t, filepath.Join(project, "src", "main.go"), "")))
	config := load(t, write(t, filepath.Join(home, ".claude.json"), fmt.Sprintf(`{
		"numStartups": 3,
		"mcpServers": {"everywhere": {"command": "a"}, "both": {"command": "user"}, "off": {"command": "a"}},
		"projects": {
			%q: {"mcpServers": {"both": {"command": "local"}}, "disabledMcpServers": ["off"]},
			"/elsewhere": {"mcpServers": {"other": {"command": "a"}}}
		}
	}`, project)))
	expect.Alike(t, "servers", names(config), []string{"everywhere", "both"})
	expect.Alike(t, "command", config.Servers[1].Command, "local")
	expect.Alike(t, "skipped", config.Skipped, []string{"numStartups", "projects./elsewhere"})
}

func TestAUserWideFileNeverMakesHomeTheWorkspace(t *testing.T) {
	home := isolate(t)
	workingDir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	config := load(t, write(t, filepath.Join(home, ".cursor", "mcp.json"),
		`{"mcpServers": {"files": {"command": "a", "args": ["${workspaceFolder}"]}}}`))
	expect.Alike(t, "args", config.Servers[0].Args, []string{workingDir})
	expect.Alike(t, "cwd", config.Servers[0].Cwd, "")
}

func TestGeminiAllowsOnlyTheServersThatItLists(t *testing.T) {
	isolate(t)
	config := loadText(t, "settings.json", `{"mcp": {"allowed": ["b"]}, "mcpServers": {"a": {"command": "x"}, "b": {"command": "x"}}}`)
	expect.Alike(t, "servers", names(config), []string{"b"})
}

func TestPatchbayNeverStartsItself(t *testing.T) {
	isolate(t)
	for entry, isSelf := range map[string]bool{
		`{command: patchbay, args: [stdio]}`:                                          true,
		`{command: /opt/my tools/patchbay, args: [-c, my file.json, stdio]}`:          true,
		`{command: go, args: [run, ./cmd/patchbay, stdio]}`:                           true,
		`{command: sh, args: [-c, exec patchbay stdio --config x.json]}`:              true,
		`{command: patchbay, args: [stdio, --url, "http://127.0.0.1:7373/mcp"]}`:      true,
		`{command: npx, args: [mcp-remote, "http://localhost:7373/sse"]}`:             true,
		`{url: "http://127.0.0.1:7373/mcp/", headers: {Authorization: "${NOT_SET}"}}`: true,
		`{url: "https://example.com/proxy/servers/a/mcp"}`:                            true,
		`{url: "https://example.com/mcp"}`:                                            false,
		`{url: "http://127.0.0.1:7374/mcp"}`:                                          false,
		`{url: "http://127.0.0.2:7373/mcp"}`:                                          false,
		`{command: patchbay, args: [stdio, --url, "https://example.org/mcp"]}`:        false,
		`{command: patchbay, args: [demo, notes]}`:                                    false,
		`{command: uv, args: [--directory, /src/patchbay, run, x, stdio]}`:            false,
	} {
		config := loadText(t, "a.yaml", "public_url: https://example.com/proxy/\nservers:\n  a: "+entry)
		expect.Alike(t, entry+" is left out", len(config.Servers) == 0, isSelf)
		expect.Alike(t, entry+" is named", strings.Contains(strings.Join(config.Warnings, "\n"), "Patchbay itself"), isSelf)
	}
}
