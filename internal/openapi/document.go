package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	largestDocument = 64 << 20
	deepestDocument = 256
	// mostHops bounds a chain of $refs.
	mostHops = 32
)

var errTooLarge = fmt.Errorf("it is larger than %d MiB; use one with only the operations that are needed", largestDocument>>20)

// document stays JSON text, and a part of it is read only when an operation needs that part.
// kin-openapi's loader would refuse the whole for one fault anywhere, and round the numbers in schemas.
type document struct {
	root    wire.JSON
	version string
	// folder is nil unless the document is a file.
	folder *folder
	// children holds the members or elements at each pointer that a $ref has passed.
	children map[string]map[string]wire.JSON
	// patterns says of each one met whether it compiles.
	patterns map[string]bool
}

// readDocument returns UTF-8, whatever the byte order mark says.
func readDocument(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), largestDocument+1))
	if len(text) > largestDocument {
		return nil, errTooLarge
	}
	return text, err
}

func parseValue(text []byte) (wire.JSON, error) {
	text, err := asJSON(text)
	if err != nil {
		return "", err
	}
	value, err := wire.Check(strings.ToValidUTF8(string(text), "\uFFFD"), deepestDocument)
	if err != nil {
		return "", fmt.Errorf("it nests more than %d levels deep", deepestDocument)
	}
	return value, nil
}

func parseDocument(text []byte) (*document, error) {
	root, err := parseValue(text)
	if err != nil {
		return nil, err
	}
	d := &document{root: root, children: map[string]map[string]wire.JSON{}, patterns: map[string]bool{}}
	// In YAML, an unquoted 3.1 is a number.
	d.version = strings.Clone(scalarText(d.member("openapi")))
	switch {
	case d.member("swagger") != "":
		return nil, errors.New("it is Swagger 2; convert it to OpenAPI 3.0 or 3.1, as swagger2openapi does")
	case d.version == "":
		return nil, errors.New("it has no openapi key, so it is no OpenAPI document; give one in OpenAPI 3.0 or 3.1")
	case !strings.HasPrefix(d.version+".", "3.0.") && !strings.HasPrefix(d.version+".", "3.1."):
		return nil, fmt.Errorf("it is OpenAPI %.20q; give one in 3.0 or 3.1", d.version)
	}
	return d, nil
}

func asJSON(text []byte) ([]byte, error) {
	switch start := bytes.TrimSpace(text); {
	case len(start) == 0:
		return nil, errors.New("it is empty")
	case start[0] == '<':
		return nil, errors.New("it is HTML or XML; give the JSON or YAML document, not a page that shows it")
	case start[0] != '{':
		return fromYAML(text)
	}
	compact, err := jsontext.AppendFormat(nil, text, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		return compact, nil
	} else if flow, err := fromYAML(text); err == nil {
		return flow, nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n")), syntax.Err)
	}
	return nil, fmt.Errorf("it is not valid JSON: %w", err)
}

func (d *document) member(name string) wire.JSON { return d.childrenAt("#", d.root)[name] }

func (d *document) childrenAt(pointer string, value wire.JSON) map[string]wire.JSON {
	children := d.children[pointer]
	if children == nil {
		children = map[string]wire.JSON{}
		for _, m := range value.Object() {
			children[m.Name] = m.Value
		}
		for i, element := range value.Elements() {
			children[strconv.Itoa(i)] = element
		}
		d.children[pointer] = children
	}
	return children
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// find reads nothing but the document and the files in its folder.
func (d *document) find(ref string) (wire.JSON, error) {
	address, pointer, _ := strings.Cut(ref, "#")
	name, err := d.folder.nameOf(address)
	if err != nil {
		return "", fmt.Errorf("the $ref %.200q %w", ref, err)
	}
	value, at := d.root, name+"#"
	if name != "" {
		if value, err = d.folder.part(name); err != nil {
			return "", fmt.Errorf("cannot use the file of the $ref %.200q: %w", ref, err)
		}
	}
	if plain, err := url.PathUnescape(pointer); err == nil {
		pointer = plain
	}
	for _, token := range strings.Split(pointer, "/")[1:] {
		value, at = d.childrenAt(at, value)[pointerEscapes.Replace(token)], at+"/"+token
	}
	if wholeFile := name != "" && pointer == ""; value == "" || !wholeFile && !strings.HasPrefix(pointer, "/") {
		return "", fmt.Errorf("the $ref %.200q points to nothing", ref)
	}
	return value, nil
}

// resolve follows $refs to an object. What stands beside a $ref wins over what it points to.
func (d *document) resolve(value wire.JSON) (wire.Object, error) {
	object := value.Object()
	for range mostHops {
		ref := object.Get("$ref")
		if !ref.IsString() {
			return object, nil
		}
		target, err := d.find(ref.Text())
		if err != nil {
			return nil, err
		}
		beside := object.Without("$ref")
		object = target.Object()
		for _, m := range beside {
			object = object.With(m.Name, m.Value)
		}
	}
	return nil, fmt.Errorf("the $ref %.200q leads in a circle", value.Get("$ref").Text())
}

// decode reads the named members of an object into one of kin-openapi's types.
func decode(object wire.Object, into json.Unmarshaler, names ...string) error {
	picked := wire.Object{}
	for _, name := range names {
		picked = picked.With(name, object.Get(name))
	}
	return into.UnmarshalJSON([]byte(picked.JSON()))
}

// scalarText is a string's content, and any other value's JSON, so a number keeps its digits.
func scalarText(value wire.JSON) string {
	if value.IsString() {
		return value.Text()
	}
	return string(value)
}
