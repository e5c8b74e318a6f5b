//go:build unix

package trail

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func stop(t *testing.T, proxy *harness.Proxy) {
	t.Helper()
	expect.Must(t, proxy.Process.Signal(syscall.SIGTERM))
	if code := proxy.Wait(); code != 0 {
		t.Fatalf("the proxy exited with %d", code)
	}
}

func TestVerifyNamesEachKindOfTampering(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, echoing(t, "http", harness.Map{}))
	host := proxy.Connect("http", &peer.Host{Revision: wire.Modern})
	for _, tag := range []string{"first", "pay-100", "last"} {
		echo(t, host, `{"tag":`+wire.Quote(tag)+`}`)
	}
	stop(t, proxy)
	site, dir := proxy.Site, filepath.Join(proxy.Data, "audit")
	logged := regexp.MustCompile(`patchbay1[\w.-]+`).FindAllString(proxy.Log.String(), -1)
	if len(logged) == 0 {
		t.Fatal("no checkpoint was logged")
	}
	proof := []string{"--key", strings.TrimSpace(site.Run("audit", "key").Stdout), "--checkpoint", logged[len(logged)-1]}
	verify(t, site, 0, proof, "The trail is whole")

	chain := strings.Split(logged[0], ".")[2]
	path := filepath.Join(dir, chain+".000001.jsonl")
	content, err := os.ReadFile(path)
	expect.Must(t, err)
	l := slices.Collect(strings.Lines(string(content)))
	i := slices.IndexFunc(l, func(line string) bool { return strings.Contains(line, "pay-100") })
	number := string(wire.Int(int64(i + 1)))
	for says, lines := range map[string][]string{
		" was edited":  slices.Concat(l[:i], []string{strings.Replace(l[i], "pay-100", "pay-900", 1)}, l[i+1:]),
		" was removed": slices.Concat(l[:i], l[i+1:]),
		" was moved":   slices.Concat(l[:i], []string{l[i+1], l[i]}, l[i+2:]),
		" to ":         l[:i],
	} {
		expect.Must(t, os.WriteFile(path, []byte(strings.Join(lines, "")), 0o600))
		verify(t, site, 1, nil, filepath.Base(path)+":"+number+": record", number+says, "FAILED")
		verify(t, site, 1, []string{"--json"}, `"ok":false`, `"seq":`+number+`,`)
	}

	expect.Must(t, os.Remove(path))
	verify(t, site, 1, nil, chain, "the whole chain is missing")
	expect.Must(t, os.RemoveAll(dir))
	verify(t, site, 1, proof, "there is no audit trail")
	site.Run("call", "s__echo", "{}")
	verify(t, site, 0, nil)
	verify(t, site, 1, proof, "the whole chain is missing", "not signed by the key")

	verify(t, site, 2, []string{"--key", "nonsense"}, "patchbay audit key")
	verify(t, site, 2, []string{"--checkpoint", logged[0][:100]}, "not a whole checkpoint")
}

func TestARunningProxyPrunesAndTheTrailStillVerifies(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, echoing(t, "http", harness.Map{"retention": "1s"}))
	echo(t, proxy.Connect("http", &peer.Host{Revision: wire.Modern}), "{}")
	harness.Eventually(t, "the call is pruned", func() bool {
		verify(t, proxy.Site, 0, nil)
		return len(entries(proxy.Site, wire.CallTool)) == 0
	})
	stop(t, proxy)
	verify(t, proxy.Site, 0, nil, "Retention has removed records up to")
}

// Over stdio the stdout sink cannot run, so its records wait for a process in which it can.
func TestPruningWaitsForASinkThatIsDown(t *testing.T) {
	t.Parallel()
	site, host := harness.NewSite(t, echoing(t, "http", harness.Map{"retention": "1s", "sinks": []string{"stdout"}})), &peer.Host{Revision: wire.Modern}
	waiting := site.Stdio(host)
	echo(t, host, `{"tag":"held"}`)
	waiting.AwaitLog("until a sink has taken them")
	if len(entries(site, wire.CallTool)) != 1 {
		t.Fatal("the call was pruned before the sink had it")
	}
	var sunk harness.Output
	serve := site.Command(t.Context(), "serve", "--listen", "127.0.0.1:0")
	serve.Stdout = &sunk
	expect.Must(t, serve.Start())
	t.Cleanup(func() { _ = serve.Wait() }) // the test's context kills it
	harness.Eventually(t, "the call is pruned", func() bool { return len(entries(site, wire.CallTool)) == 0 })
	harness.Eventually(t, "the sink's output holds the call", func() bool { return strings.Contains(sunk.String(), `"tag":"held"`) })
	verify(t, site, 0, nil)
}
