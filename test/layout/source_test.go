// Package layout holds the module to its shape: which package imports which, and what has been
// released and must not change. It parses the source of every system, and compiles none.
package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

const module = "github.com/patchbay-mcp/patchbay/"

var root = os.DirFS("../..")

// source is the product's files, without its tests, by their folder.
type source map[string][]*ast.File

func readSource(t *testing.T) source {
	t.Helper()
	s := source{}
	expect.Must(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (forTests(name) || entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case entry.IsDir() || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		s[path.Dir(name)] = append(s[path.Dir(name)], file)
		return err
	}))
	return s
}

// forTests takes one of our folders, or the path of another package.
func forTests(name string) bool {
	return within(name, "test") || within(name, "testing") || name == "internal/expect" || strings.HasSuffix(name, "test")
}

func within(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

func pathOf(spec *ast.ImportSpec) string {
	text, _ := strconv.Unquote(spec.Path.Value) // it has been parsed
	return text
}

// imports returns the paths that a folder's files import.
func (s source) imports(folder string) map[string]bool {
	paths := map[string]bool{}
	for _, file := range s[folder] {
		for _, spec := range file.Imports {
			paths[pathOf(spec)] = true
		}
	}
	return paths
}

// public reports whether another module can import a folder.
func (s source) public(folder string) bool {
	return !strings.Contains("/"+folder+"/", "/internal/") && s[folder][0].Name.Name != "main"
}
