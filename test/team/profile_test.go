package team

import (
	"net/http"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

// unknownTools checks that each name gets the answer of one that no server has.
func (h *host) unknownTools(names ...string) {
	h.t.Helper()
	absent := h.refusal(wire.CallTool, named("crm__nothing"))
	for _, name := range names {
		expect.Equal(h.t, "calling "+name, h.refusal(wire.CallTool, named(name)), strings.ReplaceAll(absent, "crm__nothing", name))
	}
}

func TestAServersToolsAreFilteredRenamedAndDescribed(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		crm := shop(era, "crm", "find", "get_one", "get_secret", "delete_all", "left", "right", "taken")
		proxy := harness.Serve(t, object{"auth": staff(), "servers": object{"crm": harness.Entry(t, "http", crm, object{"tools": object{
			"allow": []string{"find", "get_*", "left", "right", "taken"}, "deny": []string{"*secret"},
			"rename":   object{"find": "search", "left": "right", "right": "left", "get_secret": "get_two", "get_one": "taken"},
			"describe": object{"find": `Finds "a" <customer>.`},
		}})}})
		for path, prefix := range map[string]string{"/mcp": "crm__", "/servers/crm/mcp": ""} {
			h := join(t, proxy, era, "ana", path)
			expect.Equal(t, "the tools at "+path, h.list(wire.Tools), strings.ReplaceAll("@search @taken @right @left", "@", prefix))
			tools := h.request("tools/list", "").Get("tools").Elements()
			expect.Equal(t, "the new description", tools[0].Get("description").Text(), `Finds "a" <customer>.`)
			expect.Equal(t, "another description", tools[1].Get("description").Text(), "its own")
			for public, own := range map[string]string{"search": "find", "left": "right", "right": "left", "taken": "get_one"} {
				expect.Equal(t, "calling "+public, h.call(prefix+public), "crm "+own)
			}
			h.unknownTools("crm__find", "crm__get_secret", "crm__get_two", "crm__delete_all", "get_secret", "get_two", "delete_all", "crm__DELETE_ALL", "crm__delete_all ")
		}
		expect.Equal(t, "calls that reached the server", crm.Received(wire.CallTool), 8)
		for _, entry := range proxy.Trail() {
			if entry.Get("method").Text() == wire.CallTool && entry.Get("outcome").Text() == "ok" {
				expect.Omits(t, "the name in the trail", entry.Get("name").Text(), "search", "taken")
			}
		}
	})
}

func profiled(t *testing.T) object {
	bot := member("bot", "sales")
	bot["profile"] = "lean"
	return object{
		"auth": keys(member("ana", "sales"), member("bob"), bot),
		"servers": object{
			"crm":  harness.Entry(t, "http", shop(legacy, "crm", "find", "lookup", "find_all", "find_secret", "wipe"), object{"tools": object{"rename": object{"lookup": "find_one"}, "deny": []string{"find_secret"}}}),
			"wiki": harness.Entry(t, "http", shop(modern, "wiki", "read"), nil),
		},
		"profiles": object{
			"lean": object{"servers": []string{"crm"}, "groups": []string{"sales"}, "tools": object{"allow": []string{"crm__find*", "wiki__*"}, "deny": []string{"*_all"}}},
			"open": object{},
		},
	}
}

func TestAProfileHoldsOnEveryTransport(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, profiled(t))
	ways := map[string][]string{
		"ana": {"/mcp/lean", "/mcp/lean/", "/mcp?profile=lean", "/mcp/lean?profile=open", "/sse?profile=lean", "/ws?profile=lean", "/servers/crm/mcp?profile=lean"},
		"bot": {"/mcp", "/mcp/", "/mcp?profile=", "/mcp/lean", "/sse", "/ws", "/servers/crm/mcp"},
	}
	for user, paths := range ways {
		for _, path := range paths {
			for _, era := range harness.Eras {
				if era == modern && strings.HasPrefix(path, "/sse") {
					continue
				}
				h, prefix := join(t, proxy, era, user, path), "crm__"
				if strings.HasPrefix(path, "/servers/") {
					prefix = ""
				}
				expect.Equal(t, user+"'s tools at "+path, h.list(wire.Tools), prefix+"find "+prefix+"find_one")
				expect.Equal(t, user+"'s prompts at "+path, h.list(wire.Prompts), prefix+"crm_prompt")
				expect.Equal(t, user+"'s call at "+path, h.call(prefix+"find_one"), "crm lookup")
				h.unknownTools("crm__wipe", "wipe", "crm__find_all", "find_all", "crm__find_secret", "wiki__read", "read")
			}
		}
	}
	expect.Equal(t, "without the profile", join(t, proxy, modern, "ana", "/mcp").call("crm__wipe"), "crm wipe")
}

func TestAProfileThatIsNotTheCallersLooksLikeNone(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, profiled(t))
	absent := turnedAway(t, proxy, "ana", "/mcp/nothing")
	expect.Equal(t, "the status", absent.Status, http.StatusNotFound)
	for user, profile := range map[string]string{"bob": "lean", "bot": "open", "ana": "LEAN"} {
		for _, path := range []string{"/mcp/", "/mcp?profile=", "/sse?profile=", "/ws?profile=", "/servers/crm/mcp?profile="} {
			expect.Equal(t, user+" at "+path+profile, turnedAway(t, proxy, user, path+profile), absent)
		}
	}
	expect.Equal(t, "a confined key at another server", turnedAway(t, proxy, "bot", "/servers/wiki/mcp"), absent)
	expect.Equal(t, "a stranger at a profile", turnedAway(t, proxy, "nobody", "/mcp/lean"), turnedAway(t, proxy, "nobody", "/mcp/nothing"))
}

func TestAnEditedProfileAppliesToOpenSockets(t *testing.T) {
	eras(t, func(t *testing.T, era string) {
		config := profiled(t)
		proxy := harness.Serve(t, config)
		h := join(t, proxy, era, "ana", "/ws?profile=open")
		expect.Equal(t, "the call before", h.call("crm__wipe"), "crm wipe")
		h.follow()

		config["profiles"].(object)["open"] = object{"tools": object{"allow": []string{"wiki__*"}}}
		reload(t, proxy, config)
		h.await(toolsChanged, 1)
		expect.Equal(t, "the tools", h.list(wire.Tools), "wiki__read")
		h.unknownTools("crm__wipe")

		delete(config["profiles"].(object), "open")
		reload(t, proxy, config)
		h.await(toolsChanged, 2)
		expect.Equal(t, "the tools of a profile that is gone", h.list(wire.Tools), "")
		h.unknownTools("crm__wipe", "wiki__read")
	})
}
