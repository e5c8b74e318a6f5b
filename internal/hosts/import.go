package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/config"
)

// maxServers bounds an import.
const maxServers = 1000

// commandLine is a program's name and plain arguments, which Cursor takes as one command.
var commandLine = regexp.MustCompile(`^[\w-]+ [^"'\\{]+$`)

// Import says what to make a config of.
type Import struct {
	Machine Machine
	Files   []File
	// Path is the config's, and absolute.
	Path string
	// Own is where Patchbay is reached, so that its entries are known.
	Own config.Endpoint
	// Ask, if set, gets the value of one of VS Code's inputs from a person, or nothing.
	Ask func(server, prompt string) (string, error)
}

// Draft is a config that loads, and is not written yet.
type Draft struct {
	Text    []byte
	Servers []*Server
	// Hosts are those whose files gave a server.
	Hosts []Host
	// Unread says why files could not be read, and LeftOut why entries were not taken.
	Unread, LeftOut []string

	path  string
	vault vault
}

// Server is one entry of a draft. None of its exported text holds a secret.
type Server struct {
	Name    string
	Sources []Source
	// Off says why it has enabled: false, or is empty.
	Off   string
	Notes []string

	found config.Found
	// origin tells it from another of its name.
	origin  string
	skipped []string
}

// Source is where an entry was found, and under which name.
type Source struct{ Host, Place, Name string }

// Draft reads the files. One that cannot be read, or an entry that cannot be had, does not stop the rest.
func (i Import) Draft() (*Draft, error) {
	folder := i.Machine.SecretsFolder()
	d := &Draft{path: i.Path, vault: vault{folder: folder, spelt: filepath.ToSlash(folder), files: map[string][]byte{}}}
	if home, _ := os.UserHomeDir(); home == i.Machine.Home {
		d.vault.spelt = filepath.ToSlash(i.Machine.Short(folder))
	}
	known := map[string]*Server{}
	for _, file := range i.Files {
		if i.gather(d, file, known); len(d.Servers) > maxServers {
			return nil, fmt.Errorf("the files hold more than %d servers; name fewer files", maxServers)
		}
	}
	answers := map[string]string{}
	for _, s := range d.Servers {
		if err := i.answer(d, s, answers); err != nil {
			return nil, err
		}
		s.Off = d.obstacle(s)
	}
	nameApart(d.Servers)
	for _, s := range d.Servers {
		d.vault.hideLogins(s)
		s.explainSkipped()
		s.found.EachValue(func(key, name, value string) string {
			switch key {
			case "cwd", "env_file", "client_id", "names":
				return value
			case "args":
				if !strings.HasPrefix(name, "-") || strings.ContainsAny(name, "= ") || strings.HasPrefix(value, "--") || !namesSecret(name) {
					name = ""
				}
			}
			return d.vault.hide(s.Name+"-"+cmp.Or(name, key), value, namesSecret(cmp.Or(name, key)))
		})
	}
	d.Text = d.render()
	return d, d.load(d.Text)
}

func (i Import) gather(d *Draft, file File, known map[string]*Server) {
	// Some hosts make an empty file before they have a server.
	if text, err := readFile(file.Path); err == nil && isBlank(text) {
		return
	}
	all, err := config.Survey(config.HostFile{
		Path: file.Path, UserWide: file.UserWide, Verbatim: file.Host.verbatim, Timeout: file.Host.timeout, Own: i.Own,
	})
	if err != nil {
		d.Unread = append(d.Unread, err.Error())
	}
	refused := i.Machine.refusals(file)
	for _, f := range all {
		f.Off = f.Off || refused(f.Name)
		if file.Host.ID == "cursor" && commandLine.MatchString(f.Command) {
			words := strings.Fields(f.Command)
			f.Command, f.Args = words[0], append(words[1:], f.Args...)
		}
		source := Source{cmp.Or(file.Host.Name, filepath.Base(file.Path)), i.Machine.Short(file.Path), f.Name}
		s := &Server{Name: f.Name, Notes: f.Notes, found: f, origin: cmp.Or(file.Host.ID, "other"), skipped: f.Skipped}
		if f.Folder != "" && filepath.Base(file.Path) == ".claude.json" {
			source.Place += ", project " + i.Machine.Short(f.Folder)
			s.origin = filepath.Base(f.Folder)
		}
		s.Sources = []Source{source}
		if f.Self || f.Unusable {
			why := cmp.Or(strings.Join(f.Notes, "; "), "copy it by hand")
			if f.Self {
				why = "it is Patchbay itself"
			}
			d.LeftOut = append(d.LeftOut, fmt.Sprintf("%s (%s): %s", f.Name, source.Host, why))
			continue
		}
		if file.Host.ID != "" && !slices.ContainsFunc(d.Hosts, func(h Host) bool { return h.ID == file.Host.ID }) {
			d.Hosts = append(d.Hosts, file.Host)
		}
		key := identity(f, i.Machine.WorkingDir)
		if f.Command != "" && f.Folder == "" && needsFolder(f, i.Machine.WorkingDir) {
			s.found.Folder = strings.ReplaceAll(i.Machine.WorkingDir, "${", "$${")
		}
		if first := known[key]; first != nil {
			first.absorb(s)
		} else {
			known[key], d.Servers = s, append(d.Servers, s)
		}
	}
}

// answer puts the inputs that are at hand, or that a person gives, in private files.
func (i Import) answer(d *Draft, s *Server, answers map[string]string) (err error) {
	for _, variable := range slices.Sorted(maps.Keys(s.found.Inputs)) {
		// Two files may mean different things by one id.
		key := s.Sources[0].Place + "\n" + variable
		if _, asked := answers[key]; !asked {
			value := os.Getenv(variable)
			if value == "" && i.Ask != nil && !s.found.Off {
				if value, err = i.Ask(s.Name, s.found.Inputs[variable]); err != nil {
					return err
				}
			} else if value == "" {
				continue
			}
			if answers[key] = ""; value != "" {
				answers[key] = d.vault.keep(strings.TrimPrefix(variable, "PATCHBAY_"), value)
			}
		}
		s.found.EachValue(func(_, _, value string) string {
			return reference.ReplaceAllStringFunc(value, func(match string) string {
				if match == "${"+variable+"}" {
					return cmp.Or(answers[key], match)
				}
				return match
			})
		})
	}
	return nil
}

// obstacle says what keeps a server from running now, since that would stop the whole config from loading.
func (d *Draft) obstacle(s *Server) string {
	if s.found.Off {
		return "it is switched off in " + s.Sources[0].Host
	}
	if s.found.Command != "" && s.found.Cwd == "" && s.found.Folder != "" && !exists(strings.ReplaceAll(s.found.Folder, "$${", "${")) {
		return "its project's folder is gone; correct cwd, then remove enabled: false"
	}
	alone := *s
	alone.Name = "it"
	var page page
	page.line(0, "servers:")
	page.server(&alone, "")
	err := d.load(page.Bytes())
	if err == nil {
		return ""
	}
	var causes []string
	for line := range strings.Lines(err.Error()) {
		if _, cause, ok := strings.Cut(line, ": servers.it."); ok {
			cause, _, _ = strings.Cut(strings.TrimSpace(cause), ", or give a default")
			causes = append(causes, cause)
		}
	}
	if causes == nil {
		return "" // The whole config will fail in the same way.
	}
	return strings.Join(causes, "; ") + ", then remove enabled: false"
}

func (d *Draft) load(text []byte) error {
	drafts := maps.Clone(d.vault.files)
	drafts[d.path] = text
	if _, err := config.Load(config.Options{File: d.path, Drafts: drafts}); err != nil {
		return fmt.Errorf("the config would not load, so nothing was written:\n%w", err)
	}
	return nil
}

func (s *Server) explainSkipped() {
	var approvals, others []string
	for _, key := range slices.Compact(slices.Sorted(slices.Values(s.skipped))) {
		if strings.Contains(strings.ToLower(key), "approv") || key == "trust" || key == "alwaysAllow" {
			approvals = append(approvals, key)
		} else if !slices.Contains([]string{"source", "gallery", "version"}, key) { // These only say where an entry came from.
			others = append(others, key)
		}
	}
	if approvals != nil {
		s.Notes = append(s.Notes, "not carried over, since a host asks about Patchbay's tools by its own rules: "+strings.Join(approvals, ", "))
	}
	if others != nil {
		s.Notes = append(s.Notes, "not carried over, since import has no setting to make of it: "+strings.Join(others, ", "))
	}
	seen := map[string]bool{}
	s.Notes = slices.DeleteFunc(s.Notes, func(note string) bool {
		again := seen[note]
		seen[note] = true
		return again
	})
}

// Secrets counts the private files that the config needs.
func (d *Draft) Secrets() int { return len(d.vault.files) }

// Save writes the private files and the config. It returns the path of the copy of a config that it replaced.
func (d *Draft) Save(overwrite bool) (backup string, err error) {
	old, err := readFile(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	same := string(old) == string(d.Text)
	if old != nil && !same && !overwrite {
		return "", fmt.Errorf("%s exists, so nothing was written; replace it with --force, name another file with --config, or look with --print", d.path)
	}
	if err := d.vault.save(); err != nil {
		return "", fmt.Errorf("the secrets cannot be saved: %w; check the folder's permissions", err)
	}
	if same {
		return "", nil
	}
	return replace(d.path, old, d.Text)
}
