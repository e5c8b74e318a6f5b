//go:build unix

package chat

import (
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
	"github.com/patchbay-mcp/patchbay/test/internal/seat"
)

const howMany = `{"method":"elicitation/create","params":{"message":"How many?","requestedSchema":{"type":"object","properties":{"n":{"type":"integer"}}}}}`

func answersHowMany(s *seat.Seat) {
	s.At("  | [s] How many?\r\nAnswer?", "y\n")
	s.At("a whole number: ", "41\n")
	s.At("Send this?", "y\n")
	s.At(`{"action":"accept","content":{"n":41}}`, "")
	s.Ends(0)
}

func TestCallPutsAServersQuestionToTheTerminal(t *testing.T) {
	t.Parallel()
	for _, era := range harness.Eras {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			site, _ := newSite(t, era)
			args := []string{"call", "s__ask", howMany}
			answersHowMany(sit(t, site, args))
			answersHowMany(sit(t, harness.NewSite(t, nil), append(args, "--url", site.Serve().URL+"/mcp")))

			piped := site.Command(harness.Context(t), "call", "s__ask", "-")
			piped.Path, piped.Args = "/bin/sh", append([]string{"sh", "-c", `printf %s "$0" | "$@"`, howMany}, piped.Args...)
			answersHowMany(seat.Take(t, piped))

			s := sit(t, site, args)
			s.At("Answer?", ctrlC)
			s.At("interrupted", "")
			s.Ends(1)

			if got := site.Run(args...); got.Code != 1 || !strings.Contains(got.Stderr, "only at a terminal") {
				t.Errorf("with no terminal: %+v", got)
			}
		})
	}
}

func TestCallPutsARulesConfirmationToTheTerminal(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{"echo": peer.Echo}}
	site := harness.NewSite(t, harness.Map{
		"servers": harness.Map{"s": harness.Entry(t, "http", server, nil)},
		"policy":  harness.Map{"rules": []harness.Map{{"name": "careful", "when": "true", "action": "confirm"}}},
	})
	for code, word := range []string{"y\n", "n\n"} {
		s := sit(t, site, []string{"call", "s__echo"})
		expect.Says(t, s.At("Accept?", word), `by rule "careful"`)
		s.Ends(code)
	}
	expect.Says(t, site.Run("call", "s__echo").Stderr, "only at a terminal")
	if server.Received(wire.CallTool) != 1 {
		t.Errorf("the server had %d calls", server.Received(wire.CallTool))
	}
}

func TestWaitsAreShownAndGoneBeforeTheResult(t *testing.T) {
	t.Parallel()
	started, finished := make(chan struct{}), make(chan struct{})
	hold := func(r *peer.Request, until chan struct{}) {
		select {
		case <-until:
		case <-r.Context.Done():
		}
	}
	server := &peer.Server{
		Revision: wire.Modern,
		Methods:  map[string]peer.Handler{"tools/list": func(r *peer.Request) (wire.JSON, error) { hold(r, started); return r.Default() }},
		Tools: map[string]peer.Tool{"work": {Run: func(r *peer.Request) (wire.JSON, error) {
			r.Progress(3, "copying \x1b[2J")
			hold(r, finished)
			return peer.Text("Done."), nil
		}}},
	}
	site := harness.NewSite(t, harness.Map{"servers": harness.Map{"slow": harness.Entry(t, "http", server, nil)}})
	checking, calling := sit(t, site, []string{"check"}), sit(t, site, []string{"call", "slow__work"})
	checking.At("Waiting for slow to start", "")
	calling.At("Waiting for slow to start", "")
	close(started)
	checking.At(" \rSERVER", "")
	checking.Ends(0)
	calling.At(`copying \x1b[2J`, "")
	close(finished)
	calling.At(" \rDone.\r\n", "")
	calling.Ends(0)
	if got := site.Run("call", "slow__work"); got.Stdout != "Done.\n" || got.Stderr != "" {
		t.Errorf("by pipe: %+v", got)
	}
}

func TestColourIsForTerminalsThatWantItAndKeepsTablesAligned(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, harness.Map{"servers": harness.Map{
		"s":    harness.Entry(t, "http", &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"echo": peer.Echo}}, nil),
		"gone": harness.Map{"command": "no-such-program"},
	}})
	shown := func(last string, args ...string) string {
		return sit(t, site, args).At(last, "")
	}
	site.Run("call", "s__echo")
	site.Env = []string{"TERM=xterm", "NO_COLOR="}
	check, trail := shown("install it", "check"), shown("{}", "audit", "list")
	expect.Says(t, check, "\x1b[32mup\x1b[0m", "\x1b[31mdown\x1b[0m")
	expect.Says(t, trail, "\x1b[32mok\x1b[0m")
	expect.Says(t, shown("server is down", "tools"), "\x1b[33mWARN\x1b[0m")
	expect.Says(t, shown("unknown command", "nonsense"), "\x1b[31mpatchbay:\x1b[0m")

	bare := strings.NewReplacer("\x1b[0m", "", "\x1b[31m", "", "\x1b[32m", "", "\x1b[39m", "", "\r", "")
	expect.Says(t, bare.Replace(check), "SERVER  STATE  TRANSPORT", "\ngone    down   -", "\ns       up     http")
	expect.Says(t, site.Run("audit", "list").Stdout, regexp.MustCompile("(?s)TIME.*").FindString(bare.Replace(trail)))

	piped := site.Run("check")
	plain := piped.Stdout + piped.Stderr
	for _, variable := range []string{"NO_COLOR=1", "TERM=dumb"} {
		site.Env = []string{"TERM=xterm", "NO_COLOR=", variable}
		plain += shown("install it", "check") + shown("server is down", "tools")
	}
	if strings.Contains(plain, "\x1b") {
		t.Errorf("there is colour in %q", plain)
	}
}
