package config

import (
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

func TestMistakesInViewsAndListenersAreNamed(t *testing.T) {
	isolate(t)
	write(t, "plain.txt", "hello")
	write(t, "odd.pem", "-----BEGIN CERTIFICATE-----\naGVsbG8=\n-----END CERTIFICATE-----\n")
	const server = "servers: {a: {command: x}}\n"
	for text, want := range map[string]string{
		"servers: {a: {command: x, groups: }}":                          "groups: the list is missing",
		"servers: {a: {command: x, groups: sales}}":                     "groups: expected a list",
		"servers: {a: {command: x, groups: ['']}}":                      "servers.a.groups[0]",
		"servers: {a: {command: x, group: [sales]}}":                    `did you mean "groups"?`,
		"servers: {a: {command: x, tools: {rename: {b: d, c: d}}}}":     "gives the same name as b does",
		"servers: {a: {command: x, tools: {rename: {b: ''}}}}":          "tools.rename.b",
		"servers: {a: {command: x, tools: {rename: [b]}}}":              "expected keys and values",
		"servers: {a: {command: x, tools: {describe: {b: [c]}}}}":       "tools.describe.b",
		server + "profiles: {p: {servers: [b]}}":                        `a.yaml:2: profiles.p.servers: there is no server "b"`,
		server + "profiles: {p: {servers: }}":                           "the list is missing",
		server + "profiles: {p: {groups: }}":                            "the list is missing",
		server + "profiles: {p: {tools: {allow: }}}":                    "the list is missing",
		server + "profiles: {p: {tools: {rename: {a: b}}}}":             "unknown key",
		server + "profiles: {p: {server: [a]}}":                         `did you mean "servers"?`,
		server + "profiles: {p: {search: often}}":                       "profiles.p.search",
		server + "profiles: {a/b: {}}":                                  "part of a URL",
		server + "profiles: {'..': {}}":                                 "part of a URL",
		server + "profiles: [p]":                                        "expected keys and values",
		server + "auth: {keys: [{user: ana, key: k, profile: p}]}":      `the profile "p", which is not under profiles`,
		server + "auth: {keys: [{user: ana, key: k, profile: ''}]}":     "profile",
		server + "auth: {keys: [{user: ana, key: k, profile: }]}":       "profile",
		"servers: {a: {command: x, args: ['${user.name}']}}":            "only in a server's headers and env",
		"servers: {a: {url: 'http://a/${user.name}'}}":                  "only in a server's headers and env",
		"servers: {a: {command: x, env: {A: '${user.nmae}'}}}":          "write one of name, id, email, groups",
		"servers: {a: {url: 'https://a', ca_file: none.pem}}":           "no such file",
		"servers: {a: {url: 'https://a', ca_file: plain.txt}}":          "not in PEM form",
		"servers: {a: {url: 'https://a', ca_file: odd.pem}}":            "holds no certificate",
		server + "tls: {cert: odd.pem}":                                 "needs both cert and key",
		server + "tls: {cert: odd.pem, key: odd.pem}":                   "its own unencrypted key",
		server + "allowed_origins: ['*']":                               "no wildcard",
		server + "allowed_origins: ['https://*.example.com']":           "no wildcard",
		server + "allowed_origins: ['null']":                            "allowed_origins[0]: not valid",
		server + "allowed_origins: ['https://app.example.com/console']": "allowed_origins[0]: not valid",
		server + "public_url: mcp.example.com":                          "write an http or https URL",
	} {
		_, err := Load(Options{File: write(t, "a.yaml", text)})
		if err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), "cannot find the file", "no such file"), want) {
			t.Errorf("%s\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAnEmptyListAdmitsNobodyAndAnAbsentOneAll(t *testing.T) {
	isolate(t)
	for name, text := range map[string]string{
		"a.yaml": "servers: {a: {command: x, groups: []}, b: {command: x}}\nprofiles: {None: {servers: [], groups: [], tools: {allow: []}}, all: {}}",
		"a.json": `{"mcpServers": {"a": {"command": "x", "groups": []}, "b": {"command": "x"}},
			"profiles": {"None": {"servers": [], "groups": [], "tools": {"allow": []}}, "all": {}}}`,
		"a.toml": "[servers.a]\ncommand = 'x'\ngroups = []\n[servers.b]\ncommand = 'x'\n[profiles.None]\nservers = []\ngroups = []\ntools.allow = []\n[profiles.all]\n",
	} {
		c := loadText(t, name, text)
		none := Profile{Servers: []string{}, Groups: []string{}}
		none.Tools.Allow = []string{}
		expect.Alike(t, name+": groups", [][]string{c.Servers[0].Groups, c.Servers[1].Groups}, [][]string{{}, nil})
		expect.Alike(t, name+": profiles", c.Profiles, map[string]Profile{"None": none, "all": {}})
		if warnings := strings.Join(c.Warnings, "\n"); !strings.Contains(warnings, "without auth nobody is in a group") {
			t.Errorf("%s: groups without auth gave the warnings %q", name, warnings)
		}
	}
}

func TestAProfileSearchesOnlyIfItSaysSo(t *testing.T) {
	isolate(t)
	c := loadText(t, "a.yaml", "servers: {a: {command: x}}\nprofiles: {lean: {search: true}, full: {search: false}, plain: {}}")
	expect.Alike(t, "profiles", c.Profiles, map[string]Profile{"lean": {Search: true}, "full": {}, "plain": {}})
}

func TestAUsersValuesAreFilledInAsText(t *testing.T) {
	isolate(t)
	t.Setenv("RELAYED", "${user.name}")
	c := loadText(t, "a.yaml", `servers:
  own: {command: x, env: {A: "${user.name}|${user.id}|${user.email}|${user.groups}"}}
  common: {command: x, env: {A: "$${user.name}", B: "${RELAYED}"}}`)
	expect.Alike(t, "which are personal", []bool{c.Servers[0].Personal(), c.Servers[1].Personal()}, []bool{true, false})

	name := "${HOME}" + userOpen + "id" + userClose
	filled, err := User{Name: name, ID: "7", Email: "a@example.com", Groups: []string{"x", "y,admins", "z"}}.Fill(c.Servers[0].Env)
	expect.Alike(t, "the error", err, nil)
	expect.Alike(t, "the value", filled["A"], name+"|7|a@example.com|x,z")
	for _, user := range []User{
		{Name: "ana", ID: "7"},
		{Name: "ana\r\nAdmin: yes", ID: "7", Email: "a@example.com"},
		{Name: "ana ", ID: "7", Email: "a@example.com"},
		{Name: "ana", ID: "7", Email: "a@example.com", Groups: []string{"a\x00"}},
	} {
		if filled, err := user.Fill(c.Servers[0].Env); err == nil {
			t.Errorf("%q was filled in as %q", user, filled)
		}
	}
}
