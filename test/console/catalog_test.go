package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// namesIn joins the names on a page of the catalog.
func namesIn(v *visitor, query string) string {
	v.t.Helper()
	var names []string
	for _, item := range v.json("/api/catalog?" + query).Get("items").Elements() {
		names = append(names, item.Get("name").Text())
	}
	return strings.Join(names, " ")
}

func echoServer(names ...string) *peer.Server {
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{}}
	for _, name := range names {
		server.Tools[name] = peer.Echo
	}
	return server
}

func awaitReady(t *testing.T, proxy *harness.Proxy) *harness.Proxy {
	t.Helper()
	harness.Eventually(t, "the proxy is ready", func() bool { return stranger(t, proxy).get("/readyz").status == http.StatusOK })
	return proxy
}

func TestTheCatalogIsSearchedFilteredAndPaged(t *testing.T) {
	t.Parallel()
	big, bare := echoServer(), echoServer("ledger")
	for i := range 2000 {
		big.Tools[fmt.Sprintf("t%04d", i)] = peer.Echo
	}
	big.Tools["t0007"] = peer.Tool{Members: `{"description":"Reads the <i>Ledger</i> aloud"}`}
	lists := func(result wire.JSON) peer.Handler {
		return func(*peer.Request) (wire.JSON, error) { return result, nil }
	}
	bare.Methods = map[string]peer.Handler{
		"prompts/list":             lists(`{"prompts":[{"name":"audit","description":"Of the ledger","arguments":[{"name":"year"}]}]}`),
		"resources/list":           lists(`{"resources":[{"uri":"file:///a","name":"Ledger"}]}`),
		"resources/templates/list": lists(`{"resourceTemplates":[{"uriTemplate":"books://{year}","name":"Books"}]}`),
	}
	admin := signIn(t, awaitReady(t, harness.Serve(t, Map{"servers": Map{
		"big": harness.Entry(t, "http", big, nil), "plain": harness.Entry(t, "http", bare, Map{"namespace": ""}),
	}})), "")
	expect.Equal(t, "names before descriptions", namesIn(admin, "q=LEDGER"), "ledger big__t0007")
	expect.Equal(t, "every word", namesIn(admin, "q=aloud+ledger"), "big__t0007")
	expect.Equal(t, "by server", namesIn(admin, "server=plain"), "ledger")
	expect.Equal(t, "prompts", namesIn(admin, "q=ledger&kind=prompts&server=plain"), "audit")
	expect.Equal(t, "resources", namesIn(admin, "q=ledger&kind=resources&server=plain"), "file:///a")
	expect.Equal(t, "templates", namesIn(admin, "kind=templates&server=plain"), "books://{year}")
	expect.Equal(t, "the last page", namesIn(admin, "page=41"), "ledger")
	expect.Equal(t, "past the last", namesIn(admin, "page=9223372036854775807"), "")
	expect.Mentions(t, "a page", admin.page("/ui/catalog?page=2&q=t"), "Page 2 of 40", "big__t0050", `href="/ui/catalog?kind=tools&amp;page=3&amp;q=t"`)
	expect.Mentions(t, "markup", admin.page("/ui/catalog?q=aloud"), "&lt;i&gt;Ledger")
	expect.Mentions(t, "a prompt", words(admin.page("/ui/catalog?kind=prompts")), "Arguments: year (optional)")
	expect.Mentions(t, "nothing", words(admin.page("/ui/catalog?q=zebra")), "No tools match")
	for _, query := range []string{"page=0", "page=x", "kind=cats", "profile=none"} {
		expect.Equal(t, query, admin.get("/ui/catalog?"+query).status, http.StatusBadRequest)
	}
}

func TestTheCatalogIsSeenAsAnotherWithoutActingAsThem(t *testing.T) {
	t.Parallel()
	personal, crm := echoServer("own"), echoServer("find", "wipe")
	proxy := awaitReady(t, harness.Serve(t, Map{
		"auth": team(),
		"servers": Map{
			"all":  harness.Entry(t, "http", echoServer("echo"), nil),
			"crm":  harness.Entry(t, "http", crm, Map{"groups": []string{"sales"}}),
			"mine": harness.Entry(t, "http", personal, Map{"groups": []string{"sales"}, "headers": Map{"X-User": "${user.name}"}}),
		},
		"profiles": Map{"lean": Map{"groups": []string{"sales"}, "servers": []string{"crm"}}},
		"policy":   Map{"rules": []Map{{"name": "careful", "when": `name == "wipe" && user.name == "ana"`, "action": "deny"}}},
	}))
	expect.Equal(t, "a stored key", proxy.Run("keys", "new", "cy", "--groups", "sales").Code, 0)
	admin := signIn(t, proxy, keyOf("root"))
	for query, want := range map[string]string{
		"":                         "all__echo",
		"user=ana":                 "all__echo crm__find",
		"user=ben":                 "all__echo",
		"user=cy":                  "all__echo crm__find crm__wipe",
		"user=dee&groups=x,+sales": "all__echo crm__find crm__wipe",
		"user=ana&profile=lean":    "crm__find",
		"user=ben&profile=lean":    "",
		"user=ana&server=mine":     "",
	} {
		expect.Equal(t, query, namesIn(admin, query), want)
	}
	expect.Mentions(t, "as ana", words(admin.page("/ui/catalog?user=ana")), "Seen as ana , in the groups sales", "their own credentials: mine")
	expect.Mentions(t, "as ben", words(admin.page("/ui/catalog?user=ben&profile=lean")), "may not use this profile")
	expect.Omits(t, "her tool's page", admin.page("/ui/catalog/tool?name=crm__find&user=ana"), `id="try"`)
	expect.Equal(t, "a call as her", admin.post("/ui/catalog/tool?name=crm__find&user=ana", nil).status, http.StatusBadRequest)
	expect.Equal(t, "the same by the API", admin.api(http.MethodPost, "/api/catalog/tool?name=crm__find&user=ana", "").status, http.StatusBadRequest)
	expect.Equal(t, "a call of what the admin does not see", admin.api(http.MethodPost, "/api/catalog/tool?name=crm__find", "").status, http.StatusNotFound)
	expect.Equal(t, "calls", crm.Received(wire.CallTool), 0)
	expect.Equal(t, "requests to her own server", personal.Received("server/discover")+personal.Received("tools/list"), 0)
}

const orderSchema = `{"inputSchema":{"type":"object","required":["id"],"$defs":{"size":{"enum":["S","L",3]}},"properties":{` +
	`"body":{"type":"string"},"id":{"type":"integer","minimum":1},"rush":{"type":"boolean","default":false},"size":{"$ref":"#/$defs/size"},` +
	`"code":{"anyOf":[{"type":"string"},{"type":"null"}]},"price":{"type":["number","null"]},"tags":{"type":"array"}}}}`

func TestAFormMadeFromTheSchemaRunsTheTool(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{
		"order": {Members: orderSchema, Run: peer.Echo.Run},
		"bare":  peer.Echo,
		"loop":  {Members: `{"inputSchema":{"type":"object","properties":{"a":{"$ref":"#/properties/a"},"b":{"$ref":"other.json#/b"},"c":true}}}`},
	}}
	proxy := awaitReady(t, harness.Serve(t, Map{"auth": team(), "servers": Map{"a": harness.Entry(t, "http", server, nil)}}))
	admin := signIn(t, proxy, keyOf("root"))
	const path = "/ui/catalog/tool?name=a__order"
	expect.Mentions(t, "the form", admin.page(path), `<input id="field-0" name="arg.id"`, `<textarea id="field-1" name="arg.body"`,
		`<option value="&#34;L&#34;">L</option>`, `<option value="false">`, `name="null.code"`, `name="null.price"`, "Default: <code>false</code>")
	expect.Equal(t, "what has no plain type is JSON", strings.Count(admin.page("/ui/catalog/tool?name=a__loop"), "</code> JSON</label>"), 3)

	ran := admin.post(path, url.Values{
		"arg.id": {" 9007199254740993 "}, "arg.body": {"a\r\n<b>"}, "arg.rush": {""}, "arg.size": {"3"}, "null.code": {"on"}, "arg.price": {"1.10"}, "arg.tags": {`[1e400]`},
	}).ok()
	const sent = `{"id":9007199254740993,"body":"a\n<b>","size":3,"code":null,"price":1.10,"tags":[1e400]}`
	expect.Mentions(t, "the result", words(ran.body), "Result ok", sent)
	entry := proxy.Trail()[len(proxy.Trail())-1]
	expect.Equal(t, "on record", entry.Get("user").Text()+" "+entry.Get("client").Text(), "root patchbay-console")
	expect.Mentions(t, "the links", ran.body, `/ui/trail/`+entry.Get("id").Text(), "/ui/trail?name=order&amp;server=a&amp;user=root")

	wrong := admin.post(path, url.Values{"arg.id": {"0x10"}, "arg.tags": {"[oops"}, "arg.body": {"kept"}})
	expect.Equal(t, "status", wrong.status, http.StatusUnprocessableEntity)
	expect.Mentions(t, "the mistakes", words(wrong.body), `"id" must be a number`, `"tags" must be JSON`, "[oops", "kept")
	expect.Equal(t, "what was typed", wrong.field("arg.id"), "0x10")
	expect.Mentions(t, "the schema's own check", words(admin.post(path, url.Values{"arg.id": {"0"}}).body), "Result error")
	expect.Mentions(t, "bad JSON", words(admin.post(path, url.Values{"arguments": {`{"id":1,"id":2}`}}).body), "two members have the same name", `{"id":1,"id":2}`)
	expect.Mentions(t, "a tool that has gone", words(admin.post("/ui/catalog/tool?name=a__gone", url.Values{"arg.body": {"kept"}}).body), "there is no tool", "kept")
	expect.Equal(t, "calls so far", server.Received(wire.CallTool), 1)

	expect.Mentions(t, "raw JSON", words(admin.post(path, url.Values{"arguments": {`{"id":1,"body":""}`}}).body), `Result ok`)
	byAPI := wire.JSON(admin.api(http.MethodPost, "/api/catalog/tool?name=a__order", `{"arguments":{"id":9007199254740993}}`).ok().body)
	expect.Equal(t, "by the API", peer.TextOf(byAPI.Get("result")), `{"id":9007199254740993}`)
	for _, body := range []wire.JSON{``, `{}`, `{"arguments":null}`} {
		byAPI = wire.JSON(admin.api(http.MethodPost, "/api/catalog/tool?name=a__bare", body).ok().body)
		expect.Equal(t, "no arguments, as "+string(body), peer.TextOf(byAPI.Get("result")), `{}`)
	}
}

func TestOnlyRasterImagesOfAResultAreShown(t *testing.T) {
	t.Parallel()
	const gif, svg = "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=", "PHN2Zz48L3N2Zz4="
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"draw": {Run: func(*peer.Request) (wire.JSON, error) {
		return `{"content":[{"type":"image","mimeType":"image/gif","data":"` + gif + `"},{"type":"image","mimeType":"image/png","data":"` + svg + `"},` +
			`{"type":"resource_link","uri":"javascript:alert(1)","name":"link"},{"type":"resource","resource":{"uri":"x:/y","text":"inner"}}],"structuredContent":{"n":1}}`, nil
	}}}}
	admin := signIn(t, awaitReady(t, harness.Serve(t, Map{"servers": Map{"a": harness.Entry(t, "http", server, nil)}})), "")
	page := admin.post("/ui/catalog/tool?name=a__draw", nil).ok().body
	expect.Equal(t, "images", strings.Count(page, `src="data:`), 1)
	expect.Mentions(t, "the page", page, `src="data:image/gif;base64,`+gif, "11 bytes, not shown", "resource link · link", ">inner</pre>", "structured content")
	expect.Omits(t, "the page", page, `href="javascript`, `href="a+javascript`)
}

func TestATriedToolWaitsForApprovalButCannotAsk(t *testing.T) {
	t.Parallel()
	proxy := awaitReady(t, harness.Serve(t, Map{
		"auth": team(), "limits": Map{"body_timeout": "1s"}, "servers": Map{"a": harness.Entry(t, "http", echoServer("deploy", "wipe"), nil)},
		"policy": Map{"rules": []Map{
			{"name": "two", "when": `name == "deploy"`, "action": "approve", "approvers": []string{"sales"}},
			{"name": "sure", "when": `name == "wipe"`, "action": "confirm"},
		}},
	}))
	admin := signIn(t, proxy, keyOf("root"))
	expect.Mentions(t, "a confirmation", words(admin.post("/ui/catalog/tool?name=a__wipe", nil).body), "Result error", "cannot ask")

	answered := make(chan string, 1)
	go func() {
		defer close(answered)
		answered <- words(admin.post("/ui/catalog/tool?name=a__deploy", nil).body)
	}()
	harness.Eventually(t, "the call waits", func() bool { return admin.json("/api/overview").Get("waiting", "approvals") == "1" })
	time.Sleep(1500 * time.Millisecond) // past the body's deadline
	expect.Mentions(t, "the overview", words(admin.page("/ui/")), "1 awaiting approval", "1 call in flight")
	proxy.Env = append(proxy.Env, "PATCHBAY_KEY="+keyOf("ana"))
	id := wire.JSON(strings.TrimSpace(proxy.Run("approvals", "list", "--json").Stdout)).Get("id").Text()
	if approved := proxy.Run("approvals", "approve", id); approved.Code != 0 {
		t.Fatal(approved.Stderr)
	}
	expect.Mentions(t, "once approved", harness.Receive(t, "the page", answered), "Result ok")
}
