package chain

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
)

// walk checks one chain, from its anchor or its origin to its end.
type walk struct {
	*Verifier
	ctx context.Context
	listing
	absent *[]Finding // about other chains

	head   Mark
	marks  []Mark // still to be met, in order
	last   link
	excuse uint64 // the oldest segment may start anywhere before this record, since pruning had come that far
	signed uint64 // the last record that a signature covers
	file   string
	line   int
}

func (w *walk) finding(kind string, seq uint64, format string, values ...any) *Finding {
	return &Finding{Kind: kind, Seq: seq, File: w.file, Line: w.line, Message: fmt.Sprintf(format, values...)}
}

// segment finds one by its number. A listing can miss a file that was made while it was taken.
func (w *walk) segment(number int) (Segment, bool) {
	if i, ok := slices.BinarySearchFunc(w.segments, number, func(s Segment, n int) int { return s.Number - n }); ok {
		return w.segments[i], true
	}
	s := Segment{Chain: w.name, Number: number, Path: segmentPath(w.dir, w.name, number)}
	return s, w.source.unlisted(s)
}

func (w *walk) run() *Finding {
	// The head is read before the segments, so that it is never ahead of them.
	head, headless := w.headOf(w.name)
	anchor, err := w.anchorOf(w.name)
	if w.head, w.last = head, origin; err == nil {
		if w.last = anchor.link(); anchor.Time.After(w.Pruned) {
			w.Pruned = anchor.Time
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return w.finding(badMark, 0, "the anchor of its pruned segments is not valid: %v", err)
	}
	first, final := anchor.Segment+1, head.Segment
	_, found := w.segment(first)
	if len(w.segments) > 0 {
		final = max(final, w.segments[len(w.segments)-1].Number)
		// Pruning that was interrupted leaves segments before the anchor, or the end of a chain that is past the horizon.
		switch oldest := w.segments[0].Number; {
		case !found && head.ended() && w.expired(head):
			first, w.excuse = oldest, head.Seq
		case oldest < first:
			first, w.excuse = oldest, anchor.Seq
		}
	} else if !found && (headless == nil || errors.Is(headless, fs.ErrNotExist)) {
		return w.gone(headless == nil)
	}
	if headless == nil {
		w.marks = append(w.marks, head)
	}
	slices.SortFunc(w.marks, bySeq)
	w.Chains++
	if f := w.read(first, final); f != nil {
		return f
	}
	w.Unsigned += int(w.last.seq - w.signed)
	if w.file, w.line = "", 0; errors.Is(headless, fs.ErrNotExist) {
		return w.finding(missing, 0, "its head is missing, so records after %d may have been cut off", w.last.seq)
	} else if headless != nil {
		return w.finding(badMark, 0, "its head is not valid: %v", headless)
	}
	return nil
}

// gone judges a chain that has no segment.
func (w *walk) gone(hasHead bool) *Finding {
	lost := hasHead && w.head.Seq > 0 && (!w.head.ended() || !w.expired(w.head))
	if lost || slices.ContainsFunc(w.marks, func(m Mark) bool { return !w.expired(m) }) {
		return w.finding(missing, 0, "the whole chain is missing; it had reached record %d", slices.MaxFunc(append(w.marks, w.head), bySeq).Seq)
	}
	w.Outlived += len(w.marks)
	return nil
}

func (w *walk) read(first, final int) *Finding {
	for number := first; number <= final; number++ {
		s, found := w.segment(number)
		if !found {
			w.file, w.line = filepath.Base(s.Path), 0
			return w.finding(missing, w.last.seq+1, "segment %d is missing, from record %d", number, w.last.seq+1)
		}
		if f := w.readSegment(s, number == final); f != nil {
			return f
		}
		w.excuse = 0
		w.Segments++
		w.done += w.source.size(s)
		w.Progress(min(w.done, w.total), w.total)
	}
	if f := w.meet(); f != nil || len(w.marks) == 0 {
		return f
	}
	w.line++
	return w.finding(cutOff, w.last.seq+1, "%s cut off the chain's end", span(w.last.seq+1, w.marks[len(w.marks)-1].Seq))
}

func (w *walk) readSegment(s Segment, final bool) *Finding {
	ended := w.finding(cutOff, w.last.seq+1, "")
	ended.Line++
	w.file, w.line = filepath.Base(s.Path), 0
	file, err := w.source.open(&s)
	if err != nil {
		return w.finding(unreadable, w.last.seq+1, "cannot be read: %v", err)
	}
	defer file.Close()
	lines, size := scan(file), int64(0)
	for lines.Scan() {
		line, whole := bytes.CutSuffix(lines.Bytes(), []byte("\n"))
		if w.line++; w.line == 1 {
			if from, ok := before(line); ok && from.seq < w.excuse {
				w.last = from
			} else if ok && from.seq > w.last.seq && ended.File != "" {
				ended.Message = fmt.Sprintf("%s cut off the segment's end", span(ended.Seq, from.seq))
				return ended
			}
		}
		if f := w.meet(); f != nil {
			return f
		}
		previous := w.last
		switch follows := w.last.follow(line); {
		case !follows && !whole && lines.Err() != nil:
			// The reading failed within this line.
		case !follows && !whole && final && (w.head.Kind != kindClosed || len(w.marks) > 0) && !isObject(line):
			// It is being written, or its writer died. If it was signed, the marks that are left will say so.
			w.Torn++
			w.line--
		case w.head.ended() && previous.seq == w.head.Seq:
			return w.finding(added, previous.seq+1, "a line was added after record %d, which ended the chain", previous.seq)
		case !follows:
			return w.diagnose(line, lines)
		default:
			if f := w.inspect(line, previous, s.Number); f != nil {
				return f
			}
		}
		if size += int64(len(line)); w.line%4096 == 0 {
			if w.ctx.Err() != nil {
				return w.finding(unreadable, 0, "interrupted")
			}
			if !s.Packed {
				w.Progress(min(w.done+size, w.total), w.total)
			}
		}
	}
	if err := lines.Err(); err != nil {
		return w.finding(unreadable, w.last.seq+1, "cannot be read from record %d: %v", w.last.seq+1, err)
	}
	return nil
}

// isObject tells a line that readers would take for a record from part of one.
func isObject(line []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")) && json.Valid(line)
}

// meet checks the marks that the walk has come to.
func (w *walk) meet() *Finding {
	for ; len(w.marks) > 0 && w.marks[0].Seq <= w.last.seq; w.marks = w.marks[1:] {
		switch m := w.marks[0]; {
		case m.Seq < w.last.seq && m.Text == w.head.Text:
			// Pruning never passes the head.
			return w.finding(cutOff, m.Seq+1, "the head was set back to record %d, which is before the oldest that is kept", m.Seq)
		case m.Seq < w.last.seq:
			w.Outlived++
		case m.link() != w.last:
			// A mark from elsewhere outranks the signatures in the folder.
			if m.Text != w.head.Text {
				w.signed = 0
			}
			return w.rewritten(m)
		default:
			w.signed = m.Seq
		}
	}
	return nil
}

func (w *walk) rewritten(m Mark) *Finding {
	from := min(w.signed+1, m.Seq)
	f := w.finding(rewritten, from, "the hashes were computed anew: %s not what was signed", span(from, m.Seq))
	f.Line = 0
	return f
}

// inspect checks what a record, whose hash is right, says about chains.
func (w *walk) inspect(line []byte, previous link, segment int) *Finding {
	w.Records++
	kind, _ := opener(line)
	if w.line == 1 {
		if o := readOwn(line); string(kind) != typeSegment || o.Chain != w.name || o.Segment != segment {
			return w.finding(reordered, w.last.seq, "the file does not open as segment %d of this chain", segment)
		}
	}
	switch string(kind) {
	case typeCheckpoint:
		m, err := w.Keys.open(readOwn(line).Checkpoint, kindCheckpoint)
		if err != nil {
			return w.finding(badMark, w.last.seq, "the checkpoint in record %d is not valid: %v", w.last.seq, err)
		}
		if m.Chain != w.name || m.link() != previous {
			return w.rewritten(m)
		}
		w.Checkpoints++
		w.signed = m.Seq
	case typeWitness, typePeer:
		// A folder lacks its peers' chains, and the copy may lack the heads that a witness saw until it has the witness's own.
		if !w.isCopy && string(kind) == typePeer || w.isCopy && string(kind) == typeWitness && w.last.seq > w.head.Seq {
			break
		}
		seen, err := w.Keys.open(readOwn(line).Head, kindCheckpoint, kindOpen, kindClosed, kindCrashed)
		if err != nil {
			return w.finding(badMark, w.last.seq, "the head in record %d is not valid: %v", w.last.seq, err)
		}
		if f := w.compare(seen, w.name); f != nil {
			*w.absent = append(*w.absent, *f)
		}
	}
	return nil
}

// diagnose says why a line is not the next record, which takes a look at the rest of its file.
func (w *walk) diagnose(line []byte, rest *bufio.Scanner) *Finding {
	want := w.last.seq + 1
	got, _, ok := claim(line)
	kind := removed
	for i := 0; kind == removed && rest.Scan(); i++ {
		switch later, _, _ := claim(bytes.TrimSuffix(rest.Bytes(), []byte("\n"))); {
		case later.seq == want:
			kind = reordered
		case later.seq == want+1 && i == 0:
			kind = edited
		}
	}
	switch {
	case kind == reordered && ok && got.seq > want:
		return w.finding(reordered, want, "record %d was moved: record %d is in its place", want, got.seq)
	case kind == reordered || kind == removed && ok && got.seq < want:
		return w.finding(added, want, "a line was added before record %d", want)
	case kind == removed && ok && got.seq > want:
		return w.finding(removed, want, "%s removed", span(want, got.seq-1))
	}
	return w.finding(edited, want, "record %d was edited", want)
}

func span(from, to uint64) string {
	if from >= to {
		return fmt.Sprintf("record %d was", from)
	}
	return fmt.Sprintf("records %d to %d were", from, to)
}
