package consent

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/idp"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// guarded has every call approved by someone in ops.
func guarded(t *testing.T, approvals, auth Map) (*harness.Proxy, *peer.Server) {
	asks := peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
		_, err := r.Ask(wire.Elicit, `{"message":"Which?","requestedSchema":{"type":"object","properties":{}}}`)
		return peer.Text("answered"), err
	}}
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"deploy": peer.Echo, "ask": asks}}
	auth["keys"] = []Map{member("ana", "ops"), member("bo", "ops"), member("cy", "sales")}
	return harness.Serve(t, Map{
		"servers": Map{"a": harness.Entry(t, "http", server, nil)}, "auth": auth, "approvals": approvals,
		"policy": Map{"rules": []Map{{"name": "two", "when": `method == "tools/call"`, "action": "approve", "approvers": []string{"ops"}}}},
	}), server
}

// waiting is a call that waits for approval.
type waiting struct {
	id     string
	ended  chan string
	giveUp context.CancelFunc
}

var requestID = regexp.MustCompile(`request (\w+)`)

// ask returns once the call's progress has named its request.
func ask(t *testing.T, proxy *harness.Proxy, era, user, tool string, arguments wire.JSON) waiting {
	t.Helper()
	ids := make(chan string, 100)
	host := proxy.Connect("http", &peer.Host{
		Revision: era, Key: keyOf(user), Capabilities: peer.Interactive,
		Answer: func(context.Context, string, wire.JSON) (wire.JSON, error) { return `{"action":"accept"}`, nil },
		Notice: func(method string, params wire.JSON) {
			if method == wire.Progress {
				ids <- requestID.FindStringSubmatch(params.Get("message").Text())[1]
			}
		},
	})
	ctx, cancel := context.WithCancel(harness.Context(t))
	w := waiting{ended: make(chan string, 1), giveUp: cancel}
	go func() {
		w.ended <- outcome(host.Request(ctx, wire.CallTool, `{"name":`+wire.Quote(tool)+`,"arguments":`+arguments+`,"_meta":{"progressToken":1}}`))
	}()
	w.id = harness.Receive(t, "progress", ids)
	return w
}

func (w waiting) end(t *testing.T) string { return harness.Receive(t, "the call's end", w.ended) }

func decide(t *testing.T, proxy *harness.Proxy, key string, code int, args ...string) string {
	t.Helper()
	site := *proxy.Site
	site.Env = []string{"PATCHBAY_KEY=" + key}
	return run(t, &site, code, append([]string{"approvals"}, args...)...)
}

func TestOnlyAnotherMemberOfTheGroupDecides(t *testing.T) {
	t.Parallel()
	provider := idp.Start(t)
	proxy, server := guarded(t, Map{}, Map{"oidc": provider.Config(), "allow_anonymous": true})
	w := ask(t, proxy, wire.LatestLegacy, "ana", "a__deploy", `{"note":"a\u202e\u001b[2J","password":"hunter2-hunter2"}`)
	expect.Says(t, run(t, proxy.Site, 0, "approvals", "list"), w.id, `{"note":"a\u202e\u001b[2J","password":"[redacted]"}`)
	files, _ := filepath.Glob(filepath.Join(proxy.Data, "state.db*"))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		expect.Equal(t, "the password is in "+file, strings.Contains(string(content), "hunter2"), false)
	}

	expect.Says(t, decide(t, proxy, "", 2, "approve", w.id), "PATCHBAY_KEY")
	expect.Says(t, decide(t, proxy, keyOf("nobody"), 1, "approve", w.id), "not known")
	expect.Says(t, decide(t, proxy, keyOf("ana"), 1, "approve", w.id), "your own")
	expect.Says(t, decide(t, proxy, keyOf("cy"), 1, "deny", w.id), "none of the groups")
	expect.Says(t, decide(t, proxy, keyOf("bo"), 1, "approve", "other"), "no request")
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 0)

	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte(provider.Token(idp.User{Name: "di", Groups: []string{"ops"}}, nil)+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	decide(t, proxy, "", 0, "approve", w.id, "--key-file", file)
	expect.Says(t, w.end(t), "ok", "hunter2-hunter2")
	expect.Says(t, string(entries(proxy.Site, "approval/approve")[0]), w.id, `"user":"di`)
	expect.Says(t, string(entries(proxy.Site, wire.CallTool)[0]), `"two"`, `"by":"di`)

	stranger := proxy.Connect("http", &peer.Host{Revision: wire.Modern})
	expect.Says(t, call(t, stranger, "a__deploy", `{}`), "refused", "not signed in")
}

func TestAYesCoversExactlyOneCallEvenInAnotherProcess(t *testing.T) {
	t.Parallel()
	proxy, server := guarded(t, Map{}, Map{})
	first := ask(t, proxy, wire.Modern, "ana", "a__deploy", `{"env":"prod","n":9007199254740993}`)
	second := ask(t, proxy, wire.LatestLegacy, "ana", "a__deploy", `{"n":9007199254740993, "env":"prod"}`)
	expect.Equal(t, "the repeated call's request", second.id, first.id)
	expect.Says(t, first.end(t), "refused", "took over")
	second.giveUp()
	second.end(t)
	harness.Eventually(t, "the call has ended", func() bool { return entries(proxy.Site, wire.CallTool)[1].Get("outcome") == `"cancelled"` })
	decide(t, proxy, keyOf("bo"), 0, "approve", first.id)
	expect.Says(t, decide(t, proxy, keyOf("bo"), 1, "deny", first.id), "already approved")

	// Each of these waits, so none got the yes.
	ask(t, proxy, wire.Modern, "ana", "a__deploy", `{"env":"prod","n":9007199254740992}`).giveUp()
	ask(t, proxy, wire.Modern, "cy", "a__deploy", `{"env":"prod","n":9007199254740993}`).giveUp()
	ask(t, proxy, wire.Modern, "ana", "a__ask", `{"env":"prod","n":9007199254740993}`).giveUp()

	other := proxy.Serve().Connect("http", &peer.Host{Revision: wire.Modern, Key: keyOf("ana")})
	expect.Says(t, call(t, other, "a__deploy", `{"env":"prod","n":9007199254740993}`), "ok")
	again := ask(t, proxy, wire.Modern, "ana", "a__deploy", `{"env":"prod","n":9007199254740993}`)
	expect.Equal(t, "the next call has the used request", again.id == first.id, false)
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 1)

	decide(t, proxy, keyOf("bo"), 0, "deny", again.id, "--reason", "not today")
	expect.Says(t, again.end(t), "refused", "bo denied", "not today")
	expect.Says(t, call(t, other, "a__deploy", `{"env":"prod","n":9007199254740993}`), "not today")
	expect.Says(t, run(t, proxy.Site, 0, "approvals", "list", "--all", "--json"), `"state":"denied","by":"bo"`)

	rounds := ask(t, proxy, wire.Modern, "ana", "a__ask", `{}`)
	decide(t, proxy, keyOf("bo"), 0, "approve", rounds.id)
	expect.Equal(t, "a call of two rounds", rounds.end(t), "ok: answered")
}

func TestARequestExpires(t *testing.T) {
	t.Parallel()
	proxy, server := guarded(t, Map{"expires": "300ms", "per_user": 1}, Map{})
	host := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: keyOf("ana")})
	for _, arguments := range []wire.JSON{`{"n":1}`, `{"n":2}`} {
		refusal := call(t, host, "a__deploy", arguments)
		expect.Says(t, refusal, "refused", "has expired")
		expect.Says(t, decide(t, proxy, keyOf("bo"), 1, "approve", requestID.FindStringSubmatch(refusal)[1]), "has expired")
	}
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 0)
}

func TestRequestsAreBoundedAndAnnounced(t *testing.T) {
	t.Parallel()
	const secret = "the-webhook-secret"
	var tries atomic.Int32
	bodies := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(r.Header.Get("Patchbay-Timestamp") + "." + string(body)))
		expect.Equal(t, "the signature", r.Header.Get("Patchbay-Signature"), "sha256="+hex.EncodeToString(mac.Sum(nil)))
		if tries.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			bodies <- string(body)
		}
	}))
	t.Cleanup(hook.Close)
	proxy, _ := guarded(t, Map{"per_user": 1, "webhook": Map{"url": hook.URL, "secret": secret}}, Map{})
	host := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: keyOf("ana")})
	expect.Says(t, call(t, host, "a__deploy", `{"text":`+wire.Quote(strings.Repeat("a ", 150_000))+`}`), "too large")
	w := ask(t, proxy, wire.Modern, "ana", "a__deploy", `{"private":"words"}`)
	expect.Says(t, call(t, host, "a__deploy", `{}`), "refused", "approvals.per_user")
	body := harness.Receive(t, "the second try", bodies)
	expect.Says(t, body, w.id, `"user":"ana"`, `"name":"deploy"`)
	expect.Equal(t, "the arguments were sent", strings.Contains(body, "words"), false)
	ask(t, proxy, wire.Modern, "cy", "a__deploy", `{}`)
}

func TestMistakesInApprovalsAreNamed(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, Map{"approvals": Map{"expires": "40d", "webhook": Map{"url": "hooks", "secret": "short"}}})
	expect.Says(t, run(t, site, 1, "check"), "at most 30d", "http or https", "too short")
}
