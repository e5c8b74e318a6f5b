package faults

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// What is one user's, or the operator's, must not reach another when things go wrong.

func TestAServersErrorDoesNotShowUsersTheOperatorsSecret(t *testing.T) {
	t.Parallel()
	server := newServer(legacy, nil)
	server.Wrap = intercept(wire.CallTool, func(w http.ResponseWriter, r *http.Request, _ wire.JSON) bool {
		http.Error(w, "failed for "+r.Header.Get("X-Api-Key"), http.StatusInternalServerError)
		return true
	})
	proxy := serve(t, "http", server, Map{"headers": Map{"X-Api-Key": "the-operators-own"}})
	call(t, join(proxy), "s__echo").fails(t, "failed for [redacted]")
}

func TestALogLineAboutOneUsersSubscriptionDoesNotReachAnother(t *testing.T) {
	t.Parallel()
	server := newServer(legacy, nil)
	server.Methods = map[string]peer.Handler{wire.Subscribe: func(r *peer.Request) (wire.JSON, error) {
		r.Notify(wire.Log, `{"level":"error","data":`+r.Params.Get("uri")+`}`)
		return r.Default()
	}}
	proxy := harness.Serve(t, withUsers(only(harness.Entry(t, "stdio", server, Map{"isolation": "shared"}), nil)))
	heard, ana := newEar(legacy)
	ana.Key = keyOf("ana")
	call(t, proxy.Connect("ws", ana), "s__echo").succeeds(t)
	request(t, joinAs(proxy, "bo"), wire.Subscribe, `{"uri":"s+file:///private"}`).succeeds(t)
	call(t, ana, "s__echo").succeeds(t) // its answer follows whatever she was sent
	expect.Equal(t, "log lines that Ana heard", heard.count(wire.Log), 0)
}

func TestTheEndOfAVisitGoesToTheUserWhoWasSent(t *testing.T) {
	t.Parallel()
	server := newServer(legacy, tools{
		"visit": {Run: func(*peer.Request) (wire.JSON, error) {
			return "", &wire.Error{Code: wire.URLRequired, Message: "visit", Data: `{"elicitations":[{"elicitationId":"one","url":"https://example.com","message":"Go"}]}`}
		}},
		"done": {Run: func(r *peer.Request) (wire.JSON, error) {
			r.Notify(wire.ElicitationComplete, `{"elicitationId":"one"}`)
			return peer.Text("done"), nil
		}},
	})
	entry := harness.Entry(t, "stdio", server, Map{"isolation": "shared", "shared_url_elicitation": true})
	proxy := harness.Serve(t, withUsers(only(entry, nil)))
	anaHeard, ana := newEar(legacy)
	boHeard, bo := newEar(legacy)
	ana.Key, bo.Key = keyOf("ana"), keyOf("bo")
	call(t, proxy.Connect("ws", bo), "s__visit").fails(t, "visit")
	call(t, proxy.Connect("ws", ana), "s__done").succeeds(t)
	boHeard.await(t, wire.ElicitationComplete)
	expect.Equal(t, "ends that Ana heard of", anaHeard.count(wire.ElicitationComplete), 0)
}

func TestEachUsersModernProcessIsHeardWhenItsListChanges(t *testing.T) {
	t.Parallel()
	server := newServer(wire.Modern, nil)
	proxy := harness.Serve(t, withUsers(only(harness.Entry(t, "stdio", server, nil), nil)))
	call(t, joinAs(proxy, "ana"), "s__echo").succeeds(t)
	bo := joinAs(proxy, "bo")
	call(t, bo, "s__echo").succeeds(t)
	server.SetTool("later", peer.Echo)
	harness.Eventually(t, "Bo is shown the new tool", func() bool { return strings.Contains(listed(t, bo), "s__later") })
}

func TestAConfigThatIsRemovedIsNotReplacedByTheUsersOwn(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, withUsers(only(harness.Entry(t, "http", newServer(legacy, nil), nil), nil)))
	site.Env = []string{"XDG_CONFIG_HOME=" + site.Dir}
	expect.Must(t, os.Mkdir(filepath.Join(site.Dir, "patchbay"), 0o700))
	write(t, filepath.Join(site.Dir, "patchbay", "patchbay.yaml"), "servers: {}\n")
	proxy := site.Serve()
	expect.Must(t, os.Remove(site.Config))
	proxy.AwaitLog("the config was not reloaded")
	call(t, joinAs(proxy, "ana"), "s__echo").succeeds(t)
}
