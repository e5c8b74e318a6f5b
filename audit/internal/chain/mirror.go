package chain

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/patchbay-mcp/patchbay/internal/archive"
)

const (
	mirrorFile = "mirror.json"
	mirrorLock = "mirror.lock"
)

// chainName keeps a name from the store from being a path.
var chainName = regexp.MustCompile(`^[\w-]+$`)

// Mirror keeps the records of the copy as segments in a folder, for the index to read. It is thrown away at any doubt.
type Mirror struct {
	Dir  string
	From archive.Reader
	// Fetched hears how many bytes have come, now and then.
	Fetched func(bytes int64)
}

// mirrored is how far a chain is in the folder: the last record, and the size of its file.
type mirrored struct {
	Last   archive.Place
	Digest string
	Size   int64
}

// Prepare makes the folder, or says why it cannot be written.
func (m Mirror) Prepare() error {
	if err := os.MkdirAll(m.Dir, 0o700); err != nil {
		return err
	}
	file, err := openAt(filepath.Join(m.Dir, mirrorLock), 0)
	if err != nil {
		return err
	}
	return file.Close()
}

// Update fetches what is new, or everything if anew is set, and drops what the copy no longer has.
func (m Mirror) Update(ctx context.Context, anew bool) error {
	lock := flock.New(filepath.Join(m.Dir, mirrorLock))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	rows, err := readChains(ctx, m.From)
	if err != nil {
		return err
	}
	var saved map[string]mirrored
	if content, err := os.ReadFile(filepath.Join(m.Dir, mirrorFile)); err != nil || json.Unmarshal(content, &saved) != nil {
		saved = nil
	}
	segments, err := Segments(m.Dir)
	if err != nil {
		return err
	}
	files, state := map[string][]Segment{}, map[string]mirrored{}
	for chain := range byChain(segments) {
		name := chain[0].Chain
		at, row := saved[name], rows[name]
		anchor, _ := ParseMark(row.Anchor)
		sound := !anew && anchor.Segment < at.Last.Segment && !precedes(row.Last, at.Last) && (at.Last != row.Last || at.Digest == row.Digest)
		kept := slices.DeleteFunc(slices.Clone(chain), func(s Segment) bool { return s.Number <= anchor.Segment || s.Number > at.Last.Segment })
		if sound && len(kept) == at.Last.Segment-anchor.Segment && folder(m.Dir).size(kept[len(kept)-1]) >= at.Size {
			files[name], state[name] = kept, at
		}
		if err := removeSegments(slices.DeleteFunc(chain, func(s Segment) bool { return slices.Contains(files[name], s) })); err != nil {
			return err
		}
	}
	var fetched int64
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		row, at := rows[name], state[name]
		if err != nil || len(name) > 100 || !chainName.MatchString(name) || row.Last.Segment < 1 || at.Last == row.Last {
			continue
		}
		if at, err = m.fetch(ctx, row, at, &fetched); errors.Is(err, archive.ErrConflict) {
			// It is another database, or one that was set back and has gone on.
			if at, err = (mirrored{}), removeSegments(files[name]); err == nil {
				at, err = m.fetch(ctx, row, at, &fetched)
			}
		}
		state[name] = at
	}
	if maps.Equal(state, saved) {
		return err
	}
	content, _ := json.Marshal(state)
	return errors.Join(err, os.WriteFile(filepath.Join(m.Dir, mirrorFile), content, 0o600))
}

func removeSegments(segments []Segment) (err error) {
	for _, s := range segments {
		err = errors.Join(err, removeAll(s.Path))
	}
	return err
}

// fetch goes on from the last record that the folder has of a chain, which must be the copy's too.
func (m Mirror) fetch(ctx context.Context, row archive.Chain, from mirrored, fetched *int64) (at mirrored, err error) {
	var file *os.File
	var last []byte
	out := bufio.NewWriterSize(nil, 64<<10)
	finish := func() error {
		if file == nil {
			return nil
		}
		// What an update that was cut short left after this is cut off.
		err := errors.Join(out.Flush(), file.Truncate(at.Size), file.Close())
		file = nil
		return err
	}
	defer func() {
		if trouble := finish(); trouble != nil {
			at, err = from, errors.Join(err, trouble)
		} else if last != nil {
			at.Digest = digest(last)
		}
	}()
	at, overlap := from, from.Last.Segment > 0
	first := from.Last
	if !overlap {
		first = archive.Place{Segment: 1, Start: math.MinInt64} // as verification reads it
	}
	for record, err := range m.From.Records(ctx, row.Name, first, row.Last) {
		if err != nil {
			return at, err
		} else if overlap {
			if overlap = false; record.Place != from.Last || digest(record.Content) != from.Digest {
				return at, archive.ErrConflict
			}
			continue
		}
		if file == nil || record.Segment != at.Last.Segment {
			if err = finish(); record.Segment != at.Last.Segment {
				at.Size = 0
			}
			if err == nil {
				file, err = openAt(segmentPath(m.Dir, row.Name, record.Segment), at.Size)
			}
			if err != nil {
				last = nil
				return from, err
			}
			out.Reset(file)
		}
		last = append(last[:0], record.Content...)
		_, _ = out.Write(oneLine(last)) // Flush reports it
		_ = out.WriteByte('\n')
		at.Last, at.Size, *fetched = record.Place, at.Size+int64(len(last))+1, *fetched+int64(len(last))+1
		m.Fetched(*fetched)
	}
	if overlap {
		return at, archive.ErrConflict
	}
	return at, nil
}

func openAt(path string, offset int64) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
