package e2e

import (
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func message(method, params string) string {
	return `{"jsonrpc":"2.0","id":7,"method":"` + method + `","params":` + params + `}`
}

func TestBadInputGetsItsErrorAndTheSessionGoesOn(t *testing.T) {
	t.Parallel()
	cases := []struct {
		name, text string
		code       wire.JSON
	}{
		{"not JSON", `hello`, "-32700"},
		{"cut short", `{"jsonrpc":"2.0","method":"ping"`, "-32700"},
		{"two values", `{} {}`, "-32700"},
		{"no object", `42`, "-32600"},
		{"an empty batch", `[]`, "-32600"},
		{"a batch after 2025-03-26", `[` + message("ping", `{}`) + `]`, "-32600"},
		{"another JSON-RPC", `{"jsonrpc":"1.0","id":7,"method":"ping"}`, "-32600"},
		{"a method that is no string", `{"jsonrpc":"2.0","id":7,"method":5}`, "-32600"},
		{"an id that is an object", `{"jsonrpc":"2.0","id":{},"method":"ping"}`, "-32600"},
		{"a member twice", message("tools/call", `{"name":"s__who","name":"s__who"}`), "-32600"},
		{"an unknown method", message("tools/burn", `{}`), "-32601"},
		{"no name", message("tools/call", `{}`), "-32602"},
		{"a name that is no string", message("tools/call", `{"name":5}`), "-32602"},
		{"a name beside its twin", message("tools/call", `{"name":"s__who","Name":"other"}`), "-32602"},
		{"an unknown tool", message("tools/call", `{"name":"s__nobody"}`), "-32602"},
		{"an unknown prefix", message("tools/call", `{"name":"x__who"}`), "-32602"},
		{"an unknown prompt", message("prompts/get", `{"name":"s__nobody"}`), "-32602"},
		{"an unknown reference", message("completion/complete", `{"ref":{"type":"ref/prompt","name":"x"},"argument":{"name":"a","value":""}}`), "-32602"},
		{"an unknown cursor", message("tools/list", `{"cursor":"next"}`), "-32602"},
		{"an unknown log level", message("logging/setLevel", `{"level":"loud"}`), "-32602"},
		{"an unknown resource", message("resources/read", `{"uri":"x+memo://a"}`), "-32002"},
	}
	for _, transport := range peer.Transports {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			server := signing("s", "who")
			exchange := rawSession(t, harness.Serve(t, only(t, "http", server)), transport)
			for _, c := range cases {
				answer := exchange(c.text)
				expect.Equal(t, "the code for "+c.name, answer.Get("error", "code"), c.code)
				if c.code != "-32700" && c.code != "-32600" {
					expect.Equal(t, "the id for "+c.name, answer.Get("id"), "7")
				}
				expect.Equal(t, "a call after "+c.name, peer.TextOf(exchange(message("tools/call", `{"name":"s__who"}`)).Get("result")), "s who")
			}
			expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), len(cases))
			for _, id := range []wire.JSON{`"7"`, `""`, `-1`, `9007199254740993`} {
				expect.Equal(t, "an unusual id", exchange(`{"jsonrpc":"2.0","id":`+string(id)+`,"method":"tools/call","params":{"name":"s__who"}}`).Get("id"), id)
			}
		})
	}
}

func TestAModernRequestsMistakesGetTheirStatusAndCode(t *testing.T) {
	t.Parallel()
	server := signing("s", "who")
	proxy := harness.Serve(t, only(t, "http", server))
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	good := message("tools/call", `{"name":"s__who",`+meta+`}`)
	for _, c := range []struct {
		name, body string
		header     headers
		status     int
		code       wire.JSON
	}{
		{"malformed JSON", good[:30], nil, 400, "-32700"},
		{"another method in the header", good, headers{"Mcp-Method": "tools/list"}, 400, "-32020"},
		{"another name in the header", good, headers{"Mcp-Name": "s__other"}, 400, "-32020"},
		{"another revision in the header", good, headers{"Mcp-Protocol-Version": "2025-11-25"}, 400, "-32020"},
		{"an unknown revision", strings.Replace(good, "2026", "2099", 1), headers{"Mcp-Protocol-Version": "2099-07-28"}, 400, "-32022"},
		{"no capabilities", strings.Replace(good, "clientCapabilities", "other", 1), nil, 400, "-32602"},
		{"an unknown method", message("tools/burn", `{`+meta+`}`), headers{"Mcp-Method": "tools/burn"}, 404, "-32601"},
		{"an unknown tool", strings.Replace(good, "s__who", "s__x", 1), headers{"Mcp-Name": "s__x"}, 200, "-32602"},
		{"an unknown resource", message("resources/read", `{"uri":"x://y",`+meta+`}`), headers{"Mcp-Method": "resources/read", "Mcp-Name": "x://y"}, 200, "-32602"},
		{"no mistake", good, nil, 200, ""},
	} {
		header := headers{"Mcp-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "s__who"}
		maps.Copy(header, c.header)
		answer := send(t, "POST", proxy.URL+"/mcp", header, c.body)
		expect.Equal(t, "the status for "+c.name, answer.status, c.status)
		expect.Equal(t, "the code for "+c.name, answer.body.Get("error", "code"), c.code)
	}
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 1)
}

func TestALegacyRequestNeedsALiveSession(t *testing.T) {
	t.Parallel()
	endpoint, ping := harness.Serve(t, only(t, "http", signing("s"))).URL+"/mcp", message("ping", `{}`)
	id := send(t, "POST", endpoint, nil, initialize).header.Get("Mcp-Session-Id")
	session := headers{"Mcp-Session-Id": id}
	expect.Equal(t, "with no session", send(t, "POST", endpoint, nil, ping).status, 400)
	expect.Equal(t, "with an unknown session", send(t, "POST", endpoint, headers{"Mcp-Session-Id": "unknown"}, ping).status, 404)
	expect.Equal(t, "with an unknown revision", send(t, "POST", endpoint, headers{"Mcp-Session-Id": id, "Mcp-Protocol-Version": "1999-01-01"}, ping).status, 400)
	expect.Equal(t, "a PUT", send(t, "PUT", endpoint, session, ping).status, 405)
	expect.Equal(t, "a notification", send(t, "POST", endpoint, session, `{"jsonrpc":"2.0","method":"notifications/initialized"}`).status, 202)
	expect.Equal(t, "with a trailing slash", send(t, "POST", endpoint+"/", session, ping).status, 200)
	expect.Equal(t, "a DELETE", send(t, "DELETE", endpoint, session, "").status, 200)
	expect.Equal(t, "after DELETE", send(t, "POST", endpoint, session, ping).status, 404)
}

func TestADeadServerIsAToolErrorThatNamesItAndOthersGoOn(t *testing.T) {
	t.Parallel()
	for _, era := range harness.Eras {
		var dead atomic.Bool
		frail := signing("frail", "who")
		frail.Wrap = func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if dead.Load() {
					panic(http.ErrAbortHandler)
				}
				next.ServeHTTP(w, r)
			})
		}
		host := harness.Serve(t, harness.Map{"servers": harness.Map{
			"absent": harness.Map{"command": "./no-such-program"},
			"frail":  harness.Entry(t, "http", frail, nil),
			"sound":  harness.Entry(t, "http", signing("sound", "who"), nil),
		}}).Connect("http", &peer.Host{Revision: era})
		listed(t, "tools", catalog(t, host, wire.Tools), "frail__who", "sound__who")
		dead.Store(true)
		result := request(t, host, wire.CallTool, named("frail__who"))
		expect.Equal(t, "isError", result.Get("isError"), wire.True)
		expect.Mentions(t, "the result", peer.TextOf(result), `"frail"`)
		expect.Equal(t, "the other server", call(t, host, "sound__who"), "sound who")
	}
}
