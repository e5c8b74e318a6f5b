package chain

import (
	"bufio"
	"bytes"
	"io"
)

// longestLine is far beyond any record. It bounds the memory spent on a file that is something else.
const longestLine = 64 << 20

// scan splits lines, and leaves each its newline.
func scan(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), longestLine)
	lines.Split(splitAfterNewline)
	return lines
}

func splitAfterNewline(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
