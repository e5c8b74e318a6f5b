package hosts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// jsonFile is JSON with comments and trailing commas.
type jsonFile struct{}

var position = regexp.MustCompile(`line \d+, column \d+`)

func quote(text string) string { return string(hujson.String(text)) }

// isBlank reports whether a file has nothing but spaces and JSON's comments.
func isBlank(text []byte) bool {
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	if start := bytes.TrimSpace(text); len(start) > 0 && start[0] != '/' || len(text) > 1<<16 {
		return false
	}
	_, err := hujson.Parse(slices.Concat(text, []byte("\n{}")))
	return err == nil
}

// parse adds a final line break, which the parser wants after a // comment, and pack takes it off.
func (jsonFile) parse(text []byte) (hujson.Value, error) {
	if eol := lineEnd(text); isBlank(text) {
		if len(bytes.TrimSpace(text)) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
			text = slices.Concat(text, []byte(eol))
		}
		text = slices.Concat(text, []byte("{}"+eol))
	}
	root, err := hujson.Parse(slices.Concat(text, []byte("\n")))
	if err != nil {
		// The library's words may quote a secret.
		return root, fmt.Errorf("it is not valid JSON at %s; mend it, or add the entry by hand", position.FindString(err.Error()))
	}
	return root, nil
}

func pack(root hujson.Value) []byte { return bytes.TrimSuffix(root.Pack(), []byte("\n")) }

func (f jsonFile) decode(text []byte) (object, error) {
	root, err := f.parse(text)
	if err != nil {
		return nil, err
	}
	root.Standardize()
	var decoded object
	decoder := json.NewDecoder(bytes.NewReader(root.Pack()))
	if decoder.UseNumber(); decoder.Decode(&decoded) != nil || decoded == nil {
		return nil, errors.New("it does not hold a JSON object; mend it, or add the entry by hand")
	}
	return decoded, nil
}

// index finds the last member of a name, which is the one that hosts use.
func index(o *hujson.Object, name string) int {
	for i, m := range slices.Backward(o.Members) {
		if m.Name.Value.(hujson.Literal).String() == name {
			return i
		}
	}
	return -1
}

// indentOf gives the indentation of a member that starts its line.
func indentOf(m hujson.ObjectMember) (string, bool) {
	before := string(m.Name.BeforeExtra)
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))], strings.Contains(before, "\n")
}

func (f jsonFile) set(text []byte, entry []string, m member) ([]byte, error) {
	root, err := f.parse(text)
	if err != nil {
		return nil, err
	}
	value, indent, step, inline := &root, "", "", false
	path := slices.Concat(entry, m.path)
	for depth, name := range path {
		if empty := string(value.Pack()); value.Value.Kind() == 'n' || value.Value.Kind() == '[' && strings.TrimSpace(empty) == "[]" {
			value.Value = &hujson.Object{}
		}
		o, ok := value.Value.(*hujson.Object)
		if !ok {
			return nil, fmt.Errorf("%s is not an object; mend it, or add the entry by hand", strings.Join(path[:depth], "."))
		}
		outer := indent
		if n := len(o.Members); n > 0 {
			own, starts := indentOf(o.Members[n-1])
			if inline = !starts; starts {
				indent = own
			}
		} else if depth > 0 {
			indent += step
		} else {
			indent = "  "
		}
		if depth == 0 {
			step = indent
		}
		if index(o, name) < 0 {
			appendMember(o, name, inline, lineEnd(text)+outer, lineEnd(text)+indent)
		}
		value = &o.Members[index(o, name)].Value
	}
	value.Value = hujson.Literal(literal(m.value))
	return pack(root), nil
}

// appendMember adds a null after the last member and the comments that follow it.
func appendMember(o *hujson.Object, name string, inline bool, closing, opening string) {
	m := hujson.ObjectMember{
		Name:  hujson.Value{Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: hujson.Literal("null")},
	}
	n := len(o.Members)
	if n > 0 && o.Members[n-1].Value.AfterExtra != nil {
		m.Value.AfterExtra = hujson.Extra{} // a trailing comma
	}
	if !inline {
		comments := bytes.TrimRight(o.AfterExtra, " \t\r\n")
		rest := o.AfterExtra[len(comments):]
		if m.Name.BeforeExtra, o.AfterExtra = slices.Concat(comments, []byte(opening)), rest; !bytes.Contains(rest, []byte("\n")) {
			o.AfterExtra = hujson.Extra(closing)
		}
	} else if n > 0 {
		m.Name.BeforeExtra = hujson.Extra(" ")
	}
	o.Members = append(o.Members, m)
}

func (f jsonFile) remove(text []byte, path []string) ([]byte, error) {
	root, err := f.parse(text)
	if err != nil {
		return nil, err
	}
	var o *hujson.Object
	var i int
	value := &root
	for _, name := range path {
		if o, _ = value.Value.(*hujson.Object); o == nil || index(o, name) < 0 {
			return text, nil
		}
		i = index(o, name)
		value = &o.Members[i].Value
	}
	next := &o.AfterExtra
	if i+1 < len(o.Members) {
		next = &o.Members[i+1].Name.BeforeExtra
	} else if i > 0 && value.AfterExtra != nil && o.Members[i-1].Value.AfterExtra == nil {
		o.Members[i-1].Value.AfterExtra = hujson.Extra{}
	}
	// The comments before it stay.
	if before := o.Members[i].Name.BeforeExtra; len(bytes.TrimSpace(before)) > 0 {
		if rest := bytes.TrimLeft(*next, " \t\r"); len(rest) > 0 && rest[0] == '\n' {
			before = bytes.TrimRight(before, " \t\r\n")
		}
		*next = slices.Concat(before, *next)
	}
	o.Members = slices.Delete(o.Members, i, i+1)
	return pack(root), nil
}
