package e2e

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// row returns the cells of a table's line that begins with first.
func row(table, first string) []string {
	for line := range strings.Lines(table) {
		if cells := strings.Fields(line); len(cells) > 0 && cells[0] == first {
			return cells
		}
	}
	return nil
}

var snippet = regexp.MustCompile(`\{"mcpServers".*\}\n`)

// awaitSnippet returns the end of serve's greeting.
func awaitSnippet(t *testing.T, proxy *harness.Proxy) wire.JSON {
	t.Helper()
	harness.Eventually(t, "the greeting is complete", func() bool { return snippet.MatchString(proxy.Stdout.String()) })
	value, err := wire.Check(snippet.FindString(proxy.Stdout.String()), 8)
	expect.Must(t, err)
	return value
}

// awaitRow expects a server's line in the greeting.
func awaitRow(t *testing.T, proxy *harness.Proxy, cells ...string) {
	t.Helper()
	awaitSnippet(t, proxy)
	got := row(proxy.Stdout.String(), cells[0])
	if slices.Contains(got, "starting") {
		// On a very busy machine the greeting does not wait for every server.
		got = row(proxy.Run("check", "--timeout", harness.Patience.String()).Stdout, cells[0])
	}
	listed(t, "the server's line, less its start time", got[:max(len(got)-1, 0)], cells...)
}

func TestServeGreetsWithItsURLItsServersAndASnippetThatWorks(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, withKeys(harness.Map{"servers": harness.Map{
		"good":   harness.Entry(t, "ws", signing("good", "one", "two"), nil),
		"absent": harness.Map{"command": "./no-such-program", "required": true},
	}}))
	awaitRow(t, proxy, "good", "up", "ws", wire.LatestLegacy, "2", "0", "0")
	awaitRow(t, proxy, "absent", "down", "-", "-", "-", "-", "-")
	expect.Mentions(t, "the greeting", proxy.Stdout.String(), "no-such-program")

	entry := awaitSnippet(t, proxy).Get("mcpServers", "patchbay")
	expect.Equal(t, "the snippet's URL", entry.Get("url").Text(), proxy.URL+"/mcp")
	header := headers{"Authorization": strings.Replace(entry.Get("headers", "Authorization").Text(), "<your key>", anaKey, 1)}
	expect.Equal(t, "a host that follows the snippet", send(t, "POST", proxy.URL+"/mcp", header, initialize).status, 200)
	expect.Equal(t, "/healthz", send(t, "GET", proxy.URL+"/healthz", nil, "").status, 200)
	expect.Equal(t, "/readyz while a required server is down", send(t, "GET", proxy.URL+"/readyz", nil, "").status, 503)
}

func TestServeEndsItsProcessesAndSucceedsOnSIGTERM(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM to send")
	}
	server := signing("s", "who")
	proxy := harness.Serve(t, only(t, "stdio", server))
	call(t, proxy.Connect("http", &peer.Host{Revision: wire.Modern}), "s__who")
	expect.Must(t, proxy.Process.Signal(syscall.SIGTERM))
	expect.Equal(t, "the exit code", proxy.Wait(), 0)
	harness.Eventually(t, "the server's processes have ended", func() bool { return len(server.Conns()) == 0 })
}

func TestServeNamesTheRemedyForAPortInUse(t *testing.T) {
	t.Parallel()
	result := harness.NewSite(t, nil).Run("serve", "--demo", "--listen", "127.0.0.1:"+heldPort(t))
	expect.Equal(t, "the exit code", result.Code, 1)
	expect.Mentions(t, "the error", result.Stderr, "--listen")
}

func TestStdioEndsWithItsInputAndTakesItsProcessesAlong(t *testing.T) {
	t.Parallel()
	server, host := signing("s", "who"), &peer.Host{Revision: wire.LatestLegacy}
	proxy := harness.NewSite(t, only(t, "stdio", server)).Stdio(host)
	expect.Equal(t, "the call", call(t, host, "s__who"), "s who")
	host.Close()
	expect.Equal(t, "the exit code", proxy.Wait(), 0)
	harness.Eventually(t, "the server's processes have ended", func() bool { return len(server.Conns()) == 0 })
	listed(t, "the trail", trail(proxy.Site, "user", "name", "outcome"), "local who ok")
}

func TestStdioIgnoresAConfigInTheWorkingFolder(t *testing.T) {
	t.Parallel()
	server := signing("s", "who")
	result := harness.NewSite(t, only(t, "stdio", server)).Run("stdio")
	expect.Equal(t, "the exit code", result.Code, 1)
	expect.Equal(t, "stdout", result.Stdout, "")
	expect.Mentions(t, "the error", result.Stderr, "--config")
	expect.Equal(t, "handshakes at the server", server.Received(wire.Initialize), 0)
}

func TestStdioWithAURLLinksAHostToARemoteProxy(t *testing.T) {
	t.Parallel()
	config := withKeys(only(t, "http", fragileServer(wire.LatestLegacy)))
	remote := harness.Serve(t, config)
	for _, url := range []string{remote.URL + "/mcp", remote.URL + "/sse", "ws" + strings.TrimPrefix(remote.URL, "http") + "/ws"} {
		for _, era := range harness.Eras {
			site, host := harness.NewSite(t, nil), &peer.Host{Revision: era, Capabilities: `{"sampling":{}}`, Answer: repeatMetadata}
			site.Env = []string{"PATCHBAY_KEY=" + boKey}
			site.Stdio(host, "--url", url)
			listed(t, "tools by "+url, catalog(t, host, wire.Tools), "s__give", "s__mirror", "s__refuse", "s__sample")
			expect.Equal(t, "a question and its answer by "+url, wire.JSON(call(t, host, "s__sample")), fragile)
		}
	}
	listed(t, "the remote trail", trail(remote.Site, "user", "method"), slices.Repeat([]string{"bo tools/call", "bo sampling/createMessage"}, 6)...)
}
