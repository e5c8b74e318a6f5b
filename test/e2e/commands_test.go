package e2e

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// run expects an exit code of a command.
func run(t *testing.T, site *harness.Site, code int, args ...string) harness.Result {
	t.Helper()
	result := site.Run(args...)
	if result.Code != code {
		t.Errorf("patchbay %q exited with %d, want %d:\n%s%s", args, result.Code, code, result.Stdout, result.Stderr)
	}
	return result
}

// objects parses output of one JSON value a line.
func objects(t *testing.T, output string, count int) (values []wire.JSON) {
	t.Helper()
	for line := range strings.Lines(output) {
		value, err := wire.Check(line, 32)
		expect.Must(t, err)
		values = append(values, value)
	}
	if len(values) != count {
		t.Fatalf("got %d lines, want %d:\n%s", len(values), count, output)
	}
	return values
}

func TestCheckReportsEachServerAndFailsIfOneIsDown(t *testing.T) {
	t.Parallel()
	servers := harness.Map{"good": harness.Entry(t, "sse", paged("good", wire.Revision20241105), nil)}
	site := harness.NewSite(t, harness.Map{"servers": servers})
	listed(t, "the server's line", row(run(t, site, 0, "check").Stdout, "good")[:7], "good", "up", "sse", "2024-11-05", "3", "3", "3")

	// The binary itself stands in for a server that complains and exits.
	servers["ill"] = harness.Map{"command": harness.Binary, "args": []string{"no-such-command"}}
	site.Configure(harness.Map{"servers": servers})
	table := run(t, site, 1, "check").Stdout
	listed(t, "the failed server's line", row(table, "ill"), "ill", "down", "-", "-", "-", "-", "-", "-")
	expect.Mentions(t, "the report", table, `server "ill"`, `| patchbay: unknown command "no-such-command"`)

	states := objects(t, run(t, site, 1, "check", "--json").Stdout, 2)
	expect.Equal(t, "the good server", states[0].Object().Without("start_ms").JSON(),
		`{"server":"good","state":"up","transport":"sse","revision":"2024-11-05","tools":3,"prompts":3,"resources":3,"resourceTemplates":3}`)
	expect.Equal(t, "the failed server's state", states[1].Get("state").Text(), "down")
	expect.Mentions(t, "its stderr", string(states[1].Get("stderr")), "no-such-command")
}

func TestCheckGivesUpOnASilentServerAtItsTimeout(t *testing.T) {
	t.Parallel()
	server := signing("s")
	silent := func(*peer.Request) (wire.JSON, error) { return "", peer.ErrSilence }
	server.Methods[wire.Initialize], server.Methods[wire.Discover] = silent, silent
	expect.Mentions(t, "the report", run(t, harness.NewSite(t, only(t, "ws", server)), 1, "check", "--timeout", "100ms").Stdout, "100ms", "--timeout")
}

func TestAMistakeInTheConfigIsNamedByEveryCommand(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, nil)
	expect.Mentions(t, "the error without a config", run(t, site, 1, "check").Stderr, "patchbay.yaml", "--config")
	expect.Must(t, os.WriteFile(site.Config, []byte("servers:\n  files:\n    comand: npx\n"), 0o600))
	for _, args := range [][]string{{"check"}, {"tools"}, {"call", "x"}, {"stdio"}, {"serve", "--listen", "127.0.0.1:0"}} {
		result := run(t, site, 1, append(args, "-c", site.Config)...)
		expect.Mentions(t, "the error of "+args[0], result.Stderr, "patchbay.yaml:3", "comand", `"command"`)
		expect.Equal(t, "the stdout of "+args[0], result.Stdout, "")
	}
}

func TestToolsListsNamesWithSummariesOrWholeDefinitions(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, only(t, "http", &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{
		"find": {Members: `{"description":"Finds \u001b[31mit.\nMore."}`},
		"give": {Members: `{` + fragileMembers + `}`},
	}}))
	table := run(t, site, 0, "tools").Stdout
	listed(t, "the table", strings.Fields(table), "s__find", "Finds", `\x1b[31mit.`, "s__give")
	expect.Equal(t, "a definition", objects(t, run(t, site, 0, "tools", "--json").Stdout, 2)[1], `{"name":"s__give",`+fragileMembers+`}`)
}

func TestCallPrintsTheResultAndFailsWithTheTool(t *testing.T) {
	t.Parallel()
	server := fragileServer(wire.LatestLegacy)
	server.Tools["echo"] = peer.Echo
	server.Tools["fail"] = peer.Tool{Run: fixed(`{"content":[{"type":"text","text":"no \u001b[2J luck"}],"isError":true}`)}
	site := harness.NewSite(t, only(t, "http", server))

	expect.Equal(t, "with arguments", run(t, site, 0, "call", "s__echo", string(fragile)).Stdout, string(fragile)+"\n")
	expect.Equal(t, "without arguments", run(t, site, 0, "call", "s__echo").Stdout, "{}\n")
	cmd := site.Command(harness.Context(t), "call", "s__echo", "-")
	cmd.Stdin = strings.NewReader(`{"from":"stdin"}` + "\n")
	output, err := cmd.Output()
	expect.Must(t, err)
	expect.Equal(t, "with arguments on stdin", string(output), `{"from":"stdin"}`+"\n")
	expect.Equal(t, "with --json", run(t, site, 0, "call", "--json", "s__give").Stdout, string(fragileResult)+"\n")
	expect.Mentions(t, "a result that is not all text", run(t, site, 0, "call", "s__give").Stdout, "t\n[hologram", "--json")
	expect.Equal(t, "a tool's failure", run(t, site, 1, "call", "s__fail").Stdout, `no \x1b[2J luck`+"\n")
	expect.Mentions(t, "a server's error", run(t, site, 1, "call", "s__refuse").Stderr, "café")
	expect.Mentions(t, "an unknown tool", run(t, site, 1, "call", "nobody").Stderr, "nobody")
	listed(t, "the trail", trail(site, "name", "outcome"), "echo ok", "echo ok", "echo ok", "give ok", "give ok", "fail tool_error", "refuse error", "nobody error")
}

func TestFlagsWinOverVariablesForTheConfigAndTheDataFolder(t *testing.T) {
	t.Parallel()
	one, two := harness.NewSite(t, only(t, "http", signing("one", "who"))), harness.NewSite(t, only(t, "http", signing("two", "who")))
	one.Env = []string{"PATCHBAY_CONFIG=" + two.Config}
	expect.Equal(t, "by the variable", run(t, one, 0, "call", "s__who").Stdout, "two who\n")
	expect.Equal(t, "by the flags", run(t, one, 0, "call", "s__who", `{"flags":true}`, "-c", one.Config, "--data-dir", two.Data).Stdout, "one who\n")
	expect.Equal(t, "the entry in the variable's folder", objects(t, run(t, one, 0, "audit", "list", "--json").Stdout, 1)[0].Get("arguments"), `{}`)
	expect.Equal(t, "the entry in the flag's folder", objects(t, run(t, two, 0, "audit", "list", "--json").Stdout, 1)[0].Get("arguments"), `{"flags":true}`)
}

func TestVersionNamesTheBuildAndTheRevisions(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, nil)
	version := objects(t, run(t, site, 0, "version", "--json").Stdout, 1)[0]
	expect.Equal(t, "the platform", version.Get("platform").Text(), runtime.GOOS+"/"+runtime.GOARCH)
	expect.Equal(t, "the revisions", version.Get("revisions"), `["2026-07-28","2025-11-25","2025-06-18","2025-03-26","2024-11-05"]`)
	expect.Mentions(t, "the text", run(t, site, 0, "version").Stdout, "patchbay "+version.Get("version").Text()+" (go", "2024-11-05", "2026-07-28")
}

func TestAWrongCallExitsWithTwoAndPointsToTheHelp(t *testing.T) {
	t.Parallel()
	server := signing("s", "who")
	site := harness.NewSite(t, only(t, "http", server))
	for _, args := range [][]string{
		{"nonsense"}, {"tools", "--nonsense"}, {"version", "extra"}, {"audit", "nonsense"}, {"audit", "list", "--limit", "-1"},
		{"call"}, {"call", "s__who", "{broken"}, {"call", "s__who", "[]"}, {"call", "s__who", "{}", "extra"},
		{"check", "--timeout", "soon"}, {"check", "--log-level", "loud"}, {"tools", "--demo", "-c", site.Config},
		{"completion", "nonsense"}, {"serve", "--listen", "nonsense"}, {"stdio", "--url", "no-url"}, {"stdio", "--demo", "--url", server.URL()},
	} {
		result := run(t, site, 2, args...)
		expect.Mentions(t, "the error of "+strings.Join(args, " "), result.Stderr, "--help")
		expect.Equal(t, "the stdout of "+strings.Join(args, " "), result.Stdout, "")
	}
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 0)
	expect.Mentions(t, "the help", run(t, site, 0, "--help").Stdout, "serve", "stdio", "check", "tools", "call", "audit", "version")
}

func TestAuditTakesNoStrayWord(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, nil)
	expect.Mentions(t, "a slip", run(t, site, 2, "audit", "lsit").Stderr, `did you mean "list"?`)
	expect.Mentions(t, "an argument", run(t, site, 2, "audit", "list", "extra").Stderr, `"extra"`)
}
