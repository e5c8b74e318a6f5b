package bridge

import (
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const showsApps = `{"extensions":{"` + wire.AppsExtension + `":` + wire.AppsSettings + `}}`

// chartServer offers an app only to a client that can show one, as real ones do.
func chartServer(name string) *peer.Server {
	const page = `"ui://chart/view.html"`
	return &peer.Server{
		Tools: tools{
			"show": {
				Members: `{"_meta":{"ui":{"resourceUri":` + page + `},"ui/resourceUri":` + page + `}}`,
				Run:     returning(`{"content":[],"_meta":{"ui":{"resourceUri":` + page + `}}}`),
			},
			"refresh":     {Members: `{"_meta":{"ui":{"visibility":["app"]}}}`, Run: returning(peer.Text(name))},
			"zoom" + name: {Members: `{"_meta":{"ui":{"visibility":["app"]}}}`, Run: returning(peer.Text(name))},
		},
		Methods: map[string]peer.Handler{
			"tools/list": func(r *peer.Request) (wire.JSON, error) {
				if r.Declared.Get("extensions", wire.AppsExtension, "mimeTypes") == "" {
					return `{"tools":[{"name":"show","inputSchema":{"type":"object"}}]}`, nil
				}
				return r.Default()
			},
			"resources/list": returning(`{"resources":[{"name":"view","uri":` + page + `,"mimeType":"text/html;profile=mcp-app"}]}`),
			wire.ReadResource: func(r *peer.Request) (wire.JSON, error) {
				if r.Params.Get("uri") != page {
					return "", wire.Errorf(wire.InvalidParams, "no such page")
				}
				text := wire.Quote(name + " ui://chart/view.html")
				return `{"contents":[{"uri":` + page + `,"text":` + text + `,"_meta":{"ui":{"csp":{"connectDomains":["https://example.com"]}}}}]}`, nil
			},
		},
	}
}

func TestAnAppsPageIsReadFromItsOwnServer(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		servers := harness.Map{}
		for _, name := range []string{"s", "other"} {
			server := chartServer(name)
			server.Revision = p.server
			servers[name] = harness.Entry(t, p.transport, server, nil)
		}
		s := &stage{Proxy: harness.Serve(t, harness.Map{"servers": servers}), t: t, pairing: p}
		h := s.connect("http", &peer.Host{Capabilities: showsApps})
		greeting := h.Greeting
		if p.host == modern {
			greeting = h.request(wire.Discover, "{}")
		}
		expect.Equal(t, "the extension is offered", greeting.Get("capabilities", "extensions", wire.AppsExtension).IsObject(), true)

		listed := h.tools()
		for name := range servers {
			meta := listed[name+"__show"].Get("_meta")
			page := meta.Get("ui", "resourceUri")
			expect.Equal(t, "keeps its scheme", strings.HasPrefix(page.Text(), "ui://"), true)
			expect.Equal(t, "the older key", meta.Get("ui/resourceUri"), page)
			expect.Equal(t, "in a result", h.request(wire.CallTool, `{"name":`+wire.Quote(name+"__show")+`}`).Get("_meta", "ui", "resourceUri"), page)
			contains(t, "resources", h.request("resources/list", "{}"), string(page))
			contents := h.request(wire.ReadResource, `{"uri":`+page+`}`).Get("contents").Elements()
			expect.Equal(t, "uri", each(contents, "uri"), page.Text())
			expect.Equal(t, "text", each(contents, "text"), name+" ui://chart/view.html")
			expect.Equal(t, "policy", each(contents, "_meta", "ui", "csp", "connectDomains"), `["https://example.com"]`)
			expect.Equal(t, "visibility", listed[name+"__refresh"].Get("_meta", "ui", "visibility"), `["app"]`)

			// A widget knows its server's own names.
			expect.Equal(t, "a bare name", peer.TextOf(h.request(wire.CallTool, `{"name":`+wire.Quote("zoom"+name)+`}`)), name)
		}
		h.refused(wire.InvalidParams, wire.CallTool, `{"name":"refresh"}`)

		plain := s.connect("http", &peer.Host{})
		expect.Equal(t, "tools of a host without apps", len(plain.tools()), 2)
		plain.refused(wire.InvalidParams, wire.CallTool, `{"name":"zooms"}`)
	})
}

func TestAWidgetsBareNamesAreRoutedButCannotReachADeniedTool(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		h := p.serve(t, chartServer("s"), harness.Map{"tools": harness.Map{"deny": []string{"zoom*"}}}, nil).connect("http", &peer.Host{Capabilities: showsApps})
		h.tools()
		expect.Equal(t, "a bare name", peer.TextOf(h.request(wire.CallTool, `{"name":"refresh"}`)), "s")
		expect.Equal(t, "a bare URI", each(h.request(wire.ReadResource, `{"uri":"ui://chart/view.html"}`).Get("contents").Elements(), "uri"), "ui://chart/view.html")
		h.refused(wire.InvalidParams, wire.CallTool, `{"name":"zooms"}`)
	})
}

func TestAHostWithoutAppsIsNotShownAppOnlyTools(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		s := p.serve(t, chartServer("s"), shared, nil)
		expect.Equal(t, "with apps", s.connect("http", &peer.Host{Capabilities: showsApps}).tools()["s__refresh"] != "", true)
		expect.Equal(t, "without", s.connect("http", &peer.Host{}).tools()["s__refresh"], "")
	})
}
