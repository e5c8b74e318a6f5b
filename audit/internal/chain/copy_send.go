package chain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"github.com/patchbay-mcp/patchbay/internal/archive"
)

// A batch ends at either of these.
const (
	copyRecords = 2000
	copyBytes   = 1 << 20
)

// resume returns the change that a chain's next records go out with, and whether they follow one that the copy has.
func (c *Copier) resume(l listing, head Mark) (_ archive.Change, follows bool) {
	row := c.chains[l.name]
	change := archive.Change{From: row, To: row}
	anchor := readMark(anchorPath(c.dir, l.name))
	if row.Last.Segment > 0 {
		// The store has been set back to where the folder is pruned, if the folder's word for that is good.
		if _, err := c.own.open(anchor.Text, kindPruned); err != nil || anchor.Chain != l.name || anchor.Segment < row.Last.Segment {
			return change, true
		}
		change.Pruned = anchor.Segment
	}
	change.To = archive.Chain{Name: l.name, Signer: c.signer, Anchor: anchor.Text, Last: archive.Place{Segment: anchor.Segment + 1}}
	if head.Text != "" {
		// Until the chain's own head may go out, it has one that promises no record.
		start := origin
		if anchor.Text != "" {
			start = anchor.link()
		}
		change.To.Head = start.mark(kindOpen, l.name, anchor.Segment+1, head.Time).sign(c.key).Text
	}
	return change, false
}

// send copies a chain's records, from the last that the copy has, which must be the folder's too.
func (c *Copier) send(ctx context.Context, l listing, head Mark, moved func(Cursor)) (trouble, err error) {
	change, overlap := c.resume(l, head)
	from, final, size := change.To.Last, head.Segment, 0
	if len(l.segments) > 0 {
		final = max(final, l.segments[len(l.segments)-1].Number)
	}
	differs := fmt.Errorf("at byte %d of segment %d %w", from.Start, from.Segment, archive.ErrConflict)
	if kept, _ := ParseMark(change.From.Head); head.Text != "" && (kept.Seq > head.Seq || kept.ended()) {
		return fmt.Errorf("in its head %w", archive.ErrConflict), nil
	}
	ahead := Cursor{l.name: {Segment: from.Segment, Offset: from.Start}}
	flush := func() error {
		if n := len(change.Records); n > 0 {
			last := change.Records[n-1]
			// A record that a power cut took from the folder would look added in the copy. A packed segment is on the disk.
			_ = syncFile(segmentPath(c.dir, l.name, last.Segment))
			change.To.Last, change.To.Digest = last.Place, digest(last.Content)
			if err := c.apply(ctx, change); err != nil {
				return err
			}
			change, size = archive.Change{From: change.To, To: change.To}, 0
		}
		if !overlap {
			c.cursor[l.name] = ahead[l.name]
		}
		return nil
	}
	for number := from.Segment; number <= final && trouble == nil && err == nil; number++ {
		err, trouble = ahead.read(Segment{Chain: l.name, Number: number, Path: segmentPath(c.dir, l.name, number)}, func(line Line) error {
			place := archive.Place{Segment: line.Segment, Start: line.Offset}
			if overlap {
				if overlap = false; place != from || digest(line.Text) != change.From.Digest {
					return differs
				}
				return nil
			}
			if len(change.Records) >= copyRecords || size >= copyBytes {
				if err := flush(); err != nil {
					return err
				}
				moved(maps.Clone(c.cursor))
			}
			change.Records, size = append(change.Records, archive.Record{Place: place, Content: bytes.Clone(line.Text)}), size+len(line.Text)
			return nil
		})
		if errors.Is(trouble, fs.ErrNotExist) {
			// The copy gets the same gap, for verification to name.
			trouble, overlap = nil, false
		}
	}
	if err == nil {
		err = flush()
	}
	if errors.Is(err, archive.ErrConflict) {
		return err, nil
	} else if overlap && trouble == nil {
		return differs, err
	}
	return trouble, err
}
