package e2e

import (
	"context"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// fragile holds what a decoder and an encoder between them would change.
const fragile wire.JSON = `{"z":12345678901234567890123,"a":9007199254740993,"f":1.10,"e":1E+400,"zero":-0,` +
	`"text":"\u00e9 é \/ <&> \ud83d\udd0c","none":null,"empty":{"b":[],"a":{}}}`

const (
	fragileMembers = `"inputSchema":{"type":"object","properties":{"z":{"maximum":18446744073709551615},"a":{}}},"x-new":` + fragile
	fragileResult  = `{"x-new":` + fragile + `,"content":[{"text":"t","type":"text","x-new":1.0},{"type":"hologram","depth":` + fragile + `}],"structuredContent":` + fragile + `}`
	fragileError   = `{"data":` + fragile + `,"x-new":1.0,"message":"caf\u00e9","code":4711}`
)

func fragileServer(revision string) *peer.Server {
	// Params come back as a string, which no mistake on the way back could mend.
	mirror := func(r *peer.Request) (wire.JSON, error) {
		return `{"content":[],"messages":[],"contents":[],"completion":{"values":[]},"got":` + wire.Quote(string(r.Params.JSON())) + `}`, nil
	}
	return &peer.Server{Revision: revision, Tools: map[string]peer.Tool{
		"give":   {Members: `{` + fragileMembers + `}`, Run: fixed(fragileResult)},
		"mirror": {Run: mirror},
		"refuse": {Run: func(*peer.Request) (wire.JSON, error) { return "", wire.ParseErrorObject(fragileError) }},
		"sample": {Run: func(r *peer.Request) (wire.JSON, error) {
			answer, err := r.Ask(wire.Sample, `{"messages":[],"maxTokens":1,"metadata":`+fragile+`}`)
			return peer.Text(string(answer.Get("x-heard"))), err
		}},
	}, Methods: map[string]peer.Handler{
		"prompts/list": fixed(`{"prompts":[{"name":"mirror"}]}`), wire.GetPrompt: mirror, wire.ReadResource: mirror, wire.Complete: mirror,
	}}
}

func TestEveryByteThatIsNotOursPassesUnchanged(t *testing.T) {
	t.Parallel()
	servers, eras := harness.Map{}, map[string]string{}
	for _, transport := range peer.Transports {
		for _, era := range harness.Eras {
			if name := transport + era; transport != "sse" || era != wire.Modern {
				servers[name], eras[name] = harness.Entry(t, transport, fragileServer(era), nil), era
			}
		}
	}
	proxy := harness.Serve(t, harness.Map{"servers": servers})
	for _, transport := range peer.Transports {
		for _, era := range harness.Eras {
			host := connect(proxy, transport, &peer.Host{Revision: era, Capabilities: `{"sampling":{}}`, Answer: repeatMetadata})
			definitions := string(request(t, host, "tools/list", "").Get("tools"))
			for server := range servers {
				t.Run(transport+era+"/"+server, func(t *testing.T) {
					expect.Mentions(t, "the list", definitions, `{"name":"`+server+`__give",`+string(fragileMembers)+`}`)
					checkParams(t, host, server)
					result := request(t, host, wire.CallTool, named(server+"__give")).Object()
					if era == wire.Modern {
						result = result.Without("resultType", "_meta")
					}
					expect.Equal(t, "the result", result.JSON(), fragileResult)
					expect.Equal(t, "the error", refusal(t, host, wire.CallTool, named(server+"__refuse")).JSON(), fragileError)
					if eras[server] == era {
						expect.Equal(t, "a question and its answer", wire.JSON(call(t, host, server+"__sample")), fragile)
					}
				})
			}
		}
	}
}

func repeatMetadata(_ context.Context, _ string, params wire.JSON) (wire.JSON, error) {
	return `{"role":"assistant","model":"none","content":{"type":"text","text":""},"x-heard":` + params.Get("metadata") + `}`, nil
}

func checkParams(t *testing.T, host *peer.Host, server string) {
	name, uri := wire.Quote(server+"__mirror"), wire.Quote(server+"+memo://a%20b?q=1+2")
	for _, c := range []struct {
		method                     string
		before, public, own, after wire.JSON
	}{
		{wire.CallTool, `"x-new":` + fragile + `,"name":`, name, `"mirror"`, `,"arguments":` + fragile},
		{wire.CallTool, `"name":`, name, `"mirror"`, ``},
		{wire.CallTool, `"arguments":{},"name":`, name, `"mirror"`, ``},
		{wire.GetPrompt, `"name":`, name, `"mirror"`, `,"arguments":{"z":"\u00e9","a":""},"x-new":` + fragile},
		{wire.ReadResource, `"x-new":` + fragile + `,"uri":`, uri, `"memo://a%20b?q=1+2"`, ``},
		{wire.Complete, `"argument":{"value":"","name":"z"},"ref":{"x-new":1.0,"name":`, name, `"mirror"`, `,"type":"ref/prompt"}`},
	} {
		got := wire.JSON(request(t, host, c.method, `{`+c.before+c.public+c.after+`,"_meta":{"example.com/mine":`+fragile+`}}`).Get("got").Text())
		expect.Equal(t, "the params of "+c.method, got.Object().Without("_meta").JSON(), `{`+c.before+c.own+c.after+`}`)
		expect.Equal(t, "the host's own _meta", got.Get("_meta", "example.com/mine"), fragile)
	}
}
