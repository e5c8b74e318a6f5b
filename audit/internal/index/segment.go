package index

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
)

type segmentName struct {
	chain  string
	number int
}

// segment is what the index has read of one file.
type segment struct {
	id int64
	segmentName
	// stamp is the file's as it was last read to its end.
	stamp string
	// bytes, lines and sum are the size, newlines and checksum of what was read, as it is before packing.
	bytes, lines int64
	sum          uint32
	// trouble is the number of the first line that is no record, and why.
	trouble string
	// Its records are all kept in rows with keys from low to high.
	low, high int64
	changed   bool
}

func loadSegments(tx *session) (map[int64]*segment, error) {
	segments := map[int64]*segment{}
	var s segment
	return segments, tx.each(`SELECT * FROM segments`, nil,
		[]any{&s.id, &s.chain, &s.number, &s.stamp, &s.bytes, &s.lines, &s.sum, &s.trouble, &s.low, &s.high},
		func() error {
			segments[s.id] = new(s)
			return nil
		})
}

func (s *segment) save(tx *session) error {
	s.changed = false
	_, err := tx.change(`REPLACE INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		s.id, s.chain, s.number, s.stamp, s.bytes, s.lines, s.sum, s.trouble, s.low, s.high)
	return err
}

// file is a segment as it is on the disk.
type file struct {
	chain.Segment
	info fs.FileInfo
}

func (f *file) name() segmentName { return segmentName{f.Chain, f.Number} }

func (f *file) stamp() string {
	return fmt.Sprint(f.Packed, f.info.Size(), f.info.ModTime().UnixNano())
}

// listFiles returns the journal's segments. Those that cannot be looked at have no info.
func listFiles(dir string) (files []*file, _ error) {
	segments, err := chain.Segments(dir)
	for _, s := range segments {
		info, _ := os.Stat(s.Path) // opening it says why, or finds it packed
		files = append(files, &file{s, info})
	}
	return files, err
}

// resume opens a file after what was read of it. If that part is no longer what it was, there is no reader.
// Checking it takes a reading, which one who follows a growing file need not repeat.
func (u *update[R]) resume(f *file, s *segment) (io.ReadCloser, error) {
	before := u.checked[f.Path]
	if before != nil && f.info != nil && os.SameFile(before, f.info) && f.info.Size() > max(before.Size(), s.bytes) {
		return f.Open(s.bytes)
	}
	content, err := f.Open(0)
	if err != nil {
		return nil, err
	}
	sum := crc32.New(castagnoli)
	if n, _ := io.CopyBuffer(sum, io.LimitReader(content, s.bytes), u.buffer); n < s.bytes || sum.Sum32() != s.sum {
		return nil, content.Close()
	}
	return content, nil
}

// read takes in the rest of a file.
func (u *update[R]) read(f *file, s *segment, content io.Reader) (trouble, _ error) {
	lines := chain.Scan(content, u.buffer)
	for first := s.bytes; lines.Scan(); {
		text, whole := bytes.CutSuffix(lines.Bytes(), []byte("\n"))
		id, value, err := u.format.Parse(text)
		if err != nil && !whole {
			break // it is being written, or its writer died
		}
		switch {
		case len(text) == 0 && s.bytes == first && first > 0:
			// The record before was read ahead of its newline.
		case err != nil && s.trouble == "":
			s.trouble = fmt.Sprintf("%d: %v", s.lines+1, err)
		case err == nil && id != "":
			u.pending[id] = append(u.pending[id], record[R]{s.id, s.lines, withoutHash(text), value})
			u.held += len(text)
		}
		s.bytes, s.sum, s.changed = s.bytes+int64(len(lines.Bytes())), crc32.Update(s.sum, castagnoli, lines.Bytes()), true
		if whole {
			s.lines++
		}
		if u.held >= batchBytes {
			if err := u.step(f.share(s.bytes)); err != nil {
				return nil, err
			}
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s:%d: %w", f.Path, s.lines+1, err), nil
	}
	if f.info != nil {
		s.stamp, s.changed = f.stamp(), true
		if !f.Packed {
			u.checked[f.Path] = f.info
		}
	}
	return nil, nil
}

// share guesses how many of the file's bytes hold that many of its lines'.
func (f *file) share(bytes int64) int64 {
	const packing = 4
	if f.info == nil {
		return 0
	} else if f.Packed {
		bytes /= packing
	}
	return min(bytes, f.info.Size())
}

// withoutHash copies a record, less a member that no query needs.
func withoutHash(text []byte) []byte {
	const opening = `,"hash":"`
	if i := len(text) - len(opening) - 64 - len(`"}`); i > 0 && bytes.HasPrefix(text[i:], []byte(opening)) &&
		bytes.IndexByte(text[i+len(opening):], '"') == 64 {
		return slices.Concat(text[:i], []byte("}"))
	}
	return bytes.Clone(text)
}

func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) }
