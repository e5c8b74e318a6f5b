package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/patchbay-mcp/patchbay/test/internal/crowd"
)

// soak runs a crowd through a storm, and fails if a call went wrong or the proxy kept something.
func soak(ctx context.Context, args []string, out io.Writer) error {
	o := crowd.Options{Bursts: 20, Pause: 6 * time.Second, Linger: 100 * time.Millisecond}
	flags := flag.NewFlagSet("bench soak", flag.ExitOnError)
	length := flags.Duration("duration", 10*time.Minute, "how long the hosts call")
	flags.IntVar(&o.Hosts, "hosts", 200, "hosts connected at once")
	flags.IntVar(&o.Servers, "servers", 20, fmt.Sprintf("servers, from 2 to %d", crowd.Kinds))
	flags.Uint64Var(&o.Seed, "seed", 1, "the seed of the calls and the disturbances")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	if *length <= 0 || o.Hosts < 1 || o.Servers < 2 || o.Servers > crowd.Kinds {
		return fmt.Errorf("%w: -duration and -hosts must be above zero, and -servers from 2 to %d", errUsage, crowd.Kinds)
	}
	o.Users, o.Pause = (o.Hosts+4)/5, min(o.Pause, *length/10)
	o.Lapse = min(max(*length/10, 2*time.Second), 10*time.Second)

	folder, err := os.MkdirTemp("", "patchbay-soak-")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%d hosts of %d users on %d servers for %s, seed %d; %s, %s/%s, %d cores\n",
		o.Hosts, o.Users, o.Servers, *length, o.Seed, runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if err := soakIn(ctx, folder, o, *length, out); err != nil {
		return fmt.Errorf("%w\nthe seed was %d; the proxy's log and data are kept in %s", err, o.Seed, folder)
	}
	return os.RemoveAll(folder)
}

func soakIn(ctx context.Context, folder string, o crowd.Options, length time.Duration, out io.Writer) (err error) {
	c, err := crowd.Start(o)
	if err != nil {
		return err
	}
	defer c.Close()
	proxy, err := startSubject(folder, c.Config())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, proxy.stop()) }()

	// The journal opens its file when a call comes, so one to each server goes before the figures.
	entrance, weather := crowd.Entrance{Address: proxy.address}, newStorm(c, proxy, o.Seed)
	c.RollCall(ctx, entrance)
	var recent []vitals
	before, err := rest(ctx, c, proxy, o.Lapse, func(now vitals) bool {
		recent = append(recent, now.withoutHeap())
		// It takes five seconds, since no server hangs up sooner on a connection that was never used.
		return len(recent) > 20 && len(slices.Compact(slices.Clone(recent[len(recent)-4:]))) == 1
	})
	if err != nil {
		return fmt.Errorf("before the hosts came: %w", err)
	}

	calling, stop := context.WithCancel(ctx)
	left := make(chan struct{})
	go func() {
		defer close(left)
		c.Run(calling, entrance, math.MaxInt32)
	}()
	peak, err := weather.rage(ctx, length, out)
	stop()
	<-left
	if err != nil {
		return errors.Join(err, c.Report().Err())
	}
	c.RollCall(ctx, entrance)
	recent = nil
	after, err := rest(ctx, c, proxy, o.Lapse, func(now vitals) bool {
		// The heap falls for as long as timers run out.
		recent = append(recent, now)
		return len(recent) > 12 && recent[len(recent)-12].heap-now.heap < 32<<10 && now.excess(before, heapAllowance(o.Hosts, o.Servers)) == nil
	})

	report := c.Report()
	printSoak(out, report, weather, before, peak, after)
	return errors.Join(report.Err(), after.excess(before, heapAllowance(o.Hosts, o.Servers)), err)
}

// rest waits until no server has a process and the proxy's figures are as wanted.
func rest(ctx context.Context, c *crowd.Crowd, proxy *subject, lapse time.Duration, wanted func(vitals) bool) (vitals, error) {
	// A lapsed session frees a call, whose connection then lapses in its turn.
	limit := 3*lapse + patience
	for began := time.Now(); ; {
		for _, s := range c.Servers {
			s.HangUpIdle()
		}
		if err := wait(ctx, 250*time.Millisecond); err != nil {
			return vitals{}, err
		}
		running := slices.ContainsFunc(c.Servers, func(s *crowd.Server) bool { return s.IsProcess() && len(s.Conns()) > 0 })
		now, err := proxy.measure(askFigures)
		if err != nil || !running && wanted(now) {
			return now, err
		}
		if time.Since(began) > limit {
			_, err := proxy.measure(askProfiles)
			return now, errors.Join(fmt.Errorf("the proxy did not come to rest in %s; its profiles are beside its log", limit), err)
		}
	}
}

func wait(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func printSoak(out io.Writer, report crowd.Report, weather *storm, before, peak, after vitals) {
	fmt.Fprintln(out, "\nDisturbances")
	for i, d := range disturbances {
		fmt.Fprintf(out, "%9d %s\n", weather.counts[i], d.name)
	}
	for i, events := range [][]crowd.Event{crowd.Traffic, crowd.Outcomes, crowd.Faults} {
		fmt.Fprintf(out, "\n%s\n", []string{"Traffic", "How calls ended", "Faults"}[i])
		for _, event := range events {
			fmt.Fprintf(out, "%9d %s\n", report.Counts[event], event)
		}
	}
	rows := [][]string{{"", "goroutines", "descriptors", "processes", "heap MiB"}}
	for i, v := range []vitals{before, peak, after} {
		row := []string{[]string{"before", "highest", "after"}[i], strconv.Itoa(v.goroutines), "-", "-", fmt.Sprintf("%.1f", mebibytes(v.heap))}
		if hasUsage {
			row[2], row[3] = strconv.Itoa(v.descriptors), strconv.Itoa(v.processes)
		}
		rows = append(rows, row)
	}
	fmt.Fprintln(out, "\nThe proxy")
	printTable(out, rows)
}
