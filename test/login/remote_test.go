package login

import (
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/idp"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestALinkSignsInToAPatchbayThatExchangesItsToken(t *testing.T) {
	t.Parallel()
	provider, s := idp.Start(t), newScene(t, "http", wire.Modern, nil)
	oidc := provider.Config()
	oidc["client_id"] = idp.ClientID
	remote := harness.Serve(t, harness.Map{
		"auth": harness.Map{"oidc": oidc},
		"servers": harness.Map{"crm": harness.Map{
			"url": s.url, "oauth": harness.Map{"grant": "token_exchange", "client_id": "ours", "issuer": s.issuer.URL},
		}},
	})
	s.Env = append(s.Env, "BROWSER=none")
	host := &peer.Host{Revision: wire.LatestLegacy}
	link := s.Stdio(host, "--url", remote.URL+"/mcp")
	var logged []string
	harness.Eventually(t, "a URL in the log", func() bool {
		logged = regexp.MustCompile(`"url":("[^"]+")`).FindStringSubmatch(link.Log.String())
		return logged != nil
	})
	response, err := provider.Browser(idp.User{Name: "ana"}).Get(wire.JSON(logged[1]).Text())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	harness.Eventually(t, "a call that works", func() bool { return s.call(host, "crm__echo") == "" })

	exchanges := s.issuer.Requests(oauthex.GrantTypeTokenExchange)
	if len(exchanges) != 1 || strings.Count(exchanges[0].Get("subject_token"), ".") != 2 {
		t.Fatalf("the issuer was asked for %v", exchanges)
	}
	if token := exchanges[0].Get("subject_token"); strings.Contains(link.Log.String()+remote.Log.String(), token) {
		t.Error("a log holds the user's token")
	}
}

// With --url there is no config to say how long a proxy on the same folder keeps its trail.
func TestSigningInPrunesNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, "http", wire.Modern, nil)
	s.Env = append(s.Env, "BROWSER=none", "PATCHBAY_AUDIT_RETENTION=1s")
	s.run(0, "Nobody", "login", "crm", "--sign-out")
	s.run(1, "no browser came back", "login", "crm", "--timeout", "4s")
	s.run(0, "account/unlink", "audit", "list", "--json")
}

func TestToolsWaitsForItsUserToSignIn(t *testing.T) {
	t.Parallel()
	provider, site := idp.Start(t), harness.NewSite(t, nil)
	oidc := provider.Config()
	oidc["client_id"] = idp.ClientID
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"echo": peer.Echo}}
	remote := harness.Serve(t, harness.Map{"auth": harness.Map{"oidc": oidc}, "servers": harness.Map{"s": harness.Entry(t, "http", server, nil)}})
	site.Env = []string{"BROWSER=none"}
	var out, log harness.Output
	cmd := site.Command(harness.Context(t), "tools", "--url", remote.URL+"/mcp")
	cmd.Stdout, cmd.Stderr = &out, &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var logged []string
	harness.Eventually(t, "a URL in the log", func() bool {
		logged = regexp.MustCompile(`"url":("[^"]+")`).FindStringSubmatch(log.String())
		return logged != nil
	})
	response, err := provider.Browser(idp.User{Name: "ana"}).Get(wire.JSON(logged[1]).Text())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := cmd.Wait(); err != nil || !strings.Contains(out.String(), "s__echo") {
		t.Errorf("%v:\n%s%s", err, &out, &log)
	}
	if got := site.Run("call", "--url", remote.URL+"/mcp", "s__echo"); got.Code != 0 {
		t.Errorf("the next command was not signed in: %+v", got)
	}
}
