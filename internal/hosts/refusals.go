package hosts

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
)

// refusals tells which of a file's servers the user has switched off in another of the host's files.
func (m Machine) refusals(file File) func(name string) bool {
	var switches map[string]struct{ Enabled *bool }
	if file.Host.ID == "gemini" {
		readSettings(filepath.Join(m.folder("GEMINI_CLI_HOME", ""), ".gemini/mcp-server-enablement.json"), &switches)
	}
	var refused []string
	if filepath.Base(file.Path) == ".mcp.json" {
		refused = m.refusedInClaudeCode(filepath.Dir(file.Path))
	}
	return func(name string) bool {
		enabled := switches[strings.ToLower(strings.TrimSpace(name))].Enabled
		return enabled != nil && !*enabled || slices.Contains(refused, name)
	}
}

// claudeSettings is what Claude Code's files say of a project's .mcp.json.
type claudeSettings struct {
	Refused  []string                  `json:"disabledMcpjsonServers"`
	Projects map[string]claudeSettings `json:"projects"`
}

func (m Machine) refusedInClaudeCode(project string) (names []string) {
	for _, path := range []string{
		filepath.Join(m.folder("CLAUDE_CONFIG_DIR", ""), ".claude.json"), filepath.Join(m.folder("CLAUDE_CONFIG_DIR", ".claude"), "settings.json"),
		filepath.Join(project, ".claude/settings.json"), filepath.Join(project, ".claude/settings.local.json"),
	} {
		var settings claudeSettings
		readSettings(path, &settings)
		names = append(names, settings.Refused...)
		for folder, own := range settings.Projects {
			if filepath.Clean(folder) == project {
				names = append(names, own.Refused...)
			}
		}
	}
	return names
}

// readSettings takes a file that is missing or broken for an empty one.
func readSettings[T any](path string, settings *T) {
	text, _ := readFile(path)
	_ = json.Unmarshal(bytes.TrimPrefix(text, []byte(byteOrderMark)), settings)
}
