package wire

import (
	"bytes"
	"slices"
	"strings"
)

// bulky is the size from which a value is worth not reading or copying again.
const bulky = 16 << 10

// Encoded is a message as one line, in pieces. The middle one, if any, is the
// text of a bulky member, which is not copied. Nothing may write to it.
type Encoded [3][]byte

// Size is the length of the line. It is zero for no message.
func (e Encoded) Size() int { return len(e[0]) + len(e[1]) + len(e[2]) }

// Join returns the line in one piece.
func (e Encoded) Join() []byte {
	if e[1] == nil {
		return e[0]
	}
	return bytes.Join(e[:], nil)
}

// Pieces is Encode that leaves a result's bulk where it is.
func (m Message) Pieces() Encoded {
	at := slices.IndexFunc(m.Result, func(member Member) bool {
		return len(member.Value) >= bulky && (member.unbroken || !breaks(string(member.Value)))
	})
	if at < 0 || m.Method != "" || m.Error != nil {
		return Encoded{m.Encode()}
	}
	// A zero byte can stand nowhere else in JSON.
	bulk := m.Result[at].Value
	m.Result = slices.Clone(m.Result)
	m.Result[at].Value = "\x00"
	head, tail, _ := bytes.Cut(m.Encode(), []byte{0})
	return Encoded{head, view(string(bulk)), tail}
}

// Encode returns the message as one line, without the line's end but with room for it.
func (m Message) Encode() []byte {
	b := append(make([]byte, 0, 64+len(m.ID)+len(m.Method)+m.Params.size()+m.Result.size()), `{"jsonrpc":"2.0"`...)
	switch {
	case m.ID != "":
		b = append(append(b, `,"id":`...), m.ID...)
	case m.Method == "":
		b = append(b, `,"id":null`...)
	}
	switch {
	case m.Method != "":
		b = appendQuoted(append(b, `,"method":`...), m.Method)
		if m.Params != nil {
			b = m.Params.appendTo(append(b, `,"params":`...))
		}
	case m.Error != nil:
		b = append(append(b, `,"error":`...), m.Error.JSON()...)
	default:
		b = m.Result.appendTo(append(b, `,"result":`...))
	}
	return unbroken(append(b, '}'))
}

// Bulk is Field for a value that will be sent many times. It does once what each encoding would.
func Bulk(name string, value JSON) Member {
	if breaks(string(value)) {
		value = JSON(text(unbroken([]byte(value))))
	}
	return Member{Name: name, Value: value, unbroken: true}
}

func breaks(s string) bool { return strings.IndexByte(s, '\n') >= 0 || strings.IndexByte(s, '\r') >= 0 }

// unbroken works in place. In valid JSON a line break can only be space between values.
func unbroken(b []byte) []byte {
	if !breaks(text(b)) {
		return b
	}
	return slices.DeleteFunc(b, func(c byte) bool { return c == '\n' || c == '\r' })
}
