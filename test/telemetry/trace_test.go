package telemetry

import (
	"context"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func (s span) has(t *testing.T, attributes map[string]string) {
	t.Helper()
	for key, want := range attributes {
		expect.Equal(t, fmt.Sprintf("%s of %v %q", key, s.Kind, s.Name), s.attributes[key], want)
	}
}

// pairings runs a test for each era of host and of server, over HTTP and over stdio on both sides.
func pairings(t *testing.T, test func(t *testing.T, r *receiver, site *harness.Site, host *peer.Host, serverEra, transport string)) {
	for _, hostEra := range harness.Eras {
		for _, serverEra := range harness.Eras {
			for i, transport := range []string{"http", "stdio"} {
				t.Run(hostEra+" to "+serverEra+" by "+transport, func(t *testing.T) {
					t.Parallel()
					r := newReceiver(t)
					site := harness.NewSite(t, harness.Map{"servers": harness.Map{"s": harness.Entry(t, transport, newServer(serverEra), nil)}})
					site.Env = r.env(protocols[i])
					host := &peer.Host{Revision: hostEra, Capabilities: `{"sampling":{},"elicitation":{}}`, Name: "editor"}
					host.Answer = func(context.Context, string, wire.JSON) (wire.JSON, error) {
						return `{"action":"accept","content":{}}`, nil
					}
					if transport == "stdio" {
						site.Stdio(host)
					} else {
						site.Serve().Connect("http", host)
					}
					test(t, r, site, host, serverEra, transport)
				})
			}
		}
	}
}

func TestAHostsTraceGoesThroughTwoSpansToTheServer(t *testing.T) {
	t.Parallel()
	pairings(t, func(t *testing.T, r *receiver, site *harness.Site, host *peer.Host, serverEra, transport string) {
		seen := call(t, host, "s__context", "{}", `{"traceparent":"`+hostParent+`","tracestate":"a=1","baggage":"b=2"}`)
		spans := r.awaitSpans(t, 2)
		served, sent := spans[0], spans[1]
		expect.Equal(t, "the server span", fmt.Sprint(served.Kind, " ", served.Name), "SPAN_KIND_SERVER tools/call s__context")
		expect.Equal(t, "its parent", served.trace+served.parent, hostTrace+hostSpan)
		expect.Equal(t, "the client span", fmt.Sprint(sent.Kind, " ", sent.Name), "SPAN_KIND_CLIENT tools/call context")
		expect.Equal(t, "its parent", sent.trace+sent.parent, hostTrace+served.id)
		for _, s := range spans {
			s.has(t, map[string]string{
				"mcp.method.name": "tools/call", "gen_ai.operation.name": "execute_tool", "patchbay.server": "s", "error.type": "",
				"network.transport": map[string]string{"http": "tcp", "stdio": "pipe"}[transport],
			})
		}
		served.has(t, map[string]string{
			"gen_ai.tool.name": "s__context", "mcp.protocol.version": host.Revision, "user.name": "local", "patchbay.client": "editor",
			"jsonrpc.request.id": map[string]string{wire.Modern: "1", wire.LatestLegacy: "2"}[host.Revision],
		})
		sent.has(t, map[string]string{"gen_ai.tool.name": "context", "mcp.protocol.version": serverEra})
		if id := served.attributes["mcp.session.id"]; (id == "") != (host.Revision == wire.Modern) || id != "" && id == host.Session() {
			t.Errorf("mcp.session.id is %q; a legacy host has one, which is not the id that it presents", id)
		}

		for name, want := range map[string]string{"traceparent": "00-" + hostTrace + "-" + sent.id + "-01", "tracestate": "a=1", "baggage": "b=2"} {
			expect.Equal(t, "the server's _meta."+name, seen.Get("meta", name).Text(), want)
			if transport == "http" {
				expect.Equal(t, "the server's header "+name, seen.Get(name).Text(), want)
			}
		}
		expect.Equal(t, "the trail's trace", fmt.Sprint(tracesInTrail(site)), "["+hostTrace+"]")
	})
}

func TestRoundsAndQuestionsShareOneTrace(t *testing.T) {
	t.Parallel()
	pairings(t, func(t *testing.T, r *receiver, site *harness.Site, host *peer.Host, serverEra, _ string) {
		expect.Equal(t, "the result", call(t, host, "s__ask", "{}", ""), "thanks")
		rounds := map[string]int{wire.LatestLegacy: 1, wire.Modern: 3}[serverEra]
		spans := r.awaitSpans(t, 2*rounds+2)
		var questions []string
		for i, s := range spans {
			expect.Equal(t, "the trace of "+s.Name, s.trace, spans[0].trace)
			under := func(parent span) bool { return parent.id == s.parent && parent.Kind == tracepb.Span_SPAN_KIND_SERVER }
			if i > 0 && !slices.ContainsFunc(spans, under) {
				t.Errorf("%s is under no server span", s.Name)
			}
			if !strings.HasPrefix(s.Name, wire.CallTool) {
				questions = append(questions, s.Name+s.attributes["error.type"])
			}
			if s.EndTimeUnixNano < s.StartTimeUnixNano {
				t.Errorf("%s ends before it starts", s.Name)
			}
		}
		expect.Equal(t, "the questions", fmt.Sprint(questions), "[elicitation/create sampling/createMessage]")
		expect.Equal(t, "the trail's traces", fmt.Sprint(tracesInTrail(site)), fmt.Sprint(slices.Repeat([]string{spans[0].trace}, 3)))
	})
}

func TestAQuestionCarriesItsSpanToTheHost(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	p := serve(t, harness.Map{"servers": harness.Map{"s": harness.Entry(t, "stdio", newServer(wire.LatestLegacy), nil)}}, r.env("grpc")...)
	asked := make(chan string, 1)
	host := p.Connect("ws", &peer.Host{Revision: wire.LatestLegacy, Capabilities: peer.Interactive,
		Answer: func(_ context.Context, _ string, params wire.JSON) (wire.JSON, error) {
			asked <- params.Get("_meta", "traceparent").Text()
			return "", wire.Errorf(-1, "the person said no")
		}})
	_, _ = host.Call(harness.Context(t), "s__ask", "{}") // it fails with its question
	question := r.awaitSpans(t, 3)[2]
	expect.Equal(t, "the question's traceparent", harness.Receive(t, "the question", asked), "00-"+question.trace+"-"+question.id+"-01")
	question.has(t, map[string]string{"mcp.method.name": wire.Elicit, "error.type": "-1", "network.protocol.name": "websocket"})
}

func TestMetaComesBeforeTheHeaders(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	p := serve(t, oneServer(t), r.env("http/protobuf")...)
	const otherTrace = "0af7651916cd43dd8448eb211c80319c"
	header := http.Header{"Traceparent": {"00-" + otherTrace + "-b7ad6b7169203331-01"}, "Tracestate": {"h=1"}, "Baggage": {"from=header"}}
	for i, era := range harness.Eras {
		host := p.Connect("http", &peer.Host{Revision: era, Header: header})
		seen := call(t, host, "s__context", "{}", `{"traceparent":"nonsense"}`)
		expect.Equal(t, "the trace", seen.Get("meta", "traceparent").Text()[3:35], otherTrace)
		expect.Equal(t, "the state and baggage", seen.Get("meta", "tracestate").Text()+" "+seen.Get("baggage").Text(), "h=1 from=header")

		seen = call(t, host, "s__context", "{}", `{"traceparent":"`+hostParent+`"}`)
		expect.Equal(t, "the trace and state", seen.Get("traceparent").Text()[3:35]+seen.Get("tracestate").Text(), hostTrace)
		if links := r.awaitSpans(t, 4*i+4)[4*i+2].Links; len(links) != 1 || hex.EncodeToString(links[0].TraceId) != otherTrace {
			t.Errorf("the server span's links are %v, want the header's context", links)
		}
	}
}

func TestWithoutAnExporterCallsStillHaveTraceIDs(t *testing.T) {
	t.Parallel()
	p := harness.NewSite(t, oneServer(t)).Serve("--log-level", "debug")
	host := p.Connect("http", &peer.Host{Revision: wire.Modern, Capabilities: peer.Interactive,
		Answer: func(context.Context, string, wire.JSON) (wire.JSON, error) { return `{"action":"decline"}`, nil }})
	seen := call(t, host, "s__context", "{}", `{"traceparent":"`+hostParent+`"}`)
	expect.Equal(t, "what the server got", seen.Get("meta", "traceparent").Text()+" "+seen.Get("traceparent").Text(), hostParent+" "+hostParent)
	seen = call(t, host, "s__context", "{}", "")
	expect.Equal(t, "what the server got of a trace without spans", seen.Get("meta", "traceparent").Text()+seen.Get("traceparent").Text(), "")
	call(t, host, "s__ask", "{}", "")
	_, _ = host.Call(harness.Context(t), "s__nothing", "{}") // it is unknown

	ids := tracesInTrail(p.Site)
	if len(ids) != 6 || ids[0] != hostTrace || len(slices.Compact(slices.Clone(ids))) != 4 {
		t.Fatalf("the trail's traces are %q, want the host's, then three others, one of them with two questions", ids)
	}
	for _, id := range ids {
		expect.Equal(t, "the length of "+id, len(id), 32)
		p.AwaitLog(`"trace_id":"` + id + `"`)
	}
}

func TestFailuresAreMarkedAndSecretsMasked(t *testing.T) {
	t.Parallel()
	const secret = "plum-orchard-1234"
	r := newReceiver(t)
	entry := harness.Entry(t, "http", newServer(wire.Modern), harness.Map{"headers": harness.Map{"X-Key": "${KEY}"}})
	p := serve(t, harness.Map{"servers": harness.Map{"s": entry}}, r.env("grpc", "KEY="+secret)...)
	host, ctx := p.Connect("http", &peer.Host{Revision: wire.Modern, Name: secret}), harness.Context(t)
	// These fail, as the spans will show.
	_, _ = host.Call(ctx, "s__fail", `{"code":-7,"text":"`+secret+`","note":"private words"}`)
	_, _ = host.Call(ctx, "s__fail", `{"note":"private words"}`)
	_, _ = host.Request(ctx, wire.ReadResource, `{"uri":"s+db://`+secret+`/\ud800"}`)
	_, _ = host.Call(ctx, secret+strings.Repeat("x", 100_000), "{}")

	spans := r.awaitSpans(t, 7)
	for _, s := range spans {
		expect.Equal(t, "the status of "+s.Name, s.Status.GetCode(), tracepb.Status_STATUS_CODE_ERROR)
		if text := s.String(); strings.Contains(text, secret) || strings.Contains(text, "private words") || len(text) > 4000 {
			t.Errorf("a span has a secret, an argument or too much: %.2000s", text)
		}
	}
	spans[0].has(t, map[string]string{"error.type": "-7", "rpc.response.status_code": "-7"})
	expect.Equal(t, "the description", spans[0].Status.Message, "cannot use [redacted]")
	spans[2].has(t, map[string]string{"error.type": "tool_error", "rpc.response.status_code": ""})
	spans[5].has(t, map[string]string{"mcp.resource.uri": "db://[redacted]/\uFFFD"})
	expect.Equal(t, "the names of spans for a URI and an unknown tool", spans[4].Name+" "+spans[6].Name, "resources/read tools/call")

	p.AwaitLog(`"cause":"cannot use [redacted]","trace_id":"` + spans[0].trace)
	expect.Equal(t, "the secret's place in the log", strings.Index(p.Log.String(), secret), -1)
}
