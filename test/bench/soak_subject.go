package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// The parts of the subject's output that the soak waits for.
const (
	serving     = "serving MCP at http://"
	started     = "Paste this into"
	reloaded    = "config reloaded"
	notReloaded = "the config was not reloaded"
)

// subject is the proxy under the soak: this program again, in a process of its own.
type subject struct {
	*child
	address, config string
	stdin           io.Writer
	// lines are those of its output that may be awaited. It is closed when the output ends.
	lines chan string
}

func startSubject(folder string, config wire.JSON) (*subject, error) {
	s := &subject{config: filepath.Join(folder, "patchbay.yaml"), lines: make(chan string, 64)}
	self, err := os.Executable()
	if err := errors.Join(err, s.configure(config)); err != nil {
		return nil, err
	}
	cmd := exec.Command(self, subjectRole, "serve", "--listen", "127.0.0.1:0", "--config", s.config, "--data-dir", filepath.Join(folder, "data"))
	cmd.Dir, cmd.Env = folder, plainEnvironment()
	log, err := os.Create(filepath.Join(folder, "log"))
	if err != nil {
		return nil, err
	}
	output, theirs, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	go s.read(output, log)
	defer theirs.Close()
	cmd.Stdout, cmd.Stderr = theirs, theirs
	if s.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if s.child, err = startChild("the proxy", cmd, func() error { return cmd.Process.Signal(os.Interrupt) }); err != nil {
		return nil, err
	}
	endpoint, err := s.await(serving)
	if err == nil {
		_, err = s.await(started)
	}
	if err != nil {
		return nil, errors.Join(err, s.stop())
	}
	s.address, _, _ = strings.Cut(endpoint, "/")
	return s, nil
}

func (s *subject) read(output, log *os.File) {
	defer close(s.lines)
	defer log.Close()
	defer output.Close()
	for lines := bufio.NewScanner(io.TeeReader(output, log)); lines.Scan(); {
		holds := func(part string) bool { return strings.Contains(lines.Text(), part) }
		if slices.ContainsFunc([]string{serving, started, reloaded, notReloaded, measured}, holds) {
			s.lines <- lines.Text()
		}
	}
}

// await returns what follows part in the next line that holds it.
func (s *subject) await(part string) (string, error) {
	for timeout := time.After(patience); ; {
		select {
		case line := <-s.lines:
			if _, rest, found := strings.Cut(line, part); found {
				return rest, nil
			} else if line == "" {
				return "", errors.New("the proxy has ended")
			}
		case <-timeout:
			return "", fmt.Errorf("the proxy did not print %q within %s", part, patience)
		}
	}
}

func (s *subject) configure(config wire.JSON) error {
	if err := os.WriteFile(s.config+".new", []byte(config), 0o600); err != nil {
		return err
	}
	return os.Rename(s.config+".new", s.config)
}

// reload replaces the config file, and waits for the proxy to say what it made of that.
func (s *subject) reload(config wire.JSON, verdict string) error {
	if err := s.configure(config); err != nil {
		return err
	}
	_, err := s.await(verdict)
	return err
}

func (s *subject) measure(ask string) (v vitals, err error) {
	if _, err := fmt.Fprintln(s.stdin, ask); err != nil {
		return v, fmt.Errorf("the proxy has ended: %w", err)
	}
	figures, err := s.await(measured)
	if err == nil {
		_, err = fmt.Sscan(figures, &v.goroutines, &v.heap)
	}
	if err == nil && hasUsage {
		v.descriptors, v.processes, err = holdings(s.cmd.Process.Pid)
	}
	return v, err
}
