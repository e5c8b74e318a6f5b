package app

import "github.com/patchbay-mcp/patchbay/internal/console"

func (a *App) consoleRecords() console.Records { return console.Records{} }
