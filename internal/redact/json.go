package redact

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// deepest is the nesting that is kept. Common JSON readers give up not far beyond it.
	deepest = 32
	// shares is how many long strings fit in a value that is over its limit.
	shares = 16
)

// AppendJSON appends a valid JSON value to b, on one line, with its secrets
// masked. Numbers keep their digits and members their order.
//
// A value of more than limit bytes stays valid JSON: each long string is cut,
// so that one of them does not crowd out the members after it, and what still
// does not fit is left out. cut reports that something was lost in these ways.
func (r *Redactor) AppendJSON(b []byte, value string, limit int) (_ []byte, cut bool) {
	c := copier{redactor: r, in: value, longest: limit, full: len(b) + limit}
	if len(value) > limit {
		c.longest = limit / shares
	}
	b = c.value(b, 0)
	return b, c.cut
}

// copier reads one JSON value from start to end.
type copier struct {
	redactor *Redactor
	in       string
	at       int
	longest  int // of one string
	full     int // the output's length at which no more is taken
	cut      bool
	stopped  bool // the output is full, and the rest is not read
}

// peek moves to the next value or closing bracket and returns its first byte, or zero at the end.
func (c *copier) peek() byte {
	for ; c.at < len(c.in); c.at++ {
		if next := c.in[c.at]; next > ' ' && next != ',' && next != ':' {
			return next
		}
	}
	return 0
}

func (c *copier) value(b []byte, depth int) []byte {
	switch first := c.peek(); {
	case first == '"':
		return c.appendText(b, c.text())
	case first != '{' && first != '[':
		literal := c.skip()
		if len(literal) > max(c.longest, len("false")) || c.redactor.Text(literal) != literal {
			return c.appendText(b, literal)
		}
		return append(b, literal...)
	case depth == deepest:
		c.skip()
		c.cut = true
		return appendQuoted(b, ellipsis)
	case first == '{':
		return c.object(b, depth+1)
	}
	return c.array(b, depth+1)
}

func (c *copier) array(b []byte, depth int) []byte {
	b = append(b, '[')
	c.at++
	// Commands come as ["--password", "…"], and headers as ["Authorization", "…"].
	announced := false
	for first := true; c.more(b); first = false {
		if !first {
			b = append(b, ',')
		}
		if c.peek() != '"' || c.redactor.literal {
			b, announced = c.value(b, depth), false
			continue
		}
		text := c.text()
		if announced && !strings.HasPrefix(text, "--") {
			b = appendQuoted(b, Mask)
		} else {
			b = c.appendText(b, text)
		}
		announced = secretFlag(text) || first && strings.EqualFold(text, "authorization")
	}
	return append(b, ']')
}

func (c *copier) object(b []byte, depth int) []byte {
	b = append(b, '{')
	c.at++
	// Lists of headers and variables come as {"name": "API_KEY", "value": "…"}.
	secretValue := false
	var value span // in b, if it came before the name
	for first := true; c.more(b); first = false {
		if !first {
			b = append(b, ',')
		}
		name := c.text()
		b = append(c.appendText(b, name), ':')
		switch next := c.peek(); {
		case next == 't' || next == 'f' || next == 'n':
			b = append(b, c.skip()...)
		case c.redactor.literal:
			b = c.value(b, depth)
		case SecretName(name) || secretValue && strings.EqualFold(name, "value"):
			c.skip()
			b = appendQuoted(b, Mask)
		case next == '"' && (strings.EqualFold(name, "name") || strings.EqualFold(name, "key")):
			label := c.text()
			secretValue = secretValue || SecretName(label)
			b = c.appendText(b, label)
		default:
			from := len(b)
			if b = c.value(b, depth); !c.stopped && strings.EqualFold(name, "value") {
				value = span{from, len(b)}
			}
		}
	}
	// A name that was cut off may have been a secret's. A value that fills the output by itself is taken for data.
	if value.to > 0 && (secretValue || c.stopped) {
		b = slices.Replace(b, value.from, value.to, appendQuoted(nil, Mask)...)
	}
	return append(b, '}')
}

// more reports whether the open object or array has another entry, and there is room for it.
func (c *copier) more(b []byte) bool {
	switch next := c.peek(); {
	case next == 0:
		return false
	case next == '}' || next == ']':
		c.at++
		return false
	case len(b) >= c.full:
		c.at, c.cut, c.stopped = len(c.in), true, true
		return false
	}
	return true
}

func (c *copier) appendText(b []byte, s string) []byte {
	c.cut = c.cut || len(s) > c.longest
	return appendQuoted(b, c.redactor.Clip(s, c.longest))
}

// text passes a string and returns its content.
func (c *copier) text() string {
	quoted := c.skip()
	if len(quoted) >= 2 && strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	// The error only reports that a lone surrogate was replaced.
	content, _ := jsontext.AppendUnquote(nil, quoted)
	return string(content)
}

// skip passes a value and returns its text.
func (c *copier) skip() string {
	from := c.at
	for depth := 0; c.at < len(c.in); {
		switch c.in[c.at] {
		case '"':
			c.skipString()
		case '{', '[':
			depth++
			c.at++
		case '}', ']':
			depth--
			c.at++
		default:
			c.at = skipUntil(c.in, c.at+1, ",\"{}[] \t\r\n")
		}
		if depth <= 0 {
			break
		}
	}
	return c.in[from:c.at]
}

func (c *copier) skipString() {
	for c.at++; ; {
		i := strings.IndexByte(c.in[c.at:], '"')
		if i < 0 {
			c.at = len(c.in)
			return
		}
		content := c.in[c.at : c.at+i]
		c.at += i + 1
		if backslashes := len(content) - len(strings.TrimRight(content, `\`)); backslashes%2 == 0 {
			return
		}
	}
}
