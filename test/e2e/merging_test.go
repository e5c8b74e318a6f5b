package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// paged is a server with the items z, a and m in each list, one a page.
func paged(label, revision string) *peer.Server {
	server := signing(label, "z", "a", "m")
	server.Revision, server.Instructions = revision, "Use "+label+" with care."
	for kind, format := range map[wire.Kind]string{
		wire.Tools: `{"name":"%s","inputSchema":{"type":"object"}}`, wire.Prompts: `{"name":"%s"}`,
		wire.Resources: `{"name":"r","uri":"memo://%s"}`, wire.Templates: `{"name":"t","uriTemplate":"memo://%s/{id}"}`,
	} {
		form := wire.Forms[kind]
		server.Methods[form.Method] = func(r *peer.Request) (wire.JSON, error) {
			page, _ := strconv.Atoi(r.Params.Get("cursor").Text())
			result := wire.Fields(wire.Field(form.Member, wire.Array(wire.JSON(fmt.Sprintf(format, "zam"[page:page+1])))))
			if page < 2 {
				result = result.With("nextCursor", wire.Quote(strconv.Itoa(page+1)))
			}
			return result.JSON(), nil
		}
	}
	server.Methods[wire.ReadResource] = func(r *peer.Request) (wire.JSON, error) {
		return `{"contents":[{"uri":` + r.Params.Get("uri") + `,"text":` + wire.Quote(label) + `}]}`, nil
	}
	return server
}

func TestListsFollowTheConfigsOrderAndEveryPage(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, nil)
	west, east := harness.Entry(t, "http", paged("west", wire.LatestLegacy), nil), harness.Entry(t, "ws", paged("east", wire.Modern), nil)
	config := fmt.Sprintf("servers:\n  west: {url: %q}\n  other: {url: %q, namespace: east}\n", west["url"], east["url"])
	expect.Must(t, os.WriteFile(site.Config, []byte(config), 0o600))
	proxy := site.Serve()
	for _, era := range harness.Eras {
		host := proxy.Connect("http", &peer.Host{Revision: era})
		for kind, format := range map[wire.Kind]string{
			wire.Tools: "%s__%c", wire.Prompts: "%s__%c", wire.Resources: "%s+memo://%c", wire.Templates: "%s+memo://%c/{id}",
		} {
			var want []string
			for _, namespace := range []string{"west", "east"} {
				for _, item := range "zam" {
					want = append(want, fmt.Sprintf(format, namespace, item))
				}
			}
			listed(t, wire.Forms[kind].Method, catalog(t, host, kind), want...)
		}
		expect.Equal(t, "a tool from the last page", call(t, host, "east__m"), "east m")

		greeting := host.Greeting
		if era == wire.Modern {
			greeting = request(t, host, wire.Discover, "")
		}
		if text := greeting.Get("instructions").Text(); !regexp.MustCompile(`(?s)west__.*Use west with care\..*east__.*Use east with care\.`).MatchString(text) {
			t.Errorf("the instructions for %s are not each server's, in order and under its prefix:\n%s", era, text)
		}
	}
}

func TestWithoutANamespaceNamesStayAndAClashGoesToTheEarlierServer(t *testing.T) {
	t.Parallel()
	bare := harness.Map{"namespace": ""}
	proxy := harness.Serve(t, harness.Map{"servers": harness.Map{
		"a": harness.Entry(t, "http", signing("a", "both", "c__own", "c__new", "dotted.name"), bare),
		"b": harness.Entry(t, "http", signing("b", "both", "second"), bare),
		"c": harness.Entry(t, "http", signing("c", "own"), nil),
		"d": harness.Entry(t, "http", paged("d", wire.Modern), bare),
	}})
	for _, era := range harness.Eras {
		host := proxy.Connect("http", &peer.Host{Revision: era})
		listed(t, "tools", catalog(t, host, wire.Tools), "both", "dotted.name", "second", "c__own", "z", "a", "m")
		for tool, want := range map[string]string{"both": "a both", "dotted.name": "a dotted.name", "second": "b second", "c__own": "c own"} {
			expect.Equal(t, tool, call(t, host, tool), want)
		}
		expect.Equal(t, "a name under another server's prefix", refusal(t, host, wire.CallTool, named("c__new")).Code, -32602)
		listed(t, "resources", catalog(t, host, wire.Resources), "memo://z", "memo://a", "memo://m")
		expect.Equal(t, "a read by template", request(t, host, wire.ReadResource, `{"uri":"memo://a/7"}`).Get("contents"), `[{"uri":"memo://a/7","text":"d"}]`)
	}
	proxy.AwaitLog("both")
}

func TestAServersOwnEndpointShowsItAloneWithoutPrefixes(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, harness.Map{"servers": harness.Map{
		"a": harness.Entry(t, "http", signing("a", "who"), nil),
		"b": harness.Entry(t, "http", paged("b", wire.LatestLegacy), harness.Map{"tools": harness.Map{"deny": []string{"a"}}}),
	}})
	for _, era := range harness.Eras {
		host := proxy.Connect("/servers/b/mcp", &peer.Host{Revision: era})
		listed(t, "tools", catalog(t, host, wire.Tools), "z", "m")
		listed(t, "resources", catalog(t, host, wire.Resources), "memo://z", "memo://a", "memo://m")
		expect.Equal(t, "the call", call(t, host, "m"), "b m")
		expect.Equal(t, "the read", request(t, host, wire.ReadResource, `{"uri":"memo://z"}`).Get("contents"), `[{"uri":"memo://z","text":"b"}]`)
		for _, tool := range []string{"a", "b__m", "a__who", "who"} {
			expect.Equal(t, "the error for "+tool, refusal(t, host, wire.CallTool, named(tool)).Code, -32602)
		}
	}
	expect.Equal(t, "the trail's first entry", trail(proxy.Site, "server", "name", "outcome")[0], "b m ok")
	expect.Equal(t, "the status for an unknown server", send(t, "POST", proxy.URL+"/servers/c/mcp", nil, initialize).status, 404)
}

func TestAwkwardNamesBecomeValidAndStillRoute(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("long", 30)
	tools := []string{"a.b", "a/b", "a b", "a_b", "a__b", "A_B", "größe", "検索", long + "1", long + "2"}
	servers := harness.Map{}
	for _, name := range []string{"plain", "My Server.v2", "x__y", long} {
		servers[name] = harness.Entry(t, "http", signing(name, tools...), nil)
	}
	proxy := harness.Serve(t, harness.Map{"servers": servers})
	valid := regexp.MustCompile(`^[A-Za-z0-9_-]{1,46}$`)
	for _, era := range harness.Eras {
		host, reached := proxy.Connect("http", &peer.Host{Revision: era}), map[string]string{}
		for _, name := range catalog(t, host, wire.Tools) {
			expect.Equal(t, name+" is valid", valid.MatchString(name), true)
			reached[call(t, host, name)] = name
		}
		for server := range servers {
			for _, tool := range tools {
				if reached[server+" "+tool] == "" {
					t.Errorf("no public name leads to %q of %q", tool, server)
				}
			}
		}
		expect.Equal(t, "a name that needs no change", reached["plain a_b"], "plain__a_b")
	}
}

func TestAToolThatTheConfigHidesIsNeitherListedNorCalled(t *testing.T) {
	t.Parallel()
	server := signing("s", "get_user", "get_secret", "find", "delete")
	entry := func(namespace string, tools harness.Map) harness.Map {
		return harness.Map{"url": server.URL(), "namespace": namespace, "tools": tools}
	}
	harness.Entry(t, "http", server, nil)
	proxy := harness.Serve(t, harness.Map{"servers": harness.Map{
		"a": entry("a", harness.Map{"allow": []string{"get_*", "find"}, "deny": []string{"*secret"}}),
		"b": entry("", harness.Map{"deny": []string{"get_*", "delete"}}),
		"c": entry("c", harness.Map{"allow": []string{}}),
	}})
	for _, era := range harness.Eras {
		host := proxy.Connect("http", &peer.Host{Revision: era})
		listed(t, "tools", catalog(t, host, wire.Tools), "a__find", "a__get_user", "find")
		for _, tool := range []string{"a__get_secret", "a__delete", "delete", "get_user", "c__find"} {
			expect.Equal(t, "the error for "+tool, refusal(t, host, wire.CallTool, named(tool)).Code, -32602)
		}
		expect.Equal(t, "an allowed tool", call(t, host, "a__get_user"), "s get_user")
	}
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), len(harness.Eras))
}

func TestURIsAreRewrittenWhereTheProtocolPutsThemAndNowhereElse(t *testing.T) {
	t.Parallel()
	// The proxy puts its prefix at each @.
	const blocks = `[{"type":"text","text":"see memo://z"},{"type":"resource_link","name":"l","uri":"@memo://z"},` +
		`{"type":"resource","resource":{"uri":"@memo://a/1","text":"memo://a/1"}},` +
		`{"type":"resource_link","name":"app","uri":"ui://@panel"},{"type":"resource_link","name":"web","uri":"https://example.com/a"}]`
	const messages = `[{"role":"user","content":{"type":"resource","resource":{"uri":"@memo://m","text":"memo://m"}}}]`
	own := func(text string) wire.JSON { return wire.JSON(strings.ReplaceAll(text, "@", "")) }
	public := func(text string) wire.JSON { return wire.JSON(strings.ReplaceAll(text, "@", "s+")) }

	server := paged("s", wire.LatestLegacy)
	server.Tools["z"] = peer.Tool{Run: fixed(`{"content":` + own(blocks) + `,"structuredContent":{"uri":"memo://z"}}`)}
	server.Methods[wire.GetPrompt] = fixed(`{"messages":` + own(messages) + `}`)
	proxy := harness.Serve(t, only(t, "http", server))
	for _, era := range harness.Eras {
		host := proxy.Connect("http", &peer.Host{Revision: era})
		result := request(t, host, wire.CallTool, named("s__z"))
		expect.Equal(t, "the content", result.Get("content"), public(blocks))
		expect.Equal(t, "the structured content", result.Get("structuredContent"), `{"uri":"memo://z"}`)
		expect.Equal(t, "the prompt", request(t, host, wire.GetPrompt, named("s__z")).Get("messages"), public(messages))
		for _, uri := range []wire.JSON{`"s+memo://a/1"`, `"ui://s+panel"`} {
			expect.Equal(t, "a link that is followed", request(t, host, wire.ReadResource, `{"uri":`+uri+`}`).Get("contents"), `[{"uri":`+uri+`,"text":"s"}]`)
		}
		alone := proxy.Connect("/servers/s/mcp", &peer.Host{Revision: era})
		expect.Equal(t, "the content at the server's own endpoint", request(t, alone, wire.CallTool, named("z")).Get("content"), own(blocks))
	}
}
