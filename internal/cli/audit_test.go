package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
)

// runAudit runs `patchbay audit` on a data folder whose journal holds records, if any are given.
func runAudit(t *testing.T, records string, args ...string) (stdout, stderr string, _ error) {
	t.Helper()
	data := t.TempDir()
	if records != "" {
		dir := filepath.Join(data, "audit")
		if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "chain.000001.jsonl"), []byte(records), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	root := rootCommand()
	var out, log strings.Builder
	root.SetOut(&out)
	root.SetErr(&log)
	root.SetArgs(append([]string{"audit", "--data-dir", data}, args...))
	err := root.ExecuteContext(t.Context())
	return out.String(), log.String(), err
}

func trailRecord(kind string, second int, members string) string {
	return fmt.Sprintf(`{"v":1,"type":%q,"time":"2026-01-02T03:04:%02d.000000Z",%s}`+"\n", kind, second, members)
}

func TestAuditListPrintsEveryPromisedMember(t *testing.T) {
	out, _, err := runAudit(t,
		trailRecord("start", 1, `"id":"a","user":"ana","method":"tools/call","server":"crm","name":"find","arguments":{"n":12345678901234567890123,"q":"<&>"}`)+
			trailRecord("end", 3, `"id":"a","outcome":"ok"`)+
			trailRecord("start", 4, `"id":"b"`),
		"list", "--json")
	want := `{"id":"a","parent":"","time":"2026-01-02T03:04:01Z","user":"ana","client":"","session":"","protocol":"","method":"tools/call","server":"crm",` +
		`"name":"find","arguments":{"n":12345678901234567890123,"q":"<&>"},"outcome":"ok","duration_ms":2000,"trace_id":""}` + "\n" +
		`{"id":"b","parent":"","time":"2026-01-02T03:04:04Z","user":"","client":"","session":"","protocol":"","method":"","server":"",` +
		`"name":"","arguments":null,"outcome":"unknown","duration_ms":null,"trace_id":""}` + "\n"
	if err != nil || out != want {
		t.Errorf("got %v and\n%swant\n%s", err, out, want)
	}
}

func TestAuditListShowsTheNewestFiftyUnlessTold(t *testing.T) {
	var records strings.Builder
	for i := range 60 {
		records.WriteString(trailRecord("start", i, fmt.Sprintf(`"id":"%d"`, i)))
	}
	for flags, want := range map[string]int{"": 50, "--limit 0": 60, "--limit 1": 1, "--limit 99": 60} {
		out, _, err := runAudit(t, records.String(), strings.Fields("list --json "+flags)...)
		var first struct{ ID string }
		if err = errors.Join(err, json.NewDecoder(strings.NewReader(out)).Decode(&first)); err != nil {
			t.Fatal(err)
		}
		if got := strings.Count(out, "\n"); got != want || first.ID != fmt.Sprint(60-want) {
			t.Errorf("%q lists %d from %s, want the last %d", flags, got, first.ID, want)
		}
	}
}

func TestAuditTableKeepsUsersTextInItsCell(t *testing.T) {
	const odd = `"x\u001b[2J\r\n\ty\u009b\u202e"`
	out, _, err := runAudit(t,
		trailRecord("start", 1, `"id":"a","user":`+odd+`,"method":`+odd+`,"server":`+odd+`,"name":`+odd+`,"arguments":{"a":"`+"\u009b"+`"}`)+
			trailRecord("question", 2, `"id":"q","parent":"a","method":"roots/list"`)+
			trailRecord("answer", 3, `"id":"q","outcome":"error","error":`+odd),
		"list")
	if err != nil || strings.Count(out, "\n") != 3 || !strings.Contains(out, "└ roots/list") || !strings.Contains(out, "1.0s") {
		t.Errorf("got %v and\n%s", err, out)
	}
	if strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("the table has a control character: %q", out)
	}
}

func TestAuditListWithNoTrailSucceeds(t *testing.T) {
	if out, log, err := runAudit(t, "", "list"); err != nil || out != "" || !strings.Contains(log, "No calls") {
		t.Errorf("got %v, %q and %q", err, out, log)
	}
	if out, _, err := runAudit(t, "", "list", "--json"); err != nil || out != "" {
		t.Errorf("got %v and %q", err, out)
	}
}

func TestAuditListPrintsWhatItCanOfADamagedTrailAndFails(t *testing.T) {
	out, _, err := runAudit(t, "nonsense\n"+trailRecord("start", 1, `"id":"a","name":"find"`), "list")
	if err == nil || !strings.Contains(err.Error(), "chain.000001.jsonl:1") || !strings.Contains(out, "find") {
		t.Errorf("got %v and\n%s", err, out)
	}
}

func TestAuditRefusesAWrongCall(t *testing.T) {
	for _, args := range []string{
		"list --limit -1", "list --since soon", "list --since 1h --until 2h", "list --outcome fine", "tail --kind calls",
		"list --text ?!", "show", "show a b", "stats --by size", "export --format xml", "export --format csv --json",
	} {
		if _, _, err := runAudit(t, "", strings.Fields(args)...); !errors.As(err, new(usageError)) {
			t.Errorf("%q gives %v", args, err)
		}
	}
}
