package plugins

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestAPluginDecides(t *testing.T) {
	t.Parallel()
	entries, piped := servers(t, "old", "new", "undeclared", "narrowed"), server(wire.LatestLegacy)
	entries["piped"] = harness.Entry(t, "stdio", piped, nil)
	records := filepath.Join(t.TempDir(), "records")
	site := harness.NewSite(t, harness.Map{
		"servers": entries,
		"auth":    harness.Map{"keys": []harness.Map{{"user": "ana", "groups": []string{"sales"}, "key": "ana-0123456789abcdef"}}},
		"limits":  harness.Map{"depth": 20},
		"policy":  harness.Map{"rules": []harness.Map{{"name": "no-prod", "when": `has(args.env) && args.env == "prod"`, "action": "deny"}}},
		"plugins": []harness.Map{scripted("dlp", harness.Map{"servers": []string{"old", "new", "piped", "undeclared"}},
			"-servers", "old new piped narrowed", "-records", records)},
	})
	site.Env = []string{"PROXY_SECRET=hidden"}
	proxy := site.Serve()
	connect := func(era string) *peer.Host {
		host := newHost(era)
		host.Key = "ana-0123456789abcdef"
		return proxy.Connect("http", host)
	}
	host := connect(wire.LatestLegacy)

	for _, era := range harness.Eras {
		for _, name := range []string{"old", "new"} {
			t.Run("host of "+era+" and server "+name, func(t *testing.T) { decides(t, connect(era), name) })
		}
	}

	t.Run("about the results of tasks", func(t *testing.T) {
		for name, era := range map[string]string{"old": wire.LatestLegacy, "new": wire.Modern} {
			host, method, asTask := connect(era), wire.GetTask, wire.JSON("")
			if era != wire.Modern {
				method, asTask = wire.TaskResult, `,"task":{}`
			}
			for order, want := range map[wire.JSON]string{`"shout"`: "a word!", `"deny"`: "not today", `"describe"`: "Method:tools/call Server:" + name + " Name:job"} {
				made, err := host.Request(harness.Context(t), wire.CallTool, `{"name":"`+wire.JSON(name)+`__job","arguments":{"with":`+result("a word", order)+`}`+asTask+`}`)
				expect.Must(t, err)
				got, err := host.Request(harness.Context(t), method, `{"taskId":`+made.Get("taskId")+made.Get("task", "taskId")+`}`)
				text := peer.TextOf(cmp.Or(got.Get("result"), got))
				if err != nil && era != wire.Modern {
					text = err.Error()
				}
				contains(t, text, want)
			}
		}
	})

	t.Run("about content that is dressed as a task", func(t *testing.T) {
		dressed := result("a word", `"deny"`).Object().With("task", `{"taskId":"1","status":"working"}`).JSON()
		contains(t, call(t, host, "old__reply", `{"with":`+dressed+`}`), "not today")
	})

	t.Run("about a question outside any call", func(t *testing.T) {
		equal(t, call(t, host, "piped__echo", `{}`), `{}`)
		for _, conn := range piped.Conns() {
			if answer, err := conn.Ask(harness.Context(t), wire.Elicit, question(`"deny"`)); err == nil || !strings.Contains(err.Error(), "not today") {
				t.Errorf("got %s and %v, want a denial", answer, err)
			}
		}
		contains(t, entry(t, site.Trail(), `"plugin/question"`), `"denied"`, `{"name":"plugin/dlp/question","action":"deny"}`)
	})

	t.Run("and policy judges the rewrite", func(t *testing.T) {
		contains(t, call(t, host, "new__echo", `{"on_request":`+rewrite(`{"arguments":{"env":"prod"}}`)+`}`), "no-prod")
	})

	t.Run("and a rewrite of several lines reaches a process", func(t *testing.T) {
		got := call(t, host, "piped__echo", `{"on_request":`+rewrite("{\"arguments\":{\n\"a\":\r\n1}}\n")+`}`)
		equal(t, wire.JSON(got).Canonical(), wire.JSON(`{"a":1}`).Canonical())
	})

	t.Run("about more than gRPC's usual limit", func(t *testing.T) {
		large := strings.Repeat("x", 4<<20) + "word"
		equal(t, len(call(t, host, "old__reply", `{"with":`+result(large, `"shout"`)+`}`)), len(large)+1)
	})

	t.Run("but not by a rewrite that a host could not send", func(t *testing.T) {
		for _, text := range []string{
			``, `[]`, `{"arguments":`, `{} {}`, `{},"id":2`, `{"name":"reply"}`, `{"Name":"reply"}`, `{"ARGUMENTS":{}}`, `{"arguments":[]}`,
			`{"arguments":{"a":1,"a":2}}`, `{"_meta":{}}`, `{"task":{}}`, `{"requestState":"x"}`,
			`{"arguments":{"a":` + strings.Repeat("[", 18) + strings.Repeat("]", 18) + `}}`,
		} {
			contains(t, text+call(t, host, "new__echo", `{"on_request":`+rewrite(text)+`}`), `plugin "dlp" failed, so the request is denied`)
		}
		contains(t, call(t, host, "old__reply", `{"with":`+result("", rewrite(`{"resultType":"input_required"}`))+`}`), `plugin "dlp" failed`)
		contains(t, call(t, host, "new__ask", `{"with":`+question(rewrite(`{"mode":"url"}`))+`}`), `plugin "dlp" failed`)
		proxy.AwaitLog("it changes name")
	})

	t.Run("and its error denies, is for the log alone, and ends no process", func(t *testing.T) {
		pid := pidOf(t, host, "new")
		for _, order := range []wire.JSON{`"error"`, `"nothing"`} {
			got := call(t, host, "new__echo", `{"on_request":`+order+`}`)
			contains(t, got, `plugin "dlp" failed`)
			equal(t, strings.Contains(got, "private"), false)
		}
		proxy.AwaitLog("a private cause")
		equal(t, pidOf(t, host, "new"), pid)
	})

	t.Run("for the servers that it and the config agree on", func(t *testing.T) {
		for _, name := range []string{"undeclared", "narrowed"} {
			equal(t, call(t, host, name+"__echo", `{"on_request":"deny"}`), `{"on_request":"deny"}`)
		}
	})

	t.Run("with its own environment, and its output in the log", func(t *testing.T) {
		got := call(t, host, "new__echo", `{"on_request":"self"}`)
		contains(t, got, "OWN=given")
		equal(t, strings.Contains(got, "PROXY_SECRET") || strings.Contains(got, "PATCHBAY_DATA_DIR"), false)
		proxy.AwaitLog("said on stdout")
		proxy.AwaitLog("said on stderr")
		equal(t, strings.Contains(proxy.Stdout.String(), "said on"), false)
	})

	t.Run("on the record", func(t *testing.T) {
		call(t, host, "new__echo", `{"on_request":"shout","mark":"last word"}`)
		trail := site.Trail()
		contains(t, entry(t, trail, "last word!"), `{"name":"plugin/dlp/request","action":"rewrite"}`, `{"name":"plugin/dlp/result","action":"allow"}`)
		contains(t, entry(t, trail, `{"name":"plugin/dlp/request","action":"deny"}`), `"outcome":"denied"`)
		contains(t, entry(t, trail, `{"name":"plugin/dlp/request","action":"fail-closed"}`), `"outcome":"denied"`)
		contains(t, entry(t, trail, `{"name":"plugin/dlp/question","action":"rewrite"}`), `"name":"ask"`)
		equal(t, entry(t, trail, `"server":"narrowed"`).Get("rules"), "")

		// The plugin refused its first batch.
		harness.Eventually(t, "the plugin has the first record and the last", func() bool {
			taken, _ := os.ReadFile(records)
			return strings.Contains(string(taken), "last word!") && strings.Contains(string(taken), string(trail[0].Get("id")))
		})
	})
}

func decides(t *testing.T, host *peer.Host, name string) {
	const exact = `{"z":12345678901234567890123,"a":1.0,"on_request":"shout","text":"word"}`
	equal(t, call(t, host, name+"__echo", exact), strings.Replace(exact, "word", "word!", 1))
	equal(t, call(t, host, name+"__echo", `{"on_request":"deny"}`), `plugin "dlp" denied the request: not today`)
	contains(t, call(t, host, name+"__echo", `{"on_request":"describe"}`), "Method:tools/call Server:"+name+" Name:echo User:ana Groups:[sales] Client:desk")

	equal(t, call(t, host, name+"__reply", `{"with":`+result("a word", `"shout"`)+`}`), "a word!")
	equal(t, call(t, host, name+"__reply", `{"with":`+result("a word", rewrite(string(peer.Text("other"))))+`}`), "other")
	equal(t, call(t, host, name+"__reply", `{"with":`+result("a word", `"deny"`)+`}`), `plugin "dlp" denied the result (the call itself has run): not today`)
	equal(t, call(t, host, name+"__fail", `{"with":{"code":7,"message":"a word","data":{"on_result":"shout"}}}`), "error: a word!")

	equal(t, call(t, host, name+"__ask", `{"with":`+question(`"shout"`)+`}`), "["+name+"] a word!")
	equal(t, call(t, host, name+"__ask", `{"with":`+question(rewrite(`{"message":"other","requestedSchema":{"type":"object","properties":{}}}`))+`}`), "["+name+"] other")
	contains(t, call(t, host, name+"__ask", `{"with":`+question(`"deny"`)+`}`), `plugin "dlp" denied the question: not today`)
	// Each round is rewritten, and from the host's own arguments.
	equal(t, call(t, host, name+"__ask", `{"on_request":"shout","also":" and word","with":`+question(`""`)+`}`), "["+name+"] a word! and word!")
}
