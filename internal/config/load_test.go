package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

func flagsOf(t *testing.T, args ...string) *pflag.FlagSet {
	t.Helper()
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags.String("config", "", "")
	flags.String("data-dir", "", "")
	flags.String("listen", "127.0.0.1:1", "")
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return flags
}

func loadWith(t *testing.T, options Options) *Config {
	t.Helper()
	config, err := Load(options)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryKeyReachesItsField(t *testing.T) {
	home := isolate(t)
	digest := sha256.Sum256([]byte("bo"))
	config := loadText(t, "a.yaml", fmt.Sprintf(`
listen: ":80"
data_dir: state
public_url: https://example.com/
auth:
  keys: [{user: ana, key: key-of-ana-0123456789}, {user: bo, sha256: %X}]
  allow_anonymous: yes
names: {max_length: 24}
limits: {message_size: 1.5 MiB, depth: 1, sessions: 2, sessions_per_user: 3, session_idle: 2d, calls_per_user: 4,
  calls_per_server: 5, subscriptions: 6, parked_calls: 7, parked_time: 1h30m, rounds: 8, list_pages: 9,
  list_items: 10_000, header_timeout: 500ms, body_timeout: 2 m, shutdown_grace: 3s}
servers:
  a: {command: ~/a, cwd: work, namespace: b, protocol: 2025-06-18, isolation: Shared, max_processes: 2,
    idle_timeout: 1m, timeout: 2m, required: true, roots: [share, ~/docs], shared_url_elicitation: true, enabled: true}
`, digest))
	folder := filepath.Dir(config.Path)
	expect.Alike(t, "config", config, &Config{
		Path: config.Path, Files: []string{config.Path}, DataDir: filepath.Join(folder, "state"),
		Listen: ":80", PublicURL: "https://example.com",
		Auth:  Auth{Keys: []Key{{User: "ana", SHA256: sha256.Sum256([]byte("key-of-ana-0123456789"))}, {User: "bo", SHA256: digest}}, AllowAnonymous: true},
		Audit: defaults().Audit, Pinning: "warn",
		Names: Names{24},
		Limits: Limits{
			MessageSize: 3 << 19, Depth: 1, Sessions: 2, SessionsPerUser: 3, SessionIdle: 48 * time.Hour, CallsPerUser: 4,
			CallsPerServer: 5, Subscriptions: 6, ParkedCalls: 7, ParkedTime: 90 * time.Minute, Rounds: 8, ListPages: 9,
			ListItems: 10_000, HeaderTimeout: time.Second / 2, BodyTimeout: 2 * time.Minute, ShutdownGrace: 3 * time.Second,
		},
		Servers: []Server{{
			Name: "a", Namespace: "b", Command: filepath.Join(home, "a"), Cwd: filepath.Join(folder, "work"), Type: "stdio",
			Protocol: "2025-06-18", Isolation: "shared", MaxProcesses: 2, IdleTimeout: time.Minute, Timeout: 2 * time.Minute,
			Required: true, SharedURLElicitation: true,
			Roots: Roots{Folders: []string{filepath.Join(folder, "share"), filepath.Join(home, "docs")}},
		}},
		Secrets: []string{"key-of-ana-0123456789"},
	})
}

func TestFlagsWinOverVariablesAndVariablesOverTheFile(t *testing.T) {
	isolate(t)
	path := write(t, filepath.Join(t.TempDir(), "a.yaml"), "listen: localhost:2\nlimits: {depth: 2, rounds: 2}\n")
	expect.Alike(t, "the file's listen", loadWith(t, Options{Flags: flagsOf(t, "--config", path)}).Listen, "localhost:2")

	t.Setenv("PATCHBAY_CONFIG", path)
	t.Setenv("PATCHBAY_LISTEN", "localhost:3")
	t.Setenv("PATCHBAY_LIMITS_DEPTH", "3")
	config := loadWith(t, Options{Flags: pflag.NewFlagSet("none", pflag.ContinueOnError)})
	expect.Alike(t, "the variable's listen", config.Listen, "localhost:3")
	expect.Alike(t, "depth and rounds", []int{config.Limits.Depth, config.Limits.Rounds}, []int{3, 2})

	config = loadWith(t, Options{Flags: flagsOf(t, "--listen", "[::1]:4", "--data-dir", "here")})
	expect.Alike(t, "the flag's listen", config.Listen, "[::1]:4")
	expect.Alike(t, "the flag's data folder", config.DataDir, absolute(t, "here"))

	config = loadWith(t, Options{NoFile: true})
	expect.Alike(t, "path with no file", config.Path, "")
	expect.Alike(t, "depth and rounds with no file", []int{config.Limits.Depth, config.Limits.Rounds}, []int{3, 32})
}

func TestMistakesInFlagsAndVariablesAreNamed(t *testing.T) {
	isolate(t)
	t.Setenv("PATCHBAY_LIMITS_DEPTH", "deep")
	_, err := Load(Options{NoFile: true, Flags: flagsOf(t, "--listen", "0.0.0.0:7373")})
	expect.Says(t, fmt.Sprint(err), "PATCHBAY_LIMITS_DEPTH: not valid; write a whole number", "\n--listen: this address is not loopback", "auth.keys")
}

func TestTheWorkingFolderIsSearchedBeforeTheUsersFolder(t *testing.T) {
	isolate(t)
	folder, err := os.UserConfigDir()
	if err != nil {
		t.Fatal(err)
	}
	users := filepath.Join(folder, "patchbay", "patchbay.yaml")
	_, err = Load(Options{})
	expect.Alike(t, "not found", errors.Is(err, ErrNotFound), true)
	expect.Says(t, fmt.Sprint(err), absolute(t, "patchbay.yaml"), users, "--config")

	write(t, "patchbay.yaml", "servers: {}")
	_, err = Load(Options{SkipWorkingDir: true})
	expect.Alike(t, "not found without the working folder", errors.Is(err, ErrNotFound), true)

	write(t, users, "servers: {}")
	expect.Alike(t, "path", loadWith(t, Options{}).Path, absolute(t, "patchbay.yaml"))
	expect.Alike(t, "path without the working folder", loadWith(t, Options{SkipWorkingDir: true}).Path, users)

	_, err = Load(Options{File: "typo.yaml"})
	expect.Alike(t, "a named file counts as not found", errors.Is(err, ErrNotFound), false)
	expect.Says(t, fmt.Sprint(err), "typo.yaml: no such file")
}

func TestDataDirNeedsNoFileAndNoVariables(t *testing.T) {
	home := isolate(t)
	dataDir := func(args ...string) string {
		t.Helper()
		folder, err := DataDir(Options{Flags: flagsOf(t, args...)})
		if err != nil {
			t.Fatal(err)
		}
		return folder
	}
	expect.Alike(t, "the default is in the home folder", within(dataDir(), home), true)
	expect.Alike(t, "the default", dataDir(), loadWith(t, Options{NoFile: true}).DataDir)

	write(t, "patchbay.yaml", "data_dir: state\nservers: {a: {command: '${NOT_SET}'}}")
	expect.Alike(t, "the file's", dataDir(), absolute(t, "state"))

	write(t, "patchbay.yaml", "data_dir: [")
	expect.Alike(t, "the flag's", dataDir("--data-dir", "other"), absolute(t, "other"))
	_, err := DataDir(Options{})
	expect.Says(t, fmt.Sprint(err), "not valid YAML")
}

func TestASharedProxyGivesProcessesNoRootsUnlessTold(t *testing.T) {
	isolate(t)
	for setting, shared := range map[string]bool{
		"listen: localhost:1":                               false,
		"public_url: https://example.com":                   true,
		"auth: {keys: [{user: ana, key: abc}]}":             true,
		"listen: 0.0.0.0:1\nauth: {allow_anonymous: true}":  true,
		"listen: '[::1]:1'\nauth: {allow_anonymous: false}": false,
	} {
		config := loadText(t, "a.yaml", setting+`
servers:
  process: {command: a}
  told: {command: a, roots: host}
  remote: {url: "https://example.org/mcp"}
  none: {url: "https://example.org/mcp", roots: none}
`)
		expect.Alike(t, setting+" is shared", config.Shared(), shared)
		for i, host := range []bool{!shared, true, true, false} {
			expect.Alike(t, setting+": roots of "+config.Servers[i].Name, config.Servers[i].Roots, Roots{Host: host})
		}
	}
}

func TestVariablesAreFilledInOnce(t *testing.T) {
	home := isolate(t)
	t.Setenv("Mixed.Case", "${NOT_SET}")
	t.Setenv("EMPTY", "")
	t.Setenv("SHORT", "80")
	token := write(t, filepath.Join(home, "token"), "\ufefffrom-file\n")
	config := loadText(t, "a.yaml", `
servers:
  a:
    command: a
    args:
      - ${Mixed.Case}
      - <${EMPTY}>
      - ${EMPTY:-default}
      - ${NOT_SET:-}
      - ${NOT_SET:-http://a:${env:SHORT}/}
      - ${file:~/token}
      - ${file:${HOME}/token}
      - $${NOT_SET} costs $5, $$ and $SHORT
`)
	expect.Alike(t, "args", config.Servers[0].Args, []string{
		"${NOT_SET}", "<>", "default", "", "http://a:80/", "from-file", "from-file", "${NOT_SET} costs $5, $$ and $SHORT",
	})
	expect.Alike(t, "secrets", config.Secrets, []string{"${NOT_SET}", "from-file"})
	expect.Alike(t, "files", config.Files, []string{config.Path, token})
}

func TestEnvFilesKeepTheirValues(t *testing.T) {
	home := isolate(t)
	path := write(t, filepath.Join(home, ".env"), "\ufeff"+strings.ReplaceAll(`# comment
export DB_PASSWORD=pa$HOME#1
SPACED = a b  # comment
EMPTY=
NOTHING= # comment

DOUBLE="a \"b\"\n# c" # comment
SINGLE='C:\new'
LINES="a
b"
OURS=loses`, "\n", "\r\n"))
	config := loadText(t, "a.yaml", "servers: {a: {command: a, env: {OURS: wins}, env_file: ~/.env}}")
	expect.Alike(t, "env", config.Servers[0].Env, map[string]string{
		"DB_PASSWORD": "pa$HOME#1", "SPACED": "a b", "EMPTY": "", "NOTHING": "", "DOUBLE": "a \"b\"\n# c",
		"SINGLE": `C:\new`, "LINES": "a\nb", "OURS": "wins",
	})
	expect.Alike(t, "secrets", config.Secrets, []string{"pa$HOME#1"})
	expect.Alike(t, "files", config.Files, []string{config.Path, path})
}

func TestYAMLAnchorsShareSettings(t *testing.T) {
	isolate(t)
	config := loadText(t, "a.yml", "---\nservers:\n  a: &a {command: x, timeout: 1s}\n  b: {command: y, <<: *a}\n---\n")
	expect.Alike(t, "command", config.Servers[1].Command, "y")
	expect.Alike(t, "timeout", config.Servers[1].Timeout, time.Second)
}

func TestAWebSocketIsKnownByTypeOrScheme(t *testing.T) {
	isolate(t)
	config := loadText(t, "a.yaml", `servers: {a: {url: "WSS://example.com/ws"}, b: {url: "https://example.com/ws", type: WebSocket}}`)
	for _, server := range config.Servers {
		expect.Alike(t, server.Name, server.Type+" "+server.URL, "ws wss://example.com/ws")
	}
}

func TestDoubtfulSettingsAreWarnedOf(t *testing.T) {
	isolate(t)
	t.Setenv("TOKEN", "s3cret")
	for text, warning := range map[string]string{
		"servers: {a: {command: a, env: {K: $TOKEN}}}": "servers.a.env.K: the value stays as written; for the variable, write ${TOKEN}",
		"servers: {a: {command: a, disabled: true}}":   "no server is enabled",
		"auth: {keys: [{user: ana, key: short}]}":      "auth.keys[0].key: a short key",
		"public_url: https://example.com":              "public_url: whoever reaches this URL",
		"servers: {a: {command: “node”}}":              "servers.a.command: the value holds a no-break space or curly quotes",
		"limits: {body_timeout: 60}":                   "limits.body_timeout: ignored",
	} {
		expect.Says(t, strings.Join(loadText(t, "a.yaml", text).Warnings, "\n"), warning)
	}
}
