//go:build unix

package telemetry

import (
	"io"
	"os"
	"os/exec"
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

// printer is patchbay serve with its stdout in a pipe that the test reads when it likes.
type printer struct {
	url     string
	host    *peer.Host
	cmd     *exec.Cmd
	pipe    *os.File
	log     harness.Output
	printed harness.Output
}

func startPrinter(t *testing.T, site *harness.Site) *printer {
	t.Helper()
	ours, theirs, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	p := &printer{pipe: ours, host: &peer.Host{Revision: wire.Modern}, cmd: site.Command(harness.Context(t), "serve", "--listen", "127.0.0.1:0")}
	p.cmd.Stdout, p.cmd.Stderr = theirs, &p.log
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _, _ = p.cmd.Process.Kill(), p.cmd.Wait(), ours.Close()
		if t.Failed() {
			t.Logf("the proxy ended with %v; its log:\n%s", p.cmd.ProcessState, &p.log)
		}
	})
	greeting := regexp.MustCompile(`serving MCP at (http://[0-9.:]+)/`)
	harness.Eventually(t, "the proxy greets on stderr", func() bool { return greeting.MatchString(p.log.String()) })
	p.url = greeting.FindStringSubmatch(p.log.String())[1]
	if err := p.host.Dial(harness.Context(t), "http", p.url+"/mcp"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.host.Close)
	return p
}

func (p *printer) read() { _, _ = io.Copy(&p.printed, p.pipe) }

func (p *printer) stop(t *testing.T) {
	t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	if err := p.cmd.Wait(); err != nil {
		t.Fatalf("the proxy ended with %v", err)
	}
}

// printedBy gathers the whole lines so far. Any that is no record spoils the copy.
func printedBy(printers ...*printer) func() chains {
	return func() chains {
		all := chains{}
		for _, p := range printers {
			for line := range strings.Lines(p.printed.String()) {
				if line, whole := strings.CutSuffix(line, "\n"); whole {
					value, _ := wire.Check(line, 100)
					chain := value.Get("chain").Text()
					all[chain] = append(all[chain], string(value.Get("record")))
				}
			}
		}
		return all
	}
}

func TestStdoutHasTheJournalAndNothingElse(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	site := harness.NewSite(t, withSinks(t, "stdout", "otlp"))
	site.Env = r.env("grpc")
	one := startPrinter(t, site)
	go one.read()
	echo(t, one.host, 5)
	awaitCopy(t, site, 5, printedBy(one))

	// Other commands keep their stdout, and serve prints their records.
	expect.Equal(t, "a command's output", strings.TrimSpace(site.Run("call", "s__echo", "{}").Stdout), "{}")
	host := &peer.Host{Revision: wire.LatestLegacy}
	site.Stdio(host)
	echo(t, host, 1)
	two := startPrinter(t, site)
	go two.read()
	echo(t, two.host, 5)
	one.stop(t)
	echo(t, two.host, 5)
	awaitCopy(t, site, 17, printedBy(one, two))
	awaitCopy(t, site, 17, r.chains)
}

func TestABlockedStdoutHoldsUpNoCall(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, withSinks(t, "stdout"))
	p := startPrinter(t, site)
	echo(t, p.host, 100) // more than a pipe holds
	harness.Eventually(t, "the sink lags", func() bool { return scrape(t, p.url, "").sum(sinkLag, `"stdout"`) > 0 })
	echo(t, p.host, 20)
	go p.read()
	awaitCopy(t, site, 120, printedBy(p))
}

func TestWhatABlockedStdoutMissedComesAfterARestart(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, withSinks(t, "stdout"))
	blocked := startPrinter(t, site)
	echo(t, blocked.host, 100)
	blocked.stop(t)
	blocked.read()
	next := startPrinter(t, site)
	go next.read()
	awaitCopy(t, site, 100, func() chains {
		// The batch that was cut short comes again.
		all := printedBy(blocked, next)()
		for chain, lines := range all {
			seen := map[string]bool{}
			all[chain] = slices.DeleteFunc(lines, func(line string) (again bool) {
				again, seen[line] = seen[line], true
				return again
			})
		}
		return all
	})
}

func TestAClosedStdoutDoesNotEndTheProxy(t *testing.T) {
	t.Parallel()
	p := startPrinter(t, harness.NewSite(t, withSinks(t, "stdout")))
	_ = p.pipe.Close()
	echo(t, p.host, 1)
	harness.Eventually(t, "the sink is said to fail", func() bool { return strings.Contains(p.log.String(), "a sink is failing") })
	echo(t, p.host, 1)
}
