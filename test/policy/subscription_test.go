package policy

import (
	"context"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestADeniedResourceCannotBeSubscribedTo(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, object{
		"auth": staff, "servers": object{"crm": harness.Entry(t, "http", shop(legacy), nil)},
		"policy": object{"rules": []object{rule("secrets", `uri == "doc://secret"`, "deny")}},
	})
	ana := join(t, proxy, legacy, "ana", "")
	expect.Says(t, ana.request(wire.Subscribe, `{"uri":"crm+doc://open"}`), "ok ")
	expect.Says(t, ana.request(wire.Subscribe, `{"uri":"crm+doc://secret"}`), `rule "secrets" denies`)

	ctx, stop := context.WithCancel(harness.Context(t))
	var granted wire.JSON
	bob := proxy.Connect("http", &peer.Host{Revision: modern, Key: keyOf("bob"), Notice: func(_ string, params wire.JSON) {
		granted = params.Get("notifications", "resourceSubscriptions")
		stop()
	}})
	_, _ = bob.Round(ctx, wire.Listen, `{"notifications":{"resourceSubscriptions":["crm+doc://open","crm+doc://secret"]}}`) // it ends by stop
	expect.Equal(t, "acknowledged", granted, `["crm+doc://open"]`)
	expect.Says(t, digest(proxy.Trail()), "ana resources/subscribe crm doc://secret denied secrets:deny\n", "bob resources/subscribe crm doc://secret denied secrets:deny\n")
}
