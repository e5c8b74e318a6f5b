package audit

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sample holds two chains in format version 1. It is never made anew: later versions must go on reading it.
const sample = "testdata/v1"

var sampleTrail = []string{
	"tools/call crm find ok",
	"tools/call crm__nope error",
	"tools/call crm book ok",
	"- elicitation/create crm book ok",
	"tools/call crm drop denied",
	"tools/call crm save tool_error",
	"tools/call crm wait cancelled",
	"tools/call crm send unknown",
}

// unindexed returns what Trail.Each shows of the journal in dir. It keeps no index, so it reads all of it.
func unindexed(dir string, query Query) (entries []Entry, _ error) {
	trail := NewTrail(TrailOptions{Dir: dir})
	defer trail.Close()
	err := trail.Each(context.Background(), query, func(e Entry, _ int) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

// editedSample returns a copy of the sample with its first chain changed.
func editedSample(t *testing.T, edit func(string) string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(sample)); err != nil {
		t.Fatal(err)
	}
	path := segments(t, dir)[0]
	save(t, path, edit(read(t, path)))
	return dir
}

func TestFormatVersion1IsReadAndItsChainsHold(t *testing.T) {
	entries := expect(t, sample, sampleTrail...)
	if e := entries[0]; string(e.Arguments) != `{"id":12345678901234567890123,"password":"[redacted]"}` || e.ResultDigest != digestOf(t, sample, `{"content":[]}`) {
		t.Errorf("the first call is %+v", e)
	}
	if took := *entries[2].DurationMS; took < 1100 {
		t.Errorf("a call of two rounds took %v ms, which leaves out the wait between them", took)
	}
	text := journalText(t, sample)
	if err := checkChains(text); err != nil {
		t.Error(err)
	}
	lines := strings.SplitAfter(text, "\n")
	for what, changed := range map[string]string{
		"an edit":   strings.Replace(text, `"user":"ana"`, `"user":"eve"`, 1),
		"a removal": strings.Replace(text, lines[2], "", 1),
		"a swap":    strings.Replace(text, lines[1]+lines[2], lines[2]+lines[1], 1),
	} {
		if checkChains(changed) == nil {
			t.Errorf("%s leaves the chain whole", what)
		}
	}
}

func TestATornLastLineHidesNoWholeRecord(t *testing.T) {
	for _, edit := range []func(string) string{
		func(text string) string { return text + `{"v":1,"type":"start","ti` },
		func(text string) string { return text + "\x00\x00\x00\x00" },
		func(text string) string { return strings.TrimSuffix(text, "\n") },
	} {
		expect(t, editedSample(t, edit), sampleTrail...)
	}
}

func TestUnknownRecordTypesMembersAndFilesArePassedOver(t *testing.T) {
	dir := editedSample(t, func(text string) string {
		return strings.ReplaceAll(text, `"seq"`, `"later":{"a":[1]},"seq"`) +
			`{"v":1,"type":"checkpoint","time":"2026-01-01T00:00:00.000000Z","user":{}}` + "\n"
	})
	save(t, filepath.Join(dir, "listing.jsonl"), "{}\n")
	expect(t, dir, sampleTrail...)
}

func TestAnUnreadableLineIsNamedAndTheRestIsListed(t *testing.T) {
	for line, want := range map[string]string{
		"nonsense":                         ".jsonl:1: the line is not a record",
		`{"v":1,"type":"start","user":[]}`: ".jsonl:1: the line is not a record",
		`{"v":2,"time":7}`:                 ".jsonl:1: the record has format version 2",
	} {
		entries, err := unindexed(editedSample(t, func(text string) string { return line + "\n" + text }), Query{})
		if err == nil || !strings.Contains(err.Error(), want) || len(entries) != len(sampleTrail) {
			t.Errorf("got %d entries and %v, want %q", len(entries), err, want)
		}
	}
}

func TestALimitKeepsTheNewest(t *testing.T) {
	all := list(t, sample)
	for limit := 1; limit < 12; limit++ {
		entries, err := unindexed(sample, Query{Limit: limit})
		if err != nil {
			t.Fatal(err)
		}
		describe := func(entries []Entry) (text string) {
			for _, e := range entries {
				text += fmt.Sprintln(e.ID, e.Time, e.Outcome)
			}
			return text
		}
		if got, want := describe(entries), describe(all[max(len(all)-limit, 0):]); got != want {
			t.Errorf("with a limit of %d, got\n%swant\n%s", limit, got, want)
		}
	}
}

func TestNoTrailIsAnEmptyOne(t *testing.T) {
	expect(t, filepath.Join(t.TempDir(), "audit"))
}

func FuzzList(f *testing.F) {
	f.Add(`{"v":1,"type":"start","id":"a","parent":"a"}`+"\n"+`{"v":1,"type":"end","id":"a","outcome":"ok"}`, uint8(1))
	f.Add(`{"v":1,"type":"answer","id":"a"}`+"\n"+`{"v":1,"type":"start","id":"a"}`+"\n", uint8(0))
	f.Fuzz(func(t *testing.T, content string, limit uint8) {
		dir := t.TempDir()
		save(t, filepath.Join(dir, "chain.000001.jsonl"), content)
		entries, _ := unindexed(dir, Query{Limit: int(limit)})
		if len(entries) > strings.Count(content, "\n")+1 || limit > 0 && len(entries) > int(limit) {
			t.Errorf("got %d entries", len(entries))
		}
	})
}
