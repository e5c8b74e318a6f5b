package app

import (
	"slices"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/openapi"
	"github.com/patchbay-mcp/patchbay/proxy"
	"github.com/patchbay-mcp/patchbay/upstream"
)

// The functions here give each part its share of the config.

func (a *App) proxySettings(c *config.Config) proxy.Settings {
	l := c.Limits
	return proxy.Settings{
		Authenticate:   a.auth.Authenticate,
		Private:        c.Shared(),
		Loopback:       c.OnLoopback(),
		AllowedOrigins: c.AllowedOrigins,
		PublicURL:      c.PublicURL,
		Limits: proxy.Limits{
			MessageSize: l.MessageSize, Depth: l.Depth, BodyTimeout: l.BodyTimeout,
			Sessions: l.Sessions, SessionsPerUser: l.SessionsPerUser, SessionIdle: l.SessionIdle,
			CallsPerUser: l.CallsPerUser, Subscriptions: l.Subscriptions,
			ParkedCalls: l.ParkedCalls, ParkedTime: l.ParkedTime, Rounds: l.Rounds,
		},
	}
}

func auditSettings(c *config.Config, secrets []string) audit.Settings {
	a := c.Audit
	return audit.Settings{
		Secrets: secrets, Arguments: a.Arguments, Results: a.Results, Answers: a.Answers, ValueSize: a.ValueSize,
		Sync: a.Sync, SegmentSize: a.SegmentSize, Retention: a.Retention, Sinks: slices.Concat(a.Sinks, c.PluginSinks()),
	}
}

// upstreamConfig holds all that a connection depends on, so a change elsewhere in an entry restarts nothing.
func upstreamConfig(s config.Server) upstream.Config {
	return upstream.Config{
		Name: s.Name, Command: s.Command, Args: s.Args, Env: s.Env, Cwd: s.Cwd,
		URL: s.URL, Headers: s.Headers, CA: s.CA, Transport: s.Type, Protocol: s.Protocol,
		Isolation: s.Isolation, MaxProcesses: s.MaxProcesses, IdleTimeout: s.IdleTimeout, Timeout: s.Timeout,
		HostRoots: s.Roots.Host, Folders: s.Roots.Folders,
	}
}

func apiConfig(s config.Server) openapi.Config {
	return openapi.Config{
		Name: s.Name, DocumentFile: s.OpenAPI.File, DocumentURL: s.OpenAPI.URL, BaseURL: s.URL,
		Headers: s.Headers, SharedHeaders: s.SharedHeaders(), CA: s.CA, Timeout: s.Timeout,
	}
}

func upstreamLimits(c *config.Config) upstream.Limits {
	l := c.Limits
	return upstream.Limits{
		MessageSize: l.MessageSize, Depth: l.Depth, Calls: l.CallsPerServer, Connections: l.Sessions,
		ListPages: l.ListPages, ListItems: l.ListItems, Rounds: l.Rounds,
	}
}
