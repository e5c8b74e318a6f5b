package bridge

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestOnlyANamespacedServersQuestionHasAPrefix(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		for namespace, want := range map[string]string{"crm": "[crm] Who?", "": "Who?"} {
			s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form)}}, harness.Map{"namespace": namespace}, nil)
			h := s.join("")
			h.request(wire.CallTool, `{"name":`+wire.Quote(strings.TrimPrefix(namespace+"__ask", "__"))+`}`)
			expect.Equal(t, "message", each(h.asked(), "message"), want)
		}
	})
}

func TestSamplingIncludesNoContext(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		h := p.serve(t, &peer.Server{Tools: tools{
			"all":  asking(wire.Sample, with(sampling, "includeContext", `"allServers"`)),
			"this": asking(wire.Sample, with(sampling, "includeContext", `"thisServer"`)),
			"twin": asking(wire.Sample, with(sampling, "IncludeContext", `"allServers"`)),
		}}, nil, nil).join("")
		h.call("all")
		h.call("this")
		failed(t, h.request(wire.CallTool, calling("twin")), "IncludeContext")
		expect.Equal(t, "includeContext", each(h.asked(), "includeContext"), "none none")
	})
}

// visitFirst is how a legacy server refuses a call until a URL has been visited.
func visitFirst() error {
	return &wire.Error{Code: wire.URLRequired, Message: "sign in first", Data: `{"elicitations":[` + visitFor(legacy) + `]}`}
}

func TestAVisitOverASharedCredentialNeedsTheConfigsLeave(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		for _, allowed := range []bool{false, true} {
			settings := harness.Map{"shared_url_elicitation": allowed, "headers": harness.Map{"Authorization": "Bearer team"}}
			if p.transport == "stdio" {
				settings = harness.Map{"shared_url_elicitation": allowed, "env": harness.Map{"API_TOKEN": "the-teams-token"}}
			}
			h := p.serve(t, &peer.Server{Tools: tools{
				"visit": asking(wire.Elicit, visitFor(p.server)), "form": asking(wire.Elicit, form),
				"refuse": {Run: func(*peer.Request) (wire.JSON, error) { return "", visitFirst() }},
			}}, settings, twoUsers).join("ana")
			if allowed {
				expect.Equal(t, "answer", h.call("visit"), string(accepted))
				continue
			}
			failed(t, h.request(wire.CallTool, calling("visit")), "shared_url_elicitation")
			if p.server == legacy {
				failed(t, h.request(wire.CallTool, calling("refuse")), "shared_url_elicitation")
			}
			expect.Equal(t, "questions", len(h.asked()), 0)
			expect.Equal(t, "a form", h.call("form"), string(filled))
		}
	})
}

func TestAHostsTokenStaysWithTheProxy(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		h := p.serve(t, &peer.Server{Tools: tools{"all": {Run: func(r *peer.Request) (wire.JSON, error) {
			return peer.Text(fmt.Sprint(r.Text, r.Header, r.Conn.Env)), nil
		}}}}, nil, twoUsers).join("ana")
		if seen := h.call("all"); !strings.Contains(seen, wire.CallTool) || strings.Contains(seen, keyOf("ana")) {
			t.Errorf("the server saw %s", seen)
		}
	})
}

func TestWithSeveralUsersAProcessGetsOnlyTheRootsThatItsConfigGives(t *testing.T) {
	t.Parallel()
	for _, hostEra := range anyEra {
		for _, serverEra := range anyEra {
			t.Run("host="+hostEra+",server="+serverEra, func(t *testing.T) {
				t.Parallel()
				join := func(settings harness.Map) *host {
					server := &peer.Server{Tools: tools{"roots": asking(wire.ListRoots, "{}"), "spy": spy}}
					return pairing{hostEra, serverEra, "stdio"}.serve(t, server, settings, twoUsers).join("ana")
				}
				expect.Equal(t, "roots: host", join(harness.Map{"roots": "host"}).call("roots"), string(hostRoots))

				folder := t.TempDir()
				byDefault, listed := join(nil), join(harness.Map{"roots": []string{folder}})
				contains(t, "roots: a list", listed.call("roots"), filepath.Base(folder)+`"`)
				for _, h := range []*host{byDefault, listed} {
					unasked := with(calling("spy"), "inputResponses", `{"ask1":`+hostRoots+`}`)
					if seen := h.call("roots") + peer.TextOf(h.request(wire.CallTool, unasked)); strings.Contains(seen, "/home/ana") {
						t.Errorf("the server got the host's roots: %s", seen)
					}
					expect.Equal(t, "questions", len(h.asked()), 0)
				}
			})
		}
	}
}

func TestRootsAskedAfterTheHandshakeAreAnsweredBeforeTheFirstCall(t *testing.T) {
	pairingsOf(t, anyEra, onlyLegacy, func(t *testing.T, p pairing) {
		var roots sync.Map // of a channel, by connection
		answerOf := func(c *peer.Conn) chan wire.JSON {
			answer, _ := roots.LoadOrStore(c, make(chan wire.JSON, 1))
			return answer.(chan wire.JSON)
		}
		h := p.serve(t, &peer.Server{
			Methods: map[string]peer.Handler{wire.Initialized: func(r *peer.Request) (wire.JSON, error) {
				if r.Declared.Get("roots") != "" {
					// Over HTTP the question is lost until the GET stream is open.
					for r.Context.Err() == nil && len(answerOf(r.Conn)) == 0 {
						brief, cancel := context.WithTimeout(r.Context, 500*time.Millisecond)
						if answer, err := r.Conn.Ask(brief, wire.ListRoots, "{}"); err == nil {
							answerOf(r.Conn) <- answer
							cancel()
							break
						}
						cancel()
					}
				}
				return "", nil
			}},
			Tools: tools{"roots": {Run: func(r *peer.Request) (wire.JSON, error) {
				select {
				case answer := <-answerOf(r.Conn):
					return peer.Text(string(answer)), nil
				case <-r.Context.Done():
					return "", peer.ErrSilence
				}
			}}},
		}, nil, nil).join("")
		h.tools()
		expect.Equal(t, "roots", h.call("roots"), string(hostRoots))
	})
}

func TestAChangeOfRootsReachesTheHostsOwnConnection(t *testing.T) {
	pairingsOf(t, onlyLegacy, onlyLegacy, func(t *testing.T, p pairing) {
		told := make(chan string, 4)
		s := p.serve(t, &peer.Server{Tools: tools{"where": whereabouts}, Methods: map[string]peer.Handler{
			wire.RootsChanged: func(r *peer.Request) (wire.JSON, error) { told <- r.Conn.ID; return "", nil },
		}}, nil, nil)
		s.join("").call("where")
		h := s.join("")
		own := h.call("where")
		if err := h.Notify(t.Context(), wire.RootsChanged, ""); err != nil {
			t.Fatal(err)
		}
		expect.Equal(t, "connection", harness.Receive(t, "the notice", told), own)
	})
}
