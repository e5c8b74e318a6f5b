package replicas

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestAnyReplicaServesAnyRequest(t *testing.T) {
	t.Parallel()
	s, config := newStage(t)
	config["servers"].(harness.Map)["crm"] = linkedServer(t)
	f := startFleet(t, 3, config)
	awaitAcquaintance(t, f)
	for name, test := range map[string]func(*testing.T, *fleet, *stage){
		"questions are answered":                 questionsAreAnswered,
		"a cancellation reaches the server":      aCancellationReachesTheServer,
		"a session's stream carries notices":     aSessionsStreamCarriesNotices,
		"a call's stream is resumed":             aCallsStreamIsResumed,
		"a batch is answered":                    aBatchIsAnswered,
		"an unreadable answer ends its question": anUnreadableAnswerEndsItsQuestion,
		"a session is its user's until it ends":  aSessionIsItsUsersUntilItEnds,
		"a revoked key loses its stream":         aRevokedKeyLosesItsStream,
		"a ticket works once, for its user":      aTicketWorksOnceForItsUser,
		"a host keeps its state on a server":     aHostKeepsItsStateOnAServer,
		"a task is reached":                      aTaskIsReachedFromAnyReplica,
		"a task is followed":                     aTaskIsFollowedFromAnotherReplica,
		"all tasks are listed":                   theListHasTheTasksOfAllReplicas,
		"an account is linked":                   anAccountIsLinked,
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, f, s) })
	}
}

// awaitAcquaintance returns once each replica has heard of all, which the list of tasks shows.
func awaitAcquaintance(t *testing.T, f *fleet) {
	var hosts []*peer.Host
	for _, replica := range f.replicas {
		hosts = append(hosts, hostAt(t, replica, wire.LatestLegacy, "bob"))
		beginTask(t, hosts[len(hosts)-1], wire.NewID())
	}
	for _, host := range hosts {
		harness.Eventually(t, "the replicas know each other", func() bool {
			page, _ := host.Round(t.Context(), wire.ListTasks, wire.Empty)
			return len(page.Get("tasks").Elements()) == len(hosts)
		})
	}
}

func questionsAreAnswered(t *testing.T, f *fleet, _ *stage) {
	for _, era := range harness.Eras {
		for _, transport := range []string{"http", "sse"} {
			host := join(t, transport, f.inTurn(), stageHost(era, "ana"))
			for _, server := range []string{"old", "new", "process", "kept"} {
				says(t, era+" on "+transport+" to "+server, said(host.Call(harness.Context(t), server+"__ask", wire.Empty)), "ana and ana")
			}
		}
	}
}

func aCancellationReachesTheServer(t *testing.T, f *fleet, s *stage) {
	for _, era := range harness.Eras {
		host := join(t, "http", f.inTurn(), stageHost(era, "ana"))
		// In two of three turns, a modern host's call is passed on to the replica that keeps its state.
		for range f.replicas {
			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan string)
			go func() { ended <- said(host.Round(ctx, wire.CallTool, holding("kept", "cancelled", false))) }()
			call := harness.Receive(t, "the call", s.gate("cancelled"))
			cancel()
			harness.Receive(t, "the cancellation", call.Context.Done())
			<-ended
		}
	}
}

func anasSession(t testing.TB, owner *harness.Proxy) rawSession {
	return openSession(t, http.DefaultClient, owner, stageKey("ana"), wire.LatestLegacy)
}

func aSessionsStreamCarriesNotices(t *testing.T, f *fleet, s *stage) {
	session := anasSession(t, f.replicas[0])
	next, _ := session.stream(f.replicas[1], http.MethodGet, "")
	says(t, "the list", session.post(f.replicas[2], `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`), "process__echo")
	s.servers["process"].SetTool("more", peer.Echo)
	says(t, "the notice", next().Data, "notifications/tools/list_changed")
}

func aCallsStreamIsResumed(t *testing.T, f *fleet, s *stage) {
	session := anasSession(t, f.replicas[0])
	next, hangUp := session.stream(f.replicas[1], http.MethodPost, toolCall(holding("new", "resumed", true)))
	progress := next()
	_ = hangUp()
	s.gate("resumed") <- harness.Receive(t, "the call", s.gate("resumed"))
	next, _ = session.stream(f.replicas[2], http.MethodGet, "", wire.HeaderLastEvent, progress.ID)
	says(t, "what follows "+progress.Data, next().Data, `"id":7`, "let go")
}

func aBatchIsAnswered(t *testing.T, f *fleet, _ *stage) {
	session := openSession(t, http.DefaultClient, f.replicas[0], stageKey("ana"), "2025-03-26")
	says(t, "the answers", session.post(f.replicas[1], `[`+echoCall+`,{"jsonrpc":"2.0","id":8,"method":"ping"}]`), "200 OK", "seven", `"id":8`)
}

func anUnreadableAnswerEndsItsQuestion(t *testing.T, f *fleet, _ *stage) {
	session := anasSession(t, f.replicas[0])
	next, _ := session.stream(f.replicas[1], http.MethodPost, toolCall(`{"name":"new__ask"}`))
	says(t, "the refusal", session.post(f.replicas[2], `{"jsonrpc":"2.0","id":`+wire.JSON(next().Data).Get("id")+`,"result":{"action":tru}}`), "400")
	says(t, "the call's end", strings.ToLower(next().Data), `"id":7`, "error")
}

func aSessionIsItsUsersUntilItEnds(t *testing.T, f *fleet, _ *stage) {
	session := anasSession(t, f.replicas[0])
	bobs := session
	bobs.key = stageKey("bob")
	says(t, "another user's call", bobs.post(f.replicas[1], echoCall), "404")
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		says(t, "another user's "+method, bobs.send(f.replicas[1], method, "").Status, "404") //nolint:bodyclose // send does
	}
	says(t, "its user's call", session.post(f.replicas[1], echoCall), "seven")
	says(t, "its end", session.send(f.replicas[2], http.MethodDelete, "").Status, "200") //nolint:bodyclose // send does
	for _, replica := range f.replicas {
		says(t, "a call after that", session.post(replica, echoCall), "404")
	}
}

func aRevokedKeyLosesItsStream(t *testing.T, f *fleet, s *stage) {
	site := harness.NewSite(t, f.config)
	session := rawSession{t: t, client: http.DefaultClient, key: strings.TrimSpace(site.Run("keys", "new", "dee").Stdout)}
	for _, replica := range f.replicas {
		harness.Eventually(t, "the key is known", func() bool { return !strings.HasPrefix(session.post(replica, echoCall), "401") })
	}
	session = openSession(t, http.DefaultClient, f.replicas[0], session.key, wire.LatestLegacy)
	next, _ := session.stream(f.replicas[1], http.MethodPost, toolCall(holding("new", "revoked", true)))
	next()
	call := harness.Receive(t, "the call", s.gate("revoked"))
	id := wire.JSON(strings.Trim(site.Run("keys", "list", "--json").Stdout, "[] \n")).Get("id").Text()
	if result := site.Run("keys", "revoke", id); result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	harness.Receive(t, "the call to be cancelled", call.Context.Done())
	if event := next(); event.Data != "" {
		t.Errorf("the stream went on with %s", event.Data)
	}
	says(t, "a call through any replica", session.post(f.replicas[2], echoCall), "401")
}

func aTicketWorksOnceForItsUser(t *testing.T, f *fleet, _ *stage) {
	for tool, result := range map[string]string{"old__ask": "ana and ana", "new__sure": "on "} {
		// The second question of sure is its server's, and that ticket holds the yes to the first.
		retry := paused(t, hostAt(t, f.replicas[0], wire.Modern, "ana"), tool, 2)
		send := func(replica int, user string) string {
			return said(hostAt(t, f.replicas[replica], wire.Modern, user).Request(harness.Context(t), wire.CallTool, retry))
		}
		says(t, tool+" for another user", send(1, "bob"), "not issued to this user")
		if got := send(1, "ana"); !strings.HasPrefix(got, result) {
			t.Errorf("%s: %s", tool, got)
		}
		for i := range f.replicas {
			says(t, tool+" again", send(i, "ana"), "has been used")
		}
	}
}

func aHostKeepsItsStateOnAServer(t *testing.T, f *fleet, _ *stage) {
	host, guests := join(t, "http", f.inTurn(), stageHost(wire.Modern, "ana")), f.inTurn()
	for who, call := range map[string]func() string{
		"a modern host": func() string { return said(host.Call(t.Context(), "kept__where", wire.Empty)) },
		"a modern host that is asked": func() string {
			where := said(host.Call(t.Context(), "socket__where", wire.Empty))
			says(t, "the last round's connection", said(host.Call(t.Context(), "socket__sure", wire.Empty)), where)
			return where
		},
		"a model's application": func() string {
			request, _ := http.NewRequest(http.MethodPost, guests+"/v1/tools/call?format=anthropic",
				strings.NewReader(`{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"kept__where","input":{}}]}`))
			request.Header = http.Header{"Authorization": {"Bearer " + stageKey("ana")}, "Content-Type": {"application/json"}}
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			return whole(response)
		},
	} {
		first := call()
		if !strings.Contains(first, "on ") || strings.Contains(strings.ReplaceAll(first, `"is_error":false`, ""), "error") {
			t.Errorf("%s: %s", who, first)
		}
		for i := range f.replicas {
			says(t, fmt.Sprint(who, ", call ", i+2), call(), first)
		}
	}
}
