package app

import (
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/console"
)

func (a *App) newConsole() *console.Console {
	return console.New(console.Options{
		Version: a.version, Config: func() *config.Config { return a.current.Load().config }, Log: a.log.Logger,
		Key: a.key, Origin: a.origin, Auth: a.auth, Refused: a.refused,
		Servers: a.consoleServers(), Records: a.consoleRecords(),
	})
}

// ConsolePath is where the console is. Without auth it holds the token that lets someone in.
func (a *App) ConsolePath() string {
	if a.current.Load().config.Auth.On() {
		return "/ui/"
	}
	return "/ui/?token=" + a.console().Token()
}
