package console

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// chart is drawn in percent of its box, so that its text keeps its size at any width.
type chart struct {
	Title, Summary string
	Span           chartPeriod
	Ticks          []chartTick
	Series         []chartSeries
	Slots          []chartSlot
}

type chartTick struct {
	Y     float64
	Label string
}

// chartSeries has an SVG path in a box of 100 by 100.
type chartSeries struct{ Name, Class, Path string }

// chartSlot is a column that has a tooltip.
type chartSlot struct {
	X, Width float64
	Label    string
}

func (a activity) Charts() []chart {
	var calls, failures int
	var slowest float64
	for _, s := range a.Slots {
		calls, failures = max(calls, s.Calls), max(failures, s.Errors+s.Denied)
		if s.P95MS != nil {
			slowest = max(slowest, *s.P95MS)
		}
	}
	total, per := a.Total(), " per "+a.period.Slot

	all, top := a.chart("Calls"+per, max(float64(calls), 2), shortCount, func(s callSlot) string { return fmt.Sprintf("calls: %d", s.Calls) })
	all.Summary = fmt.Sprintf("%d in all, and at most %d%s", total.Calls, calls, per)
	all.Series = []chartSeries{{"calls", "bars", a.bars(top, func(s callSlot) (int, int) { return 0, s.Calls })}}

	failed, top := a.chart("Errors"+per, max(float64(failures), 2), shortCount, func(s callSlot) string {
		return fmt.Sprintf("errors: %d, denied: %d", s.Errors, s.Denied)
	})
	failed.Summary = fmt.Sprintf("%d failed and %d denied in all", total.Errors, total.Denied)
	failed.Series = []chartSeries{
		{"failed", "bars bad", a.bars(top, func(s callSlot) (int, int) { return 0, s.Errors })},
		{"denied", "bars warn faint", a.bars(top, func(s callSlot) (int, int) { return s.Errors, s.Errors + s.Denied })},
	}

	latency, top := a.chart("Latency", max(slowest, 1), shortMillis, func(s callSlot) string { return "p50: " + s.Median() + ", p95: " + s.Slow() })
	latency.Summary = "the highest p95 was " + shortMillis(slowest)
	latency.Series = []chartSeries{
		{"p50", "line", a.line(top, func(s callSlot) *float64 { return s.P50MS })},
		{"p95", "line warn dashed", a.line(top, func(s callSlot) *float64 { return s.P95MS })},
	}
	return []chart{all, failed, latency}
}

// chart makes the axes, whose top is a round number with a round half.
func (a activity) chart(title string, highest float64, unit func(float64) string, describe func(callSlot) string) (c chart, top float64) {
	power := math.Pow(10, math.Floor(math.Log10(highest)))
	for _, round := range []float64{10, 8, 6, 5, 4, 3, 2, 1} {
		if round*power >= highest && (power > 1 || math.Mod(round, 2) == 0) {
			top = round * power
		}
	}
	c = chart{Title: title, Span: a.period, Ticks: []chartTick{{0, unit(top)}, {50, unit(top / 2)}, {100, "0"}}}
	for i, s := range a.Slots {
		if s.Calls > 0 {
			c.Slots = append(c.Slots, chartSlot{math.Round(a.across(float64(i))*100) / 100, math.Round(a.across(1)*100) / 100, s.From() + " UTC, " + describe(s)})
		}
	}
	return c, top
}

func (a activity) across(slots float64) float64 { return 100 * slots / float64(len(a.Slots)) }

func (a activity) bars(top float64, extent func(callSlot) (from, to int)) string {
	var path strings.Builder
	for i, s := range a.Slots {
		if from, to := extent(s); to > from {
			// One error among thousands must still show.
			height := max(100*float64(to-from)/top, 1.5)
			fmt.Fprintf(&path, "M%.2f %.2fv-%.2fh%.2fv%.2fz", a.across(float64(i)+.1), 100-100*float64(from)/top, height, a.across(.8), height)
		}
	}
	return path.String()
}

// line has a gap where there were no calls. Each stretch starts with a dot, so that a lone value shows.
func (a activity) line(top float64, value func(callSlot) *float64) string {
	var path strings.Builder
	for i, s := range a.Slots {
		if value(s) == nil {
			continue
		}
		form := "L%.2f %.2f"
		if i == 0 || value(a.Slots[i-1]) == nil {
			form = "M%.2f %.2fm-.4 0h.8"
		}
		fmt.Fprintf(&path, form, a.across(float64(i)+.5), 100-100**value(s)/top)
	}
	return path.String()
}

func threeDigits(n float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'g', 3, 64), 64) // it reads what it wrote
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func shortCount(n float64) string {
	switch {
	case n >= 1e6:
		return threeDigits(n/1e6) + "M"
	case n >= 1e3:
		return threeDigits(n/1e3) + "k"
	}
	return threeDigits(n)
}

func shortMillis(ms float64) string {
	if ms >= 1000 {
		return threeDigits(ms/1000) + " s"
	}
	return threeDigits(ms) + " ms"
}

func (s callSlot) From() string   { return s.Start.Format("Jan 2 15:04") }
func (s callSlot) Median() string { return percentile(s.P50MS) }
func (s callSlot) Slow() string   { return percentile(s.P95MS) }

func percentile(ms *float64) string {
	if ms == nil {
		return "–"
	}
	return shortMillis(*ms)
}
