package team

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// who is the header or variable WHO, as the server got it.
func who(r *peer.Request) string {
	for _, variable := range r.Conn.Env {
		if value, ok := strings.CutPrefix(variable, "WHO="); ok {
			return value
		}
	}
	return r.Header.Get("Who")
}

// mirror lists a prompt named after its caller, and its tool says who that is.
func mirror(era string) *peer.Server {
	return &peer.Server{
		Revision: era,
		Tools:    map[string]peer.Tool{"who": {Run: func(r *peer.Request) (wire.JSON, error) { return peer.Text(who(r)), nil }}},
		Methods: map[string]peer.Handler{"prompts/list": func(r *peer.Request) (wire.JSON, error) {
			name, _, _ := strings.Cut(who(r), " ")
			return `{"prompts":[` + named(name) + `],"ttlMs":60000,"cacheScope":"public"}`, nil
		}},
	}
}

func personal(t *testing.T, transport string, server *peer.Server, value string, settings object) object {
	entry, key := harness.Entry(t, transport, server, settings), "headers"
	if transport == "stdio" {
		key = "env"
	}
	entry[key] = object{"WHO": value}
	return entry
}

func TestEachUserReachesAServerAsThemselves(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		servers := object{}
		for _, transport := range peer.Transports {
			if era == legacy || transport != "sse" {
				servers[transport] = personal(t, transport, mirror(era), "${user.name} ${user.id} [${user.groups}]", object{"isolation": "shared"})
			}
		}
		// The variables in a name stay text.
		odd := object{"user": "$${HOME}", "key": keyOf("odd"), "groups": []string{"a,b", "c"}}
		other := object{"user": "ana", "key": keyOf("ana-at-home")}
		proxy := harness.Serve(t, object{"auth": keys(member("ana", "sales", "hr"), member("bob"), odd, other), "servers": servers})
		for user, want := range map[string]string{"ana": "ana key:ana [sales,hr]", "bob": "bob key:bob []", "odd": "${HOME} key:${HOME} [c]", "ana-at-home": "ana key:ana []"} {
			for name := range servers {
				h := join(t, proxy, era, user, "/servers/"+name+"/mcp")
				expect.Equal(t, user+"'s prompts by "+name, h.list(wire.Prompts), strings.Fields(want)[0])
				expect.Equal(t, user+" by "+name, h.call("who"), want)
			}
		}
		expect.Equal(t, "who may cache the list", join(t, proxy, modern, "ana", "/mcp").request("prompts/list", "").Get("cacheScope").Text(), "private")
	})
}

func TestAPersonalServerIsNotReachedWithoutItsUser(t *testing.T) {
	t.Parallel()
	var opened atomic.Int32
	byName, byMail := mirror(legacy), mirror(legacy)
	byName.Opened = func(*peer.Conn) { opened.Add(1) }
	byMail.Opened = byName.Opened
	auth := staff()
	auth["allow_anonymous"] = true
	proxy := harness.Serve(t, object{"auth": auth, "servers": object{
		"name": personal(t, "stdio", byName, "${user.name}", object{"required": true, "groups": []string{"sales"}}),
		"mail": personal(t, "http", byMail, "${user.email}", nil),
	}})
	harness.Eventually(t, "the proxy is ready", func() bool {
		return send(t, http.DefaultClient, http.MethodGet, proxy.URL+"/readyz", nil, "").status == http.StatusOK
	})
	check := proxy.Run("check")
	expect.Equal(t, "the exit code of check", check.Code, 0)
	expect.Mentions(t, "check", check.Stdout, "per-user")

	stranger, bob := enter(t, proxy, "/mcp", &peer.Host{Revision: legacy}), join(t, proxy, legacy, "bob", "/mcp")
	expect.Equal(t, "a stranger's tools", stranger.list(wire.Tools), "")
	stranger.unknownTools("mail__who")
	expect.Equal(t, "Bob's tools", bob.list(wire.Tools), "")
	expect.Mentions(t, "the call of a user with no address", bob.call("mail__who"), `"mail"`, "${user.email}")
	expect.Equal(t, "connections", opened.Load(), 0)
}

func TestOneUsersFailureIsNotAnothers(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		server := mirror(era)
		server.Wrap = func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Who") == "bob" {
					http.Error(w, "not you", http.StatusForbidden)
					return
				}
				next.ServeHTTP(w, r)
			})
		}
		proxy := harness.Serve(t, object{"auth": staff(), "servers": object{"s": personal(t, "http", server, "${user.name}", nil)}})
		ana, bob := join(t, proxy, era, "ana", "/mcp"), join(t, proxy, era, "bob", "/mcp")
		for range 2 {
			expect.Equal(t, "Bob's tools", bob.list(wire.Tools), "")
			expect.Mentions(t, "Bob's call", bob.call("s__who"), `"s"`, "403")
			expect.Equal(t, "Ana's tools", ana.list(wire.Tools), "s__who")
			expect.Equal(t, "Ana's call", ana.call("s__who"), "ana")
		}
	})
}

func TestAPersonalServersChangesReachItsUser(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		server := mirror(legacy)
		entry := personal(t, "stdio", server, "${user.name}", nil)
		config := object{"auth": staff(), "servers": object{"s": entry}}
		proxy := harness.Serve(t, config)
		ana := join(t, proxy, era, "ana", "/mcp")
		ana.follow("s+note://a")
		expect.Equal(t, "the call", ana.call("s__who"), "ana")
		server.SetTool("add", peer.Echo)
		ana.await(toolsChanged, 1)
		expect.Equal(t, "the tools", ana.list(wire.Tools), "s__add s__who")

		former := server.Conns()
		entry["env"] = object{"WHO": "dear ${user.name}"}
		reload(t, proxy, config)
		expect.Equal(t, "the call after a reload", ana.call("s__who"), "dear ana")
		for _, c := range former {
			harness.Receive(t, "the end of a former process", c.Done())
		}
		harness.Eventually(t, "the subscription holds", func() bool {
			server.Announce(wire.ResourceUpdated, "note://a")
			return len(ana.heard(wire.ResourceUpdated)) > 0
		})
	})
}

func TestMaxProcessesCountsAllUsers(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		users := []string{"ana", "bob", "cy", "di"}
		arrived, release := make(chan string, len(users)), make(chan struct{})
		server := mirror(era)
		server.Tools["hold"] = peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
			arrived <- who(r)
			<-release
			return peer.Text(who(r)), nil
		}}
		var members []object
		for _, user := range users {
			members = append(members, member(user))
		}
		proxy := harness.Serve(t, object{"auth": keys(members...), "servers": object{"s": personal(t, "stdio", server, "${user.name}", object{"max_processes": 2})}})
		within := func() bool { return len(server.Conns()) <= 2 }
		var hosts []*host
		for _, user := range users {
			hosts = append(hosts, join(t, proxy, era, user, "/mcp"))
			expect.Equal(t, "the call", hosts[len(hosts)-1].call("s__who"), user)
			harness.Eventually(t, "the idlest process has gone", within)
		}

		var ended []<-chan error
		for _, h := range hosts {
			ended = append(ended, h.start(wire.CallTool, named("s__hold")))
		}
		served := []string{harness.Receive(t, "a call", arrived), harness.Receive(t, "a second call", arrived)}
		harness.Eventually(t, "two processes run", within)
		expect.Equal(t, "calls beyond the limit", len(arrived), 0)
		close(release)
		served = append(served, harness.Receive(t, "a call that waited", arrived), harness.Receive(t, "the last call", arrived))
		for _, end := range ended {
			expect.Must(t, harness.Receive(t, "an answer", end))
		}
		slices.Sort(served)
		expect.Equal(t, "who was served", strings.Join(served, " "), strings.Join(users, " "))
	})
}
