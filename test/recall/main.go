// Recall measures tool search on real MCP servers, which it installs from npm. It lists their tools and calls none.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/namespace"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

var (
	binary = flag.String("patchbay", "", "the binary to measure; by default it is built")
	only   = flag.String("set", "", "run one set of queries, tuning or held-out; by default both")
	misses = flag.Bool("misses", false, "print each query that missed, and what it found")
	list   = flag.Bool("list", false, "print the tools' definitions instead, one a line")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "recall:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if *only != "" && !slices.Contains(sets, *only) {
		return fmt.Errorf("-set must be one of %q", sets)
	}
	dir, err := os.MkdirTemp("", "patchbay-recall-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var contacts atomic.Int64
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		contacts.Add(1)
		http.NotFound(w, r)
	}))
	defer sink.Close()
	all := servers(sink.URL, dir)
	modules, err := install(ctx, all)
	if err != nil {
		return err
	}
	if err := writeConfig(filepath.Join(dir, "patchbay.json"), modules, all); err != nil {
		return err
	}
	url, stop, err := serve(ctx, dir)
	if err != nil {
		return err
	}
	defer stop()

	full, lean := &peer.Host{Revision: wire.Modern}, &peer.Host{Revision: wire.Modern}
	if err := errors.Join(full.Dial(ctx, "http", url+"/mcp"), lean.Dial(ctx, "http", url+"/mcp/lean")); err != nil {
		return err
	}
	defer full.Close()
	defer lean.Close()
	tools, err := awaitTools(ctx, full, all)
	if err != nil {
		return err
	}
	if *list {
		for _, tool := range tools.Elements() {
			fmt.Println(tool)
		}
		return nil
	}
	if err := report(ctx, lean, tools, len(all)); err != nil {
		return err
	}
	if n := contacts.Load(); n > 0 {
		return fmt.Errorf("the servers sent %d requests meant for their services; they should send none", n)
	}
	return nil
}

// serve runs the binary on the config in dir, until stop is called.
func serve(ctx context.Context, dir string) (url string, stop func(), err error) {
	path := *binary
	if path == "" {
		path = filepath.Join(dir, "patchbay.exe")
		if output, err := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/patchbay-mcp/patchbay/cmd/patchbay").CombinedOutput(); err != nil {
			return "", nil, fmt.Errorf("cannot build the binary: %w\n%s", err, output)
		}
	}
	cmd := exec.Command(path, "serve", "-c", filepath.Join(dir, "patchbay.json"), "--listen", "127.0.0.1:0", "--log-level", "error")
	cmd.Env, cmd.Stderr = append(os.Environ(), "PATCHBAY_DATA_DIR="+filepath.Join(dir, "data")), os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", nil, err
	}
	stop = func() {
		if cmd.Process.Signal(os.Interrupt) != nil {
			_ = cmd.Process.Kill() // Windows has no such signal
		}
		_ = cmd.Wait()
	}
	greeting := regexp.MustCompile(`serving MCP at (http://[^/\s]+)`)
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if match := greeting.FindStringSubmatch(lines.Text()); match != nil {
			return match[1], stop, nil
		}
	}
	stop()
	return "", nil, errors.New("patchbay serve did not start")
}

// awaitTools returns the full list once every server has a part in it.
func awaitTools(ctx context.Context, host *peer.Host, all []server) (wire.JSON, error) {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(time.Second) {
		result, err := host.Request(ctx, "tools/list", wire.Empty)
		if err != nil {
			return "", err
		}
		listed := map[string]bool{}
		for _, tool := range result.Get("tools").Elements() {
			listed[namespace.PrefixOf(tool.Get("name").Text())] = true
		}
		missing := slices.IndexFunc(all, func(s server) bool { return !listed[s.name] })
		if missing < 0 {
			return result.Get("tools"), nil
		} else if time.Now().After(deadline) {
			return "", fmt.Errorf("%s listed no tools", all[missing].module)
		}
	}
}
