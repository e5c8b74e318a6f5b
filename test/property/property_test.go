// Package property runs a seeded crowd against the proxy in this process, where
// the race detector and the search for leaked goroutines can see it.
package property

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/patchbay-mcp/patchbay/internal/app"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/telemetry"
	"github.com/patchbay-mcp/patchbay/test/internal/crowd"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

var seeds = flag.String("seeds", "1,2", "the `list` of seeds to run, with commas between")

func TestMain(m *testing.M) {
	peer.Relay()
	m.Run()
}

// The seeds run in turn, since a goroutine that is left could otherwise be another's.
func TestEachCallIsAnsweredOnceAndReachesNoOtherHost(t *testing.T) {
	for text := range strings.SplitSeq(*seeds, ",") {
		seed, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if err != nil {
			t.Fatalf("-seeds has %q; give whole numbers, such as 7,8", text)
		}
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { try(t, seed) }) {
			t.Fatalf("seed %d failed; to repeat it: go test -race ./test/property -seeds %d", seed, seed)
		}
	}
}

func try(t *testing.T, seed uint64) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() {
		// The scripted peers do not wait for their own goroutines.
		err := goleak.Find(before)
		for deadline := time.Now().Add(harness.Patience); err != nil && time.Now().Before(deadline); {
			err = goleak.Find(before)
		}
		if err != nil {
			t.Error(err)
		}
	})
	c, err := crowd.Start(crowd.Options{
		Seed: seed, Hosts: 32, Users: 6, Servers: crowd.Kinds, Bursts: 8,
		Pause: 5 * time.Millisecond, Linger: 5 * time.Millisecond, Lapse: 2 * time.Second,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	entrance, stop := serve(t, c.Config())
	c.Run(t.Context(), entrance, 2)
	report := c.Report()
	c.RollCall(t.Context(), entrance)
	stop()

	if err := c.Report().Err(); err != nil {
		t.Error(err)
	}
	for _, event := range coverage(c) {
		if report.Counts[event] == 0 {
			t.Errorf("the run has no case of: %s", event)
		}
	}
	for _, events := range [][]crowd.Event{crowd.Traffic, crowd.Outcomes} {
		for _, event := range events {
			t.Logf("%5d %s", report.Counts[event], event)
		}
	}
	// While the servers still run, so that their end cannot do the proxy's work.
	for _, s := range c.Servers {
		if s.IsProcess() {
			harness.Eventually(t, s.Name+" has no process", func() bool { return len(s.Conns()) == 0 })
		}
	}
}

// coverage is what must have worked, or the absence of faults would show little.
func coverage(c *crowd.Crowd) []crowd.Event {
	events := []crowd.Event{crowd.Cancelled, crowd.Refused, crowd.AnsweredOnShared}
	for _, s := range c.Servers {
		events = append(events, crowd.CompletedBy(s.Name))
	}
	for _, host := range harness.Eras {
		for _, transport := range peer.Transports {
			events = append(events, crowd.CompletedFor(host, transport))
		}
		for _, server := range harness.Eras {
			for _, method := range []string{wire.Elicit, wire.Sample, wire.ListRoots} {
				events = append(events, crowd.Answered(method, server, host))
			}
		}
	}
	return events
}

// serve runs the proxy until stop is called.
func serve(t *testing.T, settings wire.JSON) (_ crowd.Entrance, stop func()) {
	dir := t.TempDir()
	file := filepath.Join(dir, "patchbay.yaml")
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATCHBAY_DATA_DIR", dir)
	c, err := config.Load(config.Options{File: file})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var log harness.Output
	proxy, err := app.Start(c, "test", telemetry.NewLog(&log, slog.LevelWarn, true))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the proxy's log:\n%.5000s", &log)
		}
	})
	stopping, shutDown := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- proxy.Serve(stopping, context.Background(), listener) }()
	proxy.AwaitServers(harness.Context(t))
	return crowd.Entrance{Address: listener.Addr().String(), Stdio: func(in io.Reader, out io.Writer) error { return proxy.ServeStream("", in, out) }}, func() {
		shutDown()
		if err := harness.Receive(t, "the proxy to stop", ended); err != nil {
			t.Error(err)
		}
	}
}
