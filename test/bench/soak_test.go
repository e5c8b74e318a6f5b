package main

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
)

func TestAShortSoakLosesNoCallAndKeepsNothing(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := soak(t.Context(), []string{"-duration", "4s", "-hosts", "16", "-servers", "7"}, &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, line := range []string{`[1-9]\d* completed`, `[1-9]\d* reloads that changed a server`, `[1-9]\d* servers stopped`, `0 unanswered`, `after +\d+`} {
		if !regexp.MustCompile(`(?m)^ +` + line).MatchString(out.String()) {
			t.Errorf("no line matches %q:\n%s", line, &out)
		}
	}
}

func TestWhatTheProxyKeepsFailsTheSoakByName(t *testing.T) {
	before := vitals{goroutines: 50, descriptors: 20, processes: 1, heap: 1 << 20}
	for want, after := range map[string]vitals{
		"51 goroutines": {goroutines: 51}, "21 descriptors": {descriptors: 21}, "2 processes": {processes: 2},
		"heap": {heap: before.heap + 201},
	} {
		if err := before.highest(after).excess(before, 200); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
	if err := before.excess(before, 200); err != nil {
		t.Error(err)
	}
}

func TestASoakOfNothingIsAWrongCall(t *testing.T) {
	for _, args := range [][]string{{"-duration", "0s"}, {"-hosts", "0"}, {"-servers", "29"}} {
		if err := soak(t.Context(), args, io.Discard); !errors.Is(err, errUsage) || !strings.Contains(err.Error(), args[0]) {
			t.Errorf("%q: %v", args, err)
		}
	}
}
