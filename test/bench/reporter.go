package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/cli"
	"github.com/patchbay-mcp/patchbay/internal/process"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// The proxy starts this program, or its test binary, as its stdio servers and as its guard.
func init() {
	peer.Relay()
	if process.Guard() {
		os.Exit(0)
	}
}

const subjectRole = "proxy"

// What may be written to the subject's stdin, a line each.
const (
	askFigures  = "figures"
	askProfiles = "profiles"
	// askRecord is followed by the path with which the profiles' names begin.
	askRecord = "record"
	askFinish = "finish"
)

// How the subject's answers begin.
const (
	measured = "subject's figures: "
	recorded = "subject's profiles begun: "
	finished = "subject's profiles written: "
)

// runSubject is Patchbay's own command line, and a reporter that the released binary does not have.
func runSubject(_ context.Context, args []string, out io.Writer) error {
	if len(args) > 0 && args[0] == "serve" {
		go answerAsks(os.Stdin, out)
	}
	os.Args = append(os.Args[:1], args...)
	if code := cli.Main(); code != 0 {
		return fmt.Errorf("patchbay ended with status %d", code)
	}
	return nil
}

func answerAsks(in io.Reader, out io.Writer) {
	var recording recording
	for asked := bufio.NewScanner(in); asked.Scan(); {
		switch ask, stem, _ := strings.Cut(asked.Text(), " "); ask {
		case askRecord:
			fmt.Fprintln(out, recorded+verdict(recording.start(stem)))
		case askFinish:
			fmt.Fprintln(out, finished+verdict(recording.finish()))
		default:
			// The second collection empties the pools.
			runtime.GC()
			runtime.GC()
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			if ask == askProfiles {
				if err := errors.Join(writeProfile("goroutine", "goroutine.txt", 1), writeProfile("heap", "heap.txt", 1)); err != nil {
					fmt.Fprintln(os.Stderr, err)
				}
			}
			fmt.Fprintf(out, "%s%d %d\n", measured, runtime.NumGoroutine(), memory.HeapAlloc)
		}
	}
	os.Exit(1) // the benchmark has gone
}
