package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 16 << 20
	// maxBrackets bounds the recursion of the parsers.
	maxBrackets = 200_000
)

var parsers = map[string]func([]byte) (*node, *syntaxError){
	".yaml": parseYAML, ".yml": parseYAML, ".json": parseJSON, ".jsonc": parseJSON, ".toml": parseTOML,
}

// parseFile returns the tree of the configuration file, or nil after reporting why there is none.
func (r *reader) parseFile() *node {
	extension := strings.ToLower(filepath.Ext(r.config.Path))
	r.strict = extension == ".yaml" || extension == ".yml"
	text, err := r.readText(r.config.Path)
	if err != nil {
		r.fail(&node{}, "%v", err)
		return nil
	}
	var root *node
	var mistake *syntaxError
	switch parse := parsers[extension]; {
	case parse == nil:
		mistake = &syntaxError{0, "the name does not tell the format; end it in .yaml, .yml, .json, .jsonc or .toml"}
	case bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets:
		mistake = &syntaxError{0, "the file has more than 200,000 opening brackets; move the servers to a file of their own"}
	case len(bytes.TrimSpace(text)) == 0:
		root = &node{}
	default:
		root, mistake = parse(text)
	}
	switch {
	case mistake != nil:
		r.fail(&node{line: mistake.line}, "%s%s", mistake.text, pastingHint(text))
	case root.kind == null:
		r.fail(root, "the file is empty; list your servers under the key servers")
	case root.kind != mapping:
		r.fail(root, "the file must hold keys and values; list your servers under the key servers")
	default:
		return root
	}
	return nil
}

// pastings are what copying from a page leaves behind. They are hard to see, and no parser names them.
var pastings = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile("(?m)^```"), "a Markdown code fence: remove it"},
	{regexp.MustCompile(`\x{a0}`), "a no-break space: type a plain one"},
	{regexp.MustCompile(`[“”]`), "curly quotes: type straight ones"},
	{regexp.MustCompile(`\r[^\n]`), "a bare carriage return: save with LF or CRLF line ends"},
}

// pastingHint is an addition to a syntax error, or empty.
func pastingHint(text []byte) string {
	for _, pasting := range pastings {
		if at := pasting.pattern.FindIndex(text); at != nil {
			return fmt.Sprintf(" (line %d has %s)", indexLines(text).line(at[0]), pasting.hint)
		}
	}
	return ""
}

// readText reads a file as UTF-8, or as its byte order mark says, and notes it in Files.
func (r *reader) readText(path string) ([]byte, error) {
	if !slices.Contains(r.config.Files, path) {
		r.config.Files = append(r.config.Files, path)
	}
	if text, ok := r.drafts[path]; ok {
		return text, nil
	}
	// Opening a pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file; give the path of a file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	switch {
	case err != nil:
		return nil, unreadable(err)
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("the file is larger than %d MiB; use a smaller one", maxFileSize>>20)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("the file's encoding is not UTF-8; save it as UTF-8")
	}
	return text, nil
}

func unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("no such file; correct the path or create the file")
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return fmt.Errorf("the file cannot be read: %w; check its path and permissions", err)
}
