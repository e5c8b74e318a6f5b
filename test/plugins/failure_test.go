package plugins

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func kill(t *testing.T, pid int) {
	t.Helper()
	process, err := os.FindProcess(pid)
	expect.Must(t, err)
	expect.Must(t, process.Kill())
}

func TestAPluginThatHangsOrIsKilledLeavesTheProxyServing(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"serve", "stdio"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			site := harness.NewSite(t, harness.Map{"servers": servers(t, "patient", "hasty", "open", "free"), "plugins": []harness.Map{
				scripted("patient", nil, "-servers", "patient"),
				scripted("hasty", harness.Map{"timeout": "1s"}, "-servers", "hasty"),
				scripted("open", harness.Map{"fail_open": true}, "-servers", "open"),
			}})
			host := newHost(wire.LatestLegacy)
			var proxy *harness.Proxy
			if mode == "stdio" {
				proxy = site.Stdio(host, "-c", site.Config, "--log-level", "info")
			} else {
				proxy = site.Serve()
				proxy.Connect("http", host)
			}
			// A plugin that had the proxy's stdin would now take the host's messages.
			equal(t, call(t, host, "patient__echo", `{"on_request":"stdin"}`), `{"on_request":"stdin"}`)

			for name, want := range map[string]string{"patient": `plugin "patient" failed, so the result is denied (the call itself has run)`, "open": "unchecked"} {
				pid, answer := pidOf(t, host, name), make(chan string, 1)
				go func() { answer <- call(t, host, name+"__reply", `{"with":`+result("unchecked", `"hang"`)+`}`) }()
				proxy.AwaitLog(fmt.Sprint("hanging in ", pid))
				equal(t, call(t, host, "free__echo", `{}`), `{}`)
				equal(t, call(t, host, name+"__echo", `{}`), `{}`)
				kill(t, pid)
				contains(t, harness.Receive(t, "the answer", answer), want)
				equal(t, pidOf(t, host, name) == pid, false)
			}

			// On a busy machine, any call may miss so short a deadline.
			self := func() (text string) {
				harness.Eventually(t, "the plugin answers", func() bool {
					text = call(t, host, "hasty__echo", `{"on_request":"self"}`)
					return strings.Contains(text, "pid=")
				})
				return text
			}
			before := self()
			contains(t, call(t, host, "hasty__echo", `{"on_request":"hang"}`), `plugin "hasty" gave no answer in 1s, so the request is denied`)
			equal(t, self() == before, false)

			trail := site.Trail()
			contains(t, entry(t, trail, `{"name":"plugin/open/result","action":"fail-open"}`), `"outcome":"ok"`)
			contains(t, entry(t, trail, "it stopped answering"), `"plugin/down"`, `"hasty"`)
		})
	}
}

func TestAPluginThatHasNeverStartedDeniesAllThatItMightWant(t *testing.T) {
	t.Parallel()
	licence, guarded := filepath.Join(t.TempDir(), "licence"), server(wire.Modern)
	entries := servers(t, "other", "outside")
	entries["guarded"] = harness.Entry(t, "http", guarded, nil)
	proxy := harness.Serve(t, harness.Map{"servers": entries, "plugins": []harness.Map{
		scripted("late", harness.Map{"servers": []string{"guarded", "other"}, "hooks": []string{"result"}}, "-needs", licence, "-servers", "guarded"),
		{"name": "open", "command": "./absent", "fail_open": true},
		{"name": "trail", "command": "./absent", "hooks": []string{"audit"}},
	}})
	host := proxy.Connect("http", newHost(wire.Modern))
	for _, name := range []string{"guarded", "other"} {
		contains(t, call(t, host, name+"__echo", `{}`), `plugin "late" is not running, so the request is denied`)
	}
	equal(t, guarded.Received(wire.CallTool), 0)
	equal(t, call(t, host, "outside__echo", `{}`), `{}`)
	proxy.AwaitLog("it exited with status 3 before it was ready; no licence")

	expect.Must(t, os.WriteFile(licence, nil, 0o600))
	harness.Eventually(t, "the plugin has started", func() bool { return call(t, host, "guarded__echo", `{}`) == `{}` })
	// The config has taken the request hook away, and the plugin the other server.
	equal(t, call(t, host, "guarded__echo", `{"on_request":"deny"}`), `{"on_request":"deny"}`)
	equal(t, call(t, host, "other__reply", `{"with":`+result("kept", `"deny"`)+`}`), "kept")
}

func TestCheckSaysWhatEachPluginSeesOrWhyItIsDown(t *testing.T) {
	t.Parallel()
	config := harness.Map{"servers": servers(t, "a", "b"), "plugins": []harness.Map{scripted("good", nil, "-hooks", "result", "-servers", "b gone")}}
	site := harness.NewSite(t, config)
	got := site.Run("check", "--json")
	equal(t, got.Code, 0)
	contains(t, got.Stdout, `{"plugin":"good","state":"up","hooks":["result"],"servers":["b"]}`)

	config["plugins"] = []harness.Map{
		scripted("good", nil, "-hooks", "result"),
		scripted("changed", harness.Map{"sha256": strings.Repeat("0", 64)}),
		scripted("mute", harness.Map{"start_timeout": "100ms"}, "-hooks", "never", "-stays"),
		{"name": "absent", "command": "./absent"},
		{"name": "other", "command": harness.Binary, "args": []string{"version"}},
	}
	site.Configure(config)
	got = site.Run("check", "--timeout", "1m")
	equal(t, got.Code, 1)
	contains(t, got.Stdout, `plugin "good" is up; hooks: result; servers: all`, "has the checksum "+checksum(t, scripted("", nil)["command"].(string)),
		`plugin "mute" is down: it was not ready in 100ms`, `plugin "absent" is down: command`, "prints nothing to stdout before that")
}

func checksum(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	expect.Must(t, err)
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

func TestAReloadRestartsOnlyThePluginsThatChanged(t *testing.T) {
	t.Parallel()
	kept := scripted("kept", nil, "-servers", "a")
	config := harness.Map{"servers": servers(t, "a", "b", "c"), "plugins": []harness.Map{
		kept, scripted("changed", nil, "-servers", "b"), scripted("dropped", nil, "-servers", "c"),
	}}
	// A call that is at its server during the reload meets the new plugin on its way back.
	arrived, release, slow := make(chan bool, 1), make(chan bool), server(wire.Modern)
	slow.Tools["slow"] = peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
		arrived <- true
		select {
		case <-release:
		case <-r.Context.Done():
		}
		return result("a word", `"shout"`), nil
	}}
	config["servers"].(harness.Map)["b"] = harness.Entry(t, "http", slow, nil)
	proxy := harness.Serve(t, config)
	host := proxy.Connect("http", newHost(wire.Modern))
	a, b, c := pidOf(t, host, "a"), pidOf(t, host, "b"), pidOf(t, host, "c")
	answer := make(chan string, 1)
	go func() { answer <- call(t, host, "b__slow", `{}`) }()
	harness.Receive(t, "the call", arrived)

	config["plugins"] = []harness.Map{scripted("changed", harness.Map{"timeout": "2m"}, "-servers", "b"), kept}
	proxy.Configure(config)
	proxy.AwaitLog("config reloaded")
	harness.Eventually(t, "the former plugins have ended", func() bool { return !alive(b) && !alive(c) })
	close(release)
	equal(t, harness.Receive(t, "the answer", answer), "a word!")
	equal(t, pidOf(t, host, "a"), a)
	equal(t, call(t, host, "c__echo", `{"on_request":"deny"}`), `{"on_request":"deny"}`)
}

func TestAPluginDoesNotOutliveAKilledProxy(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, harness.Map{"servers": servers(t, "a"), "plugins": []harness.Map{scripted("stubborn", nil, "-stays")}})
	// A killed proxy leaves the socket's folder behind. A test's own has too long a path for a socket.
	temporary, err := os.MkdirTemp("", "")
	expect.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(temporary) })
	site.Env = []string{"TMPDIR=" + temporary}
	proxy := site.Serve()
	pid := pidOf(t, proxy.Connect("http", newHost(wire.Modern)), "a")
	equal(t, alive(pid), true)
	expect.Must(t, proxy.Process.Kill())
	harness.Eventually(t, "the plugin has ended", func() bool { return !alive(pid) })
}

func alive(pid int) bool {
	// In a container, nothing may be there to collect an orphan.
	if stat, _ := os.ReadFile(fmt.Sprint("/proc/", pid, "/stat")); strings.Contains(string(stat), ") Z ") {
		return false
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	return !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
