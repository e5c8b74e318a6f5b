package team

import (
	"net/http"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

type probe struct {
	method string
	params wire.JSON
}

// probes are the ways to reach a shop labelled crm, by public and by bare names.
func probes(era string) (all []probe) {
	complete := func(ref wire.JSON) probe {
		return probe{wire.Complete, `{"ref":` + ref + `,"argument":{"name":"id","value":""}}`}
	}
	all = []probe{
		{wire.CallTool, named("crm__find")}, {wire.CallTool, named("find")}, {wire.GetPrompt, named("crm__crm_prompt")},
		complete(`{"type":"ref/prompt","name":"crm__crm_prompt"}`),
		complete(`{"type":"ref/resource","uri":"crm+crm://item/{id}"}`), complete(`{"type":"ref/resource","uri":"crm://item/{id}"}`),
	}
	for _, uri := range []string{"crm+crm://doc", "crm://doc", "crm+crm://item/7", "crm://item/7", "crm+other://unlisted", "ui://crm+crm-page", "ui://crm-page"} {
		if all = append(all, probe{wire.ReadResource, at(uri)}); era == legacy {
			all = append(all, probe{wire.Subscribe, at(uri)})
		}
	}
	return all
}

func uses(server *peer.Server) (count int) {
	for _, method := range []string{wire.CallTool, wire.GetPrompt, wire.ReadResource, wire.Complete, wire.Subscribe} {
		count += server.Received(method)
	}
	return count
}

func TestAHiddenServerAnswersAsOneThatDoesNotExist(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		crm, wiki := shop(legacy, "crm", "find"), harness.Entry(t, "http", shop(legacy, "wiki", "read"), nil)
		proxy := harness.Serve(t, object{
			"auth":     staff(),
			"servers":  object{"crm": harness.Entry(t, "http", crm, object{"groups": []string{"hr", "sales"}}), "wiki": wiki},
			"profiles": object{"docs": object{"servers": []string{"wiki"}}, "both": object{"servers": []string{"crm", "wiki"}}},
		})
		without := join(t, harness.Serve(t, object{"auth": staff(), "servers": object{"wiki": wiki}}), era, "bob", "/mcp")

		ana := join(t, proxy, era, "ana", "/mcp")
		expect.Equal(t, "Ana's tools", ana.list(wire.Tools), "crm__find wiki__read")
		expect.Mentions(t, "Ana's instructions", ana.instructions(), "All about crm")
		for _, p := range probes(era) {
			ana.request(p.method, p.params)
		}
		used := uses(crm)

		spellings := append(probes(era), probe{wire.CallTool, named("CRM__find")}, probe{wire.CallTool, `{"name":"\u0063rm__find"}`},
			probe{wire.ReadResource, at("CRM+crm://doc")}, probe{wire.GetPrompt, named("crm_prompt")})
		for _, way := range [][2]string{{"bob", "/mcp"}, {"bob", "/ws"}, {"bob", "/mcp/both"}, {"ana", "/mcp/docs"}, {"ana", "/ws?profile=docs"}} {
			h, what := join(t, proxy, era, way[0], way[1]), way[0]+" at "+way[1]+": "
			for kind := range wire.Instructions {
				expect.Equal(t, what+wire.Forms[kind].Method, h.list(kind), without.list(kind))
			}
			expect.Equal(t, what+"instructions", h.instructions(), without.instructions())
			for _, p := range spellings {
				expect.Equal(t, what+p.method+string(p.params), h.refusal(p.method, p.params), without.refusal(p.method, p.params))
			}
			if era == modern {
				h.follow("crm+crm://doc", "crm://doc", "wiki+wiki://doc")
				granted := h.heard(wire.Acknowledged)[0]
				expect.Mentions(t, what+"granted", granted, "wiki+wiki://doc")
				expect.Omits(t, what+"granted", granted, "crm:")
			}
		}
		expect.Equal(t, "requests that reached the hidden server", uses(crm), used)

		absent := turnedAway(t, proxy, "bob", "/servers/nothing/mcp")
		expect.Equal(t, "the status for no server", absent.Status, http.StatusNotFound)
		for _, path := range []string{"/servers/crm/mcp", "/servers/crm/mcp/", "/servers/%63rm/mcp", "/servers/crm/mcp?profile=both", "/servers/wiki/../crm/mcp"} {
			expect.Equal(t, path, turnedAway(t, proxy, "bob", path), absent)
		}
		expect.Equal(t, "outside the profile", turnedAway(t, proxy, "ana", "/servers/crm/mcp?profile=docs"), absent)
		expect.Equal(t, "Ana's call to the server alone", join(t, proxy, era, "ana", "/servers/crm/mcp").call("find"), "crm find")
	})
}

func TestAHiddenServerWithoutANamespaceTakesNoNameAndNoURI(t *testing.T) {
	t.Parallel()
	crm := shop(legacy, "crm", "find", "both")
	proxy := harness.Serve(t, object{"auth": staff(), "servers": object{
		"crm":  harness.Entry(t, "http", crm, object{"namespace": "", "groups": []string{"sales"}}),
		"wiki": harness.Entry(t, "http", shop(legacy, "wiki", "both"), object{"namespace": ""}),
	}})
	bob := join(t, proxy, legacy, "bob", "/mcp")
	expect.Equal(t, "Bob's tools", bob.list(wire.Tools), "both")
	expect.Equal(t, "Bob's call", bob.call("both"), "wiki both")
	expect.Mentions(t, "the refusal", bob.refusal(wire.CallTool, named("find")), "-32602")
	expect.Omits(t, "what Bob read", string(bob.request(wire.ReadResource, at("crm://doc"))), `"text":"crm"`)
	expect.Equal(t, "requests that reached the hidden server", uses(crm), 0)
	expect.Equal(t, "Ana's call", join(t, proxy, legacy, "ana", "/mcp").call("both"), "crm both")
}

func TestNobodyButTheOperatorSeesAServerWithNoGroups(t *testing.T) {
	t.Parallel()
	auth := staff()
	auth["allow_anonymous"] = true
	proxy := harness.Serve(t, object{"auth": auth, "servers": object{
		"crm":   harness.Entry(t, "http", shop(modern, "crm", "find"), object{"groups": []string{"sales"}}),
		"vault": harness.Entry(t, "http", shop(modern, "vault", "open"), object{"groups": []string{}}),
	}})
	expect.Equal(t, "Ana's tools", join(t, proxy, modern, "ana", "/mcp").list(wire.Tools), "crm__find")
	expect.Equal(t, "a stranger's tools", enter(t, proxy, "/mcp", &peer.Host{Revision: modern}).list(wire.Tools), "")
	expect.Mentions(t, "the operator's tools", proxy.Run("tools").Stdout, "crm__find", "vault__open")
}

func TestChangesToWhatIsHiddenAreNotAnnounced(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		crm, wiki := shop(legacy, "crm", "find"), shop(legacy, "wiki", "read")
		proxy := harness.Serve(t, object{"auth": staff(), "servers": object{
			"crm":  harness.Entry(t, "ws", crm, object{"groups": []string{"sales"}}),
			"wiki": harness.Entry(t, "ws", wiki, object{"tools": object{"deny": []string{"wipe"}}}),
		}})
		ana, bob := join(t, proxy, era, "ana", "/mcp"), join(t, proxy, era, "bob", "/mcp")
		for _, h := range []*host{ana, bob} {
			h.list(wire.Tools)
			h.follow("wiki+wiki://doc")
		}
		wiki.SetTool("wipe", peer.Echo)
		crm.SetTool("add", peer.Echo)
		ana.await(toolsChanged, 1)
		expect.Equal(t, "Ana's tools", ana.list(wire.Tools), "crm__add crm__find wiki__read")
		// This comes on the same stream, after anything that the changes caused.
		wiki.Announce(wire.ResourceUpdated, "wiki://doc")
		bob.await(wire.ResourceUpdated, 1)
		expect.Equal(t, "Bob's notices", len(bob.heard(toolsChanged)), 0)
	})
}

func TestAReloadHidesAServerFromHostsThatAreUsingIt(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		crm, wiki := shop(legacy, "crm", "find"), shop(legacy, "wiki", "read")
		entry := harness.Entry(t, "ws", crm, nil)
		config := object{"auth": staff(), "servers": object{"crm": entry, "wiki": harness.Entry(t, "ws", wiki, nil)}}
		proxy := harness.Serve(t, config)
		ana, bob := join(t, proxy, era, "ana", "/mcp"), join(t, proxy, era, "bob", "/mcp")
		alone := join(t, proxy, legacy, "bob", "/servers/crm/mcp")
		for _, h := range []*host{ana, bob} {
			h.list(wire.Tools)
			h.follow("crm+crm://doc", "wiki+wiki://doc")
		}
		expect.Equal(t, "Bob's call before", bob.call("crm__find"), "crm find")

		entry["groups"] = []string{"sales"}
		reload(t, proxy, config)
		bob.await(toolsChanged, 1)
		expect.Equal(t, "Bob's tools", bob.list(wire.Tools), "wiki__read")
		for _, p := range probes(era) {
			bob.refusal(p.method, p.params)
		}
		if _, err := alone.Call(harness.Context(t), "find", ""); err == nil || !strings.Contains(err.Error(), "404") {
			t.Errorf("a session with the server alone: got %v, want 404", err)
		}
		harness.Eventually(t, "only Ana's connection follows the resource", func() bool {
			following := 0
			for _, c := range crm.Conns() {
				if c.Subscribed("crm://doc") {
					following++
				}
			}
			return following == 1
		})
		for _, c := range crm.Conns() {
			c.Send(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"news of crm"}}`)
		}
		crm.Announce(wire.ResourceUpdated, "crm://doc")
		ana.await(wire.ResourceUpdated, 1)
		wiki.Announce(wire.ResourceUpdated, "wiki://doc")
		bob.await(wire.ResourceUpdated, 1)
		expect.Omits(t, "what Bob heard", strings.Join(append(bob.heard(wire.ResourceUpdated), bob.heard(wire.Log)...), "\n"), "crm")
		expect.Equal(t, "Ana's notices", len(ana.heard(toolsChanged)), 0)
	})
}
