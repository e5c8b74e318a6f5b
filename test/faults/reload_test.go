package faults

import (
	"maps"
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

const (
	reloaded    = "config reloaded"
	notReloaded = "the config was not reloaded"
)

// reload writes a config and returns once it is in force.
func reload(t *testing.T, proxy *harness.Proxy, config Map) {
	t.Helper()
	before := strings.Count(proxy.Log.String(), reloaded)
	proxy.Configure(config)
	harness.Eventually(t, "the config is reloaded", func() bool { return strings.Count(proxy.Log.String(), reloaded) > before })
}

func with(entry Map, key string, value any) Map {
	changed := maps.Clone(entry)
	changed[key] = value
	return changed
}

func write(t *testing.T, path, content string) {
	t.Helper()
	expect.Must(t, os.WriteFile(path, []byte(content), 0o600))
}

func TestAnEditAddsAndRemovesServersKeepsTheOthersAndHostsHearOfIt(t *testing.T) {
	eachLink(t, func(t *testing.T, l link) {
		kept, removed := harness.Entry(t, "stdio", newServer(legacy, nil), nil), newServer(legacy, nil)
		e, host := newEar(l.era)
		proxy := start(t, Map{"servers": Map{"kept": kept, "removed": harness.Entry(t, "http", removed, nil)}}, l.transport, host)
		if l.era == modern {
			e.listen(t, host)
		}
		listed(t, host)
		process := call(t, host, "kept__whoami").succeeds(t)
		call(t, host, "removed__echo").succeeds(t)
		notices := e.count(toolsChanged)

		reload(t, proxy, Map{"servers": Map{"added": harness.Entry(t, "ws", newServer(modern, nil), nil), "kept": kept}})
		harness.Eventually(t, "the host hears of it", func() bool { return e.count(toolsChanged) > notices })
		harness.Eventually(t, "the list is the new one", func() bool { return listed(t, host) == "added__echo added__whoami kept__echo kept__whoami" })
		expect.Equal(t, "the unchanged server's process", call(t, host, "kept__whoami").succeeds(t), process)
		call(t, host, "added__echo").succeeds(t)
		call(t, host, "removed__echo").fails(t, "removed__echo")
		harness.Eventually(t, "the removed server's sessions have ended", func() bool { return len(removed.Conns()) == 0 })
	})
}

func TestACallInFlightFinishesOnAServerThatIsChangedOrRemoved(t *testing.T) {
	each(t, []string{"changed", "removed"}, func(t *testing.T, fate string) {
		g, idle := newGate(), newServer(legacy, nil)
		entry := harness.Entry(t, "stdio", newServer(legacy, g.tools()), nil)
		proxy := harness.Serve(t, Map{"servers": Map{"s": entry, "idle": harness.Entry(t, "stdio", idle, nil)}})
		host := join(proxy)
		call(t, host, "idle__echo").succeeds(t)
		running, r := g.enter(t, host)
		if fate == "removed" {
			reload(t, proxy, Map{"servers": Map{"other": entry}})
		} else {
			reload(t, proxy, only(with(entry, "env", Map{"EDITION": "2"}), nil))
			if call(t, host, "s__whoami").succeeds(t) == r.Conn.ID {
				t.Error("a new call went to the former process")
			}
		}
		harness.Eventually(t, "the server with no call has ended", func() bool { return len(idle.Conns()) == 0 })
		g.open()
		expect.Equal(t, "answer", end(t, running).succeeds(t), "done")
		harness.Receive(t, "the former process to end", r.Conn.Done())
	})
}

func TestASubscriptionMovesToAChangedServer(t *testing.T) {
	t.Parallel()
	const uri = "file:///notes"
	after := newServer(modern, nil)
	e, host := newEar(legacy)
	proxy := start(t, only(harness.Entry(t, "stdio", newServer(legacy, nil), nil), nil), "http", host)
	request(t, host, wire.Subscribe, `{"uri":"s+`+uri+`"}`).succeeds(t)
	reload(t, proxy, only(harness.Entry(t, "http", after, nil), nil))
	harness.Eventually(t, "an update reaches the host", func() bool {
		after.Announce(wire.ResourceUpdated, uri)
		return e.count(wire.ResourceUpdated) > 0
	})
}

func TestAChangedServerKeepsItsNamesWhileItStarts(t *testing.T) {
	t.Parallel()
	g, slow, rival := newGate(), newServer(legacy, nil), newServer(legacy, nil)
	slow.Methods = methods{wire.Initialize: g.method}
	bare := Map{"namespace": ""}
	servers := Map{"a": harness.Entry(t, "stdio", newServer(legacy, nil), bare), "b": harness.Entry(t, "stdio", rival, bare)}
	proxy := harness.Serve(t, Map{"servers": servers})
	s := openSession(t, proxy, "{}")
	s.post(t, callText("echo", "")).text(t)
	reload(t, proxy, Map{"servers": with(servers, "a", harness.Entry(t, "stdio", slow, bare))})
	waiting := s.post(t, callText("echo", `,"arguments":{"served":1}`))
	g.open()
	expect.Says(t, waiting.text(t), "served")
	expect.Equal(t, "calls that went to the other server", rival.Received(wire.CallTool), 0)
}

func TestFiltersNamespacesAndLimitsChangeWithoutANewProcess(t *testing.T) {
	t.Parallel()
	entry := harness.Entry(t, "stdio", newServer(legacy, nil), nil)
	proxy := harness.Serve(t, only(entry, nil))
	host := join(proxy)
	process := call(t, host, "s__whoami").succeeds(t)
	reload(t, proxy, only(with(with(entry, "namespace", "n"), "tools", Map{"deny": []string{"echo"}}), tightLimits))
	expect.Equal(t, "tools", listed(t, host), "n__whoami")
	expect.Equal(t, "process", call(t, host, "n__whoami").succeeds(t), process)
	outcomeOf(host.Call(harness.Context(t), "n__whoami", `{"a":`+excesses["limits.depth"]+`}`)).fails(t, "limits.depth")
}

func TestABrokenFileChangesNothingAndIsReported(t *testing.T) {
	eachCase(t, map[string]func(t *testing.T, path string){
		"bad syntax":  func(t *testing.T, path string) { write(t, path, "servers: {s: [") },
		"unknown key": func(t *testing.T, path string) { write(t, path, "servers: {s: {comand: x}}") },
		"emptied":     func(t *testing.T, path string) { write(t, path, "") },
		"deleted":     func(t *testing.T, path string) { expect.Must(t, os.Remove(path)) },
	}, func(t *testing.T, damage func(*testing.T, string)) {
		entry := harness.Entry(t, "stdio", newServer(legacy, nil), nil)
		proxy := harness.Serve(t, only(entry, nil))
		host := join(proxy)
		process := call(t, host, "s__whoami").succeeds(t)
		damage(t, proxy.Config)
		harness.Eventually(t, "the log tells of the file", func() bool { return strings.Contains(proxy.Log.String(), "reloaded") })
		expect.Says(t, proxy.Log.String(), notReloaded, "patchbay.yaml")
		expect.Equal(t, "process", call(t, host, "s__whoami").succeeds(t), process)
		expect.Equal(t, "/readyz", status(t, proxy, "/readyz"), http.StatusOK)

		reload(t, proxy, only(with(entry, "namespace", "mended"), nil))
		expect.Equal(t, "process", call(t, host, "mended__whoami").succeeds(t), process)
	})
}

func TestAFileThatTheConfigNamesIsFollowedToo(t *testing.T) {
	t.Parallel()
	server := newServer(modern, tools{"team": {Run: func(r *peer.Request) (wire.JSON, error) { return peer.Text(r.Header.Get("X-Team")), nil }}})
	site := harness.NewSite(t, only(harness.Entry(t, "http", server, Map{"headers": Map{"X-Team": "${file:team}"}}), nil))
	write(t, filepath.Join(site.Dir, "team"), "blue")
	host := join(site.Serve())
	expect.Equal(t, "header", call(t, host, "s__team").succeeds(t), "blue")
	write(t, filepath.Join(site.Dir, "team"), "green")
	harness.Eventually(t, "the new value is sent", func() bool { return call(t, host, "s__team").succeeds(t) == "green" })
}

func TestAConfigThatLackedAFileLoadsWhenTheFileComes(t *testing.T) {
	t.Parallel()
	entry := harness.Entry(t, "http", newServer(modern, nil), nil)
	proxy := harness.Serve(t, only(entry, nil))
	call(t, join(proxy), "s__echo").succeeds(t)
	// Kubernetes updates a ConfigMap and a Secret at different times.
	proxy.Configure(only(with(entry, "headers", Map{"X-Team": "${file:team}"}), nil))
	proxy.AwaitLog(notReloaded)
	write(t, filepath.Join(proxy.Dir, "team"), "blue")
	proxy.AwaitLog(reloaded)
}

func TestARaisedMessageSizeHoldsForTheNextMessage(t *testing.T) {
	each(t, peer.Transports, func(t *testing.T, transport string) {
		entry, host := harness.Entry(t, transport, newServer(legacy, nil), nil), &peer.Host{Revision: legacy}
		proxy := start(t, only(entry, tightLimits), transport, host)
		call(t, host, "s__echo").succeeds(t)
		reload(t, proxy, only(entry, nil))
		outcomeOf(host.Call(harness.Context(t), "s__echo", `{"a":`+excesses["limits.message_size"]+`}`)).succeeds(t)
	})
}

func TestASettingThatNeedsARestartSaysSoAndTheRestApplies(t *testing.T) {
	t.Parallel()
	entry := harness.Entry(t, "stdio", newServer(legacy, nil), nil)
	site := harness.NewSite(t, with(with(only(entry, nil), "listen", "127.0.0.1:0"), "data_dir", "data"))
	// An empty variable is an unset one, so the file decides.
	site.Env = []string{"PATCHBAY_DATA_DIR="}
	host := &peer.Host{Revision: legacy}
	proxy := site.Stdio(host)
	call(t, host, "s__echo").succeeds(t)
	reload(t, proxy, Map{"servers": Map{"renamed": entry}, "listen": "localhost:0", "data_dir": "moved", "limits": Map{"header_timeout": "1h"}})
	expect.Says(t, proxy.Log.String(), "needs a restart", `"listen"`, `"data_dir"`, `"limits.header_timeout"`)
	harness.Eventually(t, "the rest applies", func() bool { return !call(t, host, "renamed__echo").failed })
	if _, err := os.Stat(filepath.Join(site.Dir, "moved")); err == nil {
		t.Error("the new data folder is in use")
	}
}

func TestAKeyThatIsRemovedStopsWorking(t *testing.T) {
	each(t, []string{"http", "sse", "ws"}, func(t *testing.T, transport string) {
		config := withUsers(only(harness.Entry(t, "stdio", newServer(legacy, nil), nil), nil))
		proxy := harness.Serve(t, config)
		ana := proxy.Connect(transport, &peer.Host{Revision: legacy, Key: keyOf("ana")})
		bo := proxy.Connect(transport, &peer.Host{Revision: legacy, Key: keyOf("bo")})
		call(t, ana, "s__echo").succeeds(t)
		reload(t, proxy, with(config, "auth", Map{"keys": []Map{{"user": "bo", "key": keyOf("bo")}}}))
		harness.Eventually(t, "the key is refused", func() bool { return call(t, ana, "s__echo").failed })
		call(t, bo, "s__echo").succeeds(t)
	})
}
