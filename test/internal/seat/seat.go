//go:build unix

// Package seat owns running a command on a terminal, as a person would.
package seat

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

// Seat is the command on a terminal of its own.
type Seat struct {
	t      *testing.T
	Cmd    *exec.Cmd
	Keys   *os.File
	Screen harness.Output
	seen   int
}

// Take starts cmd on one.
func Take(t *testing.T, cmd *exec.Cmd) *Seat {
	s := &Seat{t: t, Cmd: cmd}
	var err error
	if s.Keys, err = pty.Start(s.Cmd); err != nil {
		t.Fatal(err)
	}
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		_, _ = io.Copy(&s.Screen, s.Keys) // it fails when the command ends
	}()
	t.Cleanup(func() {
		_ = s.Cmd.Wait() // the context has ended it, if the test did not
		_ = s.Keys.Close()
		if <-shown; t.Failed() || strings.Contains(s.Screen.String(), "DATA RACE") {
			t.Errorf("the screen:\n%s", &s.Screen)
		}
	})
	return s
}

// At waits until text is shown anew, and then types. It returns what was shown before the text.
func (s *Seat) At(text, typed string) (before string) {
	s.t.Helper()
	harness.Eventually(s.t, "the screen shows "+text, func() (found bool) {
		before, _, found = strings.Cut(s.Screen.String()[s.seen:], text)
		return found
	})
	s.seen += len(before) + len(text)
	if _, err := s.Keys.WriteString(typed); err != nil && typed != "" {
		s.t.Fatal(err)
	}
	return before
}

// Ends waits for the command, which must exit with code.
func (s *Seat) Ends(code int) {
	s.t.Helper()
	if err := s.Cmd.Wait(); s.Cmd.ProcessState.ExitCode() != code {
		s.t.Errorf("it ended with %v, want the code %d", err, code)
	}
}
