package bridge

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestAResultHasTheMembersOfTheHostsEra(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		read := wire.JSON(`{"contents":[{"uri":"note://1","text":"a"}],"future":9007199254740993}`)
		if p.server == modern {
			read = with(with(read, "ttlMs", "5000"), "cacheScope", `"public"`)
		}
		h := p.serve(t, &peer.Server{Methods: map[string]peer.Handler{wire.ReadResource: returning(read)}}, nil, twoUsers).join("ana")
		result := h.request(wire.ReadResource, `{"uri":"s+note://1"}`)
		expect.Equal(t, "an unknown member", result.Get("future"), "9007199254740993")
		if p.host == modern && p.server == modern {
			expect.Equal(t, "the server's ttlMs", result.Get("ttlMs"), "5000")
		}

		results := []wire.JSON{result}
		for _, method := range []string{"tools/list", "prompts/list", "resources/list", "resources/templates/list"} {
			results = append(results, h.request(method, "{}"))
		}
		for _, result := range results {
			got := fmt.Sprintf("%s %s %t", result.Get("resultType"), result.Get("cacheScope"), result.Get("ttlMs").IsNumber())
			expect.Equal(t, string(result), got, map[string]string{modern: `"complete" "private" true`, legacy: "  false"}[p.host])
		}
	})
}

func TestAServerGetsTheProxysOwnReservedMetaAndTheRestUnchanged(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		h := p.serve(t, &peer.Server{Tools: tools{"spy": spy}}, nil, nil).connect("http", &peer.Host{Name: "editor"})
		sent := `{"name":"s__spy","_meta":{"com.example/n":9007199254740993}}`
		seen := wire.JSON(peer.TextOf(h.request(wire.CallTool, wire.JSON(sent)))).Get("params")
		expect.Equal(t, "the host's own key", seen.Get("_meta", "com.example/n"), "9007199254740993")
		expect.Equal(t, "absent arguments", seen.Get("arguments"), "")
		if p.server == legacy {
			expect.Equal(t, "has reserved keys", strings.Contains(string(seen), "io.modelcontextprotocol/"), false)
			return
		}
		expect.Equal(t, "version", seen.Get("_meta", wire.MetaVersion).Text(), modern)
		expect.Equal(t, "capabilities", seen.Get("_meta", wire.MetaCapabilities), "{}")
		expect.Equal(t, "client", seen.Get("_meta", wire.MetaClient, "name").Text(), "patchbay")
	})
}

func TestAMissingResourceHasACodeOfTheHostsEra(t *testing.T) {
	pairings(t, func(t *testing.T, p pairing) {
		codes := map[string]int{legacy: wire.ResourceNotFound, modern: wire.InvalidParams}
		h := p.serve(t, &peer.Server{Methods: map[string]peer.Handler{wire.ReadResource: func(r *peer.Request) (wire.JSON, error) {
			return "", &wire.Error{Code: codes[p.server], Message: "no such note", Data: `{"uri":` + r.Params.Get("uri") + `}`}
		}}}, nil, nil).join("")
		h.refused(codes[p.host], wire.ReadResource, `{"uri":"nobody+note://1"}`)
		// A modern server's -32602 may mean anything, so it stays.
		want := wire.InvalidParams
		if p.host == legacy && p.server == legacy {
			want = wire.ResourceNotFound
		}
		expect.Equal(t, "data", h.refused(want, wire.ReadResource, `{"uri":"s+note://1"}`).Data, `{"uri":"s+note://1"}`)
	})
}

func TestALegacyServersDemandForAVisitReachesEitherHost(t *testing.T) {
	pairingsOf(t, anyEra, onlyLegacy, func(t *testing.T, p pairing) {
		var visited atomic.Bool
		s := p.serve(t, &peer.Server{Tools: tools{"pay": {Run: func(*peer.Request) (wire.JSON, error) {
			if !visited.Load() {
				return "", visitFirst()
			}
			return peer.Text("paid"), nil
		}}}}, nil, nil)
		h := s.join("")
		if p.host == legacy {
			visits := h.refused(wire.URLRequired, wire.CallTool, calling("pay")).Data.Get("elicitations").Elements()
			expect.Equal(t, "message", each(visits, "message"), "[s] Sign in")
			expect.Equal(t, "has an id", each(visits, "elicitationId") != "", true)
			return
		}

		first := h.round(wire.CallTool, calling("pay"))
		requests := first.Get("inputRequests").Object()
		if len(requests) != 1 {
			t.Fatalf("got %s, want one question", first)
		}
		expect.Equal(t, "question", requests[0].Value.Get("params"), with(visit, "message", `"[s] Sign in"`))
		failed(t, h.round(wire.CallTool, retry(calling("pay"), first, `{"action":"decline"}`)), "did not agree")
		expect.Equal(t, "calls after a decline", s.server.Received(wire.CallTool), 1)
		visited.Store(true)
		expect.Equal(t, "after the visit", peer.TextOf(h.round(wire.CallTool, retry(calling("pay"), first, accepted))), "paid")
	})
}

func TestTheEndOfAVisitIsToldToALegacyHostAlone(t *testing.T) {
	pairingsOf(t, anyEra, onlyLegacy, func(t *testing.T, p pairing) {
		h := p.serve(t, &peer.Server{Tools: tools{"visit": {Run: func(r *peer.Request) (wire.JSON, error) {
			_, err := r.Ask(wire.Elicit, visitFor(legacy))
			r.Notify(wire.ElicitationComplete, `{"elicitationId":"e1"}`)
			return peer.Text("done"), err
		}}}}, nil, nil).connect("ws", &peer.Host{Capabilities: peer.Interactive})
		h.call("visit")
		expect.Equal(t, "notices", len(h.heard(wire.ElicitationComplete)), map[string]int{legacy: 1}[p.host])
		expect.Equal(t, "id", each(h.heard(wire.ElicitationComplete), "elicitationId"), each(h.asked(), "elicitationId"))
	})
}

func TestALegacyHostGetsStructuredContentAsAnObject(t *testing.T) {
	pairingsOf(t, anyEra, onlyModern, func(t *testing.T, p pairing) {
		const schema wire.JSON = `{"type":"array","items":{"$ref":"#/$defs/n"},"$defs":{"n":{"type":"integer"}}}`
		h := p.serve(t, &peer.Server{Tools: tools{
			"array":  {Members: `{"outputSchema":` + schema + `}`, Run: returning(`{"content":[],"structuredContent":[1,2]}`)},
			"object": {Members: `{"outputSchema":{"type":"object"}}`, Run: returning(`{"content":[],"structuredContent":{"n":1}}`)},
		}}, nil, nil).join("")
		wantSchema, wantContent := schema, wire.JSON(`[1,2]`)
		if p.host == legacy {
			inner := with(schema, "items", `{"$ref":"#/properties/result/$defs/n"}`)
			wantSchema, wantContent = `{"type":"object","properties":{"result":`+inner+`},"required":["result"]}`, `{"result":[1,2]}`
		}
		expect.Equal(t, "schema", h.tools()["s__array"].Get("outputSchema"), wantSchema)
		expect.Equal(t, "content", h.request(wire.CallTool, calling("array")).Get("structuredContent"), wantContent)
		expect.Equal(t, "an object", h.request(wire.CallTool, calling("object")).Get("structuredContent"), `{"n":1}`)
	})
}

func TestAnOlderHostGetsContentInAFormThatItHas(t *testing.T) {
	t.Parallel()
	const link, audio = `{"type":"resource_link","name":"report","uri":"note://1"}`, `{"type":"audio","mimeType":"audio/wav","data":"AAAA"}`
	const choice = `{"message":"Which?","requestedSchema":{"type":"object","properties":{"c":{"type":"string","oneOf":[{"const":"r","title":"Red"}]}}}}`
	const blocks = `{"maxTokens":1,"messages":[{"role":"user","content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}]}`
	for _, era := range anyEra {
		s := pairing{legacy, era, "http"}.serve(t, &peer.Server{
			Tools: tools{
				"media": {Run: returning(`{"content":[` + link + `,` + audio + `]}`)},
				"data":  {Run: returning(`{"content":[],"structuredContent":{"n":1}}`)},
				"pick":  asking(wire.Elicit, choice), "sample": asking(wire.Sample, blocks),
			},
			Methods: map[string]peer.Handler{
				"prompts/list": returning(`{"prompts":[{"name":"p"}]}`),
				wire.GetPrompt: returning(`{"messages":[{"role":"user","content":` + link + `}]}`),
			},
		}, nil, nil)
		for revision, types := range map[string]string{
			wire.Revision20241105: "text resource", wire.Revision20250326: "text audio", wire.Revision20250618: "resource_link audio",
		} {
			h := s.connect("http", &peer.Host{Revision: revision, Capabilities: `{"sampling":{},"elicitation":{}}`})
			content := h.request(wire.CallTool, calling("media")).Get("content").Elements()
			expect.Equal(t, revision, each(content, "type"), types)
			contains(t, revision+" link", content[0], "s+note://1")
			contains(t, revision+" audio", content[1], `"AAAA"`)
			expect.Equal(t, revision+" prompt", h.request(wire.GetPrompt, `{"name":"s__p"}`).Get("messages").Elements()[0].Get("content"), content[0])
			h.call("sample")
			expect.Equal(t, revision+" sampling", each(h.asked()[0].Get("messages").Elements(), "content", "text"), "a b")
			if revision < wire.Revision20250618 {
				expect.Equal(t, revision+" structured", h.call("data"), `{"n":1}`)
				continue
			}
			h.call("pick")
			expect.Equal(t, "choice", h.asked()[1].Get("requestedSchema", "properties", "c"), `{"type":"string","enum":["r"],"enumNames":["Red"]}`)
		}
	}
}
