package main

import (
	"fmt"
	"io"
	"slices"
)

// A figure is read from a result that has Patchbay in it. Zero stands for one that is not known.
type figure func(result) float64

// target is a figure that should be at most limit, in each of its scenarios.
type target struct {
	name      string
	scenarios []string
	figure    figure
	limit     float64
	unit      string
}

var (
	pairings   = []string{"legacy-legacy", "legacy-modern", "modern-legacy", "modern-modern"}
	largeOnes  = []string{"large", "large-legacy", "large-image"}
	scaledOnes = []string{"servers", "tools", "sessions"}
)

var targets = []target{
	{"CPU, small call", pairings, multiple(cpuPerCall), 1.5, "×"},
	{"CPU, with keys, rules and traces", []string{"guarded"}, multiple(cpuPerCall), 2, "×"},
	{"CPU, shared stdio server", []string{"stdio-legacy", "stdio-modern"}, multiple(cpuPerCall), 1, "×"},
	{"p50, one connection", []string{"one-connection"}, multiple(p50), 1.25, "×"},
	{"p99, 32 connections", pairings, multiple(p99), 2, "×"},
	{"CPU, 1 MiB result", largeOnes, multiple(cpuPerCall), 3, "×"},
	{"Peak growth over bytes in flight", largeOnes, peakOverFlight, 3, "×"},
	{"CPU, list of 1,000 tools", []string{"list-legacy", "list-modern"}, multiple(cpuPerCall), 2, "×"},
	{"CPU, with ten times as many", scaledOnes, multiple(cpuPerCall), 1.2, "×"},
	// Growth that is exactly linear gives 10, and a reading is off by up to a tenth.
	{"Memory, with ten times as many", scaledOnes, growthOverTenth, 11, "×"},
	{"Memory, idle", []string{"modern-modern"}, idleSize, 35, "MiB"},
	{"Memory, each idle session", []string{"sessions"}, sessionSize, 50, "KiB"},
	{"First call, fresh data folder", []string{"start"}, func(r result) float64 { return median(r.freshStarts) }, 300, "ms"},
	{"First call, existing data folder", []string{"start"}, func(r result) float64 { return median(r.laterStarts) }, 300, "ms"},
}

// multiple is Patchbay's figure over its yardstick's.
func multiple(m measure) figure {
	return func(r result) float64 {
		if r.yardstick() == nil {
			return 0
		}
		return median(m.ratios(r.path(viaPatchbay), r.yardstick()))
	}
}

func peakOverFlight(r result) float64 {
	p := r.path(viaPatchbay)
	return mebibytes(p.latest.peak-p.rested.resident) / float64(r.scenario.connections)
}

func growthOverTenth(r result) float64 {
	return ratio(float64(r.growth(viaPatchbay)), float64(r.growth(viaTenth)))
}

func idleSize(r result) float64 { return mebibytes(r.path(viaPatchbay).idle.resident) }

func sessionSize(r result) float64 {
	return float64(r.growth(viaPatchbay)) / 1024 / float64(r.scenario.size.sessions)
}

// printTargets has a row for each target of each scenario in which Patchbay ran.
func printTargets(out io.Writer, results []result) {
	rows := [][]string{{"measure", "scenario", "at most", "measured", "verdict"}}
	for _, t := range targets {
		for _, r := range results {
			if slices.Contains(t.scenarios, r.scenario.name) && (r.scenario.start || r.path(viaPatchbay) != nil) {
				rows = append(rows, t.row(r))
			}
		}
	}
	if len(rows) > 1 {
		fmt.Fprintln(out, "\nTargets")
		printTable(out, rows)
	}
}

func (t target) row(r result) []string {
	figure, verdict, format := t.figure(r), "met", "%.1f "
	if figure == 0 {
		verdict = "not measured"
	} else if figure > t.limit {
		verdict = "missed"
	}
	if t.unit == "×" {
		format = "%.2f "
	}
	return []string{t.name, r.scenario.name, fmt.Sprintf("%g %s", t.limit, t.unit), cell(format+t.unit, figure), verdict}
}
