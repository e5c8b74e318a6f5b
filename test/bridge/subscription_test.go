package bridge

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// listen opens a modern host's subscription, and returns what was acknowledged.
func (h *host) listen(filter wire.JSON) (granted wire.JSON, end func()) {
	h.t.Helper()
	before := len(h.heard(wire.Acknowledged))
	_, end = h.start(wire.Listen, `{"notifications":`+filter+`}`)
	return h.await(wire.Acknowledged, before+1)[before].Get("notifications"), end
}

// follow subscribes to a resource in the way of the host's era.
func (h *host) follow(uri string) (end func()) {
	h.t.Helper()
	if h.Revision == modern {
		filter := `{"resourceSubscriptions":[` + wire.Quote(uri) + `]}`
		granted, end := h.listen(filter)
		expect.Equal(h.t, "acknowledged", granted, filter)
		return end
	}
	params := `{"uri":` + wire.Quote(uri) + `}`
	h.request(wire.Subscribe, params)
	return func() { h.request(wire.Unsubscribe, params) }
}

// followers counts the server's connections that follow a resource.
func (s *stage) followers(uri string) int {
	return len(slices.DeleteFunc(s.server.Conns(), func(c *peer.Conn) bool { return !c.Subscribed(uri) }))
}

// update announces a change until the host has heard of it. A server's stream may still be opening.
func (s *stage) update(uri string, h *host) {
	s.t.Helper()
	count := func() int { return strings.Count(each(h.heard(wire.ResourceUpdated), "uri"), "s+"+uri) }
	before := count()
	harness.Eventually(s.t, "the host hears of "+uri, func() bool {
		s.server.Announce(wire.ResourceUpdated, uri)
		return count() > before
	})
}

func TestSubscriptionsAreCountedForEachHost(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{}, shared, twoUsers)
		ana, bob := s.join("ana"), s.join("bob")
		anaLeaves, bobLeaves := ana.follow("s+note://both"), bob.follow("s+note://both")
		ana.follow("s+note://ana")
		expect.Equal(t, "followers at the server", s.followers("note://both") > 0, true)
		s.update("note://ana", ana)
		s.update("note://both", ana)
		s.update("note://both", bob)
		if heard := each(bob.heard(wire.ResourceUpdated), "uri"); strings.Contains(heard, "note://ana") {
			t.Errorf("Bob heard of %s", heard)
		}

		anaLeaves()
		s.update("note://ana", ana)
		s.update("note://both", bob)
		bobLeaves()
		harness.Eventually(t, "the server is told that the last host left", func() bool { return s.followers("note://both") == 0 })
		s.update("note://ana", ana)
		if p.server == legacy {
			expect.Equal(t, "subscriptions at the server", s.server.Received(wire.Subscribe), 2)
			expect.Equal(t, "their ends", s.server.Received(wire.Unsubscribe), 1)
		}
	})
}

func TestAnUpdateHasTheFormOfTheHostsEra(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{}, nil, nil)
		h := s.join("")
		h.follow("s+note://1")
		s.update("note://1", h)
		want := map[string]wire.JSON{legacy: `{"uri":"s+note://1"}`, modern: `{"uri":"s+note://1","_meta":{"` + wire.MetaSubscription + `":1}}`}
		expect.Equal(t, "notice", h.heard(wire.ResourceUpdated)[0], want[p.host])
	})
}

func TestAHostsSubscriptionsEndWithIt(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{}, shared, nil)
		for _, transport := range []string{"http", "sse", "ws"} {
			h := s.connect(transport, &peer.Host{})
			h.follow("s+note://1")
			s.update("note://1", h)
			h.Close()
			harness.Eventually(t, "the subscription by "+transport+" ends", func() bool { return s.followers("note://1") == 0 })
		}
	})
}

func TestASubscriptionOutlivesTheServersRestart(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{}, nil, nil)
		h := s.join("")
		h.follow("s+note://1")
		former := s.server.Conns()
		for _, c := range former {
			c.Close()
		}
		harness.Eventually(t, "a new connection follows it", func() bool {
			return slices.ContainsFunc(s.server.Conns(), func(c *peer.Conn) bool { return !slices.Contains(former, c) && c.Subscribed("note://1") })
		})
		s.update("note://1", h)
	})
}

func TestASubscriptionThatTheServerRefusesIsNotPromised(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		h := p.serve(t, &peer.Server{Methods: map[string]peer.Handler{
			wire.Subscribe: func(*peer.Request) (wire.JSON, error) { return "", wire.Errorf(wire.InvalidParams, "not that one") },
			wire.Listen: func(r *peer.Request) (wire.JSON, error) {
				r.Notify(wire.Acknowledged, `{"notifications":{},"_meta":{"`+wire.MetaSubscription+`":`+r.ID+`}}`)
				<-r.Context.Done()
				return "", peer.ErrSilence
			},
		}}, nil, nil).join("")
		if p.host == legacy {
			h.refused(wire.InvalidParams, wire.Subscribe, `{"uri":"s+note://1"}`)
			h.refused(wire.ResourceNotFound, wire.Subscribe, `{"uri":"nobody+note://1"}`)
			return
		}
		granted, _ := h.listen(`{"toolsListChanged":true,"resourceSubscriptions":["s+note://1","nobody+note://1"]}`)
		expect.Equal(t, "acknowledged", granted, `{"toolsListChanged":true}`)
	})
}

func TestAListChangeIsAnnouncedOnceTheNewListIsInPlace(t *testing.T) {
	for _, kind := range []wire.Kind{wire.Tools, wire.Prompts, wire.Resources} {
		list := wire.Forms[kind]
		t.Run(list.Member, func(t *testing.T) {
			pairings(t, func(t *testing.T, p pairing) {
				var changed atomic.Bool
				s := p.serve(t, &peer.Server{Methods: map[string]peer.Handler{list.Member + "/list": func(*peer.Request) (wire.JSON, error) {
					items := wire.JSON(`[]`)
					if changed.Load() {
						items = `[{"name":"fresh","uri":"note://fresh","inputSchema":{"type":"object"}}]`
					}
					return `{` + wire.Quote(list.Member) + `:` + items + `}`, nil
				}}}, nil, nil)
				h := s.join("")
				if p.host == modern {
					h.listen(`{` + wire.Quote(list.Filter) + `:true}`)
				}
				expect.Equal(t, "at first", h.request(list.Member+"/list", "{}").Get(list.Member), "[]")

				changed.Store(true)
				harness.Eventually(t, "the host hears of it", func() bool {
					s.server.Announce(list.Notice, "")
					return len(h.heard(list.Notice)) > 0
				})
				contains(t, "afterwards", h.request(list.Member+"/list", "{}"), "fresh")
				for _, other := range wire.Forms {
					if other.Notice != list.Notice {
						expect.Equal(t, other.Notice, len(h.heard(other.Notice)), 0)
					}
				}
			})
		})
	}
}

func TestAListChangeOnAHostsOwnConnectionIsItsAlone(t *testing.T) {
	pairingsOf(t, anyEra, onlyLegacy, func(t *testing.T, p pairing) {
		var unlocked sync.Map
		s := p.serve(t, &peer.Server{
			Tools: tools{"unlock": {Run: func(r *peer.Request) (wire.JSON, error) {
				unlocked.Store(r.Conn, true)
				r.Notify(wire.Forms[wire.Tools].Notice, "")
				return peer.Text("done"), nil
			}}},
			Methods: map[string]peer.Handler{"tools/list": func(r *peer.Request) (wire.JSON, error) {
				if _, ok := unlocked.Load(r.Conn); ok {
					return `{"tools":[{"name":"private","inputSchema":{"type":"object"}}]}`, nil
				}
				return r.Default()
			}},
		}, nil, twoUsers)
		ana, bob := s.join("ana"), s.join("bob")
		if p.host == modern {
			ana.listen(`{"toolsListChanged":true}`)
		}
		ana.call("unlock")
		harness.Eventually(t, "Ana sees her tool", func() bool {
			return len(ana.heard(wire.Forms[wire.Tools].Notice)) > 0 && ana.tools()["s__private"] != ""
		})
		expect.Equal(t, "Bob's view of it", bob.tools()["s__private"], "")
		bob.refused(wire.InvalidParams, wire.CallTool, calling("private"))
	})
}

func TestListensOnOneConnectionAreToldApart(t *testing.T) {
	pairingsOf(t, onlyModern, anyEra, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{}, nil, nil)
		h := s.connect("ws", &peer.Host{})
		endFirst := h.follow("s+note://1")
		h.follow("s+note://2")
		s.update("note://1", h)
		endFirst()
		harness.Eventually(t, "the first has ended", func() bool { return s.followers("note://1") == 0 })
		s.update("note://2", h)
		for _, notice := range h.heard(wire.ResourceUpdated) {
			expect.Equal(t, "uri, by the id of its listen", notice.Get("uri").Text(), "s+note://"+string(notice.Get("_meta", wire.MetaSubscription)))
		}
	})
}

func TestAnUpdateOfAPartReachesAHostThatFollowsTheWhole(t *testing.T) {
	t.Parallel()
	for _, era := range anyEra {
		s := pairing{era, legacy, "stdio"}.serve(t, &peer.Server{}, nil, nil)
		h := s.connect("ws", &peer.Host{})
		if era == modern {
			h.listen(`{"resourceSubscriptions":["s+note://dir","s+note://last"]}`)
		} else {
			h.follow("s+note://dir")
			h.follow("s+note://last")
		}
		for _, c := range s.server.Conns() {
			for _, uri := range []wire.JSON{`"note://dir/a"`, `"note://dir/b"`, `"note://directory"`, `"note://last"`} {
				c.Send(string(message("", wire.ResourceUpdated, `{"uri":`+uri+`}`)))
			}
		}
		harness.Eventually(t, "the last notice is in", func() bool { return strings.Contains(each(h.heard(wire.ResourceUpdated), "uri"), "last") })
		expect.Equal(t, era, each(h.heard(wire.ResourceUpdated), "uri"), "s+note://dir/a s+note://dir/b s+note://last")
	}
}
