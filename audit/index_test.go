package audit

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func gzipped(t *testing.T, path string) {
	t.Helper()
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write([]byte(read(t, path)))
	if err := errors.Join(err, w.Close(), os.WriteFile(path+".gz", b.Bytes(), 0o600), os.Remove(path)); err != nil {
		t.Fatal(err)
	}
}

func TestAnIndexThatFollowedChangesAgreesWithANewOne(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 5))
	options, _ := trailOf(t, "")
	numbers, second, listed := map[string]int{"a": 1, "b": 1}, 0, 0
	for step := range 60 {
		name := []string{"a", "b"}[random.IntN(2)]
		path := filepath.Join(options.Dir, fmt.Sprintf("%s.%06d.jsonl", name, numbers[name]))
		// Few ids, so that records of one meet across files and updates.
		for range 4 {
			second++
			id, kind := fmt.Sprint(step/4+random.IntN(4)), []string{"start", "end", "question", "answer"}[random.IntN(4)]
			members := fmt.Sprintf(`"user":"u%d","outcome":"ok","round":%d,"forwarded":true`, random.IntN(2), random.IntN(2))
			if kind == "question" || kind == "answer" {
				id, members = "q"+id, members+`,"parent":"`+id+`"`
			}
			addTo(t, path, written(kind, second, id, members))
		}
		switch random.IntN(8) {
		case 0:
			numbers[name]++
			gzipped(t, path)
		case 1:
			numbers[name]++
		case 2:
			files, _ := filepath.Glob(filepath.Join(options.Dir, "*"))
			if err := os.Remove(files[random.IntN(len(files))]); err != nil {
				t.Fatal(err)
			}
		case 3:
			save(t, path, strings.Replace(read(t, path), "u0", "u1", 1))
		}
		for _, query := range []Query{{}, {Users: []string{"u0"}}} {
			var got []Entry
			trail := NewTrail(options)
			err := trail.Each(t.Context(), query, func(e Entry, _ int) error { got = append(got, e); return nil })
			want, trouble := unindexed(options.Dir, query)
			a, _ := json.Marshal(got)
			b, _ := json.Marshal(want)
			if err = errors.Join(err, trouble, trail.Close()); err != nil || !bytes.Equal(a, b) {
				t.Fatalf("at step %d, got %v and\n%s\nwant\n%s", step, err, a, b)
			}
			listed += len(got)
		}
	}
	if listed < 500 {
		t.Errorf("only %d entries were compared", listed)
	}
}

func TestAReplacedFileIsReadAgain(t *testing.T) {
	t.Parallel()
	call := func(id string) string { return writtenCall(0, id, `"user":"ana"`) }
	for content, want := range map[string]string{call("x") + call("b"): "x b", call("x") + call("b") + call("c"): "x b c", call("a"): "a", "": ""} {
		options, path := trailOf(t, call("a")+call("b"))
		outline(t, options, Query{})
		save(t, path, content)
		// The clock of files may be too coarse to tell the two writes apart.
		if err := os.Chtimes(path, time.Time{}, madeUpFrom); err != nil {
			t.Fatal(err)
		}
		if got := outline(t, options, Query{}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnUnchangedFileIsNotReadAgainUnlessAsked(t *testing.T) {
	t.Parallel()
	options, path := trailOf(t, "")
	for _, id := range []string{"a", "x"} {
		save(t, path, writtenCall(0, id, `"user":"ana"`))
		if err := os.Chtimes(path, time.Time{}, madeUpFrom); err != nil {
			t.Fatal(err)
		}
		if got := outline(t, options, Query{}); got != "a" {
			t.Errorf("got %q", got)
		}
	}
	options.Reindex = true
	if got := outline(t, options, Query{}); got != "x" {
		t.Errorf("got %q", got)
	}
}

func TestARecordIsListedOnceHoweverItsBytesArrive(t *testing.T) {
	t.Parallel()
	options, path := trailOf(t, "")
	text := writtenCall(0, "a", `"user":"ana"`)
	first := strings.Index(text, "\n")
	for _, c := range [][2]string{{text[:20], ""}, {text[20:first], "a"}, {text[first : len(text)-1], "a"}, {"\n", "a"}} {
		addTo(t, path, c[0])
		if got := outline(t, options, Query{}); got != c[1] {
			t.Errorf("after %q, got %q", c[0], got)
		}
	}
	addTo(t, path, "nonsense\n")
	for range 2 {
		trail := NewTrail(options)
		err := trail.Each(t.Context(), Query{}, func(Entry, int) error { return nil })
		if err = errors.Join(err, trail.Close()); err == nil || !strings.Contains(err.Error(), ".jsonl:3: the line is not a record") {
			t.Errorf("got %v", err)
		}
	}
}

func TestPrunedCallsLeaveNoTraceInTheIndex(t *testing.T) {
	t.Parallel()
	options, path := trailOf(t, writtenCall(0, "a", `"arguments":{"q":"zanzibar"}`))
	save(t, filepath.Join(options.Dir, "a.000002.jsonl"), writtenCall(5, "b", `"user":"ana"`))
	outline(t, options, Query{})
	db := filepath.Join(options.IndexDir, "audit.db")
	if !strings.Contains(read(t, db), "zanzibar") {
		t.Fatal("the call was never in the index")
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if got := outline(t, options, Query{}); got != "b" || strings.Contains(read(t, db), "anzibar") {
		t.Errorf("got %q, or the call is still in the file", got)
	}
}

func TestABadIndexIsRebuilt(t *testing.T) {
	t.Parallel()
	run := func(statement string) func(string) {
		return func(path string) {
			db, err := sql.Open("sqlite", path)
			if err == nil {
				_, err = db.Exec(statement)
				err = errors.Join(err, db.Close())
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	for what, spoil := range map[string]func(path string){
		"missing":         func(path string) { _ = os.RemoveAll(filepath.Dir(path)) },
		"no database":     func(path string) { save(t, path, strings.Repeat("nonsense", 1000)) },
		"cut short":       func(path string) { save(t, path, read(t, path)[:8192]) },
		"a changed byte":  func(path string) { save(t, path, strings.Replace(read(t, path), `"id":"a1"`, `"id":"zz"`, 1)) },
		"another version": run(`DELETE FROM entries; PRAGMA user_version = 999`),
		"a table gone":    run(`DROP TABLE entries`),
	} {
		options, _ := trailOf(t, mixedTrail)
		want := outline(t, options, Query{})
		spoil(filepath.Join(options.IndexDir, "audit.db"))
		if got := outline(t, options, Query{}); got != want {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
}

func TestTheIndexIsPrivate(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("files have no modes")
	}
	options, _ := trailOf(t, mixedTrail)
	trail := NewTrail(options)
	defer trail.Close()
	if _, err := trail.Stats(t.Context(), Query{}, "name", nil); err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(options.IndexDir, "*"))
	if len(paths) != 4 {
		t.Errorf("the files are %q", paths)
	}
	for _, path := range append(paths, options.IndexDir) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestQueriesWorkWhereNoIndexCanBeKept(t *testing.T) {
	t.Parallel()
	options, path := trailOf(t, mixedTrail)
	var cause error
	options.IndexDir, options.Fallback = filepath.Join(path, "index"), func(err error) { cause = err }
	if got := outline(t, options, Query{Text: []string{"invoice"}}); got != "a1 b" || cause == nil {
		t.Errorf("got %q and %v", got, cause)
	}
}

func TestReadersShareAnIndexWhileTheJournalGrows(t *testing.T) {
	t.Parallel()
	options, _ := trailOf(t, "")
	var readers sync.WaitGroup
	for reader := range 4 {
		readers.Go(func() {
			options, user, want := options, fmt.Sprint("u", reader), ""
			for i := range 8 {
				id := fmt.Sprint(user, i)
				addTo(t, filepath.Join(options.Dir, user+".000001.jsonl"), writtenCall(i, id, `"user":"`+user+`"`))
				// Windows does not let a file that is open be removed.
				options.Reindex, want = i == reader+2 && runtime.GOOS != "windows", strings.TrimSpace(want+" "+id)
				if got := outline(t, options, Query{Users: []string{user}}); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		})
	}
	readers.Wait()
}
