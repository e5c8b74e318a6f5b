package config

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

func refusal(t *testing.T, name, text string) string {
	t.Helper()
	_, err := Load(Options{File: write(t, name, text)})
	if err == nil {
		t.Fatalf("%s was accepted:\n%.200s", name, text)
	}
	return err.Error()
}

// Each case has one mistake. The word hunter2 stands for a secret.
var mistakes = []struct{ name, text, want string }{
	{"a.yaml", "servers:\n  a:\n    comand: node\n", `a.yaml:3: servers.a.comand: unknown key; did you mean "command"?`},
	{"a.yaml", "servers: {}\npolcy: {}\n", "a.yaml:2: polcy: unknown key"},
	{"a.yaml", "servers: {a: {command: x, autoApprove: []}}", "servers.a.autoApprove: unknown key"},
	{"a.yaml", "servers:\n  a: {command: x}\n  a: {command: x}\n", "a.yaml:3: servers.a: already given on line 2"},
	{"a.yaml", "servers:\n  a:\n    command: node\n   args: []\n  b: {}\n", "a.yaml:4: not valid YAML"},
	{"a.yaml", "servers:\n  a:\n    args: [x, y\n    command: x\n", "a.yaml:3: not valid YAML"},
	{"a.yaml", "servers:\n\ta: {}\n", "a.yaml:2: not valid YAML: found character that cannot start any token; indent with spaces"},
	{"a.yaml", "servers:\n  a:\n    args: [${A}]\n", "put variables in quotes"},
	{"a.yaml", "servers:\n  a:\n    command: \"C:\\Users\"\n", "a.yaml:3: not valid YAML"},
	{"a.yaml", "servers:\n  a:\n    command: *hunter2\n", "a.yaml:3: not valid YAML: an alias has no anchor"},
	{"a.yaml", "servers:\n  a:\n    command: !hunter2\n", "a.yaml:3: YAML takes a leading !"},
	{"a.yaml", "servers: {}\n---\nlimits: {}\n", "a.yaml:2: a second YAML document"},
	{"a.yaml", "servers: &a {a: *a}", "nested more than 100 deep"},
	{"a.yaml", "# nothing\n", "the file is empty"},
	{"a.yaml", "- a\n", "must hold keys and values"},
	{"a.yaml", "servers: [a]", "servers: expected keys and values"},
	{"a.yaml", "servers:\n  a:\n", "a.yaml:2: servers.a: a server needs command or url"},
	{"a.yaml", "servers: {a: {timeout: 1s}}", "needs command or url"},
	{"a.yaml", `servers: {"\e[2J": {command: x}}`, `servers."\x1b[2J": the name is empty or holds a control character`},
	{"a.yaml", "servers: {a: {command: x, url: 'http://a'}}", "both command and url"},
	{"a.yaml", "servers: {a: {command: [x, y]}}", "put its arguments in args"},
	{"a.yaml", "servers: {a: {command: x, args: --key hunter2}}", "servers.a.args: expected a list"},
	{"a.yaml", "servers: {a: {command: x, args: [~]}}", "servers.a.args[0]: the value is missing"},
	{"a.yaml", "servers: {a: {command: x, type: http}}", "servers.a.type: a command is stdio"},
	{"a.yaml", "servers: {a: {url: 'ws://a', type: sse}}", "is a WebSocket's"},
	{"a.yaml", "servers: {a: {url: 'http://a', type: htpp}}", `did you mean "http"?`},
	{"a.yaml", "servers: {a: {url: 'a.example/?key=hunter2'}}", "servers.a.url: not valid; write a full"},
	{"a.yaml", "servers: {a: {url: 'http://a:99999'}}", "servers.a.url: not valid; write a full"},
	{"a.yaml", "servers: {a: {url: 'http://a', serverUrl: 'http://b'}}", "sets the same thing as url"},
	{"a.yaml", "servers: {a: {url: 'http://a', env: {A: hunter2}}}", "applies only to a server with a command"},
	{"a.yaml", "servers: {a: {command: x, headers: {A: hunter2}}}", "applies only to a server with a url"},
	{"a.yaml", `servers: {a: {url: 'http://a', headers: {A: "hunter2\r\nB: c"}}}`, "headers.A: the value holds a line break"},
	{"a.yaml", "servers: {a: {url: 'http://a', headers: {A: '${BROKEN}'}}}", "headers.A: the value holds a line break"},
	{"a.yaml", "servers: {a: {url: 'http://a', headers: {Bearer hunter2}}}", "servers.a.headers: a name holds a space"},
	{"a.yaml", "servers: {a: {url: 'http://a', headers: {a: x, A: y}}}", "sets the same thing as a"},
	{"a.yaml", "servers: {a: {command: x, env: {A=hunter2}}}", "servers.a.env: a name is empty or joined to its value"},
	{"a.yaml", "servers: {a: {command: x, env: {A: '${NOT_SET}'}}}", "servers.a.env.A: variable NOT_SET is not set"},
	{"a.yaml", "servers: {a: {command: x, env: {A: 'a${hunter2'}}}", "malformed variable"},
	{"a.yaml", "servers: {a: {command: x, env: {A: '${file:${SECRET}}'}}}", "no such file"},
	{"a.yaml", "servers: {a: {command: x, env_file: broken.env}}", "broken.env:3: not valid; write NAME=value"},
	{"a.yaml", "servers: {a: {command: x, env_file: .}}", "not a regular file"},
	{"a.yaml", "servers: {a: {command: x, isolation: sesion}}", `did you mean "session"?`},
	{"a.yaml", "servers: {a: {command: x, protocol: 2025-01-01}}", "use one of auto, 2024-11-05"},
	{"a.yaml", "servers: {a: {command: x, timeout: -1s}}", "a time above zero"},
	{"a.yaml", "servers: {a: {command: x, required: '${SECRET}'}}", "write true or false"},
	{"a.yaml", "servers: {a: {command: x, roots: /srv}}", "a list of folders"},
	{"a.yaml", "servers: {a: {command: x, tools: {allow: }}}", "tools.allow: the list is missing"},
	{"a.yaml", "servers:\n  a: {command: x}\n  b: {command: x, namespace: a}", "a.yaml:3: servers.b: has the same namespace as servers.a on line 2"},
	{"a.yaml", "listen: 7373", "listen: not valid; write a host and a port"},
	{"a.yaml", "listen: ':7373'\nauth: {keys: []}", "a.yaml:1: listen: this address is not loopback"},
	{"a.yaml", "listen: localhost.example.com:7373", "auth.allow_anonymous"},
	{"a.yaml", "public_url: https://ana:hunter2@example.com", "with no user"},
	{"a.yaml", "names: {max_length: 129}", "from 24 to 128"},
	{"a.yaml", "limits: {message_size: 32}", "such as 32MiB"},
	{"a.yaml", "limits: {sessions: 0}", "a whole number from 1"},
	{"a.yaml", "auth: {keys: [hunter2]}", "auth.keys[0]: expected keys and values"},
	{"a.yaml", "auth: {keys: [{key: hunter2}]}", "has no user"},
	{"a.yaml", "auth: {keys: [{user: a}]}", "both key and sha256, or neither"},
	{"a.yaml", "auth: {keys: [{user: a, key:hunter2}]}", "auth.keys[0].key: joined to its value"},
	{"a.yaml", "auth: {keys: [{user: a, key: '${NOT_SET:-}'}]}", "the value is empty"},
	{"a.yaml", "auth: {keys: [{user: a, key: Bearer hunter2}]}", "no spaces"},
	{"a.yaml", "auth: {keys: [{user: a, sha256: hunter2}]}", "64 hexadecimal digits"},
	{"a.yaml", "auth: {keys: [{user: a, key: hunter2}, {user: b, key: hunter2}]}", "the same key"},
	{"a.yaml", "listen: caf\xe9", "save it as UTF-8"},
	{"a.json", " \n", "the file is empty"},
	{"a.json", "{\n\"mcpservers\": {}}", `a.json:2: mcpservers: unknown key; did you mean "mcpServers"?`},
	{"a.json", `{"servers": {"a": {"command": "x", "arg": []}}}`, `did you mean "args"?`},
	{"a.json", `{"servers": {"a": {"command": "x", "tools": {"block": []}}}}`, "use one of allow, deny"},
	{"a.json", `{"auth": {"token": "hunter2"}}`, "auth.token: unknown key"},
	{"a.json", `{"servers": {"a": {"command": "x"}}, "mcpServers": {"a": {"command": "x"}}}`, "mcpServers.a: already given"},
	{"a.json", "{\n\"a\": 1\n\"b\": 2}", "a.json:3: not valid JSON"},
	{"a.json", "{\n\"a\": \"C:\\Users\\hunter2\"}", "a.json:2: not valid JSON: a malformed value"},
	{"a.json", `{"servers": {"a": {"command": "${input:my-key}"}}}`, "set the variable PATCHBAY_INPUT_MY_KEY"},
	{"a.json", `{"servers": {"a": {"command": "${command:pick}"}}}`, "only the editor"},
	{"a.toml", "\n[mcp_servers.a]\ncommand = 'x'\nenabled_tool = []", `a.toml:4: mcp_servers.a.enabled_tool: unknown key; did you mean "enabled_tools"?`},
	{"a.toml", "[servers.a]\n[servers.a]", "a.toml:2: not valid TOML"},
	{"a.toml", "\nkey = hunter2", "a.toml:2: not valid TOML"},
	{"a.toml", "[servers.a]\ncommand = 'x'\nargs = [\n'a',\n'${NOT_SET}']", "a.toml:5: servers.a.args[1]: variable NOT_SET"},
	{"a.toml", "[servers.a]\nurl = 'http://a'\nbearer_token_env_var = 'NOT_SET'", "variable NOT_SET is not set"},
	{"a.toml", "[servers.a]\nurl = 'http://a'\nbearer_token_env_var = 'hunter2'", "give the variable's name"},
	{"a.json", `{"limits.depth": 5}`, "put depth inside limits"},
	{"a.json", "```json\n{}\n```", "line 1 has a Markdown code fence"},
	{"a.json", "{\n“servers”: {}}", "line 2 has curly quotes"},
	{"a.toml", "\nlisten =\u00a0'a'", "line 2 has a no-break space"},
	{"a.toml", "a = 1\rb = 2\r", "a bare carriage return"},
	{"a.txt", "servers: {}", "end it in .yaml"},
}

func TestAMistakeIsNamedWithoutItsValue(t *testing.T) {
	isolate(t)
	t.Setenv("SECRET", "hunter2")
	t.Setenv("BROKEN", "hunter2\nHost: b")
	write(t, "broken.env", "A=1\n\nB=\"hunter2\n")
	for _, mistake := range mistakes {
		message := refusal(t, mistake.name, mistake.text)
		expect.Says(t, message, mistake.name, mistake.want, "; ")
		if strings.Contains(message, "hunter2") || strings.ContainsAny(message, "\n\x1b") {
			t.Errorf("want one line with no secret, got %q", message)
		}
	}
}

func TestMistakesComeTogetherInTheFilesOrder(t *testing.T) {
	isolate(t)
	lines := strings.Split(refusal(t, "a.yaml", "servers:\n  a: {comand: x}\n  b: {command: '${NOT_SET}'}\nlimits: {dept: 1}\n"), "\n")
	expect.Alike(t, "number of lines", len(lines), 3)
	for i, line := range lines {
		expect.Says(t, line, fmt.Sprintf("a.yaml:%d: ", i+2))
	}
}

func TestOversizedFilesAreRefused(t *testing.T) {
	isolate(t)
	aliases := "a0: &a0 [x, x]\n"
	for i := range 40 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	expect.Says(t, refusal(t, "a.yaml", aliases), "more than 200,000 values")
	expect.Says(t, refusal(t, "a.json", strings.Repeat(" ", maxFileSize+1)), "larger than 16 MiB")
	expect.Says(t, refusal(t, "a.toml", strings.Repeat("#", maxTOMLSize+1)), "larger than 256 KiB")
	expect.Says(t, refusal(t, "a.json", strings.Repeat("[", 1<<20)), "opening brackets")
	expect.Says(t, refusal(t, "a.json", strings.Repeat("[", 1000)+strings.Repeat("]", 1000)), "nested more than 100 deep")
	expect.Says(t, refusal(t, "a.yaml", "servers:\n"+strings.Repeat("  a: 1\n", 60)), "\nand 10 more")
}

func FuzzLoad(f *testing.F) {
	extensions := []string{".yaml", ".json", ".toml"}
	samples, err := filepath.Glob("testdata/hosts/*")
	if err != nil {
		f.Fatal(err)
	}
	for _, sample := range samples {
		f.Add(readFile(f, sample), "KEY=1\nexport B='c' # d\n")
	}
	for _, mistake := range mistakes {
		f.Add(mistake.text, "A=\"b\\n\"")
	}
	f.Fuzz(func(t *testing.T, text, envFile string) {
		folder := t.TempDir()
		write(t, filepath.Join(folder, ".env"), envFile)
		// Mutations must not wander outside the test's folder.
		if strings.Contains(text, "file:") || strings.Contains(strings.ToLower(strings.ReplaceAll(text, "_", "")), "envfile") {
			text = "servers: {a: {command: x, env_file: .env}}"
		}
		for _, extension := range extensions {
			options := Options{File: write(t, filepath.Join(folder, "a"+extension), text)}
			config, err := Load(options)
			again, errAgain := Load(options)
			if !reflect.DeepEqual(config, again) || fmt.Sprint(err) != fmt.Sprint(errAgain) {
				t.Fatalf("two loads differ: %+v (%v) and %+v (%v)", config, err, again, errAgain)
			}
			if err != nil {
				expect.Says(t, err.Error(), options.File)
				continue
			}
			for _, server := range config.Servers {
				if (server.Command == "") == (server.URL == "") || server.Timeout <= 0 {
					t.Fatalf("accepted %+v", server)
				}
			}
		}
	})
}
