package chain

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"io/fs"
	"iter"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/patchbay-mcp/patchbay/internal/archive"
)

// source is what a Verifier reads: a folder, or the copy. A mark that is not there is fs.ErrNotExist.
type source interface {
	// chains has those too that the marks are about.
	chains(marks []Mark) ([]listing, error)
	head(chain string) (string, error)
	anchor(chain string) (string, error)
	horizons() iter.Seq2[string, error]
	// signer is a guess at a chain's key.
	signer(chain string) string
	// unlisted finds a segment that was made while the listing was taken.
	unlisted(s Segment) bool
	// hidden names records that verify, and that those who read the trail would not get.
	hidden(chain string) *Finding
	size(s Segment) int64
	open(s *Segment) (io.ReadCloser, error)
}

type folder string

func (f folder) chains(marks []Mark) ([]listing, error) {
	segments, err := Segments(string(f))
	if err != nil {
		return nil, err
	}
	return allChains(string(f), segments, marks...)
}

func (f folder) head(chain string) (string, error)   { return readText(headPath(string(f), chain)) }
func (f folder) anchor(chain string) (string, error) { return readText(anchorPath(string(f), chain)) }
func (f folder) horizons() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) { yield(readText(horizonPath(string(f)))) }
}
func (folder) signer(string) string                   { return "" }
func (folder) hidden(string) *Finding                 { return nil }
func (folder) unlisted(s Segment) bool                { return exists(s.Path) }
func (folder) open(s *Segment) (io.ReadCloser, error) { return s.Open(0) }

func (folder) size(s Segment) int64 {
	info, err := os.Stat(s.Path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// snapshot is the copy at one moment.
type snapshot struct {
	ctx  context.Context
	from archive.Reader
	// fail ends the verification, since trouble with the store says nothing about the trail.
	fail  context.CancelCauseFunc
	rows  map[string]archive.Chain
	sizes map[Segment]int64
}

func (s *snapshot) chains(marks []Mark) (chains []listing, _ error) {
	// The records say which segments there are, so that none is passed over.
	segments, err := s.from.Segments(s.ctx)
	all := map[string][]Segment{}
	for name := range s.rows {
		if name != horizonFile && name != inheritedRow {
			all[name] = nil
		}
	}
	for _, m := range marks {
		all[m.Chain] = nil
	}
	s.sizes = map[Segment]int64{}
	for _, found := range segments {
		segment := Segment{Chain: found.Chain, Number: found.Number, Path: segmentPath("", found.Chain, found.Number)}
		all[found.Chain], s.sizes[segment] = append(all[found.Chain], segment), found.Size
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		chains = append(chains, listing{name, all[name]})
	}
	return chains, err
}

func orAbsent(text string) (string, error) {
	if text == "" {
		return "", fs.ErrNotExist
	}
	return text, nil
}

func (s *snapshot) head(chain string) (string, error)   { return orAbsent(s.rows[chain].Head) }
func (s *snapshot) anchor(chain string) (string, error) { return orAbsent(s.rows[chain].Anchor) }
func (s *snapshot) horizons() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		_ = yield(s.anchor(horizonFile)) && yield(s.anchor(inheritedRow))
	}
}
func (s *snapshot) signer(chain string) string { return s.rows[chain].Signer }
func (*snapshot) unlisted(Segment) bool        { return false }
func (s *snapshot) size(segment Segment) int64 { return s.sizes[segment] }

// hidden checks the place up to which a Mirror fetches, which no signature covers.
func (s *snapshot) hidden(chain string) *Finding {
	last := s.rows[chain].Last
	for record, err := range s.from.Records(s.ctx, chain, last, archive.Place{Segment: math.MaxInt, Start: math.MaxInt64}) {
		if err != nil {
			s.fail(err)
			break
		} else if record.Place != last {
			return &Finding{Kind: cutOff, File: segmentPath("", chain, record.Segment), Message: "the chain's row in trail_chains ends before its records do, so queries leave some out"}
		}
	}
	return nil
}

func (s *snapshot) open(segment *Segment) (io.ReadCloser, error) {
	next, stop := iter.Pull2(s.from.Records(s.ctx, segment.Chain,
		archive.Place{Segment: segment.Number, Start: math.MinInt64}, archive.Place{Segment: segment.Number, Start: math.MaxInt64}))
	return &rowReader{next: next, stop: stop, fail: s.fail}, nil
}

// rowReader reads records as the file that they came from.
type rowReader struct {
	next func() (archive.Record, error, bool)
	stop func()
	fail context.CancelCauseFunc
	rest bytes.Buffer
}

func (r *rowReader) Read(p []byte) (int, error) {
	for r.rest.Len() < len(p) {
		record, err, more := r.next()
		if err != nil {
			r.fail(err)
		}
		if err != nil || !more && r.rest.Len() == 0 {
			return 0, cmp.Or(err, io.EOF)
		} else if !more {
			break
		}
		r.rest.Write(oneLine(record.Content))
		r.rest.WriteByte('\n')
	}
	return r.rest.Read(p)
}

func (r *rowReader) Close() error {
	r.stop()
	return nil
}

// oneLine keeps a row from passing for two records.
func oneLine(content []byte) []byte {
	if bytes.IndexByte(content, '\n') < 0 {
		return content
	}
	return bytes.ReplaceAll(content, []byte("\n"), []byte(" "))
}

// Uncopied returns about how many bytes of a folder's files the copy lacks.
func Uncopied(ctx context.Context, dir string, from archive.Reader) (int64, error) {
	rows, err := readChains(ctx, from)
	if err != nil {
		return 0, err
	}
	segments, _ := Segments(dir) // a folder that cannot be read has nothing to say about the copy
	horizon, _ := ParseMark(rows[horizonFile].Anchor)
	cursor := Cursor{}
	for chain := range byChain(segments) {
		name := chain[0].Chain
		row, head := rows[name], readMark(headPath(dir, name))
		if settled(head, row, horizon) {
			cursor[name] = Position{Segment: head.Segment + 1}
			continue
		}
		for record, err := range from.Records(ctx, name, row.Last, row.Last) {
			if err != nil {
				return 0, err
			}
			cursor[name] = Position{Segment: record.Segment, Offset: record.Start + int64(len(record.Content)) + 1}
		}
	}
	return cursor.Lag(dir), nil
}
