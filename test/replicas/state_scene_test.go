package replicas

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/oauth/oauthtest"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// stateScene is a machine with a key, an account and pins, and a PostgreSQL that has none of them yet.
type stateScene struct {
	*testing.T
	db     *storetest.Postgres
	issuer *oauthtest.Issuer
	tools  *peer.Server
	config harness.Map
	// machine is where commands run, and stored the key that was made there.
	machine *harness.Site
	stored  string
}

func stateKey(user string) string { return "the-key-in-the-config-of-" + user }

func newStateScene(t *testing.T) *stateScene {
	s := &stateScene{T: t, db: storetest.Start(t), issuer: oauthtest.Start(t, httptest.NewServer)}
	s.tools = &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{"free": peer.Echo, "limited": peer.Echo, "deploy": peer.Echo}}
	crm := &peer.Server{Revision: wire.Modern, Wrap: s.issuer.Protect, Tools: map[string]peer.Tool{"echo": peer.Echo}}
	s.config = harness.Map{
		"servers": harness.Map{"a": harness.Entry(t, "ws", s.tools, harness.Map{"type": "ws"}), "crm": harness.Entry(t, "http", crm, nil)},
		"auth":    harness.Map{"keys": []harness.Map{{"user": "ana", "key": stateKey("ana")}, {"user": "bo", "key": stateKey("bo"), "groups": []string{"ops"}}}},
		"pinning": "enforce",
		"policy": harness.Map{"rules": []harness.Map{
			{"name": "few", "when": `name == "limited"`, "limit": "3/h"},
			{"name": "two", "when": `name == "deploy"`, "action": "approve", "approvers": []string{"ops"}},
		}},
	}
	s.machine = harness.NewSite(t, s.config)
	s.machine.Env = []string{"PATCHBAY_KEY=" + stateKey("bo"), "BROWSER=" + harness.Binary + " help %s"}
	s.stored = strings.TrimSpace(s.machine.Run("keys", "new", "cy").Stdout)
	s.signIn()
	s.run(0, "a__free", "tools")
	s.config["store"] = harness.Map{"url": s.db.URL}
	s.setKeys(clusterKey)
	return s
}

func (s *stateScene) setKeys(keys ...string) {
	s.config["cluster"] = harness.Map{"keys": keys}
	s.machine.Configure(s.config)
}

func (s *stateScene) signIn() {
	var said harness.Output
	login := s.machine.Command(harness.Context(s), "login", "crm")
	if login.Stderr = &said; login.Start() != nil {
		s.Fatal("login did not start")
	}
	page := regexp.MustCompile(`http://\S+\n`)
	harness.Eventually(s, "login shows a URL", func() bool { return page.MatchString(said.String()) })
	if response, err := http.Get(strings.TrimSpace(page.FindString(said.String()))); err == nil {
		_ = response.Body.Close()
	}
	if err := login.Wait(); err != nil {
		s.Fatalf("login: %v: %s", err, &said)
	}
}

func (s *stateScene) run(code int, saying string, args ...string) string {
	s.Helper()
	result := s.machine.Run(args...)
	if result.Code != code || !strings.Contains(strings.Join(strings.Fields(result.Stdout+result.Stderr), " "), saying) {
		s.Fatalf("%q: want code %d and %q; got %+v", args, code, saying, result)
	}
	return result.Stdout
}

// replica has an empty data folder.
func (s *stateScene) replica() *harness.Proxy {
	p := harness.Serve(s, s.config)
	s.awaitReadiness(p, "ready")
	return p
}

func (s *stateScene) awaitReadiness(p *harness.Proxy, answer string) {
	s.Helper()
	harness.Eventually(s, "/readyz says "+answer, func() bool {
		response, err := http.Get(p.URL + "/readyz")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body) == answer+"\n" && (response.StatusCode == http.StatusOK) == (answer == "ready")
	})
}

func (s *stateScene) replicaWith(keys ...string) *harness.Proxy {
	s.setKeys(keys...)
	return s.replica()
}

// call returns "ok", or what went wrong.
func (s *stateScene) call(p *harness.Proxy, key, tool string) string {
	host := &peer.Host{Revision: wire.Modern, Key: key}
	defer host.Close()
	if err := host.Dial(harness.Context(s), "http", p.URL+"/mcp"); err != nil {
		return err.Error()
	}
	result, err := host.Call(harness.Context(s), tool, `{}`)
	if err != nil {
		return err.Error()
	} else if result.Get("isError") == "true" {
		return peer.TextOf(result)
	}
	return "ok"
}

func (s *stateScene) calls(p *harness.Proxy, key, tool, saying string) {
	s.Helper()
	got := s.call(p, key, tool)
	if !stateSays(got, saying) || strings.Contains(got, s.db.URL[strings.Index(s.db.URL, "@")+1:strings.LastIndex(s.db.URL, "/")]) {
		s.Errorf("calling %s: got %q; want %q, and no address", tool, got, saying)
	}
}

func (s *stateScene) comesTo(p *harness.Proxy, key, tool, saying string) {
	s.Helper()
	harness.Eventually(s, tool+" says "+saying, func() bool { return stateSays(s.call(p, key, tool), saying) })
}

func stateSays(got, saying string) bool {
	return got == saying || saying != "ok" && strings.Contains(got, saying)
}

// request returns the id of the one that waits for approval.
func (s *stateScene) request() (id string) {
	harness.Eventually(s, "a request waits", func() bool {
		id = wire.JSON(strings.TrimSpace(s.run(0, "", "approvals", "list", "--json"))).Get("id").Text()
		return id != ""
	})
	return id
}
