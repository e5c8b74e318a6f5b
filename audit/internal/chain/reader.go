package chain

import (
	"bufio"
	"bytes"
	"io"
)

// longestLine is far beyond any record. It bounds the memory spent on a file that is something else.
const longestLine = 64 << 20

func scan(r io.Reader) *bufio.Scanner { return Scan(r, make([]byte, 64<<10)) }

// Scan splits a segment into lines, and leaves each its newline. It reads into buffer until a line needs more.
func Scan(r io.Reader, buffer []byte) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(buffer, longestLine)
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
