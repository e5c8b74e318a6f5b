package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

var (
	// A block that is not a configuration takes a word after its language, as in "yaml kubernetes".
	codeBlock       = regexp.MustCompile("(?ms)^```(yaml|json|toml)\r?\n(.*?)^```")
	serverMapInText = regexp.MustCompile(`(?m)"(mcpServers|servers|context_servers)": \{|^\[(mcp_)?servers\.`)
	variableInText  = regexp.MustCompile(`\$\{(?:env:)?([A-Z][A-Z0-9_]*)\}`)
	defaultInTable  = regexp.MustCompile("(?m)^\\| `([a-z_.]+)` \\| `([^`]+)` \\|")
)

const repository = "../.."

func TestEveryExampleLoads(t *testing.T) {
	type example struct{ name, format, text string }
	var examples []example
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/*"} {
		paths, err := filepath.Glob(filepath.Join(repository, pattern))
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			name, extension := filepath.Base(path), filepath.Ext(path)
			if parsers[extension] != nil {
				examples = append(examples, example{name, extension[1:], readFile(t, path)})
			} else if extension == ".md" {
				for _, block := range codeBlock.FindAllStringSubmatch(readFile(t, path), -1) {
					if block[1] == "yaml" || serverMapInText.MatchString(block[2]) {
						examples = append(examples, example{name, block[1], block[2]})
					}
				}
			}
		}
	}
	if len(examples) < 10 {
		t.Fatalf("found only %d examples", len(examples))
	}
	for _, example := range examples {
		t.Run(example.name, func(t *testing.T) {
			isolate(t)
			for _, variable := range variableInText.FindAllStringSubmatch(example.text, -1) {
				if os.Getenv(variable[1]) == "" {
					t.Setenv(variable[1], "the-value-of-"+variable[1])
				}
			}
			config := loadText(t, "example."+example.format, example.text)
			expect.Alike(t, "skipped keys", config.Skipped, nil)
			if example.format == "yaml" || example.format == "yml" {
				if err := validate(t, example.text); err != nil {
					t.Errorf("the schema refuses it: %v", err)
				}
			}
			if example.name == "hosts.md" {
				expect.Says(t, strings.Join(config.Warnings, "\n"), "it is Patchbay itself")
			}
		})
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	reference := readFile(t, filepath.Join(repository, "docs/configuration.md"))
	e := &entry{reader: &reader{}}
	keys := append(fieldNames(e.fields()), fieldNames(e.hostFields())...)
	keys = append(keys, fieldNames(e.keyFields(nil))...)
	keys = append(keys, serverMapNames...)
	for _, s := range settings {
		keys = append(keys, s.key)
	}
	for _, name := range fieldNames(e.toolFields()) {
		keys = append(keys, "tools."+name)
	}
	for _, key := range keys {
		if !strings.Contains(reference, "`"+key+"`") && !strings.Contains(reference, "`"+key+".") {
			t.Errorf("docs/configuration.md lacks the key %s", key)
		}
	}
}

func TestTheDocumentedDefaultsAreTheRealOnes(t *testing.T) {
	rows := defaultInTable.FindAllStringSubmatch(readFile(t, filepath.Join(repository, "docs/configuration.md")), -1)
	if len(rows) < 30 {
		t.Fatalf("found only %d defaults", len(rows))
	}
	isolate(t)
	const server = "[servers.a]\ncommand = 'a'\n"
	want := load(t, write(t, "a.toml", server))
	for _, row := range rows {
		line := fmt.Sprintf("%s = %q\n", row[1], row[2])
		text := server + line
		for _, s := range settings {
			if s.key == row[1] {
				text = line + server
			}
		}
		expect.Alike(t, line, load(t, write(t, "a.toml", text)), want)
	}
}
