// Package models drives the model-API routes of the built binary, as an application would.
package models

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestMain(m *testing.M) { harness.Main(m) }

// call is a model's request for a tool. Its id is its place in the turn.
type call struct {
	name      string
	arguments wire.JSON
}

// api is how an application reads and writes one provider's forms.
type api struct {
	format string
	// The paths lead from a list to its tools, from a reply to its results, and within a tool or a result.
	tools, results, name, schema, id, output []string
	// turn holds %s for the calls, and call holds an id, a name and arguments.
	turn, call      string
	argumentsAsText bool
}

var apis = []api{
	{
		format: "openai-chat", name: path("function.name"), schema: path("function.parameters"), id: path("tool_call_id"), output: path("content"), argumentsAsText: true,
		turn: `{"role":"assistant","content":null,"tool_calls":[%s]}`, call: `{"id":"%d","type":"function","function":{"name":%s,"arguments":%s}}`,
	},
	{
		format: "openai-responses", name: path("name"), schema: path("parameters"), id: path("call_id"), output: path("output"), argumentsAsText: true,
		turn: `[%s]`, call: `{"type":"function_call","call_id":"%d","name":%s,"arguments":%s}`,
	},
	{
		format: "anthropic", results: path("content"), name: path("name"), schema: path("input_schema"), id: path("tool_use_id"), output: path("content.text"),
		turn: `{"role":"assistant","content":[%s]}`, call: `{"type":"tool_use","id":"%d","name":%s,"input":%s}`,
	},
	{
		format: "gemini", tools: path("functionDeclarations"), results: path("parts"), name: path("name"), schema: path("parametersJsonSchema"),
		id: path("functionResponse.id"), output: path("functionResponse.response"),
		turn: `{"role":"model","parts":[%s]}`, call: `{"functionCall":{"id":"%d","name":%s,"args":%s}}`,
	},
}

var chat, anthropic = apis[0], apis[2]

func path(dotted string) []string { return strings.Split(dotted, ".") }

// follow is Get, and goes into the first element of an array.
func follow(value wire.JSON, path []string) wire.JSON {
	for _, name := range path {
		if elements := value.Elements(); elements != nil {
			value = elements[0]
		}
		value = value.Get(name)
	}
	return value
}

// list returns the tools' schemas, by name and in order.
func (a api) list(t *testing.T, proxy *harness.Proxy, query string) (tools wire.Object) {
	t.Helper()
	for _, tool := range follow(send(t, "GET", proxy.URL+"/v1/tools?format="+a.format+query, "").ok(t), a.tools).Elements() {
		tools = append(tools, wire.Field(follow(tool, a.name).Text(), follow(tool, a.schema)))
	}
	return tools
}

func (a api) turnOf(calls ...call) string {
	var written []string
	for i, c := range calls {
		if a.argumentsAsText {
			c.arguments = wire.Quote(string(c.arguments))
		}
		written = append(written, fmt.Sprintf(a.call, i, wire.Quote(c.name), c.arguments))
	}
	return fmt.Sprintf(a.turn, strings.Join(written, ","))
}

// run returns what the model would read of each call, and checks that the results are in order.
func (a api) run(t *testing.T, proxy *harness.Proxy, query string, calls ...call) (outputs []string) {
	t.Helper()
	reply := send(t, "POST", proxy.URL+"/v1/tools/call?format="+a.format+query, a.turnOf(calls...)).ok(t)
	for i, result := range follow(reply, a.results).Elements() {
		expect.Equal(t, "the id", follow(result, a.id).Text(), fmt.Sprint(i))
		output := follow(result, a.output)
		if output.IsObject() {
			output = output.Object()[0].Value
		}
		if output.IsString() {
			output = wire.JSON(output.Text())
		}
		outputs = append(outputs, string(output))
	}
	if len(outputs) != len(calls) {
		t.Fatalf("%s: %d calls were answered with %s", a.format, len(calls), reply)
	}
	return outputs
}

type response struct {
	status int
	header http.Header
	body   wire.JSON
}

// send takes headers as pairs of name and value.
func send(t *testing.T, method, address, body string, headers ...string) response {
	t.Helper()
	request, err := http.NewRequestWithContext(harness.Context(t), method, address, strings.NewReader(body))
	expect.Must(t, err)
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	answer, err := http.DefaultClient.Do(request)
	expect.Must(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	expect.Must(t, err)
	return response{answer.StatusCode, answer.Header, wire.JSON(text)}
}

func (r response) ok(t *testing.T) wire.JSON {
	t.Helper()
	if r.status != http.StatusOK {
		t.Fatalf("status %d: %s", r.status, r.body)
	}
	return r.body
}

// serve runs a proxy with one server that has no namespace.
func serve(t *testing.T, tools map[string]peer.Tool, config harness.Map) (*harness.Proxy, *peer.Server) {
	server := &peer.Server{Revision: wire.LatestLegacy, Tools: tools}
	config["servers"] = harness.Map{"s": harness.Entry(t, "http", server, harness.Map{"namespace": ""})}
	return harness.Serve(t, config), server
}

func echoing(input wire.JSON) peer.Tool {
	return peer.Tool{Members: `{"inputSchema":` + input + `}`, Run: peer.Echo.Run}
}

func giving(result wire.JSON) peer.Tool {
	return peer.Tool{Run: func(*peer.Request) (wire.JSON, error) { return result, nil }}
}
