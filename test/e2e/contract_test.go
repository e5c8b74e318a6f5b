//nolint:staticcheck // Sampling and roots are deprecated in 2026-07-28 but still part of it.
package e2e

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// contractHost is the SDK's client. Its answers carry its name, so a question that reaches another host shows.
type contractHost struct {
	*mcp.ClientSession
	name     string
	progress chan *mcp.ProgressNotificationParams
}

func (h *contractHost) client() *mcp.Client {
	client := mcp.NewClient(&mcp.Implementation{Name: h.name, Version: "1"}, &mcp.ClientOptions{
		CreateMessageHandler: func(_ context.Context, req *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			text := h.name + " read " + textOf(req.Params.Messages[0].Content)
			return &mcp.CreateMessageResult{Model: "none", Role: "assistant", Content: &mcp.TextContent{Text: text}}, nil
		},
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"heard": h.name + " saw " + req.Params.Message}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) { h.progress <- req.Params },
	})
	client.AddRoots(&mcp.Root{URI: "file:///" + h.name})
	return client
}

// contract is what holds between a host and a server, whatever their transports.
var contract = []struct {
	name string
	// asks marks a question, which needs a bridge between eras; those have their own suite.
	asks  bool
	check func(*testing.T, *contractHost, *contractServer)
}{
	{"call", false, checkCall},
	{"prompt", false, checkPrompt},
	{"resource", false, checkRead("memo://readme")},
	{"template", false, checkRead("memo://pages/7")},
	{"completion", false, checkCompletion},
	{"progress", false, checkProgress},
	{"cancellation", false, checkCancellation},
	{"sampling", true, checkQuestion("sample", "SERVER: HOST read Why?")},
	{"elicitation", true, checkQuestion("elicit", "SERVER: HOST saw [SERVER] Who?")},
	{"roots", true, checkQuestion("roots", "SERVER: file:///HOST")},
}

func TestTheContractHoldsOverEveryTransportInBothEras(t *testing.T) {
	t.Parallel()
	var servers []*contractServer
	entries := harness.Map{}
	for _, transport := range peer.Transports {
		for _, era := range harness.Eras {
			if transport == "sse" && era == wire.Modern {
				continue // the SDK serves no such thing
			}
			s := &contractServer{name: transport + "-" + era[:4], transport: transport, revision: era}
			servers, entries[s.name] = append(servers, s), serveSDK(t, s.build(), transport, era)
		}
	}
	proxy := harness.Serve(t, harness.Map{"servers": entries})
	for _, s := range servers {
		awaitRow(t, proxy, s.name, "up", s.transport, s.revision, "6", "1", "1")
	}

	for _, transport := range peer.Transports {
		for _, era := range harness.Eras {
			host := &contractHost{name: "host-" + transport + "-" + era[:4], progress: make(chan *mcp.ProgressNotificationParams, 64)}
			t.Run(host.name, func(t *testing.T) {
				t.Parallel()
				host.ClientSession = connectSDK(t, proxy, host.client(), transport, era, "-c", proxy.Config)
				t.Run("lists", func(t *testing.T) { checkLists(t, host, servers) })
				for _, s := range servers {
					for _, clause := range contract {
						if !clause.asks || s.revision == era {
							t.Run(s.name+"/"+clause.name, func(t *testing.T) { clause.check(t, host, s) })
						}
					}
				}
			})
		}
	}
}

func gather[T any](t *testing.T, items iter.Seq2[T, error], key func(T) string) (keys []string) {
	t.Helper()
	for item, err := range items {
		expect.Must(t, err)
		keys = append(keys, key(item))
	}
	return keys
}

func checkLists(t *testing.T, h *contractHost, servers []*contractServer) {
	each := func(suffixes ...string) (names []string) {
		for _, s := range servers {
			for _, suffix := range suffixes {
				names = append(names, s.name+suffix)
			}
		}
		return slices.Sorted(slices.Values(names))
	}
	var tools []string
	for _, name := range contractTools {
		tools = append(tools, "__"+name)
	}
	ctx := harness.Context(t)
	listed(t, "tools", gather(t, h.Tools(ctx, nil), func(v *mcp.Tool) string { return v.Name }), each(tools...)...)
	listed(t, "prompts", gather(t, h.Prompts(ctx, nil), func(v *mcp.Prompt) string { return v.Name }), each("__greet")...)
	listed(t, "resources", gather(t, h.Resources(ctx, nil), func(v *mcp.Resource) string { return v.URI }), each("+memo://readme")...)
	templates := gather(t, h.ResourceTemplates(ctx, nil), func(v *mcp.ResourceTemplate) string { return v.URITemplate })
	listed(t, "templates", templates, each("+memo://pages/{number}")...)
}

func checkCall(t *testing.T, h *contractHost, s *contractServer) {
	text := "naïve\n\"🔌\" <&> " + h.name
	result, err := h.CallTool(harness.Context(t), &mcp.CallToolParams{Name: s.name + "__echo", Arguments: words{text}})
	expect.Must(t, err)
	expect.Equal(t, "the text", textOf(result.Content[0]), s.name+": "+text)
	expect.Equal(t, "the structured content", fmt.Sprint(result.StructuredContent), "map[text:"+text+"]")
}

func checkPrompt(t *testing.T, h *contractHost, s *contractServer) {
	result, err := h.GetPrompt(harness.Context(t), &mcp.GetPromptParams{Name: s.name + "__greet", Arguments: map[string]string{"who": h.name}})
	expect.Must(t, err)
	expect.Equal(t, "the message", textOf(result.Messages[0].Content), s.name+": hello "+h.name)
}

func checkRead(uri string) func(*testing.T, *contractHost, *contractServer) {
	return func(t *testing.T, h *contractHost, s *contractServer) {
		result, err := h.ReadResource(harness.Context(t), &mcp.ReadResourceParams{URI: s.name + "+" + uri})
		expect.Must(t, err)
		expect.Equal(t, "the URI", result.Contents[0].URI, s.name+"+"+uri)
		expect.Equal(t, "the text", result.Contents[0].Text, s.name+": "+uri)
	}
}

func checkCompletion(t *testing.T, h *contractHost, s *contractServer) {
	for own, ref := range map[string]*mcp.CompleteReference{
		"greet":                 {Type: "ref/prompt", Name: s.name + "__greet"},
		"memo://pages/{number}": {Type: "ref/resource", URI: s.name + "+memo://pages/{number}"},
	} {
		result, err := h.Complete(harness.Context(t), &mcp.CompleteParams{Ref: ref, Argument: mcp.CompleteParamsArgument{Name: "who", Value: "an"}})
		expect.Must(t, err)
		listed(t, "the values", result.Completion.Values, s.name, own, "an")
	}
}

func checkProgress(t *testing.T, h *contractHost, s *contractServer) {
	// Every host uses the same token at once.
	params := &mcp.CallToolParams{Name: s.name + "__progress", Meta: mcp.Meta{"progressToken": "mine"}}
	expect.Equal(t, "the result", callSDK(t, h.ClientSession, params), s.name+": done")
	for step := 1; step <= 3; step++ {
		n := harness.Receive(t, "progress", h.progress)
		expect.Equal(t, "the notice", fmt.Sprintf("%v %v/%v %s", n.ProgressToken, n.Progress, n.Total, n.Message), fmt.Sprintf("mine %d/3 %s", step, s.name))
	}
}

func checkCancellation(t *testing.T, h *contractHost, s *contractServer) {
	events, ended := make(chan string, 2), make(chan error, 1)
	s.waits.Store(h.name, events)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_, err := h.CallTool(ctx, &mcp.CallToolParams{Name: s.name + "__wait", Arguments: words{h.name}})
		ended <- err
	}()
	expect.Equal(t, "the tool", harness.Receive(t, "the tool to start", events), "started")
	cancel()
	expect.Equal(t, "the tool", harness.Receive(t, "the tool to be cancelled", events), "cancelled")
	if harness.Receive(t, "the call to end", ended) == nil {
		t.Error("the cancelled call got a result")
	}
	checkCall(t, h, s)
}

func checkQuestion(tool, want string) func(*testing.T, *contractHost, *contractServer) {
	return func(t *testing.T, h *contractHost, s *contractServer) {
		got := callSDK(t, h.ClientSession, &mcp.CallToolParams{Name: s.name + "__" + tool})
		expect.Equal(t, "the result", got, strings.NewReplacer("HOST", h.name, "SERVER", s.name).Replace(want))
	}
}
