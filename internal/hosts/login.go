package hosts

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A command line may hold a login under flags whose names say little: -u user:password, and -p password.

var (
	// shellWord keeps quotes and variables whole.
	shellWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\$\{[^{}]*\}|[^\s;&|])+`)
	// loginFlag gives a flag, and the value if that is joined to it.
	loginFlag = regexp.MustCompile(`(?s)^(--(?:user|username|login|proxy-user)|-[uUp])(?:$|=(.*))|^(-[up])(.+)`)
	longFlag  = regexp.MustCompile(`^[a-z-]+(?:=|$)`)
	userName  = regexp.MustCompile(`^(?:\$\{[^{}]*\}|[\w@.+\\-])+`)
	// noLogin is a name and a colon that start something else: a URL, a drive, a host with its port, or a user's and a group's ids.
	noLogin    = regexp.MustCompile(`^(?:[\w+]+://|[A-Za-z]:[\\/]|(?:localhost|[\w-]+(?:\.[\w-]+)+):\d{1,5}(?:/|$)|\d+:\d+$)`)
	port       = regexp.MustCompile(`^(?:[\d.]+:|\[[\d:a-f]*\]:|localhost:)?(?:(?:\d{1,5}(?:-\d{1,5})?|\$\{[^{}]*\})?:)?\d{1,5}(?:-\d{1,5})?(?:/(?:tcp|udp))?$`)
	noPassword = regexp.MustCompile(`^(?:-|[/~]|\.\.?(?:/|$)|[A-Za-z]:[\\/]|[\w+]+://|\$?\$\{[^{}]*\}$|\$[A-Z_]+$|$)`)
)

// The flags of these programs come before the name of what they run. Their -p is a package, a Python or a project.
var (
	launchers     = []string{"npx", "npm", "pnpm", "yarn", "bunx", "uv", "uvx", "pipx", "cargo", "python", "python3", "mkdir"}
	launcherVerbs = []string{"exec", "dlx", "run", "tool", "x"}
)

// argument is one word of a command line, after the flag that it is the value of.
type argument struct {
	flag, value string
	// index is its place among the words. joined is set if the flag is in the same word.
	index  int
	joined bool
}

// loginArguments finds the values of the flags that may give a user or a password.
func loginArguments(words []string) (found []argument) {
	launching := false
	for i, word := range words {
		parts := loginFlag.FindStringSubmatch(word)
		switch {
		case slices.Contains(launchers, programOf(word)):
			launching = true
		case launching:
			launching = strings.HasPrefix(word, "-") || slices.Contains(launcherVerbs, word) || words[i-1] == "-p" || words[i-1] == "--from"
		case parts == nil:
		case word != parts[1]:
			found = append(found, argument{parts[1] + parts[3], parts[2] + parts[4], i, parts[3] != ""})
		case i+1 < len(words):
			found = append(found, argument{word, words[i+1], i + 1, false})
		}
	}
	return found
}

func programOf(word string) string { return program.ReplaceAllString(filepath.Base(word), "") }

// passwords gives, by word, the end of it that is a password. It reports whether a -p is left that may be one.
func passwords(words []string) (ends map[int]string, doubt bool) {
	runs := func(names ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(names, programOf(word)) })
	}
	found, container, named := loginArguments(words), runs("docker", "podman"), false
	ends = map[int]string{}
	for _, a := range found {
		user := userName.FindString(a.value)
		password, paired := strings.CutPrefix(a.value[len(user):], ":")
		switch {
		case a.flag == "-p" || user == "" || user[0] == '-' || noLogin.MatchString(a.value):
		case !paired:
			named = named || user == a.value && !a.joined
		case !container || password != user: // there it is a user and their group
			ends[a.index] = password
		}
	}
	for _, a := range found {
		switch {
		case a.flag != "-p" || noPassword.MatchString(a.value):
		case a.joined:
			// Elsewhere it may be a long flag with one dash, such as -port.
			if runs("mysql", "mariadb") {
				ends[a.index] = a.value
			} else {
				doubt = doubt || named && !longFlag.MatchString(a.value)
			}
		case port.MatchString(a.value):
			doubt = doubt || named && !container
		case named:
			ends[a.index] = a.value
		default:
			doubt = true
		}
	}
	return ends, doubt
}

// hideLogins moves the passwords among a server's arguments to files, and notes any that it cannot tell.
func (v *vault) hideLogins(s *Server) {
	hide := func(words []string) {
		ends, doubt := passwords(words)
		for i, word := range words {
			if end := ends[i]; end != "" {
				words[i] = strings.TrimSuffix(word, end) + v.hide(s.Name+"-password", end, true)
			}
		}
		if doubt {
			s.Notes = append(s.Notes, "what follows -p in its args stays in the config; if that is a password, put it in a file and write ${file:PATH}")
		}
	}
	words := append([]string{s.found.Command}, s.found.Args...)
	hide(words)
	for i := range s.found.Args {
		// A shell takes a whole command line as one argument.
		s.found.Args[i] = editWords(words[i+1], hide)
	}
}

// editWords lets edit change the words of a shell's line, which it is given without the quotes around them.
func editWords(line string, edit func(words []string)) string {
	words := shellWord.FindAllString(line, -1)
	if len(words) < 2 {
		return line
	}
	for i, word := range words {
		words[i] = strings.Trim(word, `"'`)
	}
	edit(words)
	return shellWord.ReplaceAllStringFunc(line, func(word string) string {
		word, words = strings.Replace(word, strings.Trim(word, `"'`), words[0], 1), words[1:]
		return word
	})
}
