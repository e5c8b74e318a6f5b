package hosts

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/config"
)

var program = regexp.MustCompile(`(?i)\.(?:exe|cmd)$`)

// identity is equal for two entries that start or reach the same server with the same credentials.
func identity(f config.Found, workingDir string) string {
	settings := map[string]string{}
	for name, value := range f.Env {
		settings[name] = filled(value)
	}
	for name, value := range f.Headers {
		settings[strings.ToLower(name)] = filled(value)
	}
	if f.URL != "" {
		address := filled(f.URL)
		if u, err := url.Parse(address); err == nil {
			u.Host, u.Path = strings.ToLower(u.Host), strings.TrimSuffix(u.Path, "/")
			address = u.String()
		}
		return fmt.Sprintf("%q %q %q", address, settings, f.OAuth.ClientID)
	}
	words := append([]string{f.Command}, f.Args...)
	for i := range words {
		words[i] = strings.TrimSuffix(filled(words[i]), "@latest")
	}
	if len(words) > 2 && strings.EqualFold(program.ReplaceAllString(words[0], ""), "cmd") && strings.EqualFold(words[1], "/c") {
		words = words[2:]
	}
	words[0] = program.ReplaceAllString(words[0], "")
	// These run the same package wherever they are installed.
	if name := filepath.Base(words[0]); name == "npx" || name == "uvx" {
		if words[0] = name; len(words) > 1 && (words[1] == "-y" || words[1] == "--yes") {
			words = slices.Delete(words, 1, 2)
		}
	}
	folder := f.Cwd
	if start := cmp.Or(f.Folder, workingDir); folder == "" && needsFolder(f, start) {
		folder = start
	}
	return fmt.Sprintf("%q %q %q %q", words, settings, f.EnvFile, folder)
}

// filled gives a value as it would be now, as far as the environment tells.
func filled(value string) string {
	return reference.ReplaceAllStringFunc(value, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		return cmp.Or(os.Getenv(parts[1]), parts[2], match)
	})
}

// needsFolder reports whether a command seems to depend on where it starts.
func needsFolder(f config.Found, folder string) bool {
	if len(f.Args) > 0 && f.Command != "docker" && slices.Contains([]string{"run", "start", "exec", "-m"}, f.Args[0]) {
		return true
	}
	return slices.ContainsFunc(append([]string{f.Command}, f.Args...), func(word string) bool {
		word = filled(word)
		return strings.HasPrefix(word, ".") || filepath.IsLocal(word) && exists(filepath.Join(folder, word))
	})
}

// absorb takes in another entry for the same server.
func (s *Server) absorb(other *Server) {
	s.Sources = append(s.Sources, other.Sources...)
	s.Notes = append(s.Notes, other.Notes...)
	s.skipped = append(s.skipped, other.skipped...)
	a, b := &s.found, other.found
	// A host that does not use the server has no say.
	unused := func(f config.Found) bool { return f.Off || f.Tools.Allow != nil && len(f.Tools.Allow) == 0 }
	if unused(*a) && !unused(b) {
		*a, s.Name, s.origin = b, other.Name, other.origin
		return
	} else if unused(b) && !unused(*a) {
		return
	}
	a.Off = a.Off && b.Off
	a.Timeout, a.Type, a.Required = max(a.Timeout, b.Timeout), cmp.Or(a.Type, b.Type), a.Required || b.Required
	if !sameSet(a.Tools.Allow, b.Tools.Allow) || !sameSet(a.Tools.Deny, b.Tools.Deny) || (a.Tools.Allow == nil) != (b.Tools.Allow == nil) {
		s.Notes = append(s.Notes, "its hosts filter its tools differently; a tool that any of them hides is hidden")
	}
	for _, name := range b.Tools.Deny {
		if !slices.Contains(a.Tools.Deny, name) {
			a.Tools.Deny = append(a.Tools.Deny, name)
		}
	}
	if a.Tools.Allow == nil || slices.Contains(a.Tools.Allow, "*") && b.Tools.Allow != nil {
		a.Tools.Allow = b.Tools.Allow
	} else if b.Tools.Allow != nil && !slices.Contains(b.Tools.Allow, "*") {
		a.Tools.Allow = slices.DeleteFunc(a.Tools.Allow, func(name string) bool { return !slices.Contains(b.Tools.Allow, name) })
	}
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// nameApart gives each server a name of its own. Those that will run choose first.
func nameApart(servers []*Server) {
	taken := map[string]bool{}
	// Names that differ only in case or punctuation would give tools that look alike.
	claim := func(name string) bool {
		key := strings.NewReplacer(" ", "-", "_", "-", ".", "-").Replace(strings.ToLower(name))
		free := !taken[key]
		taken[key] = true
		return free
	}
	var clashing []*Server
	for _, off := range []bool{false, true} {
		for _, s := range servers {
			if (s.Off != "") == off && !claim(s.Name) {
				clashing = append(clashing, s)
			}
		}
	}
	for _, s := range clashing {
		base := s.Name + "-" + s.origin
		name := base
		for n := 2; !claim(name); n++ {
			name = fmt.Sprintf("%s-%d", base, n)
		}
		s.Notes = append(s.Notes, fmt.Sprintf("renamed, since another server is called %q", s.Name))
		s.Name = name
	}
}
