package excerpt

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
)

// CSV writes entries so that a spreadsheet takes none of them for a formula.
type CSV struct{ out *csv.Writer }

// NewCSV begins with the header.
func NewCSV(out io.Writer) CSV {
	// Without the byte order mark, Excel takes UTF-8 for a local encoding. Errors come again at flush.
	_, _ = io.WriteString(out, "\ufeff")
	p := CSV{csv.NewWriter(out)}
	p.out.UseCRLF = true
	_ = p.out.Write([]string{
		"time", "id", "parent", "user", "subject", "profile", "client", "session", "protocol", "method", "server", "name",
		"outcome", "duration_ms", "error", "action", "rules", "trace_id",
		"arguments", "arguments_cut", "arguments_digest", "result", "result_cut", "result_digest",
	})
	return p
}

// Print may hold the entry back until Flush.
func (p CSV) Print(e audit.Entry, _ int) error {
	duration := ""
	if e.DurationMS != nil {
		duration = strconv.FormatFloat(*e.DurationMS, 'f', -1, 64)
	}
	row := []string{
		e.Time.UTC().Format(time.RFC3339Nano), e.ID, e.Parent, e.User, e.Subject, e.Profile, e.Client, e.Session, e.Protocol, e.Method, e.Server, e.Name,
		e.Outcome, duration, e.Error, e.Action, Rules(e.Rules), e.TraceID,
		string(e.Arguments), strconv.FormatBool(e.ArgumentsCut), e.ArgumentsDigest, string(e.Result), strconv.FormatBool(e.ResultCut), e.ResultDigest,
	}
	for i, cell := range row {
		row[i] = spreadsheetText(cell)
	}
	return p.out.Write(row)
}

// Flush reports any earlier failure too.
func (p CSV) Flush() error {
	p.out.Flush()
	return p.out.Error()
}

// formulaStart matches where a cell could start with a formula. In many countries a spreadsheet splits lines at semicolons.
var formulaStart = regexp.MustCompile(`(^|;)([\pZ"]*[=+\-@＝＋－＠])`)

// spreadsheetText keeps anyone's text on one line, and from being taken for a formula.
func spreadsheetText(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		text = terminal.Printable(text)
	} else if !strings.ContainsAny(text, "=+-@") {
		return text
	}
	return formulaStart.ReplaceAllString(text, "$1'$2")
}

// Rules names each with what it did.
func Rules(rules []audit.Rule) string {
	var each []string
	for _, rule := range rules {
		each = append(each, rule.Name+" ("+rule.Action+")")
	}
	return strings.Join(each, ", ")
}
