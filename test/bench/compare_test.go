package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func wantLines(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(`(?m)^  ` + pattern).MatchString(out) {
			t.Errorf("no line matches %q:\n%s", pattern, out)
		}
	}
}

// With -profile the test binary is the proxy, so nothing needs building.
func TestARunWritesProfilesAndEndsWithItsTargets(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	folder := filepath.Join(t.TempDir(), "new folder")
	args := []string{"-sse", "-scenarios", "guarded", "-paths", "direct, patchbay", "-rounds", "2", "-duration", "10ms", "-profile", folder}
	if err := compare(t.Context(), args, &out); err != nil {
		t.Fatal(err)
	}
	wantLines(t, out.String(), `direct +-( +\d+){3}( +-){4}$`, `The collector got [1-9]`, `CPU, with keys.* guarded +2 × +- +not measured\n\z`)
	for name, unit := range map[string]string{"guarded.cpu.pprof": "nanoseconds", "guarded.allocs.pprof": "alloc_space"} {
		packed, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			t.Fatal(err)
		}
		reader, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			t.Fatal(err)
		}
		if profile, err := io.ReadAll(reader); err != nil || !bytes.Contains(profile, []byte(unit)) {
			t.Errorf("%s has no %s: %v", name, unit, err)
		}
	}
}

func TestEachKindOfScenarioPassesItsChecksAndIsReported(t *testing.T) {
	t.Parallel()
	c := comparison{program: []string{os.Args[0], subjectRole}, folder: t.TempDir(), chosenPaths: pathNames, rounds: 1, turn: time.Millisecond}
	var err error
	if c.reverse, err = build(t.Context(), c.folder, "test/bench/reverse"); err != nil {
		t.Fatal(err)
	}
	for _, want := range []struct {
		line string
		scenario
	}{
		{`reverse-proxy +\S+( +\d+){3}`, scenario{name: "image", host: legacy, server: modern, bulk: imageBulk}},
		{`from-memory +\S+( +\d+){3}`, scenario{name: "list", host: legacy, server: modern, list: true, size: size{servers: 2, tools: 3}}},
		{`patchbay-tenth +\S+( +\d+){3}`, scenario{name: "scale", host: legacy, server: legacy, size: size{3, 2, 10}, tenth: size{1, 1, 1}}},
		{`existing +\d+`, scenario{name: "start", host: modern, server: legacy, start: true, size: size{servers: 2, tools: 1}}},
	} {
		want.connections = 2
		r, err := c.run(t.Context(), want.scenario)
		if err != nil {
			t.Fatalf("%s: %v", want.name, err)
		}
		var out strings.Builder
		r.print(&out)
		wantLines(t, out.String(), want.line)
	}
}

func TestEachTargetIsJudgedByItsOwnFigure(t *testing.T) {
	const mib, pages = 1 << 20, 4
	sized := func(name string, cpu time.Duration, idle, rested, peak int64) *path {
		return &path{
			name: name, turns: []turn{{calls: 1, cpu: cpu}},
			idle: usage{resident: idle * mib, anonymous: (idle - pages) * mib}, latest: usage{peak: peak * mib},
			rested: usage{resident: rested * mib, anonymous: (rested - pages) * mib},
		}
	}
	var out strings.Builder
	printTargets(&out, []result{
		{scenario: scenario{name: "large", connections: 8}, paths: []*path{sized(viaReverse, 10, 5, 5, 8), sized(viaPatchbay, 31, 40, 40, 60)}},
		{scenario: scenario{name: "tools"}, bare: usage{anonymous: 36 * mib}, paths: []*path{sized(viaTenth, 10, 42, 42, 99), sized(viaPatchbay, 11, 64, 64, 99)}},
		{scenario: scenario{name: "sessions", size: size{sessions: 1024}}, paths: []*path{sized(viaTenth, 10, 40, 45, 99), sized(viaPatchbay, 10, 41, 81, 99)}},
		{scenario: scenario{name: "start", start: true}, freshStarts: []float64{900, 301, 100}, laterStarts: []float64{200}},
	})
	wantLines(t, out.String(),
		`CPU, 1 MiB.* 3\.10 × +missed$`, `Peak.* 2\.50 × +met$`, `CPU.* tools .* 1\.10 × +met$`, `Memory.* tools .* 12\.00 × +missed$`,
		`Memory.* sessions .* 8\.00 × +met$`, `Memory, each.* 40\.0 KiB +met$`, `First call, fresh.* 301\.0 ms +missed$`, `First call, existing.* 200\.0 ms +met$`)

	var judged []string
	for _, target := range targets {
		judged = append(judged, target.scenarios...)
	}
	if slices.Sort(judged); !slices.Equal(slices.Compact(judged), slices.Sorted(slices.Values(scenarioNames()))) {
		t.Errorf("the targets name %q, and the scenarios are %q", judged, scenarioNames())
	}
}
