package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// comparison is one run of the benchmark.
type comparison struct {
	// program is Patchbay's binary, and the arguments that come before its own.
	program []string
	// profiles is the folder for profiles, if they are wanted.
	reverse, folder, profiles string
	chosenPaths               []string
	rounds                    int
	// moment is how long a process gets to come to rest before its size is read.
	turn, moment time.Duration
	stream       bool
}

func compare(ctx context.Context, args []string, out io.Writer) error {
	c := comparison{moment: 500 * time.Millisecond}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	binary := flags.String("patchbay", "", "the `binary` to measure (default: build cmd/patchbay)")
	flags.StringVar(&c.profiles, "profile", "", "write the proxy's CPU and allocation profiles for each scenario into this `folder`")
	flags.IntVar(&c.rounds, "rounds", 5, "rounds in each scenario")
	flags.DurationVar(&c.turn, "duration", 800*time.Millisecond, "the length of each path's turn in a round")
	flags.BoolVar(&c.stream, "sse", false, "have the HTTP server answer with event streams instead of plain JSON")
	scenarioList := flags.String("scenarios", strings.Join(scenarioNames(), ","), "the `list` of scenarios to run")
	pathList := flags.String("paths", strings.Join(pathNames, ","), "the `list` of paths to measure")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	chosen, err := choose("scenarios", *scenarioList, scenarioNames())
	if err != nil {
		return err
	}
	if c.chosenPaths, err = choose("paths", *pathList, pathNames); err != nil {
		return err
	}
	if c.rounds < 1 || c.turn <= 0 {
		return fmt.Errorf("%w: -rounds and -duration must be above zero", errUsage)
	}
	if c.profiles != "" && (*binary != "" || !slices.Contains(c.chosenPaths, viaPatchbay)) {
		return fmt.Errorf("%w: -profile runs the Patchbay that is built into this program; leave out -patchbay, and keep %s in -paths", errUsage, viaPatchbay)
	}

	if c.folder, err = os.MkdirTemp("", "patchbay-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(c.folder)
	if c.program, err = c.findProgram(ctx, *binary); err != nil {
		return err
	}
	if slices.Contains(c.chosenPaths, viaReverse) {
		if c.reverse, err = build(ctx, c.folder, "test/bench/reverse"); err != nil {
			return err
		}
	}

	printSetting(out, c)
	var results []result
	for _, s := range scenarios {
		if !slices.Contains(chosen, s.name) || len(s.paths(c.chosenPaths)) == 0 {
			continue
		}
		r, err := c.run(ctx, s)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		r.print(out)
		results = append(results, r)
	}
	printRatios(out, results)
	printTargets(out, results)
	return nil
}

func (c comparison) findProgram(ctx context.Context, binary string) (_ []string, err error) {
	if c.profiles != "" {
		self, err := os.Executable()
		return []string{self, subjectRole}, errors.Join(err, os.MkdirAll(c.profiles, 0o750))
	}
	if binary == "" && slices.Contains(c.chosenPaths, viaPatchbay) {
		binary, err = build(ctx, c.folder, "cmd/patchbay")
	}
	return []string{binary}, err
}

// run measures one scenario, on processes of its own.
func (c comparison) run(ctx context.Context, s scenario) (result, error) {
	s.size, c.folder = cmp.Or(s.size, single), filepath.Join(c.folder, s.name)
	defer os.RemoveAll(c.folder)
	r := rig{comparison: c, result: result{scenario: s}, backends: map[backendKind]*child{}}
	var err error
	if s.start {
		err = r.timeStarts(ctx)
	} else if err = r.start(ctx); err == nil {
		err = r.measure(ctx)
	}
	if err == nil {
		err = r.awaitSpans(ctx)
	}
	if err = errors.Join(err, r.stop()); err != nil {
		return result{}, r.withLog(err)
	}
	err = r.check(ctx)
	return r.result, err
}

// settling lets a process finish the work that it put off until after its replies.
const settling = 100 * time.Millisecond

// measure warms the paths up and then runs the rounds.
func (r *rig) measure(ctx context.Context) error {
	for _, p := range r.paths {
		// Each tool has its first call here, and even the shortest run makes calls enough for some to be traced.
		least := len(p.tools)/len(p.hosts) + 1
		if r.scenario.guarded {
			least += 300 / len(p.hosts)
		} else if r.scenario.list {
			least = 1
		}
		if _, err := p.load(ctx, r.turn/2, least); err != nil {
			return err
		}
	}
	if r.profiles == "" {
		return r.alternate(ctx, r.paths)
	}
	return r.path(viaPatchbay).patchbay.profile(ctx, filepath.Join(r.profiles, r.scenario.name),
		func() error { return r.alternate(ctx, r.paths) })
}

// alternate gives each path a turn in each round.
func (c comparison) alternate(ctx context.Context, paths []*path) error {
	// CPU is read between rounds, so a process also pays for what it does during the others' turns.
	for round := range c.rounds + 1 {
		time.Sleep(min(settling, c.moment))
		for _, p := range paths {
			if err := p.account(); err != nil {
				return err
			}
		}
		if round == c.rounds {
			break
		}
		for i := range paths {
			p := paths[(round+i)%len(paths)]
			t, err := p.load(ctx, c.turn, 1)
			if err != nil {
				return err
			}
			p.turns = append(p.turns, t)
		}
	}
	return nil
}
