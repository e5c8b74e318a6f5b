package app

import "github.com/patchbay-mcp/patchbay/internal/console"

func (a *App) consoleServers() console.Servers { return console.Servers{} }
