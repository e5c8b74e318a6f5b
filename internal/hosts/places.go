package hosts

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Machine is what decides where hosts keep their files.
type Machine struct {
	// OS is a value of runtime.GOOS.
	OS               string
	Home, WorkingDir string
	Getenv           func(string) string
}

// ThisMachine is the one that the program runs on.
func ThisMachine() (Machine, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Machine{}, fmt.Errorf("there is no home folder to find hosts' files in: %w; set it", err)
	}
	workingDir, err := os.Getwd()
	return Machine{runtime.GOOS, home, workingDir, os.Getenv}, err
}

// folder is the one that a variable names, or else a path in the home folder.
func (m Machine) folder(variable, underHome string) string {
	if folder := m.Getenv(variable); filepath.IsAbs(folder) {
		return folder
	}
	return filepath.Join(m.Home, underHome)
}

// settings is the folder in which applications keep theirs.
func (m Machine) settings() string {
	switch m.OS {
	case "windows":
		return m.folder("APPDATA", "AppData/Roaming")
	case "darwin":
		return filepath.Join(m.Home, "Library/Application Support")
	}
	return m.folder("XDG_CONFIG_HOME", ".config")
}

// SecretsFolder lies outside every project, where neither git nor a server that is given the project reads it.
func (m Machine) SecretsFolder() string { return filepath.Join(m.settings(), "patchbay", "secrets") }

// Short writes a path in the home folder with a ~.
func (m Machine) Short(path string) string {
	if relative, err := filepath.Rel(m.Home, path); err == nil && filepath.IsLocal(relative) {
		return filepath.Join("~", relative)
	}
	return path
}

// userFiles lists the places of a host's user-wide file, best first, and those of other editions and profiles.
func (m Machine) userFiles(h Host) (main, others []string) {
	join := filepath.Join
	switch h.ID {
	case "claude-desktop":
		const file = "Claude/claude_desktop_config.json"
		if m.OS == "windows" { // A packaged app has an APPDATA of its own.
			main = matches(m.folder("LOCALAPPDATA", "AppData/Local"), "Packages/Claude_*/LocalCache/Roaming/"+file)
		}
		main = append(main, join(m.settings(), file))
	case "claude-code":
		main = []string{join(m.folder("CLAUDE_CONFIG_DIR", ""), ".claude.json")}
	case "cursor":
		main = []string{join(m.Home, ".cursor/mcp.json")}
	case "vscode":
		main = []string{join(m.settings(), "Code/User/mcp.json")}
		for _, file := range []string{"mcp.json", "settings.json", "profiles/*/mcp.json"} {
			others = append(others, matches(m.settings(), "Code/User/"+file)...)
			others = append(others, matches(m.settings(), "Code - Insiders/User/"+file)...)
		}
	case "windsurf":
		main = []string{join(m.Home, ".codeium/windsurf/mcp_config.json")}
	case "gemini":
		main = []string{join(m.folder("GEMINI_CLI_HOME", ""), ".gemini/settings.json")}
	case "codex":
		main = []string{join(m.folder("CODEX_HOME", ".codex"), "config.toml")}
	case "zed":
		main = []string{map[string]string{"windows": join(m.settings(), "Zed/settings.json"), "darwin": join(m.Home, ".config/zed/settings.json")}[m.OS]}
		if main[0] == "" {
			main[0] = join(m.settings(), "zed/settings.json")
		}
	case "cline":
		const file = "settings/cline_mcp_settings.json"
		data := m.Getenv("CLINE_DATA_DIR")
		if !filepath.IsAbs(data) {
			data = join(m.folder("CLINE_DIR", ".cline"), "data")
		}
		main = append([]string{join(data, file)}, matches(m.settings(), "*/User/globalStorage/saoudrizwan.claude-dev/"+file)...)
		if named := m.Getenv("CLINE_MCP_SETTINGS_PATH"); filepath.IsAbs(named) {
			main, others = []string{named}, main[1:]
		}
	}
	return main, others
}

func matches(folder, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(folder), pattern) // It fails only on a malformed pattern.
	for i, path := range paths {
		paths[i] = filepath.Join(folder, path)
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil || os.IsPermission(err)
}

// File is a host's file. Its Host is the zero value if the path does not tell.
type File struct {
	Host     Host
	Path     string
	UserWide bool
}

// Files lists the hosts' files that exist: the user's, then those of the project in the working folder.
func (m Machine) Files() (files []File) {
	add := func(file File) {
		if exists(file.Path) && !slices.ContainsFunc(files, func(f File) bool { return f.Path == file.Path }) {
			files = append(files, file)
		}
	}
	for _, h := range All {
		main, others := m.userFiles(h)
		for _, path := range append(main, others...) {
			add(File{h, path, true})
		}
	}
	for _, h := range All {
		for _, path := range h.projectFiles {
			add(File{h, filepath.Join(m.WorkingDir, path), false})
		}
	}
	return files
}

// Identify tells the host of a file by its absolute path, or by the end of it.
func (m Machine) Identify(path string) File {
	for _, file := range m.Files() {
		if file.Path == path {
			return file
		}
	}
	ends := map[string][]string{
		"claude-desktop": {"claude_desktop_config.json"}, "claude-code": {".claude.json"}, "windsurf": {"mcp_config.json"},
		"zed": {"zed/settings.json"}, "cline": {"cline_mcp_settings.json"},
	}
	for _, h := range All {
		for _, end := range append(ends[h.ID], h.projectFiles...) {
			if strings.HasSuffix(strings.ToLower(filepath.ToSlash(path)), "/"+end) {
				return File{Host: h, Path: path}
			}
		}
	}
	return File{Path: path}
}

// Target is the file that gets Patchbay's entry. It need not exist.
func (m Machine) Target(h Host, project bool) (string, error) {
	if project && h.projectFiles == nil {
		return "", fmt.Errorf("%s has no file for a project; leave out --project", h.Name)
	} else if project {
		return filepath.Join(m.WorkingDir, h.projectFiles[0]), nil
	}
	main, _ := m.userFiles(h)
	return main[max(0, slices.IndexFunc(main, exists))], nil
}
