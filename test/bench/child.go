package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

// child is a process that serves HTTP at url. One that stands for many servers has their URLs there, with spaces between.
type child struct {
	name, url string
	cmd       *exec.Cmd
	// quit asks it to end.
	quit func() error

	exited chan struct{}
	err    error
}

func startChild(name string, cmd *exec.Cmd, quit func() error) (*child, error) {
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	c := &child{name: name, cmd: cmd, quit: quit, exited: make(chan struct{})}
	go func() {
		c.err = cmd.Wait()
		close(c.exited)
	}()
	return c, nil
}

// stop ends the process, and reports if it had failed or would not go.
func (c *child) stop() error {
	select {
	case <-c.exited:
	default:
		if c.quit() != nil { // Windows has no interrupt to send
			c.kill()
			return nil
		}
	}
	select {
	case <-c.exited:
	case <-time.After(patience):
		c.kill()
		return fmt.Errorf("%s did not end within %s", c.name, patience)
	}
	if c.err != nil {
		return fmt.Errorf("%s: %w", c.name, c.err)
	}
	return nil
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill() // fails only if it has ended
	<-c.exited
}

// startRole starts this program again, with a command that calls serveRole.
func startRole(role string, args ...string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return startServing(role, exec.Command(self, append([]string{role}, args...)...))
}

// startServing starts a program that prints its URL and serves until its input ends.
func startServing(role string, cmd *exec.Cmd) (*child, error) {
	cmd.Stderr = os.Stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	c, err := startChild(role, cmd, stdin.Close)
	if err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s gave no address: %w", role, err), c.stop())
	}
	c.url = strings.TrimSpace(line)
	return c, nil
}

// serveRole prints a loopback URL for each handler and serves there until stdin ends, so that it cannot outlive its parent.
func serveRole(ctx context.Context, handlers []http.Handler, out io.Writer) error {
	var urls []string
	jobs := []func() error{func() error { _, err := io.Copy(io.Discard, os.Stdin); return err }}
	for _, handler := range handlers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		urls = append(urls, "http://"+listener.Addr().String())
		jobs = append(jobs, func() error { return http.Serve(listener, handler) })
	}
	fmt.Fprintln(out, strings.Join(urls, " "))
	return untilDone(ctx, jobs...)
}

// untilDone waits for one of the jobs or for ctx. The others end with the process.
func untilDone(ctx context.Context, jobs ...func() error) error {
	ended := make(chan error, len(jobs))
	for _, job := range jobs {
		go func() { ended <- job() }()
	}
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return nil
	}
}
