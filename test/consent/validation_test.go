package consent

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestArgumentsAreHeldAgainstTheSchema(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer elsewhere.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	// Each level doubles the work.
	doubling := `"d40":{}`
	for i := range 40 {
		doubling += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	x := func(schema string) string { return `"properties":{"x":` + schema + `}` }
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`
	cases := []struct{ schema, arguments, want string }{
		{x(`{"type":"string"}`), `{"x":"a"}`, `ok: {"x":"a"}`},
		{x(`{"type":"string"}`), `{"x":5}`, `"x": got number, want string`},
		{`"required":["x"]`, ``, `"x": is required`},
		{`"additionalProperties":false`, `{"y":1}`, `"y": is not a known field`},
		{x(`{"items":{"required":["sku"]}}`), `{"x":[{"sku":1},{}]}`, `"x.1.sku": is required`},
		{x(`{"anyOf":[{"type":"null"},{"enum":["a","b"]}]}`), `{"x":"c"}`, `or ("x": value must be one of 'a', 'b')`},
		{x(`{"maximum":9007199254740992}`), `{"x":9007199254740993}`, `must be at most 9007199254740992`},
		{x(`{"multipleOf":0.01}`), `{"x":0.070}`, `ok: {"x":0.070}`},
		{x(`{"minimum":0}`), `{"x":1e999999999}`, `"x": the number has more than`},
		{x(`{"pattern":"^(?!\\.)[\\u0061-z.]+$"}`), `{"x":"a.b"}`, `ok`},
		{x(`{"pattern":"^(?!\\.)[\\u0061-z.]+$"}`), `{"x":".b"}`, `"x": must match`},
		{x(`{"pattern":"^(?=.)[\\w-.\\_]+$"}`), `{"x":"a-b"}`, `ok`},
		{x(`{"pattern":"^(?P<n>a)\\s$"}`), `{"x":"a "}`, `ok`},
		{x(`{"pattern":"^(?=a)(a|aa)+\\1$"}`), `{"x":"` + strings.Repeat("a", 80) + `!"}`, `takes too long`},
		{draft7 + x(`{"format":"email"}`), `{"x":"nobody"}`, `ok`},
		{draft7 + x(`{"items":[{"type":"string"}]}`), `{"x":[1]}`, `"x.0": got number`},
		{x(`{"$ref":"#/definitions/n"}`) + `,"definitions":{"n":{"type":"integer"}}`, `{"x":1.5}`, `want integer`},
		{x(`{"$ref":"#/$defs/d0"}`) + `,"$defs":{` + doubling + `}`, `{"x":1}`, `takes too long`},
		{x(`{"$ref":"` + elsewhere.URL + `"}`), `{}`, `is ever fetched`},
		{x(`{"$ref":"file:///` + strings.TrimPrefix(filepath.ToSlash(file), "/") + `"}`), `{}`, `is ever fetched`},
		{`"$schema":"` + elsewhere.URL + `"`, `{}`, `unsupported dialect`},
		{x(`{"type":"text"}`), `{}`, `inputSchema cannot be used: ("properties.x.type"`},
	}
	server := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{}}
	for i, c := range cases {
		server.Tools[fmt.Sprint("t", i)] = peer.Tool{Members: wire.JSON(`{"inputSchema":{"type":"object",` + c.schema + `}}`), Run: peer.Echo.Run}
	}
	checked := harness.Entry(t, "http", server, Map{"validate_arguments": true})
	proxy := harness.Serve(t, Map{"servers": Map{"a": checked, "loose": Map{"url": checked["url"]}}})
	host, forwarded := proxy.Connect("http", &peer.Host{Revision: wire.LatestLegacy}), 0
	for i, c := range cases {
		start := "refused"
		if strings.HasPrefix(c.want, "ok") {
			start, forwarded = "ok", forwarded+1
		}
		if got := call(t, host, fmt.Sprint("a__t", i), wire.JSON(c.arguments)); !strings.HasPrefix(got, start) || !strings.Contains(got, c.want) {
			t.Errorf("%.100s with %s:\n got %s\nwant %s", c.schema, c.arguments, got, c.want)
		}
	}
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), forwarded)
	expect.Equal(t, "a server without validate_arguments", call(t, host, "loose__t1", `{"x":5}`), `ok: {"x":5}`)
	expect.Says(t, string(entries(proxy.Site, wire.CallTool)[1]), `"denied"`, "validate_arguments")
}
