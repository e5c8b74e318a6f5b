package openapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// body is how the argument of that name is sent.
type body struct {
	contentType string
	kind        mediaKind
	required    bool
	// fields are those that a form declares.
	fields map[string]field
}

type field struct {
	// style is zero unless the document gives one.
	style       style
	contentType string
	file        bool
}

// body sets op's, if it has one.
func (d *document) body(op *operation, value wire.JSON) (argument, error) {
	object, err := d.resolve(value)
	content := object.Get("content").Object()
	if err != nil || len(content) == 0 || op.method == http.MethodGet || op.method == http.MethodHead {
		return argument{}, err
	}
	media, found := choose(content)
	if !found {
		return argument{}, errors.New("its body has no valid media type")
	}
	b := &body{contentType: strings.Clone(media.Name), kind: kindOf(media.Name), required: object.Get("required") == wire.True}
	a := argument{name: bodyArgument, description: object.Get("description").Text(), schema: media.Value.Get("schema"), required: b.required}
	if strings.Contains(media.Name, "*") {
		if b.contentType = "application/json"; b.kind == textMedia {
			b.contentType = "text/plain; charset=utf-8"
		} else if b.kind == binaryMedia && (!strings.HasSuffix(media.Name, "*/*") && media.Name != "application/*" || d.holdsFiles(a.schema)) {
			b.contentType = "application/octet-stream"
		}
		b.kind = kindOf(b.contentType)
	}
	switch b.kind {
	case textMedia:
		a.schema = wire.Fields(wire.Field("type", `"string"`), wire.Field("contentMediaType", wire.Quote(b.contentType))).JSON()
		a.description = joinFilled(" ", a.description, "The text to send as "+b.contentType+".")
	case binaryMedia:
		a.schema, a.description = `{"type":"string","contentEncoding":"base64"}`, joinFilled(" ", a.description, "The bytes to send as "+b.contentType+", in base64.")
	case formMedia, multipartMedia:
		if b.fields, err = d.fields(a.schema, media.Value.Get("encoding").Object()); err != nil {
			return a, err
		}
		if b.kind == multipartMedia {
			a.description = joinFilled(" ", a.description, "Give a file in base64, or with its name as data:TYPE;name=NAME;base64,DATA.")
		}
	}
	op.body = b
	return a, nil
}

func (d *document) holdsFiles(schema wire.JSON) bool {
	return slices.ContainsFunc(d.parts(schema, "allOf", "anyOf", "oneOf"), func(part wire.Object) bool {
		items, _ := d.resolve(part.Get("items"))
		return isFile(part) || isFile(items)
	})
}

func (d *document) fields(schema wire.JSON, encodings wire.Object) (map[string]field, error) {
	fields := map[string]field{}
	for _, property := range d.properties(schema, "anyOf", "oneOf") {
		var encoding openapi3.Encoding
		if err := decode(encodings.Get(property.Name).Object(), &encoding, "contentType", "style", "explode"); err != nil {
			return nil, fmt.Errorf("the encoding of %.100q is malformed: %w", property.Name, err)
		}
		f := field{file: d.holdsFiles(property.Value)}
		if first, _, _ := strings.Cut(encoding.ContentType, ","); !strings.ContainsAny(first, "*\r\n") {
			f.contentType = first
		}
		if method := encoding.SerializationMethod(); !slices.Contains(stylesIn[openapi3.ParameterInQuery], method.Style) {
			return nil, fmt.Errorf("the field %.100q cannot have the style %.40q", property.Name, method.Style)
		} else if encoding.Style != "" || encoding.Explode != nil {
			f.style = style{form: method.Style, explode: method.Explode}
		}
		fields[strings.Clone(property.Name)] = f
	}
	return fields, nil
}

// encode refuses a field of a form for which taken is true, unless the form declares it.
func (b *body) encode(value wire.JSON, taken func(name string) bool, limit int) (content []byte, contentType string, err error) {
	switch {
	case b.kind == jsonMedia:
		return []byte(value), b.contentType, nil
	case b.kind == textMedia && value.IsString():
		return []byte(value.Text()), b.contentType, nil
	case b.kind == binaryMedia:
		content, _, _, err = decodeFile(value)
		return content, b.contentType, err
	case b.kind == textMedia:
		return nil, "", errors.New("it must be a string")
	case !value.IsObject():
		return nil, "", errors.New("it must be an object")
	}
	declared := map[string]bool{}
	for name := range b.fields {
		declared[foldName(name)] = true
	}
	check := func(name string) error {
		// Many servers read a form's fields and the query as one.
		if declared[foldName(name)] || taken(name) || strings.ContainsAny(name, "[]\r\n") {
			return fmt.Errorf("the name %.100q could be read as another field or parameter", name)
		}
		return nil
	}
	for _, m := range value.Object() {
		if _, known := b.fields[m.Name]; !known {
			if err := check(m.Name); err != nil {
				return nil, "", err
			}
		}
	}
	if b.kind == multipartMedia {
		return b.multipart(value.Object(), limit)
	}
	content, err = b.form(value.Object(), check, limit)
	return content, b.contentType, err
}

func (b *body) form(members wire.Object, check func(name string) error, limit int) ([]byte, error) {
	var all []pair
	for _, m := range members {
		f := b.fields[m.Name]
		if f.style.form == "" {
			nested := slices.ContainsFunc(m.Value.Elements(), func(e wire.JSON) bool { return e.IsObject() || e.IsArray() })
			f.style = style{form: openapi3.SerializationForm, explode: true, asJSON: nested || m.Value.IsObject() || kindOf(f.contentType) == jsonMedia}
		}
		pairs, err := f.style.pairs(m.Name, m.Value)
		for _, p := range pairs {
			if p.chosen && err == nil {
				err = check(p.name)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("in %.100q, %w", m.Name, err)
		}
		all = append(all, pairs...)
	}
	text, err := joinPairs(all, "&", limit)
	return []byte(text), err
}

func (b *body) multipart(members wire.Object, limit int) ([]byte, string, error) {
	var out bytes.Buffer
	w := multipart.NewWriter(&out)
	for _, m := range members {
		f, values := b.fields[m.Name], []wire.JSON{m.Value}
		if m.Value.IsArray() && kindOf(f.contentType) != jsonMedia {
			values = m.Value.Elements()
		}
		for _, value := range slices.DeleteFunc(values, func(v wire.JSON) bool { return !v.Given() }) {
			content, contentType := []byte(scalarText(value)), f.contentType
			disposition := `form-data; name="` + partName.Replace(m.Name) + `"`
			if f.file {
				file, name, mediaType, err := decodeFile(value)
				if err != nil {
					return nil, "", fmt.Errorf("in %.100q, %w", m.Name, err)
				}
				content, contentType = file, cmp.Or(mediaType, contentType, "application/octet-stream")
				disposition += `; filename="` + partName.Replace(cmp.Or(name, m.Name)) + `"`
			} else if value.IsObject() || value.IsArray() || kindOf(contentType) == jsonMedia {
				content, contentType = []byte(value), cmp.Or(contentType, "application/json")
			}
			header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
			if contentType != "" {
				header.Set("Content-Type", contentType)
			}
			part, _ := w.CreatePart(header) // a buffer cannot fail
			if _, _ = part.Write(content); out.Len() > limit {
				return nil, "", errRequestTooLarge
			}
		}
	}
	_ = w.Close()
	return out.Bytes(), w.FormDataContentType(), nil
}

// partName escapes as browsers do.
var partName = strings.NewReplacer(`"`, "%22", `\`, "%5C", "\r", "%0D", "\n", "%0A")

// decodeFile reads base64, or a data URL of it.
func decodeFile(value wire.JSON) (content []byte, name, mediaType string, err error) {
	text := value.Text()
	if head, data, found := strings.Cut(text, ";base64,"); found && strings.HasPrefix(head, "data:") {
		head, name, _ = strings.Cut(head[len("data:"):], ";name=")
		mediaType, _, _ = mime.ParseMediaType(head)
		text, name = data, decoded(name)
		name = strings.TrimLeft(name[strings.LastIndexByte(name, '/')+1:], ".")
	}
	if content, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n")); err != nil || !value.IsString() {
		return nil, "", "", errors.New("it must be a string of base64")
	}
	return content, name, mediaType, nil
}
