package replicas

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/oauth/oauthtest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestAMachinesStateMovesAndThenHoldsAcrossReplicas(t *testing.T) {
	t.Parallel()
	s, ana := newStateScene(t), stateKey("ana")
	s.machine.Env = append(s.machine.Env, "PATCHBAY_STORE_URL="+s.db.Fresh()) // a trial run would pin what it sees
	s.run(1, "patchbay store move", "check")
	s.machine.Env = s.machine.Env[:len(s.machine.Env)-1]
	s.run(0, "keys 1 0 0 revocations 0 0 0 accounts 1 0 0 registrations 1 0 0 approvals 0 0 0 pinned servers 2 0 0", "store", "move")
	s.run(0, `{"state":"accounts","moved":0,"skipped":1,"unreadable":0}`, "store", "move", "--json")
	if result := s.machine.Run("check"); result.Code != 0 || !strings.Contains(result.Stdout, "is up") || strings.Contains(result.Stderr, "store move") {
		t.Errorf("check after the move: %+v", result)
	}
	one, two := s.replica(), s.replica()
	if result := one.Run("audit", "list", "--json"); !strings.Contains(result.Stdout, "key/new") {
		t.Errorf("the machine's trail is not in the cluster's: %+v", result)
	}

	t.Log("a limit is one user's, on whichever replica")
	for _, p := range []*harness.Proxy{one, two, one} {
		s.calls(p, ana, "a__limited", "ok")
	}
	s.calls(two, ana, "a__limited", "used up")
	s.calls(two, s.stored, "a__limited", "ok")

	t.Log("a yes goes to one call, also if that is made again elsewhere")
	first, second := make(chan string, 1), make(chan string, 1)
	go func() { first <- s.call(one, ana, "a__deploy") }()
	id := s.request()
	go func() { second <- s.call(two, ana, "a__deploy") }()
	if got := harness.Receive(t, "the first call's end", first); !strings.Contains(got, "took over") {
		t.Errorf("the first call: %s", got)
	}
	s.run(0, "approved by bo", "approvals", "approve", id)
	if got := harness.Receive(t, "the second call's end", second); got != "ok" {
		t.Errorf("the second call: %s", got)
	}

	t.Log("a changed tool is held and released everywhere")
	s.tools.SetTool("free", peer.Tool{Members: `{"description":"Other.\u0000"}`, Run: peer.Echo.Run})
	s.comesTo(one, ana, "a__free", "is held")
	s.comesTo(two, ana, "a__free", "is held")
	s.run(0, "Other.", "pins", "accept", "a")
	s.comesTo(one, ana, "a__free", "ok")
	s.comesTo(two, ana, "a__free", "ok")

	t.Log("a token is refreshed once for all")
	s.issuer.Forget("access")
	var all sync.WaitGroup
	for _, p := range []*harness.Proxy{one, two, one, two} {
		all.Go(func() { s.calls(p, ana, "crm__echo", "ok") })
	}
	all.Wait()
	if refreshes := len(s.issuer.Requests("refresh_token")); refreshes != 1 {
		t.Errorf("%d refreshes", refreshes)
	}

	t.Log("a revoked key stops everywhere, and another move does not revive it")
	s.run(0, "Revoked", "keys", "revoke", wire.JSON(strings.TrimSpace(s.run(0, "cy", "keys", "list", "--json"))).Get("id").Text())
	s.run(0, "", "store", "move")
	s.comesTo(one, s.stored, "a__free", "401")
	s.comesTo(two, s.stored, "a__free", "401")

	t.Log("accounts outlast a rotation of the keys")
	const newer, third = "the key that comes by a reload", "the key that comes by a restart"
	for step, keys := range [][]string{{clusterKey, newer}, {newer, clusterKey}, {newer}} {
		s.setKeys(keys...)
		one.Configure(s.config)
		two.Configure(s.config)
		harness.Eventually(t, "both reload", func() bool {
			return min(strings.Count(one.Log.String(), "config reloaded"), strings.Count(two.Log.String(), "config reloaded")) > step
		})
	}
	s.setKeys(clusterKey, newer)
	s.run(0, "is up", "check") // with keys that are out of date, it must reseal nothing
	s.comesTo(s.replicaWith(newer), ana, "crm__echo", "ok")
	s.replicaWith(third, newer)
	s.comesTo(s.replicaWith(third), ana, "crm__echo", "ok")
}

func TestWhatNeedsNoSharedDecisionGoesOnWhilePostgreSQLIsAway(t *testing.T) {
	t.Parallel()
	const away = "store cannot be reached"
	s, ana := newStateScene(t), stateKey("ana")
	s.run(0, "", "store", "move")
	running, waiting := s.replica(), make(chan string, 1)
	s.calls(running, ana, "crm__echo", "ok")
	go func() { waiting <- s.call(running, ana, "a__deploy") }()
	id := s.request()

	// The database goes just as the one refresh token is spent.
	var once sync.Once
	s.issuer.Set(func(settings *oauthtest.Settings) {
		settings.Before = func(http.ResponseWriter, *http.Request) bool { once.Do(s.db.Stop); return false }
	})
	s.issuer.Forget("access")
	s.calls(running, ana, "crm__echo", away)

	s.tools.SetTool("new", peer.Echo)
	s.comesTo(running, ana, "a__new", "cannot be checked")
	s.calls(running, ana, "a__free", "ok")
	s.calls(running, s.stored, "a__free", "ok")
	s.calls(running, "pbk_unknown", "a__free", "503")
	s.calls(running, ana, "a__limited", away)
	s.calls(running, s.stored, "a__deploy", "cannot be kept")
	s.run(1, "is down", "check")
	s.run(1, "check that PostgreSQL runs", "keys", "list")

	late := harness.Serve(t, s.config)
	s.awaitReadiness(late, "waiting for the store")
	s.awaitReadiness(running, "ready")
	s.calls(late, s.stored, "a__free", "503")
	s.calls(late, ana, "a__free", "cannot be checked")
	s.calls(late, ana, "crm__echo", away)

	s.db.Resume()
	for _, p := range []*harness.Proxy{running, late} {
		s.awaitReadiness(p, "ready")
		s.comesTo(p, s.stored, "a__limited", "ok")
		s.comesTo(p, ana, "crm__echo", "ok")
		s.comesTo(p, ana, "a__new", "is held")
	}
	s.run(0, "approved", "approvals", "approve", id)
	if got := harness.Receive(t, "the end of the call that waited", waiting); got != "ok" {
		t.Errorf("the call that waited through the outage: %s", got)
	}
}
