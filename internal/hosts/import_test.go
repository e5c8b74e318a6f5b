package hosts

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/expect"
)

// machine has a home folder with these files, in which HOME stands for that folder, and works in its folder p.
func machine(t *testing.T, files map[string]string) Machine {
	home := t.TempDir()
	expect.Must(t, os.Mkdir(filepath.Join(home, "p"), 0o700))
	for name, text := range files {
		path := filepath.Join(home, name)
		expect.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		expect.Must(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "HOME", filepath.ToSlash(home))), 0o600))
	}
	return Machine{OS: "linux", Home: home, WorkingDir: filepath.Join(home, "p"), Getenv: func(string) string { return "" }}
}

func job(m Machine) Import {
	return Import{Machine: m, Files: m.Files(), Path: filepath.Join(m.WorkingDir, "patchbay.yaml")}
}

// imported saves an import and loads what it wrote.
func imported(t *testing.T, i Import) (*Draft, map[string]config.Server) {
	t.Helper()
	d, err := i.Draft()
	expect.Must(t, err)
	_, err = d.Save(false)
	expect.Must(t, err)
	c, err := config.Load(config.Options{File: i.Path})
	expect.Must(t, err)
	servers := map[string]config.Server{}
	for _, s := range c.Servers {
		servers[s.Name] = s
	}
	return d, servers
}

func names(d *Draft) (all []string) {
	for _, s := range d.Servers {
		all = append(all, s.Name+map[bool]string{true: " (off)"}[s.Off != ""])
	}
	return all
}

const desktop = ".config/Claude/claude_desktop_config.json"

func TestFindsEachHostsFileOnEachSystem(t *testing.T) {
	t.Parallel()
	const cline = "/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"
	for _, c := range []struct {
		os, settings, zed, claude, codex, gemini string
		variables                                map[string]string
	}{
		{"linux", ".config", ".config/zed", ".", ".codex", ".", nil},
		{"darwin", "Library/Application Support", ".config/zed", ".", ".codex", ".", map[string]string{"XDG_CONFIG_HOME": "x"}},
		{"windows", "AppData/Roaming", "AppData/Roaming/Zed", ".", ".codex", ".", nil},
		{"windows", "r", "r/Zed", ".", ".codex", ".", map[string]string{"APPDATA": "r"}},
		{"linux", "x", "x/zed", "a", "b", "c", map[string]string{"XDG_CONFIG_HOME": "x", "CLAUDE_CONFIG_DIR": "a", "CODEX_HOME": "b", "GEMINI_CLI_HOME": "c"}},
	} {
		paths := []string{
			c.settings + "/Claude/claude_desktop_config.json", c.claude + "/.claude.json", ".cursor/mcp.json", c.settings + "/Code/User/mcp.json",
			".codeium/windsurf/mcp_config.json", c.gemini + "/.gemini/settings.json", c.codex + "/config.toml", c.zed + "/settings.json", c.settings + cline,
		}
		files := map[string]string{"p/.mcp.json": "", "p/.zed/settings.json": ""}
		for _, path := range paths {
			files[path] = ""
		}
		m := machine(t, files)
		m.OS, m.Getenv = c.os, func(name string) string {
			if c.variables[name] == "" {
				return ""
			}
			return filepath.Join(m.Home, c.variables[name])
		}
		var got []string
		for _, file := range m.Files() {
			got = append(got, file.Host.ID)
		}
		expect.Alike(t, c.os, got, append(IDs(), "claude-code", "zed"))
		for i, h := range All {
			target, err := m.Target(h, false)
			expect.Must(t, err)
			expect.Alike(t, c.os+" "+h.ID, target, filepath.Join(m.Home, paths[i]))
		}
	}
}

func TestMergesSpellingsAndNamesDifferentServersApart(t *testing.T) {
	t.Parallel()
	m := machine(t, map[string]string{
		desktop: `{"mcpServers": {"memory": {"command": "cmd", "args": ["/c", "npx", "-y", "mem@latest"]}, "db": {"command": "one"},
			"patchbay": {"command": "/bin/patchbay", "args": ["stdio"]}}}`,
		".claude.json": `{"projects": {"HOME/a": {"mcpServers": {"m": {"command": "npx", "args": ["mem"]}, "here": {"command": "ls", "args": ["."]}}},
			"HOME/b": {"mcpServers": {"here": {"command": "ls", "args": ["."]}}}, "HOME/gone": {"mcpServers": {"old": {"command": "old"}}}}}`,
		"a/x": "", "b/x": "",
		".cursor/mcp.json":      `{"mcpServers": {"db": {"command": "two"}, "patchbay": {"url": "http://localhost:9/mcp"}}}`,
		".gemini/settings.json": `{"mcpServers": {"crm": {"httpUrl": "https://CRM.example/mcp/", "timeout": 90000, "includeTools": ["a", "b"], "excludeTools": ["x"]}}}`,
		".codex/config.toml":    "[mcp_servers.sales]\nurl = 'https://crm.example/mcp'\nenabled_tools = ['b', 'c']\ndisabled_tools = ['y']\ntool_timeout_sec = 20",
		".cline/data/settings/cline_mcp_settings.json": `{"mcpServers": {"slow": {"command": "s", "timeout": 600, "autoApprove": ["a"]},
			"idle": {"command": "i", "disabled": true}, "again": {"command": "one", "disabled": true}}}`,
	})
	d, servers := imported(t, job(m))
	expect.Alike(t, "names", names(d), []string{"memory", "db", "here", "here-b", "old (off)", "db-cursor", "crm", "slow", "idle (off)"})
	expect.Alike(t, "commands", servers["db"].Command+servers["db-cursor"].Command, "onetwo")
	expect.Alike(t, "folder", servers["here-b"].Cwd, filepath.Join(m.Home, "b"))
	expect.Alike(t, "filter", servers["crm"].Tools, config.ToolFilter{Allow: []string{"b"}, Deny: []string{"x", "y"}})
	expect.Alike(t, "timeouts", []time.Duration{servers["crm"].Timeout, servers["slow"].Timeout}, []time.Duration{90 * time.Second, 10 * time.Minute})
	expect.Alike(t, "left out", d.LeftOut, []string{"patchbay (Claude Desktop): it is Patchbay itself", "patchbay (Cursor): it is Patchbay itself"})
	expect.Says(t, string(d.Text), "autoApprove", `as "sales"`, "switched off in Cline")
}

func TestABareTimeoutOfAnUnknownHostIsReportedAndNotGuessed(t *testing.T) {
	t.Parallel()
	m := machine(t, map[string]string{"mine.json": `{"mcpServers": {"a": {"command": "a", "timeout": 60}}}`})
	i := job(m)
	i.Files = []File{m.Identify(filepath.Join(m.Home, "mine.json"))}
	d, _ := imported(t, i)
	if expect.Says(t, string(d.Text), "bare number"); strings.Contains(string(d.Text), "  timeout:") {
		t.Errorf("got:\n%s", d.Text)
	}
}

func TestSecretsLeaveTheConfigAndStillReachTheServer(t *testing.T) {
	t.Parallel()
	env := map[string]string{
		"API_KEY": "s3cret${a b}", "DATABASE_URL": "postgres://ana:s3cret@db/x", "PEM": "-----BEGIN PRIVATE KEY-----\ns3cret\n", "PLAIN": "shown",
		"HEADERS": `{"Authorization": "Bearer s3cret", "V": "1"}`, "X": "ghp_s3cretabcdefghijkl", "CONNECTION": "Server=a;Password=s3cret;", "MAX_TOKENS": "4096",
	}
	args := []string{
		"--token", "s3cret", "--api-key=s3cret", "-e", "GH_TOKEN=s3cret", "--header", "X-Api-Key: s3cret", "run --password s3cret",
		"--config", `{"apiKey":"s3cret"}`, "--env=PAT=s3cret", "@scope/server-name@1.2.3", "--key-file", "/etc/shown",
	}
	headers := map[string]string{"Authorization": "Basic s3cret==", "Cookie": "a=s3cret; b=s3cret", "X-Team": "shown"}
	const address = "https://example.com/s/s3cret0123456789abcdef/mcp?profile=shown&api_key=s3cret"
	text, err := json.Marshal(object{"mcpServers": object{
		"a/../a": object{"command": "x", "args": args, "env": env}, "b": object{"url": address, "headers": headers},
		"c": object{"url": "https://example.com", "oauth": object{"clientId": "shown", "clientSecret": "s3cret"}},
		"d": object{"command": "d", "env": object{"TOKEN": "${UNSET_HERE:-s3cret}"}}, "e": object{"command": "e", "disabled": true, "env": object{"TOKEN": "s3cret"}},
	}})
	expect.Must(t, err)
	m := machine(t, map[string]string{"p/.mcp.json": string(text)})
	d, servers := imported(t, job(m))
	if strings.Contains(string(d.Text), "s3cret") || strings.Count(string(d.Text), "shown") != 5 {
		t.Errorf("the config hides the wrong values:\n%s", d.Text)
	}
	expect.Says(t, string(d.Text), "@scope/server-name@1.2.3", "4096", "postgres://ana:${file:", "Basic ${file:")
	expect.Alike(t, "env", servers["a/../a"].Env, env)
	expect.Alike(t, "args", servers["a/../a"].Args, args)
	expect.Alike(t, "headers", servers["b"].Headers, headers)
	expect.Alike(t, "others", []string{servers["b"].URL, servers["c"].OAuth.ClientSecret, servers["d"].Env["TOKEN"]}, []string{address, "s3cret", "s3cret"})
	for _, path := range append(matches(m.SecretsFolder(), "*"), m.SecretsFolder()) {
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
	expect.Alike(t, "kept out of git", exists(filepath.Join(m.SecretsFolder(), ".gitignore")), true)
}

func TestNamesAndValuesStayText(t *testing.T) {
	t.Parallel()
	odd := []string{"null", "<<", "a: b # c", "*x", "- y", "1.10", "~", "a\u2028b: c", "x ${NOT_SET_HERE}", "$${x}", "a ${", "${file:/x}", `"\`, "é😀"}
	entries := object{}
	for _, text := range odd {
		entries[text] = object{"command": "x", "args": []string{text, text + "\n\x1b"}, "env": object{text: text}, "k\nlisten: 1": 1}
	}
	text, err := json.Marshal(object{"mcpServers": entries})
	expect.Must(t, err)
	_, servers := imported(t, job(machine(t, map[string]string{desktop: string(text)})))
	for _, text := range odd {
		expect.Alike(t, "args", servers[text].Args, []string{text, text + "\n\x1b"})
		expect.Alike(t, "env", servers[text].Env, map[string]string{text: text})
	}
}

func TestWhatIsMissingSwitchesOffItsServerAlone(t *testing.T) {
	t.Setenv("IMPORT_TEST_SET", "from the shell")
	m := machine(t, map[string]string{
		".cursor/mcp.json": `{"mcpServers": {"a": {"command": "s3cret}}}`, ".gemini/settings.json": "// nothing yet", "p/.env": "A=b",
		"p/.vscode/mcp.json": "\uFEFF// mine\r\n" + `{"inputs": [{"id": "key", "description": "The key", "password": true, "default": "s3cret"}, {"id": "region", "default": "eu"}], "servers": {
			"asked": {"command": "a", "args": ["${input:region}", "${workspaceFolder}"], "env": {"K": "${input:key}", "S": "${env:IMPORT_TEST_SET}"}, "envFile": ".env"},
			"unanswered": {"url": "https://${input:other}/mcp"}, "unset": {"command": "${env:IMPORT_TEST_UNSET}"}, "editor": {"command": "${command:pick}"},}}`,
	})
	i := job(m)
	i.Ask = func(_, prompt string) (string, error) { return map[string]string{"The key": "typed"}[prompt], nil }
	d, servers := imported(t, i)
	expect.Alike(t, "names", names(d), []string{"asked", "unanswered (off)", "unset (off)"})
	expect.Alike(t, "env", servers["asked"].Env, map[string]string{"A": "b", "K": "typed", "S": "from the shell"})
	expect.Alike(t, "args", servers["asked"].Args, []string{"eu", m.WorkingDir})
	expect.Says(t, string(d.Text), "PATCHBAY_INPUT_OTHER is not set", "${IMPORT_TEST_SET}", "only the editor")
	if all := fmt.Sprint(string(d.Text), d.Unread); len(d.Unread) != 1 || strings.Contains(all, "typed") || strings.Contains(all, "s3cret") {
		t.Errorf("got %s", all)
	}
}

func TestOverwritesOnlyWhenToldAndTheOldConfigStillLoads(t *testing.T) {
	t.Parallel()
	const file = `{"mcpServers": {"a": {"command": "a", "env": {"TOKEN": "%s"}}}}`
	m := machine(t, map[string]string{desktop: fmt.Sprintf(file, "first")})
	imported(t, job(m))
	imported(t, job(m))
	expect.Must(t, os.WriteFile(filepath.Join(m.Home, desktop), fmt.Appendf(nil, file, "second"), 0o600))
	d, err := job(m).Draft()
	expect.Must(t, err)
	if _, err := d.Save(false); err == nil || slices.ContainsFunc(matches(m.SecretsFolder(), "*"), func(path string) bool { return strings.HasSuffix(path, "-2") }) {
		t.Errorf("something was written unasked: %v", err)
	}
	backup, err := d.Save(true)
	expect.Must(t, err)
	expect.Must(t, os.Rename(backup, backup+".yaml"))
	for path, want := range map[string]string{backup + ".yaml": "first", d.path: "second"} {
		c, err := config.Load(config.Options{File: path})
		expect.Must(t, err)
		expect.Alike(t, path, c.Servers[0].Env["TOKEN"], want)
	}
}

func TestAServerThatTheUserRefusedInAnotherFileIsOff(t *testing.T) {
	t.Parallel()
	d, _ := imported(t, job(machine(t, map[string]string{
		"p/.mcp.json":                        `{"mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}, "c": {"command": "c"}}}`,
		".gemini/settings.json":              `{"mcpServers": {"D": {"command": "d"}, "e": {"command": "e"}}}`,
		".gemini/mcp-server-enablement.json": `{"d": {"enabled": false}, "e": {"enabled": true}, "c": {"enabled": false}}`,
		"p/.claude/settings.local.json":      `{"disabledMcpjsonServers": ["a"]}`,
		".claude.json":                       `{"projects": {"HOME/p": {"disabledMcpjsonServers": ["b"]}, "HOME/q": {"disabledMcpjsonServers": ["c"]}}}`,
	})))
	expect.Alike(t, "names", names(d), []string{"D (off)", "e", "a (off)", "b (off)", "c"})
}

func TestClinesFileMayBeNamedByAVariable(t *testing.T) {
	t.Parallel()
	m := machine(t, map[string]string{"mine.json": `{"mcpServers": {"a": {"command": "a"}}}`})
	path := filepath.Join(m.Home, "mine.json")
	m.Getenv = func(name string) string { return map[string]string{"CLINE_MCP_SETTINGS_PATH": path}[name] }
	target, err := m.Target(entryFor(t, "cline").Host, false)
	expect.Must(t, err)
	d, _ := imported(t, job(m))
	expect.Alike(t, "file and servers", append(names(d), target), []string{"a", path})
}

func TestCursorsCommandMayHoldItsArguments(t *testing.T) {
	t.Parallel()
	_, servers := imported(t, job(machine(t, map[string]string{
		".cursor/mcp.json": `{"mcpServers": {"a": {"command": "npx -y @a/b@latest", "args": ["c d"]}, "b": {"command": "/My Tools/b"}}}`,
	})))
	expect.Alike(t, "split", append([]string{servers["a"].Command}, servers["a"].Args...), []string{"npx", "-y", "@a/b@latest", "c d"})
	expect.Alike(t, "a path with a space", servers["b"].Args, nil)
}
