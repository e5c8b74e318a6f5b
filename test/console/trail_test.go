package console

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// busyTrail has five calls by ana, with n from 0 to 4, and then one by ben that asks him a question.
func busyTrail(t *testing.T) (*harness.Proxy, *visitor) {
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"echo": peer.Echo, "ask": {Run: func(r *peer.Request) (wire.JSON, error) {
		_, err := r.Ask("elicitation/create", `{"message":"Really <b>go</b>?","requestedSchema":{"type":"object","properties":{}}}`)
		return peer.Text("done"), err
	}}}}
	proxy := harness.Serve(t, Map{"auth": team(), "servers": Map{"crm": harness.Entry(t, "http", server, nil)}})
	ana := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: keyOf("ana")})
	for n := range 5 {
		_, err := ana.Call(harness.Context(t), "crm__echo", wire.JSON(fmt.Sprintf(`{"n":%d,"note":"<script>x</script>;=1+1 \u202e"}`, n)))
		expect.Must(t, err)
	}
	ben := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: keyOf("ben"), Capabilities: peer.Interactive,
		Answer: func(context.Context, string, wire.JSON) (wire.JSON, error) { return `{"action":"decline"}`, nil }})
	_, err := ben.Call(harness.Context(t), "crm__ask", `{"topic":"invoice 1042"}`)
	expect.Must(t, err)
	root := signIn(t, proxy, keyOf("root"))
	root.json("/api/trail") // which waits for the index, as a page does not
	return proxy, root
}

// column joins one member of each object, without quotes.
func column(objects wire.JSON, path ...string) string {
	var values []string
	for _, value := range objects.Elements() {
		for _, name := range path {
			value = value.Get(name)
		}
		values = append(values, strings.Trim(string(value), `"`))
	}
	return strings.Join(values, " ")
}

func TestTheTrailIsFilteredAndPagedNewestFirst(t *testing.T) {
	t.Parallel()
	_, root := busyTrail(t)
	var pages []string
	for before := ""; len(pages) < 6; {
		page := root.json("/api/trail?user=ana&limit=2&before=" + url.QueryEscape(before))
		pages = append(pages, column(page.Get("entries"), "arguments", "n"))
		if before = strings.Trim(string(page.Get("older")), `"`); before == "" {
			break
		}
	}
	expect.Equal(t, "the pages", strings.Join(pages, " "), "4 3 2 1 0")
	expect.Equal(t, "whether there were several", len(pages) >= 3, true)

	trace := column(root.json("/api/trail?name=ask&kind=call").Get("entries"), "trace_id")
	for filter, want := range map[string]string{
		"user=ben":                       "elicitation/create tools/call",
		"kind=question&user=&since=":     "elicitation/create",
		"name=as*&method=tools/call":     "tools/call",
		"text=invoice+1042&since=1h":     "tools/call",
		"kind=call&trace=" + trace:       "tools/call",
		"user=ben&until=1h":              "",
		"user=ben&server=hr":             "",
		"user=ben&outcome=denied,error":  "",
		"user=ben&since=1h&before=2h":    "",
		"user=ben&user=nobody&kind=call": "tools/call",
	} {
		expect.Equal(t, filter, column(root.json("/api/trail?"+filter).Get("entries"), "method"), want)
	}
	for filter, want := range map[string]string{
		"since=soon": "is not a time", "outcome=fine": "choose from", "usr=ana": "no parameter", "limit=0": "1 to 500", "limit=x": "not a number", "user=%zz": "not well formed",
	} {
		for _, got := range []answer{root.get("/ui/trail?" + filter), root.api(http.MethodGet, "/api/trail?"+filter, "")} {
			expect.Equal(t, got.path, got.status, http.StatusBadRequest)
			expect.Mentions(t, got.path, got.body, want)
		}
	}

	live := root.page("/ui/trail?user=ana&limit=2")
	expect.Mentions(t, "the page", live, `id="entries" data-refresh`, `name="user" value="ana"`, "&lt;script&gt;", `rel="next"`, "/ui/trail/export?format=csv&amp;user=ana")
	expect.Omits(t, "the page", live, "<script>x", "\u202e")
	expect.Omits(t, "the paused page", root.page("/ui/trail?paused=1"), "data-refresh")
	expect.Mentions(t, "a page with nothing", root.page("/ui/trail?user=nobody"), "No entry passes")
}

func TestACallShowsItsQuestionsInOrder(t *testing.T) {
	t.Parallel()
	_, root := busyTrail(t)
	id := column(root.json("/api/trail?name=ask&kind=call").Get("entries"), "id")
	expect.Equal(t, "the entries", column(root.json("/api/trail/"+id).Get("entries"), "method"), "tools/call elicitation/create")
	page, last := words(root.page("/ui/trail/"+id)), -1
	for _, part := range []string{"tools/call by ben on crm", "invoice 1042", "elicitation/create", "decline", "Really <b>go</b>?", "Ended ok"} {
		at := strings.Index(page, part)
		if at <= last {
			t.Errorf("%q is missing or out of place in: %s", part, page)
		}
		last = at
	}
	expect.Equal(t, "the status for an unknown id", root.get("/ui/trail/nothing").status, http.StatusNotFound)
}

func TestAnExportIsWhatTheCommandWrites(t *testing.T) {
	t.Parallel()
	proxy, root := busyTrail(t)
	expect.Equal(t, "an entry of the API", root.json("/api/trail?user=ana&limit=1").Get("entries").Elements()[0].Canonical(),
		wire.JSON(strings.TrimSpace(proxy.Run("audit", "list", "--json", "--user", "ana", "--limit", "1").Stdout)).Canonical())
	for _, format := range []string{"jsonl", "csv"} {
		got := root.get("/ui/trail/export?user=ana&format=" + format).ok()
		expect.Equal(t, format, got.body, proxy.Run("audit", "export", "--user", "ana", "--format", format).Stdout)
		expect.Equal(t, "the calls in "+format, strings.Count(got.body, "tools/call"), 5)
		expect.Mentions(t, "the disposition", got.header.Get("Content-Disposition"), "attachment", "."+format)
	}
	expect.Mentions(t, "a cell", root.api(http.MethodGet, "/api/trail/export?format=csv", "").ok().body, ";'=1+1")
	expect.Mentions(t, "an empty export", root.get("/ui/trail/export?user=nobody").ok().header.Get("Content-Disposition"), "attachment")
	expect.Equal(t, "the status for another format", root.get("/ui/trail/export?format=xml").status, http.StatusBadRequest)
}

func TestVerificationRunsOnRequestAndFindsAnEdit(t *testing.T) {
	t.Parallel()
	proxy, root := busyTrail(t)
	verify := func() (state wire.JSON) {
		root.post("/ui/trail/verification", nil).ok()
		harness.Eventually(t, "the verification has ended", func() bool {
			state = root.json("/api/trail/verification")
			return state.Get("running") == "false"
		})
		return state.Get("report")
	}
	expect.Mentions(t, "the page", root.page("/ui/trail"), "Not verified")
	expect.Equal(t, "ok", verify().Get("ok"), "true")
	expect.Mentions(t, "the page", root.page("/ui/trail"), "The trail was whole")

	expect.Must(t, filepath.WalkDir(filepath.Join(proxy.Data, "audit"), func(path string, _ os.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a folder has none
		if at := bytes.Index(content, []byte("invoice 1042")); at >= 0 {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			expect.Must(t, err)
			defer file.Close()
			_, err = file.WriteAt([]byte("I"), int64(at))
			return err
		}
		return err
	}))
	report := verify()
	expect.Equal(t, "ok after an edit", report.Get("ok"), "false")
	expect.Equal(t, "whether the edit is found", slices.Contains(strings.Fields(column(report.Get("findings"), "kind")), "edited"), true)
	expect.Mentions(t, "the page", words(root.page("/ui/trail")), "Verification failed", "edited")
}
