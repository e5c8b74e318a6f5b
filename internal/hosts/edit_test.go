package hosts

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/expect"
)

const here = "http://127.0.0.1:7373/mcp"

func entryFor(t *testing.T, id string) Entry {
	h, err := Named(id)
	expect.Must(t, err)
	return Entry{Host: h, Name: "patchbay", URL: here}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	expect.Must(t, err)
	return string(text)
}

func TestEachHostsEntryHasItsOwnSpellingAndIsKnownAsPatchbay(t *testing.T) {
	t.Parallel()
	for id, want := range map[string]string{
		"Claude Code": `{"mcpServers":{"patchbay":{"type":"http","url":"U","headers":{"Authorization":"Bearer${PATCHBAY_KEY}"}}}}`,
		"cursor":      `{"mcpServers":{"patchbay":{"url":"U","headers":{"Authorization":"Bearer${env:PATCHBAY_KEY}"}}}}`,
		"vs-code":     `{"servers":{"patchbay":{"type":"http","url":"U","headers":{"Authorization":"Bearer${env:PATCHBAY_KEY}"}}}}`,
		"windsurf":    `{"mcpServers":{"patchbay":{"serverUrl":"U","headers":{"Authorization":"Bearer${env:PATCHBAY_KEY}"}}}}`,
		"gemini-cli":  `{"mcpServers":{"patchbay":{"httpUrl":"U","headers":{"Authorization":"Bearer${PATCHBAY_KEY}"}}}}`,
		"codex":       `[mcp_servers.patchbay]url="U"bearer_token_env_var="PATCHBAY_KEY"`,
		"zed":         `{"context_servers":{"patchbay":{"url":"U","headers":{"Authorization":"BearerYOUR_KEY"}}}}`,
		"cline":       `{"mcpServers":{"patchbay":{"type":"streamableHttp","url":"U","headers":{"Authorization":"BearerYOUR_KEY"}}}}`,
	} {
		e := entryFor(t, id)
		e.NeedsKey = true
		path, err := machine(t, nil).Target(e.Host, false)
		expect.Must(t, err)
		_, err = e.Write(path, false)
		expect.Must(t, err)
		expect.Alike(t, id, strings.NewReplacer(" ", "", "\n", "", here, "U").Replace(read(t, path)), want)
		if found, err := config.Survey(config.HostFile{Path: path}); err != nil || len(found) != 1 || !found[0].Self {
			t.Errorf("%s: read back as %+v, %v", id, found, err)
		}
	}
}

func TestWriteTouchesNothingButItsEntry(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ host, before, after string }{
		"tabs, CRLF, BOM and a comment": {
			"cursor", "\uFEFF{\r\n\t\"n\": 1.10 // why\r\n}",
			"\uFEFF{\r\n\t\"n\": 1.10, // why\r\n\t\"mcpServers\": {\r\n\t\t\"patchbay\": {\r\n\t\t\t\"url\": \"U\"\r\n\t\t}\r\n\t}\r\n}",
		},
		"a trailing comma": {
			"zed", "{\n  \"context_servers\": {\n    \"a\": {},\n    // later\n  },\n} // end",
			"{\n  \"context_servers\": {\n    \"a\": {},\n    // later\n    \"patchbay\": {\n      \"url\": \"U\"\n    },\n  },\n} // end",
		},
		"one line":       {"cursor", `{"mcpServers": {"a": {}}}`, `{"mcpServers": {"a": {}, "patchbay": {"url": "U"}}}`},
		"comments alone": {"cursor", "// mine", "// mine\n{\n  \"mcpServers\": {\n    \"patchbay\": {\n      \"url\": \"U\"\n    }\n  }\n}\n"},
		"another port, with the user's key": {
			"zed", `{"context_servers": {"patchbay": {"url": /* old */ "http://localhost:1/mcp", "headers": {"Authorization": "Bearer k"}}}}`,
			`{"context_servers": {"patchbay": {"url": /* old */ "U", "headers": {"Authorization": "Bearer k"}}}}`,
		},
		"from stdio": {
			"cursor", "{\"mcpServers\": {\"patchbay\": {\n  // mine\n  \"command\": \"patchbay\",\n  \"timeout\": 9,\n  \"args\": [\"stdio\"]\n}}}",
			"{\"mcpServers\": {\"patchbay\": {\n  // mine\n  \"timeout\": 9,\n  \"url\": \"U\"\n}}}",
		},
		"TOML": {
			"codex", "# mine\r\nnote = '''\r\n[mcp_servers.patchbay]\r\n'''", "# mine\r\nnote = '''\r\n[mcp_servers.patchbay]\r\n'''\r\n\r\n[mcp_servers.patchbay]\r\nurl = \"U\"\r\n",
		},
		"TOML from stdio": {
			"codex", "[mcp_servers.\"patchbay\"] # ours\n  command = 'patchbay' # why\n  args = [\n 'stdio',\n]\n  required = true\n[mcp_servers.patchbay.env]\nA = 'b'\n# next\n[other]\n",
			"[mcp_servers.\"patchbay\"] # ours\n# why\n  required = true\n  url = \"U\"\n# next\n[other]\n",
		},
		"TOML on another port": {"codex", "[mcp_servers.patchbay]\nurl='http://[::1]:1/mcp' # why", "[mcp_servers.patchbay]\nurl=\"U\" # why"},
	} {
		path, e := filepath.Join(machine(t, map[string]string{"f": c.before}).Home, "f"), entryFor(t, c.host)
		e.NeedsKey = strings.Contains(name, "key")
		outcome, err := e.Write(path, false)
		expect.Must(t, err)
		expect.Alike(t, name, strings.ReplaceAll(read(t, path), here, "U"), c.after)
		expect.Alike(t, name+", backup", read(t, outcome.Backup), c.before)
		if outcome, err = e.Write(path, false); err != nil || outcome.Changed || len(matches(filepath.Dir(path), "f*")) != 2 {
			t.Errorf("%s: a second run gave %+v, %v", name, outcome, err)
		}
	}
}

func TestWriteLeavesAFileThatItCannotEditSafely(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ host, text, cause string }{
		{"cursor", "{\n\"a\": s3cret}", "line 2"},
		{"cursor", `[]`, "JSON object"},
		{"cursor", `{"mcpServers": [1]}`, "not an object"},
		{"cursor", "\xff\xfe{\x00}\x00", "UTF-8"},
		{"cursor", `{"mcpServers": {"patchbay": {"command": "audio-router"}}}`, "--force"},
		{"codex", "[mcp_servers.patchbay]\nurl = 'https://other.example/mcp'", "--force"},
		{"codex", "a = s3cret", "line 1"},
		{"codex", "mcp_servers = {a = {command = 'a'}}", "by hand"},
	} {
		path := filepath.Join(machine(t, map[string]string{"f": c.text}).Home, "f")
		_, err := entryFor(t, c.host).Write(path, false)
		if err == nil || !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "s3cret") || read(t, path) != c.text {
			t.Errorf("%q: got %v, and %q", c.text, err, read(t, path))
		}
		if _, err = entryFor(t, c.host).Write(path, true); (err == nil) != (c.cause == "--force") || strings.Contains(read(t, path), "audio") {
			t.Errorf("%q with force: got %v, and %q", c.text, err, read(t, path))
		}
	}
}

func TestWriteKeepsALinkAndTheMode(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("needs links and modes")
	}
	home := machine(t, map[string]string{"dotfiles/f": "{}"}).Home
	link, target := filepath.Join(home, "f"), filepath.Join(home, "dotfiles/f")
	expect.Must(t, os.Chmod(target, 0o664))
	expect.Must(t, os.Symlink("dotfiles/f", link))
	_, err := entryFor(t, "cursor").Write(link, false)
	expect.Must(t, err)
	expect.Says(t, read(t, target), here)
	info, err := os.Stat(target)
	expect.Must(t, err)
	expect.Alike(t, "mode", info.Mode(), 0o664)
	expect.Alike(t, "link", destination(link), target)
}
