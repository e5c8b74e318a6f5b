package excerpt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"github.com/patchbay-mcp/patchbay/audit"
)

// Printer writes entries in one format, and may hold some back until Flush.
type Printer interface {
	Print(e audit.Entry, depth int) error
	Flush() error
}

// Encoder writes JSON that a terminal does not act on.
func Encoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(inertJSON{out})
	encoder.SetEscapeHTML(false)
	return encoder
}

// inertJSON escapes the characters that JSON allows in a string and a terminal acts on. Each write is a whole value.
type inertJSON struct{ out io.Writer }

func (w inertJSON) Write(value []byte) (int, error) {
	acts := func(r rune) bool { return r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) }
	var escaped []byte
	rest := value
	for i := bytes.IndexFunc(rest, acts); i >= 0; i = bytes.IndexFunc(rest, acts) {
		r, size := utf8.DecodeRune(rest[i:])
		escaped, rest = fmt.Appendf(append(escaped, rest[:i]...), `\u%04x`, r), rest[i+size:]
	}
	if escaped != nil {
		rest = append(escaped, rest...)
	}
	if _, err := w.out.Write(rest); err != nil {
		return 0, err
	}
	return len(value), nil
}

// NewLines writes JSON Lines.
func NewLines(out io.Writer) Printer { return lines{Encoder(out)} }

type lines struct{ *json.Encoder }

func (p lines) Print(e audit.Entry, _ int) error { return p.Encode(&e) }
func (lines) Flush() error                       { return nil }
