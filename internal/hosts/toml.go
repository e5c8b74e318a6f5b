package hosts

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

type tomlFile struct{}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

func (tomlFile) decode(text []byte) (object, error) {
	if len(text) > 256<<10 {
		return nil, errors.New("it is larger than 256 KiB; add the entry by hand")
	}
	decoded := object{}
	err := toml.Unmarshal(text, &decoded)
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		// The library's words may quote a secret.
		line, _ := located.Position()
		return nil, fmt.Errorf("it is not valid TOML at line %d; mend it, or add the entry by hand", line)
	} else if err != nil {
		return nil, errors.New("it is not valid TOML; mend it, or add the entry by hand")
	}
	return decoded, nil
}

// statement is a table's header, or a key and its value.
type statement struct {
	// path is from the root, and table is as much of it as the header gives.
	path, table []string
	// key is where the key starts, keyEnd where it ends, and end where the value does.
	key, keyEnd, end int
}

func statements(text []byte) (all []statement) {
	var parser unstable.Parser
	var table []string
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		s := statement{key: -1}
		for keys := expression.Key(); keys.Next(); {
			raw := keys.Node().Raw
			if s.key < 0 {
				s.key = int(raw.Offset)
			}
			s.path, s.keyEnd = append(s.path, string(keys.Node().Data)), int(raw.Offset+raw.Length)
		}
		if expression.Kind == unstable.KeyValue {
			s.path, s.end = slices.Concat(table, s.path), int(expression.Raw.Offset+expression.Raw.Length)
		} else {
			table, s.end = s.path, s.keyEnd
		}
		s.table = table
		all = append(all, s)
	}
	return all
}

// lines gives the start of a statement's first line and of the line after it.
func (s statement) lines(text []byte) (from, to int) {
	from, to = bytes.LastIndexByte(text[:s.key], '\n')+1, len(text)
	if i := bytes.IndexByte(text[s.end:], '\n'); i >= 0 {
		to = s.end + i + 1
	}
	return from, to
}

func startsWith(path, start []string) bool {
	return len(path) >= len(start) && slices.Equal(path[:len(start)], start)
}

func dotted(path []string) string {
	keys := slices.Clone(path)
	for i, key := range keys {
		if !bareKey.MatchString(key) {
			keys[i] = quote(key)
		}
	}
	return strings.Join(keys, ".")
}

func (tomlFile) set(text []byte, entry []string, m member) ([]byte, error) {
	path, eol := slices.Concat(entry, m.path), lineEnd(text)
	var last *statement
	for _, s := range statements(text) {
		if slices.Equal(s.path, path) && len(s.table) < len(path) {
			rest := bytes.TrimLeft(text[s.keyEnd:], " \t=")
			return slices.Concat(text[:len(text)-len(rest)], []byte(literal(m.value)), text[s.end:]), nil
		}
		if startsWith(s.path, entry) && startsWith(path, s.table) && (last == nil || len(s.table) >= len(last.table)) {
			last = &s
		}
	}
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = slices.Concat(text, []byte(eol))
	}
	if last == nil {
		if len(text) > 0 && !bytes.HasSuffix(text, []byte(eol+eol)) {
			text = slices.Concat(text, []byte(eol))
		}
		return slices.Concat(text, []byte("["+dotted(entry)+"]"+eol+dotted(m.path)+" = "+literal(m.value)+eol)), nil
	}
	from, to := last.lines(text)
	indent := text[from : len(text)-len(bytes.TrimLeft(text[from:], " \t"))]
	return slices.Concat(text[:to], indent, []byte(dotted(path[len(last.table):])+" = "+literal(m.value)+eol), text[to:]), nil
}

func (tomlFile) remove(text []byte, path []string) ([]byte, error) {
	for _, s := range slices.Backward(statements(text)) {
		if startsWith(s.path, path) {
			from, to := s.lines(text)
			// A comment at the end of the line stays.
			if i := bytes.IndexByte(text[s.end:to], '#'); i >= 0 {
				to = s.end + i
			}
			text = slices.Concat(text[:from], text[to:])
		}
	}
	return text, nil
}
