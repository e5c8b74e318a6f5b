package cli

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/patchbay-mcp/patchbay/internal/excerpt"
)

var bookingTrail = trailRecord("start", 1, `"id":"aa11","user":"ana","subject":"sub-7","profile":"lean","method":"tools/call","server":"crm","name":"book",`+
	`"trace_id":"4bf9","arguments_digest":"hmac-sha256:ab"`) +
	trailRecord("question", 2, `"id":"cc33","parent":"aa11","user":"ana","method":"elicitation/create","server":"crm","arguments":{"message":"Where?\u009b"}`) +
	trailRecord("answer", 3, `"id":"cc33","outcome":"ok","action":"accept"`) +
	trailRecord("end", 4, `"id":"aa11","outcome":"tool_error","result":{"seat":"4A"},"result_cut":true,"rules":[{"name":"ask","action":"confirm"}]`) +
	trailRecord("start", 5, `"id":"bb22","method":"server/lost","server":"files"`) +
	trailRecord("end", 5, `"id":"bb22","outcome":"error","error":"gone\u001b[2J"`)

func TestAuditCommandsTakeTheSameFilters(t *testing.T) {
	for _, filter := range []string{
		"--user ana --kind call", "--server crm --method tools/*", "--name book --name other", "--outcome denied,tool_error",
		"--trace 4BF9", "--text 4a", "--since 2026-01-02T03:04:01Z --until 2026-01-02T03:04:02Z",
	} {
		for _, command := range []string{"list", "tail", "export", "stats --by server"} {
			out, _, err := runAudit(t, bookingTrail, strings.Fields(command+" --json "+filter)...)
			if err != nil || strings.Count(out, `"crm"`) != 1 || strings.Contains(out, "elicitation") || strings.Contains(out, "lost") {
				t.Errorf("%s %s gives %v and\n%s", command, filter, err, out)
			}
		}
	}
}

func TestAuditShowPrintsACallInFullWithItsQuestions(t *testing.T) {
	for args, wanted := range map[string][]string{
		"show aa": {"tools/call crm book: tool_error in 3.0s", "sub-7", "lean", "ask (confirm)", "hmac-sha256:ab", `{"seat":"4A"} (cut)`, "└ elicitation/create", "accept"},
		"show b":  {`gone\x1b[2J`},
		"show a --json": {`"arguments_digest":"hmac-sha256:ab","result":{"seat":"4A"},"result_cut":true,"subject":"sub-7","profile":"lean",` +
			`"rules":[{"name":"ask","action":"confirm"}]}` + "\n" + `{"id":"cc33"`},
		"stats": {"CALLS BY NAME", "crm book", "QUESTIONS", "EVENTS", "server/lost"},
	} {
		out, _, err := runAudit(t, bookingTrail, strings.Fields(args)...)
		if err != nil || slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(out, want) }) ||
			strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("%s gives %v and\n%s", args, err, out)
		}
	}
}

func TestAuditJSONEscapesWhatATerminalActsOn(t *testing.T) {
	const sent, want = "é\u009b2J\u202e\x7f", `é\u009b2J\u202e\u007f`
	out, _, err := runAudit(t, trailRecord("start", 1, `"id":"a","name":"`+sent+`","arguments":["`+sent+`"]`), "list", "--json")
	if err != nil || !strings.Contains(out, `"name":"`+want+`","arguments":["`+want+`"]`) {
		t.Errorf("got %v and %q", err, out)
	}
}

func TestAuditCSVKeepsUsersTextFromBeingAFormula(t *testing.T) {
	for name, want := range map[string]string{
		`=1+1`: `'=1+1`, `+1`: `'+1`, `-1`: `'-1`, `@SUM(A1)`: `'@SUM(A1)`, ` =1`: `' =1`, `＝1`: `'＝1`,
		`\t=1`: `\t=1`, `a\r\n=1`: `a\r\n=1`, `a;=1`: `a;'=1`, `a,\"b\"-ü`: `a,"b"-ü`,
	} {
		out, _, err := runAudit(t, trailRecord("start", 1, `"id":"a","name":"`+name+`"`), "export", "--format", "csv")
		text, marked := strings.CutPrefix(out, "\ufeff")
		rows, misread := csv.NewReader(strings.NewReader(text)).ReadAll()
		if err != nil || misread != nil || !marked || len(rows) != 2 || rows[1][slices.Index(rows[0], "name")] != want {
			t.Errorf("%s gives %v, %v and %q", name, err, misread, out)
		}
	}
}

func TestAuditTimesAreAgesOrLocalUnlessTheyNameAZone(t *testing.T) {
	now := time.Date(2026, 3, 20, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "03-20 09:30", "7d": "03-13 11:00", "2w": "03-06 11:00", "2026-03-02": "03-01 23:00",
		"2026-03-01 14:30": "03-01 13:30", "2026-03-01 14:30:00": "03-01 13:30", "2026-03-01T14:30:00.5Z": "03-01 14:30",
	} {
		if got, err := excerpt.ParseTime("--since", text, now); err != nil || got.UTC().Format("01-02 15:04") != want {
			t.Errorf("%q is %v, %v; want %s UTC", text, got, err, want)
		}
	}
}
