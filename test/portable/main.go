// Command portable type-checks the module, with its tests, for the systems that
// are named. It reads the source, which is many times quicker than to compile every dependency for each.
package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	root, err := os.Getwd()
	if err != nil {
		fail(err)
	}
	// The main packages of tests are generated, in files without an extension.
	ours := func(path string) bool {
		return strings.HasPrefix(path, root+string(os.PathSeparator)) || !strings.HasSuffix(path, ".go")
	}
	// Of a dependency the declarations are enough, and its functions' bodies are most of the work.
	parse := func(files *token.FileSet, path string, source []byte) (*ast.File, error) {
		file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && !ours(path) {
				function.Body = nil
			}
		}
		return file, err
	}
	for _, system := range os.Args[1:] {
		loaded, err := packages.Load(&packages.Config{
			Mode:  packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax,
			Env:   append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"),
			Tests: true, ParseFile: parse,
		}, "./...")
		// Without their bodies the dependencies have errors of their own, such as unused imports.
		for _, own := range loaded {
			for _, fault := range own.Errors {
				err = errors.Join(err, fault)
			}
		}
		if err != nil {
			fail(fmt.Errorf("the module does not type-check for %s:\n%w", system, err))
		}
	}
}

func fail(err error) {
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}
