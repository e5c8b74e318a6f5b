//go:build unix

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// wrapped starts a scripted server from a shell, after a script.
func wrapped(t *testing.T, script string, server *peer.Server, settings Map) Map {
	entry := harness.Entry(t, "stdio", server, settings)
	command, args := server.Command()
	entry["command"], entry["args"] = "sh", append([]string{"-c", script + "\nexec \"$@\"", "sh", command}, args...)
	return entry
}

// family is a server whose every process has a child that does not end by itself, as under npx.
// The channel gets each child. Its connection ends when it does.
func family(t *testing.T, settings Map) (Map, *peer.Server, <-chan *peer.Conn) {
	children := make(chan *peer.Conn, 64)
	witness := &peer.Server{Revision: legacy, Opened: func(c *peer.Conn) { children <- c }}
	harness.Entry(t, "stdio", witness, nil)
	_, args := witness.Command()
	server := newServer(legacy, tools{"crash": crash})
	return wrapped(t, `mkfifo input$$; "$1" `+strings.Join(args, " ")+` <>input$$ &`, server, settings), server, children
}

func TestAServersWholeTreeEnds(t *testing.T) {
	causes := []string{"at shutdown", "at the end of input", "on eviction", "with its session", "on reload", "when it crashes", "when the proxy is killed"}
	each(t, causes, func(t *testing.T, cause string) {
		entry, server, children := family(t, Map{"isolation": "session", "max_processes": 1})
		host, transport := &peer.Host{Revision: legacy}, "http"
		if cause == "at the end of input" {
			transport = "stdio"
		}
		proxy := start(t, only(entry, nil), transport, host)
		call(t, host, "s__echo").succeeds(t)
		child, parent := harness.Receive(t, "the server's child", children), server.Conns()[0]
		switch cause {
		case "at shutdown":
			expect.Must(t, proxy.Process.Signal(syscall.SIGTERM))
			expect.Equal(t, "exit code", proxy.Wait(), 0)
		case "at the end of input":
			host.Vanish()
			expect.Equal(t, "exit code", proxy.Wait(), 0)
		case "on eviction":
			call(t, join(proxy), "s__echo").succeeds(t)
		case "with its session":
			host.Close()
		case "on reload":
			reload(t, proxy, only(with(entry, "env", Map{"EDITION": "2"}), nil))
		case "when it crashes":
			// The child still holds the server's stdout.
			call(t, host, "s__crash").fails(t, `server "s"`, "status 3")
		case "when the proxy is killed":
			expect.Must(t, proxy.Process.Kill())
		}
		harness.Receive(t, "the server to end", parent.Done())
		harness.Receive(t, "its child to end", child.Done())
	})
}

func TestAFloodOnStderrBlocksNothingAndIsNotAllLogged(t *testing.T) {
	t.Parallel()
	const lines = 10_000
	script := fmt.Sprintf("yes 'chatter from the server' | head -n %d >&2; head -c 1000000 /dev/zero | tr '\\0' x >&2", lines)
	proxy := harness.Serve(t, only(wrapped(t, script, newServer(legacy, nil), nil), nil))
	call(t, join(proxy), "s__echo").succeeds(t)
	proxy.AwaitLog("chatter")
	if log := proxy.Log.String(); strings.Count(log, "chatter") > lines/4 || len(log) > 500_000 {
		t.Errorf("the log has %d bytes and %d of the lines", len(log), strings.Count(log, "chatter"))
	}
}

func TestTheLastLinesOfStderrExplainAFailedStart(t *testing.T) {
	t.Parallel()
	script := "yes chatter | head -n 500 >&2; echo 'the database is missing' >&2; exit 7"
	site := harness.NewSite(t, only(Map{"command": "sh", "args": []string{"-c", script}}, nil))
	result := site.Run("check")
	expect.Equal(t, "exit code", result.Code, 1)
	expect.Says(t, result.Stdout, `server "s"`, "status 7", "the database is missing")
	site.Serve().AwaitLog("the database is missing")
}

func TestAFailedStartKeepsItsStderrWhileItIsTriedAgain(t *testing.T) {
	t.Parallel()
	// An attempt takes two processes, one for each era. The third says nothing, and check ends while it runs.
	failing := `echo >>starts; [ "$(wc -l <starts)" -gt 2 ] || { echo 'the database is missing' >&2; exit 7; }; touch retried; cat >/dev/null`
	result := harness.NewSite(t, Map{"servers": Map{
		"s":    Map{"command": "sh", "args": []string{"-c", failing}},
		"slow": wrapped(t, "until [ -e retried ]; do sleep 0.05; done", newServer(legacy, nil), nil),
	}}).Run("check")
	expect.Equal(t, "exit code", result.Code, 1)
	expect.Says(t, result.Stdout, "status 7", "see its stderr", "the database is missing")
}

func TestACommandIsLookedUpInTheServersOwnPATH(t *testing.T) {
	t.Parallel()
	server, folder := newServer(legacy, nil), t.TempDir()
	entry := harness.Entry(t, "stdio", server, Map{"command": "my-server", "env": Map{"PATH": folder}})
	site := harness.NewSite(t, only(entry, nil))
	result := site.Run("check")
	expect.Equal(t, "exit code", result.Code, 1)
	expect.Says(t, result.Stdout, "my-server", folder)

	program, _ := server.Command()
	expect.Must(t, os.Symlink(program, filepath.Join(folder, "my-server")))
	expect.Equal(t, "exit code", site.Run("check").Code, 0)
}
