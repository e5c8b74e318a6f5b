package config

import (
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

// isSelf recognises the entry by which a host reaches Patchbay. Once that entry
// is in the host's file, following it would start proxies without end.
func (r *reader) isSelf(s Server) bool {
	words := append([]string{s.URL, s.Command}, s.Args...)
	// A shell takes the whole command line as one argument.
	return r.namesSelf(words) || r.namesSelf(strings.Fields(strings.Join(s.Args, " ")))
}

func (r *reader) namesSelf(words []string) bool {
	for i, word := range words {
		if r.isOwnURL(word) || IsOwnProgram(word) && runsProxy(words[i+1:]) {
			return true
		}
	}
	return false
}

// runsProxy reports whether these arguments make Patchbay read a configuration and start its servers.
func runsProxy(args []string) bool {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-c", arg == "--config", arg == "--data-dir":
			i++
		case arg == "serve", arg == "stdio":
			return !slices.ContainsFunc(args, func(arg string) bool { return arg == "--url" || strings.HasPrefix(arg, "--url=") })
		case !strings.HasPrefix(arg, "-"):
			return false
		}
	}
	return false
}

// IsOwnProgram reports whether a command is Patchbay, by its name.
func IsOwnProgram(word string) bool {
	name := programName(word)
	if name == "patchbay" {
		return true
	}
	running, err := os.Executable()
	return err == nil && name == programName(running)
}

// programName drops the folder, .exe and the @version that go run takes.
func programName(path string) string {
	name, _, _ := strings.Cut(path[strings.LastIndexAny(path, `/\`)+1:], "@")
	return strings.TrimSuffix(strings.ToLower(name), ".exe")
}

func (r *reader) isOwnURL(word string) bool {
	u, err := url.Parse(strings.TrimPrefix(word, "--url="))
	if err != nil || u.Host == "" {
		return false
	}
	host, port, _ := net.SplitHostPort(r.config.Listen)
	everywhere := weburl.IsWildcard(host)
	local := weburl.IsLoopback(u.Hostname())
	if u.Port() == port && (u.Hostname() == host || local && (everywhere || host == "localhost") ||
		u.Hostname() == "localhost" && weburl.IsLoopback(host)) {
		return isRoute(u.Path)
	}
	public, err := url.Parse(r.config.PublicURL)
	if err != nil || !strings.EqualFold(u.Host, public.Host) {
		return false
	}
	route, ok := strings.CutPrefix(u.Path, public.Path)
	return ok && isRoute(route)
}

func isRoute(path string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return slices.Contains([]string{"mcp", "sse", "ws", "servers"}, first)
}

// IsLocalEndpoint reports whether a URL could be that of a Patchbay on this machine, on any port.
func IsLocalEndpoint(address string) bool {
	u, err := url.Parse(address)
	return err == nil && weburl.IsLoopback(u.Hostname()) && isRoute(u.Path)
}
