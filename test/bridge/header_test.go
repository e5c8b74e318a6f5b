package bridge

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const regional wire.JSON = `{"inputSchema":{"type":"object","properties":{` +
	`"region":{"type":"string","x-mcp-header":"Region"},"shard":{"type":"integer","x-mcp-header":"Shard"},"dry":{"type":"boolean","x-mcp-header":"Dry"}}}}`

// mirrored answers with the Mcp-Param headers that came with the call.
func mirrored(r *peer.Request) (wire.JSON, error) {
	var lines []string
	for name, values := range r.Header {
		if param, ok := strings.CutPrefix(name, "Mcp-Param-"); ok {
			lines = append(lines, param+"="+strings.Join(values, ","))
		}
	}
	slices.Sort(lines)
	return peer.Text(strings.Join(lines, " ")), nil
}

func TestAModernServerGetsHeadersBuiltFromTheBody(t *testing.T) {
	t.Parallel()
	s := pairing{legacy, modern, "http"}.serve(t, &peer.Server{Tools: tools{
		"query": {Members: regional, Run: mirrored},
		"names": {Run: func(r *peer.Request) (wire.JSON, error) {
			return peer.Text(r.Header.Get(wire.HeaderVersion) + " " + r.Header.Get(wire.HeaderMethod) + " " + r.Header.Get(wire.HeaderName)), nil
		}},
	}}, nil, nil)
	for _, h := range []*host{
		s.connect("http", &peer.Host{Header: http.Header{"Mcp-Param-Region": {"forged"}, "Mcp-Param-Other": {"forged"}}}),
		s.connect("ws", &peer.Host{Revision: modern}),
	} {
		expect.Equal(t, "names", h.call("names"), modern+" tools/call names")
		for arguments, want := range map[wire.JSON]string{
			`{"region":"eu","shard":42,"dry":false}`: "Dry=false Region=eu Shard=42",
			`{"region":"Zürich"}`:                    "Region==?base64?WsO8cmljaA==?=",
			`{"region":"a\r\nb: c"}`:                 "Region==?base64?YQ0KYjogYw==?=",
			`{"region":" a"}`:                        "Region==?base64?IGE=?=",
			`{"region":null}`:                        "",
		} {
			expect.Equal(t, string(arguments), peer.TextOf(h.request(wire.CallTool, with(calling("query"), "arguments", arguments))), want)
		}
	}
}

func TestAModernHostsHeadersMustSayWhatItsBodySays(t *testing.T) {
	pairingsOf(t, onlyModern, anyEra, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"query": {Members: regional, Run: mirrored}}}, nil, nil)
		meta := wire.JSON(`{"` + wire.MetaVersion + `":"` + modern + `","` + wire.MetaCapabilities + `":{}}`)
		body := message("1", wire.CallTool, `{"name":"s__query","arguments":{"region":"Zürich","shard":42},"_meta":`+meta+`}`)
		good := http.Header{
			wire.HeaderVersion: {modern}, wire.HeaderMethod: {wire.CallTool}, wire.HeaderName: {"s__query"},
			"Mcp-Param-Region": {"=?base64?WsO8cmljaA==?="}, "Mcp-Param-Shard": {"42"},
		}
		for _, wrong := range []http.Header{
			{wire.HeaderVersion: {legacy}}, {wire.HeaderMethod: {"tools/list"}}, {wire.HeaderMethod: nil},
			{wire.HeaderName: {"query"}}, {wire.HeaderName: nil},
			{"Mcp-Param-Region": {"eu"}}, {"Mcp-Param-Region": nil}, {"Mcp-Param-Region": {"=?base64?!?="}},
			{"Mcp-Param-Shard": {"42", "43"}}, {"Mcp-Param-Dry": {"true"}},
		} {
			header := good.Clone()
			maps.Copy(header, wrong)
			response := s.send(http.MethodPost, header, body)
			expect.Equal(t, fmt.Sprint(wrong), fmt.Sprint(response.status, " ", each(response.rest(), "error", "code")), "400 -32020")
		}
		expect.Equal(t, "calls at the server", s.server.Received(wire.CallTool), 0)

		want := ""
		if p.server == modern && p.transport == "http" {
			want = "Region==?base64?WsO8cmljaA==?= Shard=42"
		}
		expect.Equal(t, "result", each(s.send(http.MethodPost, good, body).rest(), "result", "content"), string(peer.Text(want).Get("content")))
	})
}

func TestHeadersAreRebuiltWhenTheServerHasChangedItsSchemaUnannounced(t *testing.T) {
	t.Parallel()
	var changed atomic.Bool
	s := pairing{legacy, modern, "http"}.serve(t, &peer.Server{
		Tools: tools{"query": {Run: func(r *peer.Request) (wire.JSON, error) {
			if changed.Store(true); r.Header.Get("Mcp-Param-Region") == "" {
				return "", wire.Errorf(wire.HeaderMismatch, "Mcp-Param-Region is missing")
			}
			return mirrored(r)
		}}},
		Methods: map[string]peer.Handler{"tools/list": func(r *peer.Request) (wire.JSON, error) {
			if changed.Load() {
				return `{"tools":[` + with(regional, "name", `"query"`) + `]}`, nil
			}
			return r.Default()
		}},
	}, nil, nil)
	h := s.join("")
	expect.Equal(t, "result", peer.TextOf(h.request(wire.CallTool, with(calling("query"), "arguments", `{"region":"eu"}`))), "Region=eu")
	failed(t, h.request(wire.CallTool, calling("query")), "headers")
}

func TestAModernHostGetsTheStatusThatItsErrorNeeds(t *testing.T) {
	pairingsOf(t, onlyModern, anyEra, func(t *testing.T, p pairing) {
		s := p.serve(t, &peer.Server{Tools: tools{"ask": asking(wire.Elicit, form)}}, nil, nil)
		for _, c := range []struct{ version, method, want string }{
			{modern, wire.CallTool, "400 -32021"}, {"2099-01-01", wire.CallTool, "400 -32022"},
			{modern, wire.Ping, "404 -32601"}, {modern, wire.Subscribe, "404 -32601"},
		} {
			meta := `{"` + wire.MetaVersion + `":` + wire.Quote(c.version) + `,"` + wire.MetaCapabilities + `":{}}`
			header := http.Header{wire.HeaderVersion: {c.version}, wire.HeaderMethod: {c.method}, wire.HeaderName: {"s__ask"}}
			response := s.send(http.MethodPost, header, message("1", c.method, with(calling("ask"), "_meta", meta)))
			expect.Equal(t, c.version+" "+c.method, fmt.Sprint(response.status, " ", each(response.rest(), "error", "code")), c.want)
		}
	})
}
