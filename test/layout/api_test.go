package layout

import (
	"go/ast"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

const apiList = "testdata/api.txt"

// listed returns a file's lines, less its comments.
func listed(t *testing.T, file string) (lines []string) {
	t.Helper()
	text, err := os.ReadFile(file)
	expect.Must(t, err)
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestTheExportedAPIIsTheOneListed(t *testing.T) {
	t.Parallel()
	s, exported := readSource(t), map[string]bool{}
	for folder := range s {
		for _, n := range s.names(folder) {
			if s.public(folder) && ast.IsExported(n.owner) {
				exported[folder+"."+n.String()] = true
			}
		}
	}
	released := listed(t, apiList)
	for _, line := range released {
		if !exported[line] {
			t.Errorf("this is gone or has changed, and programs may use it; put it back:\n%s", line)
		}
	}
	for _, line := range slices.Sorted(maps.Keys(exported)) {
		if !slices.Contains(released, line) {
			t.Errorf("this is new; unexport it, or promise it for good by adding it to %s:\n%s", apiList, line)
		}
	}
}

// It also follows the unexported and internal types that the API leads to, since a program can use their members.
func TestTheExportedAPILeadsToNoThirdPartyType(t *testing.T) {
	t.Parallel()
	s, names, seen := readSource(t), map[string][]name{}, map[string]bool{}
	for folder := range s {
		for _, n := range s.names(folder) {
			names[folder+"."+n.owner] = append(names[folder+"."+n.owner], n)
		}
	}
	var follow func(folder, owner, way string)
	follow = func(folder, owner, way string) {
		key := folder + "." + owner
		if seen[key] {
			return
		}
		seen[key] = true
		for _, n := range names[key] {
			way := way + strings.TrimSuffix(key+"."+n.member, ".") + " → "
			if n.shape == nil && n.kind == "var" {
				t.Errorf("%sa type that cannot be seen here; name it in the declaration", way)
			}
			typesIn(n.shape, func(qualifier, name string) {
				from := importedAs(n.file, qualifier)
				first, _, _ := strings.Cut(from, "/")
				if other, ours := strings.CutPrefix(from, module); qualifier == "" {
					follow(folder, name, way)
				} else if ours {
					follow(other, name, way)
				} else if from == "" || strings.Contains(first, ".") {
					t.Errorf("%s%s.%s, which is a third party's", way, qualifier, name)
				}
			})
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(s)) {
		for _, n := range s.names(folder) {
			if s.public(folder) && ast.IsExported(n.owner) {
				follow(folder, n.owner, "")
			}
		}
	}
}

// typesIn visits the named types of which a type is made.
func typesIn(shape ast.Expr, visit func(qualifier, name string)) {
	if shape == nil {
		return
	}
	ast.Inspect(shape, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Field:
			typesIn(node.Type, visit)
		case *ast.SelectorExpr:
			visit(bare(node.X), node.Sel.Name)
		case *ast.Ident:
			visit("", node.Name)
		default:
			return true
		}
		return false
	})
}

// importedAs returns "" for a package that is not named after its folder. Ours are, and so are the standard library's, but for a /v2.
func importedAs(file *ast.File, qualifier string) string {
	for _, spec := range file.Imports {
		name := path.Base(strings.TrimSuffix(pathOf(spec), "/v2"))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		if name == qualifier {
			return pathOf(spec)
		}
	}
	return ""
}
