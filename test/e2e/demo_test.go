package e2e

import (
	"context"
	"encoding/json"
	"io"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func TestTheDemoDoesTheMainJobWithNoConfigAndNoOtherProgram(t *testing.T) {
	t.Parallel()
	for _, era := range harness.Eras {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			site := harness.NewSite(t, nil)
			site.Env = []string{"PATH=" + site.Dir}
			proxy := site.Serve("--demo")
			awaitRow(t, proxy, "inventory", "up", "stdio", wire.LatestLegacy, "3", "0", "0")
			awaitRow(t, proxy, "notes", "up", "stdio", wire.Modern, "2", "1", "3")

			var asked harness.Output
			session, ctx := connectSDK(t, proxy, demoClient(&asked), "http", era), harness.Context(t)
			listed(t, "tools", gather(t, session.Tools(ctx, nil), func(v *mcp.Tool) string { return v.Name }),
				"inventory__list_items", "inventory__look_up", "inventory__reserve", "notes__add_note", "notes__summarize")
			use := func(tool, arguments string) string {
				return callSDK(t, session, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
			}

			expect.Equal(t, "the reservation", use("inventory__reserve", `{"sku":"SKU-1002","quantity":3}`), "Reserved 3 of SKU-1002. Still available: 5.")
			expect.Equal(t, "the question", asked.String(), "[inventory] Reserve 3 of SKU-1002 (Patch panel, 48 ports)?")
			expect.Equal(t, "the stock", wire.JSON(use("inventory__look_up", `{"sku":"SKU-1002"}`)).Get("available"), "5")

			use("notes__add_note", `{"name":"racks","text":"Move on Friday."}`)
			note, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "notes+notes://note/racks"})
			expect.Must(t, err)
			expect.Mentions(t, "the note", note.Contents[0].Text, "Move on Friday.")
			expect.Mentions(t, "the summary", use("notes__summarize", `{}`), "In short: ", "Move on Friday.")
			completed, err := session.Complete(ctx, &mcp.CompleteParams{
				Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "notes__review_note"}, Argument: mcp.CompleteParamsArgument{Name: "name", Value: "ra"},
			})
			expect.Must(t, err)
			listed(t, "the completions", completed.Completion.Values, "racks")
			_, err = session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "notes__review_note", Arguments: map[string]string{"name": "racks"}})
			expect.Must(t, err)

			listed(t, "the trail", trail(site, "method", "server", "outcome"),
				"tools/call inventory ok", "elicitation/create inventory ok", "tools/call inventory ok", "tools/call notes ok", "resources/read notes ok",
				"tools/call notes ok", "sampling/createMessage notes ok", "completion/complete notes ok", "prompts/get notes ok")
		})
	}
}

// demoClient confirms whatever it is asked, and its model repeats what it is shown.
//
//nolint:staticcheck // Sampling is deprecated in 2026-07-28 but still part of it.
func demoClient(asked io.Writer) *mcp.Client {
	return mcp.NewClient(&mcp.Implementation{Name: "demo-host", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			_, err := io.WriteString(asked, req.Params.Message)
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"confirm": true}}, err
		},
		CreateMessageHandler: func(_ context.Context, req *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			text := "In short: " + textOf(req.Params.Messages[0].Content)
			return &mcp.CreateMessageResult{Model: "none", Role: "assistant", Content: &mcp.TextContent{Text: text}}, nil
		},
	})
}
