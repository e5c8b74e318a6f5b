package replicas

import (
	"fmt"
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// linkedServer takes each user's own account, and is its own authorization server, which says yes to all.
func linkedServer(t *testing.T) harness.Map {
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"echo": peer.Echo}}
	server.Wrap = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			origin := "http://" + r.Host
			document := func(format string, values ...any) {
				w.Header().Set("Content-Type", "application/json")
				_, _ = fmt.Fprintf(w, format, values...)
			}
			switch {
			case strings.HasPrefix(r.URL.Path, "/.well-known/oauth-protected-resource"):
				document(`{"resource":%q,"authorization_servers":[%q]}`, server.URL(), origin)
			case r.URL.Path == "/.well-known/oauth-authorization-server":
				document(`{"issuer":"%s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`, origin)
			case r.URL.Path == "/authorize":
				http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=yes&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
			case r.URL.Path == "/token":
				document(`{"access_token":"a-linked-token","token_type":"Bearer"}`)
			case r.Header.Get("Authorization") != "Bearer a-linked-token":
				w.Header().Set("WWW-Authenticate", "Bearer")
				w.WriteHeader(http.StatusUnauthorized)
			default:
				next.ServeHTTP(w, r)
			}
		})
	}
	return harness.Entry(t, "http", server, harness.Map{"oauth": harness.Map{"per_user": true, "client_id": "patchbay"}})
}

func anAccountIsLinked(t *testing.T, f *fleet, _ *stage) {
	// The page, the yes and the way back each come to another replica, under the balancer's name.
	page := f.inTurn() + "/connect/crm"
	jar, _ := cookiejar.New(nil)
	visit := func(method, form string) string {
		request, _ := http.NewRequest(method, page, strings.NewReader(form))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		if form == "" {
			request.Header.Set("Authorization", "Bearer "+stageKey("cy"))
		}
		response, err := (&http.Client{Jar: jar}).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return whole(response)
	}
	_, consent, _ := strings.Cut(regexp.MustCompile(`name="consent" value="[^"]+`).FindString(visit(http.MethodGet, "")), `value="`)
	says(t, "the last page", visit(http.MethodPost, "consent="+url.QueryEscape(html.UnescapeString(consent))), "200 OK", "is linked")
	for _, replica := range f.replicas {
		host := hostAt(t, replica, wire.Modern, "cy")
		harness.Eventually(t, "each replica uses the account", func() bool { return said(host.Call(t.Context(), "crm__echo", `{"n":1}`)) == `{"n":1}` })
	}
}
