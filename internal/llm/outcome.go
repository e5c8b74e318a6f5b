package llm

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	png, jpeg, gif, webp, pdf = "image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"
	// mostMedia and mostText are in bytes, and just under what OpenAI allows a data URL and an output.
	mostMedia, mostText = 20_000_000, 10_000_000
)

var base64Text = regexp.MustCompile(`^[\w+/-]{16}$`)

// outcome is a tool's result, reduced to what one API can carry.
type outcome struct {
	failed bool
	// pieces is never empty.
	pieces     []piece
	structured wire.JSON
}

// piece is text, or else media in base64.
type piece struct {
	text string
	// echo marks a text that says what the structured result does.
	echo                  bool
	mediaType, data, name string
}

func outcomeOf(result wire.Object, media map[string]int) outcome {
	o := outcome{failed: result.Get("isError") == wire.True}
	if o.failed {
		media = nil // Anthropic refuses an error that holds anything but text
	}
	for _, block := range result.Get("content").Elements() {
		// A block of white space is refused too.
		if p := pieceOf(block.Object(), media); p.mediaType != "" || strings.TrimSpace(p.text) != "" {
			o.pieces = append(o.pieces, p)
		}
	}
	if structured := result.Get("structuredContent"); structured.Given() {
		o.structured = withoutCopies(mend(structured), result.Get("content"))
		if at := echoOf(o.structured, o.pieces); at >= 0 {
			o.pieces[at].echo = true
		} else {
			o.pieces = append(o.pieces, piece{text: string(o.structured), echo: true})
		}
	}
	room := mostText
	for i, p := range o.pieces {
		if room -= len(p.text) + 1; room < 0 {
			p.text = prefix(p.text, max(0, len(p.text)+room)) + fmt.Sprintf("\n[The rest is cut: the result has more than %d bytes of text.]", mostText)
			o.pieces, o.structured = append(o.pieces[:i], piece{text: p.text}), ""
			break
		}
	}
	if o.pieces == nil {
		o.pieces = []piece{{text: "[The tool returned no content.]"}}
	}
	return o
}

// withoutCopies takes out of a structured result the base64 that some servers repeat there.
func withoutCopies(structured, content wire.JSON) wire.JSON {
	const mostSought = 32 // each search reads the whole result
	sought := 0
	for _, block := range content.Elements() {
		if data := cmp.Or(block.Get("data"), block.Get("resource", "blob")).Text(); base64Text.MatchString(prefix(data, 16)) && sought < mostSought {
			sought++
			structured = wire.JSON(strings.ReplaceAll(string(structured), ":"+string(wire.Quote(data)), `:"[as in the content]"`))
		}
	}
	return structured
}

// echoOf finds the text that spells a structured result, or its only member, in which SDKs wrap a plain value.
func echoOf(structured wire.JSON, pieces []piece) int {
	forms := []wire.JSON{structured.Canonical()}
	if members := structured.Object(); len(members) == 1 {
		forms = append(forms, members[0].Value.Canonical())
	}
	plain := forms[len(forms)-1].Text()
	return slices.IndexFunc(pieces, func(p piece) bool {
		return p.text != "" && (p.text == plain || slices.Contains(forms, wire.JSON(p.text).Canonical()))
	})
}

func pieceOf(block wire.Object, media map[string]int) piece {
	switch kind := block.Get("type").Text(); kind {
	case "text":
		return piece{text: block.Get("text").Text()}
	case "image", "audio":
		return binary(kind, "", block.Get("mimeType").Text(), block.Get("data").Text(), media)
	case "resource":
		resource := block.Get("resource").Object()
		uri := addressOf(resource)
		if text := resource.Get("text"); text.IsString() {
			return piece{text: "[Resource " + uri + "]\n" + text.Text()}
		}
		return binary("resource "+uri, uri, resource.Get("mimeType").Text(), resource.Get("blob").Text(), media)
	case "resource_link":
		about := []string{addressOf(block), cmp.Or(block.Get("title").Text(), block.Get("name").Text()), block.Get("mimeType").Text(), block.Get("description").Text()}
		return piece{text: "[Link to a resource: " + strings.Join(slices.DeleteFunc(about, func(s string) bool { return s == "" }), ", ") + "]"}
	default:
		return piece{text: fmt.Sprintf("[Not shown: content of the type %.60q.]", kind)}
	}
}

// addressOf leaves the content out of a data URL.
func addressOf(resource wire.Object) string {
	uri := resource.Get("uri").Text()
	if head, _, _ := strings.Cut(uri, ","); strings.HasPrefix(uri, "data:") {
		return prefix(head, 100) + ",…"
	}
	return uri
}

// binary goes by the bytes and not by their label, since an API refuses the whole request over one that is wrong.
func binary(what, uri, label, encoded string, media map[string]int) piece {
	if rest, ok := strings.CutPrefix(encoded, "data:"); ok {
		_, encoded, _ = strings.Cut(rest, ",")
	}
	alphabet := base64.RawStdEncoding
	if strings.ContainsAny(encoded, "-_") {
		alphabet = base64.RawURLEncoding
	}
	data, err := alphabet.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil || len(data) == 0 {
		return piece{text: "[Not shown: " + what + ", whose data is empty or not base64.]"}
	}
	found, why := http.DetectContentType(data), "which cannot be given to this model here"
	switch most := media[found]; {
	case base64.StdEncoding.EncodedLen(len(data)) <= most:
		name := "document.pdf"
		if base := path.Base(uri); strings.HasSuffix(base, ".pdf") && len(base) <= 100 {
			name = base
		}
		return piece{mediaType: found, data: base64.StdEncoding.EncodeToString(data), name: name}
	case most > 0:
		why = "which is more than this API takes"
	case uri != "" && strings.HasPrefix(found, "text/") && utf8.Valid(data):
		return piece{text: "[Resource " + uri + "]\n" + string(data)}
	}
	return piece{text: fmt.Sprintf("[Not shown: %s (%.100s, %d bytes), %s.]", what, cmp.Or(label, found), len(data), why)}
}

func (o outcome) hasMedia() bool {
	return slices.ContainsFunc(o.pieces, func(p piece) bool { return p.mediaType != "" })
}

func (o outcome) blocks(spell func(piece) wire.JSON) wire.JSON {
	return wire.Array(each(o.pieces, spell)...)
}

// text joins the pieces, and marks the places of media.
func (o outcome) text() string {
	return strings.Join(each(o.pieces, func(p piece) string { return cmp.Or(p.text, "[Attached: "+p.mediaType+"]") }), "\n")
}

// prose is the text less what the structured result says.
func (o outcome) prose() string {
	o.pieces = slices.DeleteFunc(slices.Clone(o.pieces), func(p piece) bool { return p.echo })
	return o.text()
}

// marked is the text for an API that has no flag for an error.
func (o outcome) marked() string {
	text := o.text()
	if o.failed && !strings.HasPrefix(text, "Error") {
		return "Error: " + text
	}
	return text
}

// mend removes white space, and replaces the lone surrogates over which APIs refuse a request. Numbers keep their digits.
func mend(value wire.JSON) wire.JSON {
	mended, err := jsontext.AppendFormat(nil, value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return value
	}
	return wire.JSON(mended)
}

// prefix is as much of text as fits in size bytes, in whole characters.
func prefix(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size]
}
