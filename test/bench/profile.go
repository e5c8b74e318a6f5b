package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
)

// attachReporter returns the input of a subject that is yet to start.
func attachReporter(cmd *exec.Cmd) (io.Writer, error) {
	// No allocation is sampled until the recording starts, so that the start and the warm-up are left out.
	cmd.Env = append(cmd.Env, "GODEBUG="+strings.TrimPrefix(os.Getenv("GODEBUG")+",memprofilerate=0", ","))
	return cmd.StdinPipe()
}

// profile has the subject write stem.cpu.pprof and stem.allocs.pprof, which cover the job.
func (p *patchbay) profile(ctx context.Context, stem string, job func() error) error {
	if err := p.askReporter(ctx, askRecord+" "+stem, recorded); err != nil {
		return err
	}
	if err := job(); err != nil {
		return err
	}
	return p.askReporter(ctx, askFinish, finished)
}

func (p *patchbay) askReporter(ctx context.Context, ask, answer string) error {
	if _, err := fmt.Fprintln(p.reporter, ask); err != nil {
		return fmt.Errorf("profiling: %w", err)
	}
	failure, err := p.awaitLine(ctx, answer)
	if failure != "" {
		return errors.New("profiling: " + failure)
	}
	return err
}

// verdict is empty for success.
func verdict(err error) string {
	if err != nil {
		return err.Error()
	}
	return ""
}

func writeProfile(kind, name string, debug int) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(pprof.Lookup(kind).WriteTo(file, debug), file.Close())
}

// recording is the subject's profiles while they are taken.
type recording struct {
	stem string
	cpu  *os.File
}

func (r *recording) start(stem string) (err error) {
	if r.cpu, err = os.Create(stem + ".cpu.pprof"); err != nil {
		return err
	}
	r.stem, runtime.MemProfileRate = stem, 64<<10
	return pprof.StartCPUProfile(r.cpu)
}

func (r *recording) finish() error {
	pprof.StopCPUProfile()
	runtime.GC() // the profile has allocations up to the latest collection
	return errors.Join(r.cpu.Close(), writeProfile("allocs", r.stem+".allocs.pprof", 0))
}
