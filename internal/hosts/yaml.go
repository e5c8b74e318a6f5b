package hosts

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/terminal"
)

var (
	plain    = regexp.MustCompile(`^(?:[A-Za-z/]|--?[A-Za-z])[\w./-]*$`)
	reserved = regexp.MustCompile(`(?i)^(?:null|true|false|yes|no|on|off|y|n)$`)
	zeroUnit = regexp.MustCompile(`([hm])(?:0m)?0s$`)
)

// scalar is text in YAML, whose double quotes take all of Go's escapes.
func scalar(text string) string {
	if plain.MatchString(text) && !reserved.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// page is a config being written.
type page struct{ bytes.Buffer }

func (p *page) line(depth int, text string) {
	p.WriteString(strings.Repeat("  ", depth) + text + "\n")
}

func (p *page) comment(depth int, text string) {
	// Quoting what is not printable keeps a line break from ending the comment.
	text = strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return '?'
	}, terminal.Printable(text))
	p.line(depth, "# "+text)
}

func (p *page) value(depth int, key, text string) {
	if text != "" {
		p.line(depth, key+": "+scalar(text))
	}
}

func (p *page) list(depth int, key string, items []string) {
	if items == nil {
		return
	}
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = scalar(item)
	}
	p.line(depth, key+": ["+strings.Join(quoted, ", ")+"]")
}

func (p *page) mapping(depth int, key string, members map[string]string) {
	if len(members) > 0 {
		p.line(depth, key+":")
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		p.line(depth+1, scalar(name)+": "+scalar(members[name]))
	}
}

// section writes a key if write puts anything below it.
func (p *page) section(depth int, key string, write func(*page)) {
	var inner page
	if write(&inner); inner.Len() > 0 {
		p.line(depth, key+":")
		p.Write(inner.Bytes())
	}
}

// server writes an entry of a config in folder.
func (p *page) server(s *Server, folder string) {
	f := s.found
	p.line(1, scalar(s.Name)+":")
	if s.Off != "" {
		p.comment(2, "Off: "+s.Off)
		p.line(2, "enabled: false")
	}
	if f.Command != "" {
		p.value(2, "command", f.Command)
		p.list(2, "args", f.Args)
		if cwd := cmp.Or(f.Cwd, f.Folder); cwd != folder || f.Cwd != "" {
			p.value(2, "cwd", cwd)
		}
		p.value(2, "env_file", f.EnvFile)
		p.mapping(2, "env", f.Env)
	} else {
		p.value(2, "url", f.URL)
		p.value(2, "type", f.Type)
		p.mapping(2, "headers", f.Headers)
	}
	p.section(2, "oauth", func(p *page) {
		o := f.OAuth
		for _, pair := range [][2]string{
			{"grant", o.Grant}, {"client_id", o.ClientID}, {"client_secret", o.ClientSecret}, {"client_metadata_url", o.ClientMetadataURL},
			{"issuer", o.Issuer}, {"token_url", o.TokenURL}, {"redirect_url", o.RedirectURL}, {"resource", o.Resource}, {"audience", o.Audience},
		} {
			p.value(3, pair[0], pair[1])
		}
		p.list(3, "scopes", o.Scopes)
		p.list(3, "private_hosts", o.PrivateHosts)
		if o.PerUser {
			p.line(3, "per_user: true")
		}
	})
	if f.Timeout > 0 {
		p.line(2, "timeout: "+zeroUnit.ReplaceAllString(f.Timeout.String(), "$1"))
	}
	if f.Required {
		p.line(2, "required: true")
	}
	p.section(2, "tools", func(p *page) {
		p.list(3, "allow", f.Tools.Allow)
		p.list(3, "deny", f.Tools.Deny)
	})
}

func (d *Draft) render() []byte {
	var p page
	p.comment(0, "Made by patchbay import, and yours to edit. patchbay check tries each server.")
	p.comment(0, "A server's tools are called NAME__tool. To hide some, add tools: {deny: [\"delete_*\"]} to it.")
	if d.Secrets() > 0 {
		p.comment(0, "Each ${file:…} in "+d.vault.spelt+" is a secret that only you can read.")
	}
	p.line(0, "")
	p.comment(0, "listen: 127.0.0.1:7373")
	p.line(0, "")
	p.line(0, "servers:")
	// In a host's folder, such as .vscode, a config's servers would start in the folder above.
	folder := filepath.Dir(d.path)
	if strings.HasPrefix(filepath.Base(folder), ".") {
		folder = ""
	}
	for i, s := range d.Servers {
		if i > 0 {
			p.line(0, "")
		}
		for _, source := range s.Sources {
			text := "From " + source.Host + " (" + source.Place + ")"
			if source.Name != s.Name {
				text += ", as " + strconv.Quote(source.Name)
			}
			p.comment(1, text)
		}
		for _, note := range s.Notes {
			p.comment(1, "Note: "+note)
		}
		p.server(s, folder)
	}
	if len(d.LeftOut) > 0 {
		p.line(0, "")
	}
	for _, why := range d.LeftOut {
		p.comment(0, "Left out: "+why)
	}
	return p.Bytes()
}
