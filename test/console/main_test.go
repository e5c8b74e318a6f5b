// Package console drives the console of the built binary, by HTTP and in a browser.
package console

import (
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type Map = harness.Map

func keyOf(user string) string { return "key-of-" + user + "-0123456789" }

// team is an auth section in which root is the admin, ana is in sales, and ben is in no group.
func team() Map {
	member := func(user string, groups ...string) Map {
		return Map{"user": user, "key": keyOf(user), "groups": append([]string{}, groups...)}
	}
	return Map{"admins": []string{"ops"}, "keys": []Map{member("root", "ops"), member("ana", "sales"), member("ben")}}
}

var printedToken = regexp.MustCompile(`/ui/\?token=(\S+)`)

// tokenOf returns the token that a proxy without auth has printed.
func tokenOf(t *testing.T, proxy *harness.Proxy) string {
	t.Helper()
	return found(t, printedToken, proxy.Stdout.String())
}

func found(t *testing.T, pattern *regexp.Regexp, text string) string {
	t.Helper()
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return match[1]
}

// visitor keeps cookies and follows redirects, as a browser does. Its methods take paths.
type visitor struct {
	t      *testing.T
	origin string
	client *http.Client
	// secret is its key or token, and proof what its forms carry.
	secret, proof string
}

// stranger has not signed in.
func stranger(t *testing.T, proxy *harness.Proxy) *visitor {
	jar, _ := cookiejar.New(nil) // it never fails
	return &visitor{t: t, origin: proxy.URL, client: &http.Client{Jar: jar}}
}

// signIn fills in the sign-in form with a key, or with the printed token if key is empty.
func signIn(t *testing.T, proxy *harness.Proxy, key string) *visitor {
	t.Helper()
	v := stranger(t, proxy)
	if v.secret = key; key == "" {
		v.secret = tokenOf(t, proxy)
		v.post("/ui/sign-in", url.Values{"token": {v.secret}})
	} else {
		v.post("/oauth/sign-in", url.Values{"key": {key}, "state": {v.get("/ui/none").field("state")}})
	}
	v.proof = v.get("/ui/none").field("csrf") // any page has it, in the form that signs out
	return v
}

// send takes headers as names and values in turn.
func (v *visitor) send(method, path, body string, headers ...string) answer {
	v.t.Helper()
	request, err := http.NewRequestWithContext(harness.Context(v.t), method, v.origin+path, strings.NewReader(body))
	expect.Must(v.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := v.client.Do(request)
	expect.Must(v.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	expect.Must(v.t, err)
	return answer{v.t, response.StatusCode, response.Header, string(content), response.Request.URL.RequestURI()}
}

func (v *visitor) get(path string, headers ...string) answer {
	v.t.Helper()
	return v.send(http.MethodGet, path, "", headers...)
}

// page returns the markup of a page that must load.
func (v *visitor) page(path string) string {
	v.t.Helper()
	return v.get(path).ok().body
}

// post sends a form, with the visitor's proof unless it has one.
func (v *visitor) post(path string, form url.Values, headers ...string) answer {
	v.t.Helper()
	fields := url.Values{"csrf": {v.proof}}
	maps.Copy(fields, form)
	return v.send(http.MethodPost, path, fields.Encode(), append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
}

// api makes a request as a script does, with the secret as Bearer.
func (v *visitor) api(method, path string, body wire.JSON) answer {
	v.t.Helper()
	return v.send(method, path, string(body), "Authorization", "Bearer "+v.secret, "Content-Type", "application/json")
}

// json returns the answer of an API route that must succeed.
func (v *visitor) json(path string) wire.JSON {
	v.t.Helper()
	return wire.JSON(v.api(http.MethodGet, path, "").ok().body)
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
	// path is where the redirects ended, with its query.
	path string
}

func (a answer) ok() answer {
	a.t.Helper()
	if a.status != http.StatusOK {
		a.t.Fatalf("%s: status %d:\n%s", a.path, a.status, a.body)
	}
	return a
}

// field returns the value of the first input with a name.
func (a answer) field(name string) string {
	a.t.Helper()
	return html.UnescapeString(found(a.t, regexp.MustCompile(`name="`+regexp.QuoteMeta(name)+`" value="([^"]*)"`), a.body))
}

var tag = regexp.MustCompile(`<[^>]*>`)

// words is what a person reads in some markup, with single spaces.
func words(markup string) string {
	return strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(markup, " "))), " ")
}
