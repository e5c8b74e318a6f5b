package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// newcomer is a home folder in which no variable leads to the real one.
func newcomer(t *testing.T, config harness.Map) *harness.Site {
	site := harness.NewSite(t, config)
	site.Env = []string{"USERPROFILE=" + site.Dir, "APPDATA=" + site.Dir}
	for _, name := range []string{"LOCALAPPDATA", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "CLINE_DIR", "CLINE_DATA_DIR"} {
		site.Env = append(site.Env, name+"=")
	}
	return site
}

func TestImportThenServeReachesTheServersOfTwoHosts(t *testing.T) {
	t.Parallel()
	site := newcomer(t, nil)
	expect.Mentions(t, "an empty home", run(t, site, 1, "import").Stderr, "found no server")
	for path, servers := range map[string]harness.Map{
		".cursor/mcp.json": {"a": harness.Entry(t, "stdio", signing("one", "x"), nil), "asks": harness.Map{"command": "${input:key}"}},
		".claude.json":     {"a": harness.Entry(t, "http", signing("two", "x"), harness.Map{"headers": harness.Map{"X-Api-Key": "s3cret-value"}})},
	} {
		text, err := json.Marshal(harness.Map{"mcpServers": servers})
		expect.Must(t, err)
		expect.Must(t, os.MkdirAll(filepath.Join(site.Dir, filepath.Dir(path)), 0o700))
		expect.Must(t, os.WriteFile(filepath.Join(site.Dir, path), text, 0o600))
	}
	printed := run(t, site, 0, "import", "--print")
	run(t, site, 1, "connect", "claude-desktop") // There is no config yet.
	said := run(t, site, 0, "import").Stdout
	expect.Mentions(t, "the report", said, "PATCHBAY_INPUT_KEY", "patchbay serve", "patchbay connect cursor --write")
	if all := printed.Stdout + printed.Stderr + said; strings.Contains(all, "s3cret") {
		t.Errorf("a secret was printed:\n%s", all)
	}
	host := site.Serve().Connect("http", &peer.Host{Revision: wire.LatestLegacy})
	expect.Equal(t, "answers", call(t, host, "a__x")+", "+call(t, host, "a-cursor__x"), "two x, one x")

	expect.Mentions(t, "connect", run(t, site, 0, "connect", "cursor", "--write").Stdout, "Added", "mcp.json.bak", "still run beside")
	expect.Mentions(t, "a second import", run(t, site, 1, "import").Stderr, "--force")
	expect.Mentions(t, "a forced import", run(t, site, 0, "import", "--force").Stdout, "it is Patchbay itself", "patchbay.yaml.bak")
}

func TestConnectFollowsTheConfigAndWritesNoKeyUnasked(t *testing.T) {
	t.Parallel()
	site := newcomer(t, harness.Map{
		"listen": "0.0.0.0:8123", "profiles": harness.Map{"lean": harness.Map{}},
		"auth": harness.Map{"keys": []harness.Map{{"user": "ana", "key": "${NOT_SET_HERE}"}}},
	})
	site.Env = append(site.Env, "PATCHBAY_KEY=s3cret")
	entry := func(args ...string) wire.JSON {
		value, err := wire.Check(run(t, site, 0, append([]string{"connect"}, args...)...).Stdout, 32)
		expect.Must(t, err)
		return value.Get("mcpServers").Get("patchbay")
	}
	expect.Equal(t, "url", entry("cursor", "--profile", "lean").Get("url").Text(), "http://127.0.0.1:8123/mcp/lean")
	expect.Equal(t, "unasked", entry("cline").Get("headers").Get("Authorization").Text(), "Bearer YOUR_KEY")
	expect.Equal(t, "asked", entry("cline", "--with-key").Get("headers").Get("Authorization").Text(), "Bearer s3cret")
	desktop := entry("claude-desktop")
	if !filepath.IsAbs(desktop.Get("command").Text()) || !filepath.IsAbs(desktop.Get("args").Elements()[2].Text()) {
		t.Errorf("a path is not absolute: %s", desktop)
	}
	site.Env = append(site.Env, "PATCHBAY_PUBLIC_URL=https://mcp.example.com")
	expect.Equal(t, "public", entry("gemini").Get("httpUrl").Text(), "https://mcp.example.com/mcp")
	expect.Mentions(t, "a slip", run(t, site, 2, "connect", "cursr").Stderr, "did you mean cursor?", "windsurf")
	expect.Mentions(t, "a wrong profile", run(t, site, 2, "connect", "zed", "--profile", "fat").Stderr, "lean")
	expect.Mentions(t, "completion", run(t, site, 0, "__complete", "connect", "").Stdout, "claude-desktop", "cline")
}
