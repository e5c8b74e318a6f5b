package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// build builds one of the module's programs without cgo, as the proxy is released.
func build(ctx context.Context, folder, program string) (string, error) {
	binary := filepath.Join(folder, filepath.Base(program))
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/patchbay-mcp/patchbay/"+program)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s (run this inside Patchbay's checkout): %w\n%s", program, err, output)
	}
	return binary, nil
}

// serverEntry is one server in Patchbay's configuration.
type serverEntry struct {
	URL       string   `json:"url,omitempty"`
	Command   string   `json:"command,omitempty"`
	Args      []string `json:"args,omitempty"`
	Isolation string   `json:"isolation,omitempty"`
}

// settings is Patchbay's configuration, and the variables that go with it.
type settings struct {
	Servers map[string]serverEntry `json:"servers"`
	Auth    authEntry              `json:"auth,omitzero"`
	Policy  policyEntry            `json:"policy,omitzero"`
	Env     []string               `json:"-"`
}

// patchbay is a `patchbay serve` whose configuration, data and log are in one folder.
type patchbay struct {
	*child
	// program is the binary, and the arguments that come before Patchbay's own.
	program []string
	folder  string
	began   time.Time
	// reporter is its input, where the program is this one in its subjectRole.
	reporter io.Writer
}

func (p *patchbay) file(name string) string { return filepath.Join(p.folder, name) }

// plainEnvironment leaves out the caller's settings for Patchbay, so that the defaults are what is measured.
func plainEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PATCHBAY_") || strings.HasPrefix(v, "OTEL_") })
}

func (p *patchbay) command(ctx context.Context, args ...string) *exec.Cmd {
	args = slices.Concat(p.program[1:], args, []string{"--config", p.file("patchbay.json"), "--data-dir", p.file("data")})
	cmd := exec.CommandContext(ctx, p.program[0], args...)
	cmd.Env = plainEnvironment()
	return cmd
}

// launchPatchbay returns once the process listens, which may be before it is ready.
func launchPatchbay(ctx context.Context, program []string, folder string, s settings) (*patchbay, error) {
	p := &patchbay{program: program, folder: folder}
	config, err := json.Marshal(s, json.Deterministic(true))
	if err := errors.Join(err, os.MkdirAll(folder, 0o700), os.WriteFile(p.file("patchbay.json"), config, 0o600)); err != nil {
		return nil, err
	}
	log, err := os.Create(p.file("log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	// It must end by stop, which lets it end its own children.
	cmd := p.command(context.WithoutCancel(ctx), "serve", "--listen", "127.0.0.1:0")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, s.Env...), log, log
	if slices.Contains(program[1:], subjectRole) {
		if p.reporter, err = attachReporter(cmd); err != nil {
			return nil, err
		}
	}
	p.began = time.Now()
	if p.child, err = startChild("patchbay", cmd, func() error { return cmd.Process.Signal(os.Interrupt) }); err != nil {
		return nil, err
	}
	address, err := p.awaitLine(ctx, serving)
	if err != nil {
		return nil, p.withLog(errors.Join(err, p.stop()))
	}
	p.url = "http://" + strings.TrimSuffix(address, endpoint)
	return p, nil
}

// awaitLine returns what follows part in the first line of output that holds it.
func (p *patchbay) awaitLine(ctx context.Context, part string) (rest string, _ error) {
	err := p.poll(ctx, fmt.Sprintf("it to print %q", part), func(context.Context) (whole bool) {
		log, _ := os.ReadFile(p.file("log")) // withLog reports a log that cannot be read
		_, rest, _ = strings.Cut(string(log), part)
		rest, _, whole = strings.Cut(rest, "\n")
		return whole
	})
	return rest, err
}

func (p *patchbay) awaitReady(ctx context.Context) error {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return p.poll(ctx, "/readyz", func(ctx context.Context) bool {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+"/readyz", nil)
		if err != nil {
			return false
		}
		response, err := client.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// poll tries every millisecond, since it also times the start.
func (p *patchbay) poll(ctx context.Context, what string, done func(context.Context) bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !done(ctx) {
		select {
		case <-p.exited:
			return fmt.Errorf("waiting for %s: Patchbay has ended", what)
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		case <-time.After(time.Millisecond):
		}
	}
	return nil
}

// withLog adds the end of the proxy's output to an error.
func (p *patchbay) withLog(err error) error {
	log, readErr := os.ReadFile(p.file("log"))
	return errors.Join(err, readErr, fmt.Errorf("the end of Patchbay's output:\n%s", log[max(0, len(log)-2000):]))
}
