package openapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/oauth/oauthtest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestArgumentsBecomeARequest(t *testing.T) {
	t.Parallel()
	site, _ := newSite(t, http.HandlerFunc(echo), harness.Map{"validate_arguments": true})
	host := connect(site)
	expect(t, host, "get", `{"path_id":"a?b#@","query_id":9007199254740993,"tags":["x,y","z"],"deep":{"a":[1]},"filter":{"f":true},"X-Note":"hi","c":"a; b"}`,
		"GET /v1/items/a%3Fb%23%40?key=the-secret-key&id=9007199254740993&tags=x%2Cy,z&deep%5Ba%5D%5B0%5D=1&f=true note=hi team=red cookie=c=a%3B%20b")
	expect(t, host, "post", `{"id":"1","body":{"n":9007199254740993,"next":{"n":null}}}`, `body={"n":9007199254740993,"next":{"n":null}}`)
	expect(t, host, "post", `{"id":"1","body":{"next":{"n":0}}}`, "not accepted")
	expect(t, host, "put_items_id", `{"id":"1","body":{"a":"b&c","d":[1,2]}}`, "body=a=b%26c&d=1&d=2")
	expect(t, host, "upload", `{"id":"1","body":{"f":"data:text/csv;name=a.csv;base64,aGk="}}`, "filename=\"a.csv\"\r\nContent-Type: text/csv\r\n\r\nhi\r\n")
}

func TestArgumentsStayInTheirPlace(t *testing.T) {
	t.Parallel()
	site, _ := newSite(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the API got %s", r.URL) }), nil)
	host := connect(site)
	for _, id := range strings.Fields(`".." "." "" "a/b" "a\\b" "%2e%2e" "%252E" "a%2fb" "..;x" "all" "a\n" null ["a"] 5`) {
		expect(t, host, "get", wire.JSON(`{"path_id":`+id+`}`), "not accepted")
	}
	for _, other := range strings.Fields(`"X-Note":"a\r\nHost:b" "X_Team":"b" "Authorization":"b" "key":"b" "x-note":"b" "filter":{"KEY":1} "filter":{"id":1} "deep":{"a][b":1}`) {
		expect(t, host, "get", wire.JSON(`{"path_id":"1",`+other+`}`), "not accepted")
	}
	expect(t, host, "put_items_id", `{"id":"1","body":{"key":"b"}}`, "not accepted")
}

func TestAnswersBecomeResults(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect left the origin") }))
	defer elsewhere.Close()
	var dropped atomic.Int32
	site, _ := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		send := func(contentType, body string) { w.Header().Set("Content-Type", contentType); fmt.Fprint(w, body) }
		map[string]func(){
			"json":  func() { send("application/json", `{ "n": 9007199254740993 }`) },
			"latin": func() { send("text/plain; charset=iso-8859-1", "caf\xe9") },
			"png":   func() { send("image/png", "\x89PNG") },
			"zip":   func() { send("application/zip", "\x00\x01") },
			"none":  func() { w.WriteHeader(http.StatusNoContent) },
			"deny":  func() { http.Error(w, r.URL.RawQuery, http.StatusUnauthorized) },
			"near":  func() { http.Redirect(w, r, "none", http.StatusTemporaryRedirect) },
			"far":   func() { http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect) },
			"drop":  func() { dropped.Add(1); panic(http.ErrAbortHandler) },
		}[path.Base(r.URL.Path)]()
	}), nil)
	host := connect(site)
	for id, want := range map[string]string{
		"json": `"structuredContent":{"n":9007199254740993}`, "latin": "café", "png": `"type":"image"`, "zip": `"blob":"AAE="`,
		"none": "HTTP 204", "deny": "servers.api\nkey=[redacted]", "near": "HTTP 204", "far": "not followed",
	} {
		expect(t, host, "post", wire.JSON(`{"id":"`+id+`"}`), want)
	}
	expect(t, host, "post", `{"id":"none"}`, "HTTP 204") // leaves a connection to use again
	if expect(t, host, "post", `{"id":"drop","Idempotency-Key":"k"}`, "may have run"); dropped.Load() != 1 {
		t.Errorf("a POST was sent %d times", dropped.Load())
	}
}

func TestATimeoutEndsTheRequest(t *testing.T) {
	t.Parallel()
	site, _ := newSite(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), harness.Map{"timeout": "1s"})
	expect(t, connect(site), "all", `{}`, "raise servers.api.timeout")
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	site, file := newSite(t, http.NotFoundHandler(), nil)
	for text, want := range map[string]string{document: "other.yaml", `{"swagger":"2.0"}`: "Swagger 2", "a: [": "not valid YAML", "a: &a [*a]": "aliases"} {
		write(t, file, text)
		if got := site.Run("check"); !strings.Contains(got.Stdout+got.Stderr, want) || (got.Code == 0) != (text == document) {
			t.Errorf("want %q, got %+v", want, got)
		}
	}
	site, _ = newSite(t, http.NotFoundHandler(), harness.Map{"isolation": "user"})
	if got := site.Run("check"); got.Code == 0 || !strings.Contains(got.Stderr, "does nothing") {
		t.Errorf("got %+v", got)
	}
}

func awaitEcho(t *testing.T, host *peer.Host, tool string) {
	harness.Eventually(t, tool, func() bool {
		result, _ := host.Call(harness.Context(t), tool, `{}`)
		return strings.HasPrefix(peer.TextOf(result), "GET /v1/items/all")
	})
}

func TestAnEditedDocumentIsReadAgain(t *testing.T) {
	t.Parallel()
	site, file := newSite(t, http.HandlerFunc(echo), nil)
	host := connect(site)
	awaitEcho(t, host, "api__all")
	write(t, file, strings.Replace(document, "operationId: all", "operationId: every", 1))
	awaitEcho(t, host, "api__every")
}

func TestADocumentAtAURLIsTriedAgain(t *testing.T) {
	t.Parallel()
	var fetches atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/doc" {
			echo(w, r)
		} else if fetches.Add(1) > 1 {
			fmt.Fprint(w, document)
		}
	}))
	defer api.Close()
	awaitEcho(t, connect(harness.NewSite(t, harness.Map{"servers": harness.Map{"api": harness.Map{"openapi": api.URL + "/doc"}}})), "api__all")
}

func TestOAuthNeedsOnlyAnIssuer(t *testing.T) {
	t.Parallel()
	issuer := oauthtest.Start(t, httptest.NewServer)
	api := issuer.Protect(http.HandlerFunc(echo))
	site, _ := newSite(t, api, harness.Map{"oauth": harness.Map{"issuer": issuer.URL, "grant": "client_credentials", "client_id": "a", "client_secret": "the-client-secret"}})
	host := connect(site)
	expect(t, host, "all", `{}`, "GET /v1/items/all")
	issuer.Forget("access")
	expect(t, host, "all", `{}`, "GET /v1/items/all")
}
