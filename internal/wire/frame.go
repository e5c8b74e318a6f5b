package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// TooLarge is the error for a message past the size limit. The reader that
// returns it has passed that message and can go on with the next.
type TooLarge struct {
	Limit int
	Glimpse
	seen glimpser
}

// Pass reads what ReadBody left of the message, for a glimpse of the whole.
func (e *TooLarge) Pass(rest io.Reader) error {
	_, err := io.Copy(&e.seen, rest)
	e.Glimpse = e.seen.result()
	return err
}

func (e *TooLarge) Error() string {
	return fmt.Sprintf("the message is larger than limits.message_size (%d bytes)", e.Limit)
}

// ReadBody reads a message that ends with its reader, and stops early if it is
// too large. size is the announced length, or negative.
func ReadBody(r io.Reader, size int64, limit int) (string, error) {
	if size > int64(limit) {
		return "", &TooLarge{Limit: limit}
	}
	// An announced length alone earns no more memory than this.
	const trusted = 2 << 20
	if size >= 0 && size <= trusted {
		body := make([]byte, size)
		_, err := io.ReadFull(r, body)
		return text(body), err
	}
	body, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(body) > limit {
		large := &TooLarge{Limit: limit}
		large.seen.add(body)
		return "", large
	}
	return text(body), err
}

// ReadFrame reads r to its end, even past the limit, since more messages follow on its connection.
func ReadFrame(r io.Reader, limit int) (string, error) {
	body, err := ReadBody(r, -1, limit)
	if large, ok := errors.AsType[*TooLarge](err); ok {
		return "", cmp.Or(large.Pass(r), err)
	}
	return body, err
}

// LineReader reads messages that are framed by line ends.
type LineReader struct{ r *bufio.Reader }

// NewLineReader reads from r.
func NewLineReader(r io.Reader) *LineReader { return &LineReader{bufio.NewReaderSize(r, 32<<10)} }

// Await is Next with the limit that holds when the line begins, which may be long from now.
func (l *LineReader) Await(limit func() int) (string, error) {
	if _, err := l.r.Peek(1); err != nil {
		return "", err
	}
	return l.Next(limit())
}

// Next returns the next line that is not blank, without its end.
func (l *LineReader) Next(limit int) (string, error) {
	for {
		line := frame{limit: limit}
		chunk, err := l.r.ReadSlice('\n')
		chunk = bytes.TrimPrefix(chunk, byteOrderMark)
		for ; errors.Is(err, bufio.ErrBufferFull); chunk, err = l.r.ReadSlice('\n') {
			// A last return may be half of the line's end, so it is read again with what follows.
			if last := len(chunk) - 1; chunk[last] == '\r' && l.r.UnreadByte() == nil {
				chunk = chunk[:last]
			}
			line.add(chunk)
		}
		line.add(bytes.TrimRight(chunk, "\r\n"))
		if message, err := line.finish(); err != nil || strings.TrimSpace(message) != "" {
			return message, err
		}
		if err != nil {
			return "", err
		}
	}
}

var byteOrderMark = []byte("\ufeff")

// ValidText mends bytes that are not UTF-8, over which a WebSocket's reader must hang up.
func ValidText(message []byte) []byte {
	if utf8.Valid(message) {
		return message
	}
	return bytes.ToValidUTF8(message, []byte("\ufffd"))
}
