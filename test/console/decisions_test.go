package console

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/oauth/oauthtest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// guardedPayments has the server pay, whose tool send needs a yes from ops or sales, and refund one from sales.
func guardedPayments(t *testing.T) Map {
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"send": peer.Echo, "refund": peer.Echo}}
	return Map{"servers": Map{"pay": harness.Entry(t, "http", server, nil)}, "policy": Map{"rules": []Map{
		{"name": "two", "when": `name == "send"`, "action": "approve", "approvers": []string{"ops", "sales"}},
		{"name": "refunds", "when": `name == "refund"`, "action": "approve", "approvers": []string{"sales"}},
	}}}
}

// awaitRequest makes a call that waits, and returns its request's id and then its result or error.
func awaitRequest(t *testing.T, proxy *harness.Proxy, admin *visitor, key, tool string, arguments wire.JSON) (id string, ended <-chan string) {
	host, end := proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: key}), make(chan string, 1)
	waiting := len(admin.json("/api/approvals").Get("requests").Elements())
	ctx := harness.Context(t)
	go func() {
		if result, err := host.Call(ctx, "pay__"+tool, arguments); err != nil {
			end <- err.Error()
		} else {
			end <- peer.TextOf(result)
		}
	}()
	harness.Eventually(t, "the request shows", func() bool {
		ids := strings.Fields(column(admin.json("/api/approvals").Get("requests"), "id"))
		if len(ids) > waiting {
			id = ids[waiting]
		}
		return id != ""
	})
	return id, end
}

func refusedWith(t *testing.T, got answer, status int, text string) {
	t.Helper()
	expect.Equal(t, "the status of "+got.path, got.status, status)
	expect.Mentions(t, got.path, words(got.body), text)
}

func TestApprovalsAreDecidedByTheCommandsRules(t *testing.T) {
	t.Parallel()
	config := guardedPayments(t)
	config["auth"] = team()
	proxy := harness.Serve(t, config)
	root := signIn(t, proxy, keyOf("root"))
	expect.Mentions(t, "the empty page", root.page("/ui/approvals"), "No call waits")

	id, ended := awaitRequest(t, proxy, root, keyOf("ben"), "send", "{\"to\":\"<i>x</i>\u200d\"}")
	page := root.page("/ui/approvals")
	expect.Mentions(t, "the page", words(page), "ben asks for send on pay", "two (approvers: ops, sales)", `<i>x</i>\u200d`)
	expect.Omits(t, "the page", page, "<i>", "\u200d")
	path := "/ui/approvals/" + id + "/approve"
	refusedWith(t, signIn(t, proxy, keyOf("ana")).post(path, nil), http.StatusForbidden, "auth.admins")
	refusedWith(t, root.post(path, url.Values{"reason": {strings.Repeat("x", 501)}}), http.StatusBadRequest, "too long")
	expect.Mentions(t, "the answer", root.post(path, url.Values{"reason": {"checked"}}).ok().body, "Approved.")
	expect.Mentions(t, "the result", harness.Receive(t, "the result", ended), `"to"`)
	refusedWith(t, root.post(path, nil), http.StatusNotFound, "no longer waits")

	id, ended = awaitRequest(t, proxy, root, keyOf("ben"), "send", `{"to":"y"}`)
	denial := root.api(http.MethodPost, "/api/approvals/"+id+"/deny", `{"reason":"wrong payee"}`).ok()
	expect.Equal(t, "the state", wire.JSON(denial.body).Get("state"), `"denied"`)
	expect.Mentions(t, "the refusal", harness.Receive(t, "the refusal", ended), "root denied", "wrong payee")
	refusedWith(t, root.post("/ui/approvals/"+id+"/approve", nil), http.StatusConflict, "already denied by root")

	own, _ := awaitRequest(t, proxy, root, keyOf("root"), "send", `{}`)
	refusedWith(t, root.post("/ui/approvals/"+own+"/approve", nil), http.StatusForbidden, "your own request")
	others, _ := awaitRequest(t, proxy, root, keyOf("ben"), "refund", `{}`)
	refusedWith(t, root.post("/ui/approvals/"+others+"/deny", nil), http.StatusForbidden, "none of the groups")
	page = root.page("/ui/approvals")
	expect.Mentions(t, "the page", page, "your own request", "none of the groups")
	expect.Omits(t, "the page", page, ">Approve<")

	decisions := root.json("/api/trail?method=approval/approve&method=approval/deny").Get("entries")
	expect.Equal(t, "who decided", column(decisions, "user"), "root root")
	expect.Equal(t, "why", column(decisions, "arguments", "reason"), "wrong payee checked")
}

func TestTheTokenIsNoSecondPerson(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, guardedPayments(t))
	local := signIn(t, proxy, "")
	id, _ := awaitRequest(t, proxy, local, "", "send", `{}`)
	expect.Mentions(t, "the page", local.page("/ui/approvals"), "patchbay approvals approve")
	refusedWith(t, local.post("/ui/approvals/"+id+"/approve", nil), http.StatusForbidden, "second person")
	expect.Equal(t, "what waits", column(local.json("/api/approvals").Get("requests"), "id"), id)
}

func TestAcceptingAPinCoversOnlyWhatWasShown(t *testing.T) {
	t.Parallel()
	tool := func(description string) peer.Tool {
		return peer.Tool{Members: `{"description":` + wire.Quote(description) + `}`, Run: peer.Echo.Run}
	}
	server := &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{"find": tool("Finds a file.")}}
	proxy := harness.Serve(t, Map{"auth": team(), "pinning": "enforce", "servers": Map{"files": harness.Entry(t, "ws", server, Map{"type": "ws"})}})
	root, host := signIn(t, proxy, keyOf("root")), proxy.Connect("http", &peer.Host{Revision: wire.Modern, Key: keyOf("ana")})
	listed := func() bool {
		result, err := host.Request(harness.Context(t), "tools/list", "")
		expect.Must(t, err)
		return strings.Contains(string(result), "files__find")
	}
	change := func(description, part string) (accept string) {
		server.SetTool("find", tool(description))
		harness.Eventually(t, "the change alone waits", func() bool {
			held, changes := !listed(), root.json("/api/pins").Get("changes")
			accept = "/ui/pins/files/" + column(changes, "digest") + "/accept"
			return held && len(changes.Elements()) == 1 && strings.Contains(string(changes), part)
		})
		return accept
	}
	harness.Eventually(t, "the tool is listed", listed)
	expect.Mentions(t, "the empty page", root.page("/ui/pins"), "No change waits")

	first := change("Finds <b>any</b>\u200d\U000e0041 file.", "any")
	page := root.page("/ui/pins")
	expect.Mentions(t, "the page", page, first, "Finds <mark>a</mark> file.", `Finds <mark>&lt;b&gt;any&lt;/b&gt;\u200d\udb40\udc41</mark> file.`)
	expect.Omits(t, "the page", page, "<b>", "\u200d", "\U000e0041")

	// Looking at the console must not count as the pins diff that pins accept relies on.
	expect.Mentions(t, "the command's diff", proxy.Run("pins", "diff").Stdout, "any")
	second := change("Finds newer files.", "newer")
	expect.Mentions(t, "the command's refusal", proxy.Run("pins", "accept", "files").Stderr, "after pins diff")

	refusedWith(t, root.post(first, nil), http.StatusConflict, "no longer waits")
	expect.Equal(t, "whether the tool is listed", listed(), false)
	expect.Mentions(t, "the answer", root.post(second, nil).ok().body, "Accepted.")
	harness.Eventually(t, "the tool is released", listed)
	accepted := root.json("/api/trail?method=pin/accept").Get("entries")
	expect.Equal(t, "who accepted", column(accepted, "user"), "root")
	expect.Equal(t, "what", "/ui/pins/files/"+column(accepted, "arguments", "digest")+"/accept", second)
}

func TestAUserSeesAndUnlinksOnlyTheirOwnAccounts(t *testing.T) {
	t.Parallel()
	issuer := oauthtest.Start(t, httptest.NewServer)
	entry := func(groups ...string) Map {
		server := &peer.Server{Revision: wire.Modern, Wrap: issuer.Protect}
		return harness.Entry(t, "http", server, Map{"oauth": Map{"per_user": true}, "groups": groups})
	}
	proxy := harness.Serve(t, Map{"auth": team(), "servers": Map{"crm": entry("sales", "ops"), "pager": entry("ops")}})
	ana, ben, root := signIn(t, proxy, keyOf("ana")), signIn(t, proxy, keyOf("ben")), signIn(t, proxy, keyOf("root"))
	linked := func(v *visitor) string {
		accounts := v.json("/api/accounts").Get("accounts")
		return column(accounts, "server") + ": " + column(accounts, "linked")
	}
	expect.Mentions(t, "ana's start page", ana.page("/ui/"), proxy.URL+"/connect/crm", "not linked")
	expect.Mentions(t, "ben's", ben.page("/ui/accounts"), "None of your servers")
	link := func(v *visitor) {
		expect.Mentions(t, "the last page", v.post("/connect/crm", url.Values{"consent": {v.get("/connect/crm").field("consent")}}).ok().body, "is linked")
	}
	link(ana)
	expect.Equal(t, "ana's accounts", linked(ana), "crm: true")
	expect.Equal(t, "the admin's", linked(root), "crm pager: false false")
	expect.Omits(t, "ana's answers", ana.page("/ui/accounts")+string(ana.json("/api/accounts")), "secret-", "pager")

	link(root)
	refusedWith(t, ben.post("/ui/accounts/crm/unlink", nil), http.StatusNotFound, "no server of this name")
	expect.Mentions(t, "the answer", ana.post("/ui/accounts/crm/unlink", nil).ok().body, "Unlinked.", "not linked")
	expect.Equal(t, "the admin's after that", linked(root), "crm pager: true false")
	expect.Equal(t, "whether the tokens were revoked", len(issuer.Requests("revoke")) > 0, true)
	expect.Equal(t, "who is on record", column(root.json("/api/trail?method=account/unlink").Get("entries"), "user"), "ana")
}
