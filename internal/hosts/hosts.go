// Package hosts owns what Patchbay knows of MCP hosts: where their files are,
// making one config of the servers in them, and adding Patchbay's entry to them.
package hosts

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
)

// Host is one program's way with its MCP settings.
type Host struct {
	// ID is what users type.
	ID, Name string
	// projectFiles are relative to a project, with slashes. Entries go in the first.
	projectFiles []string
	// section is the key of the server map.
	section string
	// urlKey is empty for a host whose file takes only commands.
	urlKey              string
	httpType, stdioType string
	// verbatim is set if the host fills in no ${…}.
	verbatim bool
	// keyVariable is how a header names PATCHBAY_KEY, if it can.
	keyVariable string
	// timeout gives a bare number its unit.
	timeout func(float64) time.Duration
}

const keyName = "PATCHBAY_KEY"

// All are the hosts, in the order in which their files are read.
var All = []Host{
	{ID: "claude-desktop", Name: "Claude Desktop", section: "mcpServers", verbatim: true},
	{
		ID: "claude-code", Name: "Claude Code", projectFiles: []string{".mcp.json"}, section: "mcpServers",
		urlKey: "url", httpType: "http", stdioType: "stdio", keyVariable: "${" + keyName + "}", timeout: milliseconds,
	},
	{
		ID: "cursor", Name: "Cursor", projectFiles: []string{".cursor/mcp.json"}, section: "mcpServers",
		urlKey: "url", keyVariable: "${env:" + keyName + "}",
	},
	{
		ID: "vscode", Name: "VS Code", projectFiles: []string{".vscode/mcp.json", ".vscode/settings.json"}, section: "servers",
		urlKey: "url", httpType: "http", stdioType: "stdio", keyVariable: "${env:" + keyName + "}",
	},
	{ID: "windsurf", Name: "Windsurf", section: "mcpServers", urlKey: "serverUrl", keyVariable: "${env:" + keyName + "}"},
	{
		ID: "gemini", Name: "Gemini CLI", projectFiles: []string{".gemini/settings.json"}, section: "mcpServers",
		urlKey: "httpUrl", keyVariable: "${" + keyName + "}", timeout: milliseconds,
	},
	{ID: "codex", Name: "Codex", projectFiles: []string{".codex/config.toml"}, section: "mcp_servers", urlKey: "url", verbatim: true},
	{
		ID: "zed", Name: "Zed", projectFiles: []string{".zed/settings.json"}, section: "context_servers",
		urlKey: "url", verbatim: true, timeout: zedTimeout,
	},
	{ID: "cline", Name: "Cline", section: "mcpServers", urlKey: "url", httpType: "streamableHttp", timeout: seconds},
}

func milliseconds(n float64) time.Duration { return time.Duration(n * float64(time.Millisecond)) }

func seconds(n float64) time.Duration { return milliseconds(n * 1000) }

// zedTimeout allows for older versions, which counted milliseconds.
func zedTimeout(n float64) time.Duration {
	if n > 3600 {
		return milliseconds(n)
	}
	return seconds(n)
}

// IDs lists what users may type.
func IDs() (ids []string) {
	for _, h := range All {
		ids = append(ids, h.ID)
	}
	return ids
}

// Named finds a host by its ID or its name, however that is spaced.
func Named(word string) (Host, error) {
	fold := func(s string) string {
		return strings.ToLower(strings.NewReplacer(" ", "", "-", "", "_", "").Replace(s))
	}
	var likely []string
	for _, h := range All {
		if fold(word) == fold(h.ID) || fold(word) == fold(h.Name) {
			return h, nil
		}
		if len(word) > 2 && strings.Contains(fold(h.ID), fold(word)) {
			likely = append(likely, h.ID)
		}
	}
	if near := config.Nearest(word, IDs()); near != "" && !slices.Contains(likely, near) {
		likely = append(likely, near)
	}
	hint := ""
	if likely != nil {
		hint = " did you mean " + strings.Join(likely, " or ") + "?"
	}
	return Host{}, fmt.Errorf("unknown host %q;%s\nThe hosts are %s", word, hint, strings.Join(IDs(), ", "))
}

// TakesURL reports whether the host's file can name an HTTP endpoint.
func (h Host) TakesURL() bool { return h.urlKey != "" }

func (h Host) usesTOML() bool { return h.ID == "codex" }
