package bridge

import (
	"cmp"
	"fmt"
	"net/http"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

var whereabouts = peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) { return peer.Text(r.Conn.ID), nil }}

// sharing writes the same letter for hosts that are served by one connection.
func sharing(hosts ...*host) (pattern string) {
	letters := map[string]string{}
	for _, h := range hosts {
		conn := h.call("where")
		letters[conn] = cmp.Or(letters[conn], string(rune('a'+len(letters))))
		pattern += letters[conn]
	}
	return pattern
}

func TestIsolationDecidesWhoSharesAConnection(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		if p.server == modern && p.transport == "http" {
			t.Skip("such a server has no connections")
		}
		// The hosts are two of Ana's that can be asked, two of hers that cannot, one of Bob's, and the first again.
		auto := map[string]string{legacy + "http": "abcdea", legacy + "stdio": "abccda", modern + "stdio": "aaaaba"}[p.server+p.transport]
		for isolation, want := range map[string]string{"auto": auto, "session": "abcdea", "user": "aaaaba", "shared": "aaaaaa"} {
			s := p.serve(t, &peer.Server{Tools: tools{"where": whereabouts}}, harness.Map{"isolation": isolation}, twoUsers)
			join := func(user, window string, declared wire.JSON) *host {
				return s.connect("http", &peer.Host{Key: keyOf(user), Capabilities: declared, Header: http.Header{"Patchbay-Session": {window}}})
			}
			first := join("ana", "1", peer.Interactive)
			got := sharing(first, join("ana", "2", peer.Interactive), join("ana", "3", "{}"), join("ana", "4", "{}"), join("bob", "1", peer.Interactive), first)
			expect.Equal(t, isolation, got, want)
		}
	})
}

func TestAConnectionDeclaresWhatItsHostsCanDo(t *testing.T) {
	pairingsOf(t, anyEra, onlyLegacy, func(t *testing.T, p pairing) {
		declared := tools{"declared": {Run: func(r *peer.Request) (wire.JSON, error) { return peer.Text(string(r.Declared)), nil }}}
		seen := func(isolation string, capabilities wire.JSON) wire.JSON {
			s := p.serve(t, &peer.Server{Tools: declared}, harness.Map{"isolation": isolation}, nil)
			return wire.JSON(s.connect("http", &peer.Host{Capabilities: capabilities}).call("declared"))
		}
		expect.Equal(t, "for a host that can be asked", seen("auto", peer.Interactive), peer.Interactive)
		expect.Equal(t, "for one that cannot", seen("auto", "{}"), "{}")
		for _, isolation := range []string{"user", "shared"} {
			if got := seen(isolation, peer.Interactive); got.Get("roots") != "" || got.Get("sampling") == "" || got.Get("elicitation") == "" {
				t.Errorf("%s: declared %s, want sampling and elicitation but no roots", isolation, got)
			}
		}
	})
}

func TestASharedConnectionNeverGuessesWhoIsAsked(t *testing.T) {
	pairingsOf(t, anyEra, onlyLegacy, func(t *testing.T, p pairing) {
		slow := newGate()
		s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form), "slow": slow.tool()}}, shared, twoUsers)
		ana, bob := s.join("ana"), s.join("bob")
		result, _ := bob.start(wire.CallTool, calling("slow"))
		slow.await(t)

		if p.transport == "http" {
			expect.Equal(t, "a question on its call's stream", ana.call("ask"), string(filled))
		} else {
			failed(t, ana.request(wire.CallTool, calling("ask")), "isolation")
			expect.Equal(t, "Ana's questions", len(ana.asked()), 0)
		}
		close(slow.open)
		harness.Receive(t, "Bob's result", result)
		expect.Equal(t, "with Ana's call alone in flight", ana.call("ask"), string(filled))
		expect.Equal(t, "Bob's questions", len(bob.asked()), 0)
	})
}

func TestACancelledCallStillCountsAsInFlight(t *testing.T) {
	pairingsOf(t, anyEra, onlyLegacy, func(t *testing.T, p pairing) {
		slow := newGate()
		s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form), "slow": slow.tool()}}, shared, twoUsers)
		ana, bob := s.join("ana"), s.join("bob")
		_, cancel := bob.start(wire.CallTool, calling("slow"))
		bobs := slow.await(t)
		cancel()
		harness.Receive(t, "the cancellation", bobs.Context.Done())
		result, _ := ana.start(wire.CallTool, calling("slow"))
		slow.await(t)

		// The server goes on with Bob's call regardless.
		bobs.Conn.Send(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"Bob's"}}`)
		_, err := bobs.Conn.Ask(harness.Context(t), wire.Elicit, form)
		contains(t, "the server's error", fmt.Sprint(err), "isolation")
		close(slow.open)
		expect.Equal(t, "Ana's result", peer.TextOf(harness.Receive(t, "Ana's result", result)), "done")
		expect.Equal(t, "Ana's questions and log lines", len(ana.asked())+len(ana.heard(wire.Log)), 0)
		expect.Equal(t, "her own question afterwards", ana.call("ask"), string(filled))
	})
}

func TestAnonymousModernHostsAreStrangers(t *testing.T) {
	pairingsOf(t, onlyModern, onlyLegacy, func(t *testing.T, p pairing) {
		slow := newGate()
		s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form), "slow": slow.tool()}}, nil, strangers)
		one, other := s.join(""), s.join("")
		expect.Equal(t, "with one call in flight", one.call("ask"), string(filled))
		result, _ := other.start(wire.CallTool, calling("slow"))
		slow.await(t)

		if p.transport == "http" {
			expect.Equal(t, "a question on its call's stream", one.call("ask"), string(filled))
		} else {
			failed(t, one.request(wire.CallTool, calling("ask")), "isolation")
		}
		close(slow.open)
		harness.Receive(t, "the other's result", result)
		expect.Equal(t, "the other's questions", len(other.asked()), 0)
	})
}

func TestAQuestionOutsideAnyCallReachesTheConnectionsOneHost(t *testing.T) {
	pairingsOf(t, onlyLegacy, onlyLegacy, func(t *testing.T, p pairing) {
		g := newGate()
		close(g.open)
		s := p.serve(t, &peer.Server{Tools: tools{"touch": g.tool()}}, nil, twoUsers)
		ana, bob := s.join("ana"), s.join("bob")
		ana.call("touch")
		bob.call("touch")

		answer, err := g.await(t).Conn.Ask(harness.Context(t), wire.Elicit, form)
		if err != nil || answer != filled {
			t.Errorf("got %s, %v", answer, err)
		}
		expect.Equal(t, "Ana's questions", each(ana.asked(), "message"), "[s] Who?")
		expect.Equal(t, "Bob's questions", len(bob.asked()), 0)
	})
}
