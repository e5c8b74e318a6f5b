package console

import (
	"bytes"
	"embed"
	"fmt"
	"hash/crc32"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

//go:embed templates static
var files embed.FS

// frame is what a template gets. Its own value is Page.
type frame struct {
	Page any
	// Section is the first part of the path after /ui/.
	Section string
	// Root comes before each path of the proxy's own, as in {{$.Root}}/ui/trail.
	Root    string
	Who     wire.Identity
	Proof   string
	Version string
}

// templates holds each page with the layout, by name. A page defines "title" and "main".
var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "templates/layout.html", "templates/parts/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is well formed
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
	}
	return pages
})

var functions = template.FuncMap{
	// text spells out the characters that would hide or reorder others. Use it for what servers and users wrote.
	"text":   terminal.PrintableLines,
	"clip":   func(longest int, s string) string { return wire.Clip(s, longest) },
	"pretty": pretty,
}

func pretty(value jsontext.Value) string { return terminal.PrintableLines(indented(string(value))) }

func (r *request) render(status int, name string, page any) {
	section, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/ui/"), "/")
	var text bytes.Buffer
	err := templates()[name].Execute(&text, frame{Page: page, Section: section, Root: r.root(), Who: r.who, Proof: r.proof, Version: r.console.Version})
	if err != nil {
		r.console.Log.Error("cannot render a page of the console", "page", name, "cause", err)
		http.Error(r.w, "the page cannot be shown; the proxy's log says why", http.StatusInternalServerError)
		return
	}
	r.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.w.WriteHeader(status)
	_, _ = text.WriteTo(r.w) // the reader has gone
}

// staticTypes does not rely on the system's table, in which Windows may have .js as plain text.
var staticTypes = map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

func serveStatic(r *request) error {
	content, err := files.ReadFile("static/" + r.PathValue("file"))
	if err != nil {
		return fault(http.StatusNotFound, "there is no such file")
	}
	header := r.w.Header()
	header.Set("Content-Type", staticTypes[path.Ext(r.PathValue("file"))])
	header.Set("Cache-Control", "no-cache")
	header.Set("Etag", fmt.Sprintf(`"%08x"`, crc32.ChecksumIEEE(content)))
	http.ServeContent(r.w, r.Request, "", time.Time{}, bytes.NewReader(content))
	return nil
}
