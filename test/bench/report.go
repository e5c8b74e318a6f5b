package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A measure reads one figure from a turn. Zero stands for one that is not known.
type measure func(turn) float64

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
func mebibytes(n int64) float64      { return float64(n) / (1 << 20) }

func cpuPerCall(t turn) float64 { return micros(t.cpu) / float64(t.calls) }
func p50(t turn) float64        { return micros(t.p50) }
func p99(t turn) float64        { return micros(t.p99) }
func rate(t turn) float64       { return float64(t.calls) / t.elapsed.Seconds() }

// of returns the figure of each round.
func (m measure) of(p *path) []float64 {
	figures := make([]float64, len(p.turns))
	for i, t := range p.turns {
		figures[i] = m(t)
	}
	return figures
}

// ratios compares two paths round by round, since the machine's speed drifts between rounds.
func (m measure) ratios(p, base *path) []float64 {
	figures := m.of(p)
	for i, t := range base.turns {
		figures[i] = ratio(figures[i], m(t))
	}
	return figures
}

func ratio(a, b float64) float64 {
	if b <= 0 {
		return 0
	}
	return a / b
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func cell(format string, figure float64) string {
	if figure == 0 {
		return "-"
	}
	return fmt.Sprintf(format, figure)
}

func printTable(out io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, "  "+strings.Join(row, "\t"))
	}
	table.Flush()
}

func printSetting(out io.Writer, c comparison) {
	replies := "plain JSON"
	if c.stream {
		replies = "event streams"
	}
	fmt.Fprintf(out, "%s, %s/%s, %d CPUs. Rounds: %d, of %s a path; figures are their medians. HTTP servers answer with %s.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), c.rounds, c.turn, replies)
	if c.profiles != "" {
		fmt.Fprintf(out, "Profiles go to %s. Patchbay runs inside this program, under the profiler, so these figures are not a release's.\n", c.profiles)
	}
	if !hasUsage {
		fmt.Fprintf(out, "CPU time and memory are not measured on %s; run on Linux for those.\n", runtime.GOOS)
	}
}

func (r result) print(out io.Writer) {
	fmt.Fprintf(out, "\n%s\n", r.scenario)
	if r.scenario.start {
		r.printStarts(out)
		return
	}
	rows := [][]string{{"path", "CPU µs/call", "p50 µs", "p99 µs", "calls/s", "idle MiB", "anonymous", "file-backed", "peak MiB"}}
	for _, p := range r.paths {
		row := []string{p.name}
		for _, m := range []measure{cpuPerCall, p50, p99, rate} {
			row = append(row, cell("%.0f", median(m.of(p))))
		}
		for _, size := range []int64{p.idle.resident, p.idle.anonymous, p.idle.mapped, p.latest.peak} {
			row = append(row, cell("%.1f", mebibytes(size)))
		}
		rows = append(rows, row)
	}
	printTable(out, rows)
	if p := r.path(viaPatchbay); p != nil {
		r.printNotes(out, p)
	}
}

func (r result) printStarts(out io.Writer) {
	row := func(name string, ms []float64) []string {
		return []string{name, cell("%.0f", median(ms)), cell("%.0f", slices.Min(ms)), cell("%.0f", slices.Max(ms))}
	}
	printTable(out, [][]string{{"data folder", "ms", "lowest", "highest"}, row("fresh", r.freshStarts), row("existing", r.laterStarts)})
}

// printNotes says what the checks found, and gives the figures that are the scenario's own.
func (r result) printNotes(out io.Writer, p *path) {
	s := r.scenario
	if s.list {
		fmt.Fprintf(out, "  All %d lists were the same %d KiB.\n", p.calls, (len(p.listing.head)+len(p.listing.tail))>>10)
	} else {
		fmt.Fprintf(out, "  The audit trail holds all %d calls.\n", p.calls)
	}
	if s.guarded {
		fmt.Fprintf(out, "  The collector got %d spans. A call with no key and one that a rule denies were refused.\n", r.spans)
	}
	if hasUsage && s.bulk != noBulk {
		fmt.Fprintf(out, "  The peak is %.1f MiB above the size before the load, with %d MiB in flight.\n", mebibytes(p.latest.peak-p.rested.resident), s.connections)
	}
	if hasUsage && s.scales() {
		fmt.Fprintf(out, "  At rest, anonymous memory above that of a Patchbay without them: %.1f MiB with %s, and %.1f MiB with %s.\n",
			mebibytes(r.growth(viaPatchbay)), s.size, mebibytes(r.growth(viaTenth)), s.tenth)
	}
}

func printRatios(out io.Writer, results []result) {
	rows := [][]string{{"scenario", "against", "CPU/call", "lowest", "highest", "p50", "p99", "calls/s", "peak memory"}}
	for _, r := range results {
		p, base := r.path(viaPatchbay), r.yardstick()
		if p == nil || base == nil {
			continue
		}
		cpu := measure(cpuPerCall).ratios(p, base)
		figures := []float64{median(cpu), slices.Min(cpu), slices.Max(cpu)}
		for _, m := range []measure{p50, p99, rate} {
			figures = append(figures, median(m.ratios(p, base)))
		}
		row := []string{r.scenario.name, base.name}
		for _, figure := range append(figures, ratio(float64(p.latest.peak), float64(base.latest.peak))) {
			row = append(row, cell("%.2f", figure))
		}
		rows = append(rows, row)
	}
	if len(rows) > 1 {
		fmt.Fprintln(out, "\nPatchbay as a multiple of its yardstick")
		printTable(out, rows)
	}
}
