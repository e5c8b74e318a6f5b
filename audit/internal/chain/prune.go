package chain

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"
)

// mostPruned bounds the chains of one upkeep, which a process waits for when it ends.
const mostPruned = 2000

// cut is the oldest segments of a chain, or all of them, with the anchor that accounts for them.
type cut struct {
	anchor   Mark
	segments []Segment
	whole    bool
}

// prune saves each anchor before it removes a file, so the folder verifies wherever the work stops.
// Ages come from signed times, since a file's own can be set by anyone and is lost in a copy.
func (w *Writer) prune(u Upkeep) error {
	segments, err := Segments(w.dir)
	if err != nil {
		return err
	}
	chains, err := allChains(w.dir, segments)
	if err != nil {
		return err
	}
	var cuts []cut
	horizon, _ := w.keys.load(horizonPath(w.dir), "", kindPruned) // a bad one is replaced
	former := horizon
	for _, c := range chains {
		if !beganBefore(c.name, u.Before) || len(cuts) == mostPruned {
			continue
		}
		if next, ok := w.plan(c, u); ok {
			if cuts = append(cuts, next); next.whole && next.anchor.Time.After(horizon.Time) {
				horizon = next.anchor
			}
		}
	}
	if horizon.Text != former.Text {
		if err := horizon.save(horizonPath(w.dir)); err != nil {
			return err
		}
	}
	var records []byte
	var troubles []error
	for _, c := range cuts {
		if err := c.apply(w.dir); err != nil {
			troubles = append(troubles, err)
			continue
		}
		records = Text(Begin(records, typeAnchor, time.Now()), "chain", c.anchor.Chain)
		records = End(Flag(Text(records, "anchor", c.anchor.Text), "whole", c.whole))
	}
	if len(records) > 0 {
		troubles = append(troubles, w.Append(records))
	}
	return errors.Join(troubles...)
}

func beganBefore(chain string, at time.Time) bool {
	stamp, _, _ := strings.Cut(chain, "-")
	began, err := time.Parse(nameLayout, stamp)
	return err == nil && began.Before(at)
}

func (w *Writer) plan(c listing, u Upkeep) (_ cut, ok bool) {
	head, err := w.keys.head(w.dir, c.name)
	if err != nil {
		return cut{}, false // verification names it, and its files are evidence
	}
	if head.ended() && head.Time.Before(u.Before) && !slices.ContainsFunc(c.segments, u.Held) {
		head.Kind = kindPruned
		return cut{head.sign(w.key), c.segments, true}, true
	}
	var planned cut
	for i := 1; i < len(c.segments) && c.segments[i].Number <= head.Segment; i++ {
		anchor, signed := w.anchorBefore(c.segments[i])
		if !signed || !anchor.Time.Before(u.Before) || u.Held(c.segments[i-1]) {
			break
		}
		planned, ok = cut{anchor: anchor, segments: c.segments[:i]}, true
	}
	if ok {
		planned.anchor = planned.anchor.sign(w.key)
	}
	return planned, ok
}

func (w *Writer) anchorBefore(s Segment) (Mark, bool) {
	file, err := s.Open(0)
	if err != nil {
		return Mark{}, false
	}
	defer file.Close()
	lines := scan(file)
	lines.Scan()
	opening := bytes.Clone(bytes.TrimSuffix(lines.Bytes(), []byte("\n")))
	lines.Scan()
	return w.keys.anchorBefore(s.Chain, s.Number, opening, lines.Bytes())
}

// anchorBefore reads, from a segment's two opening records, where and when the one before it ended.
func (k Keys) anchorBefore(chain string, number int, opening, checkpoint []byte) (Mark, bool) {
	end, ok := before(opening)
	last := end
	if !ok || !last.follow(opening) {
		return Mark{}, false
	}
	m, err := k.about(readOwn(checkpoint).Checkpoint, chain, kindCheckpoint)
	return end.mark(kindPruned, chain, number-1, m.Time), err == nil && m.Segment == number && m.link() == last
}

func (c cut) apply(dir string) error {
	chain := c.anchor.Chain
	var paths []string
	for _, s := range c.segments {
		plain := strings.TrimSuffix(s.Path, packed)
		paths = append(paths, plain+packed+".draft", plain+packed, plain)
	}
	if !c.whole {
		if err := c.anchor.save(anchorPath(dir, chain)); err != nil {
			return err
		}
		return removeAll(paths...)
	}
	return removeAll(append(paths, lockPath(dir, chain), anchorPath(dir, chain), headPath(dir, chain)+".draft", headPath(dir, chain))...)
}
