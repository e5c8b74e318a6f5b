package app

import (
	"net/http"

	"github.com/patchbay-mcp/patchbay/internal/auth"
	"github.com/patchbay-mcp/patchbay/internal/llm"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/proxy"
)

// Toolbox gives the tools to whoever runs the binary, whatever identity the guest names.
func (a *App) Toolbox(guest proxy.Guest) (wire.Toolbox, error) {
	guest.Identity = auth.Operator
	return a.proxy.Toolbox(guest)
}

func (a *App) serveModelAPI(w http.ResponseWriter, r *http.Request) {
	a.proxy.ServeGuest(w, r, "model-api", func(tools wire.Toolbox) {
		limits := a.current.Load().config.Limits
		llm.Serve(w, r, tools, llm.Limits{MessageSize: limits.MessageSize, Depth: limits.Depth, Calls: limits.CallsPerUser})
	})
}
