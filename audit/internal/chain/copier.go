package chain

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/archive"
)

const (
	// A batch ends at either of these.
	copyRecords = 2000
	copyBytes   = 1 << 20
	// copyTimeout bounds one exchange with the store.
	copyTimeout = 30 * time.Second
	// inheritedRow has the latest horizon that a folder came with. It accounts for chains that the copy never had.
	inheritedRow = "horizon-inherited"
)

// Copier copies a folder's chains to a store, which alone says how far that has come.
// It is for one goroutine, and any number of them may work on one folder.
//
// The copy verifies wherever the work stops: a head goes out after its records, and
// together with the heads of all the chains that those records may have witnessed.
type Copier struct {
	dir, signer string
	store       archive.Store
	key         ed25519.PrivateKey
	own         Keys
	secrets     func() [][]byte

	// These are as of the last Look, and what this Copier has done since.
	chains   map[string]archive.Chain
	trusted  Keys
	horizon  Mark
	troubles map[string]error
	cursor   Cursor

	ended map[string]Mark // the folder's heads that will not change
	peers map[string]Mark // other folders' heads, as last put on record
}

// NewCopier does nothing yet. The secrets vouch for the folder's key.
func NewCopier(dir string, key ed25519.PrivateKey, store archive.Store, secrets func() [][]byte) *Copier {
	public := key.Public().(ed25519.PublicKey)
	return &Copier{dir: dir, signer: PublicText(public), store: store, key: key, own: Keys{public}, secrets: secrets, cursor: Cursor{}}
}

// Look learns what the store holds. It counts the folder's chains of which that is less than it was.
func (c *Copier) Look(ctx context.Context) (setBack int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	// A key is registered before its chains, so this order finds the keys of all.
	chains, err := readChains(ctx, c.store)
	if err != nil {
		return 0, err
	}
	if c.trusted, err = c.vouch(ctx, c.secrets()); err != nil {
		return 0, err
	}
	c.horizon, _ = c.trusted.open(chains[horizonFile].Anchor, kindPruned) // verification names a bad one
	for name := range c.cursor {
		if was, is := c.chains[name], chains[name]; was != is {
			head, _ := ParseMark(was.Head)
			if delete(c.cursor, name); precedes(is.Last, was.Last) && head.Time.After(c.horizon.Time) {
				setBack++
			}
		}
	}
	c.chains, c.troubles = chains, map[string]error{}
	return setBack, nil
}

func readChains(ctx context.Context, from archive.Reader) (map[string]archive.Chain, error) {
	all, err := from.Chains(ctx)
	chains := make(map[string]archive.Chain, len(all))
	for _, row := range all {
		chains[row.Name] = row
	}
	return chains, err
}

func precedes(a, b archive.Place) bool {
	return a.Segment < b.Segment || a.Segment == b.Segment && a.Start < b.Start
}

func digest(line []byte) string {
	sum := sha256.Sum256(line)
	return hex.EncodeToString(sum[:])
}

// Copy brings the store up to the folder's end, after a Look. Trouble is about chains
// that cannot be read or conflict with their copy, each of which holds up itself alone.
// moved hears how far the copy has come, during long work and at the end.
func (c *Copier) Copy(ctx context.Context, moved func(Cursor)) (trouble, err error) {
	for err = c.pass(ctx, moved); errors.Is(err, archive.ErrMoved); {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
		if _, err = c.Look(ctx); err == nil {
			err = c.pass(ctx, moved)
		}
	}
	moved(maps.Clone(c.cursor))
	for _, name := range slices.Sorted(maps.Keys(c.troubles)) {
		trouble = errors.Join(trouble, fmt.Errorf("chain %s: %w", name, c.troubles[name]))
	}
	return trouble, err
}

func (c *Copier) pass(ctx context.Context, moved func(Cursor)) error {
	chains, heads, err := c.survey()
	if err != nil {
		return err
	}
	if err := c.inherit(ctx); err != nil {
		return err
	}
	var changes []archive.Change
	present := map[string]bool{}
	for _, l := range chains {
		present[l.name] = true
		head, row := heads[l.name], c.chains[l.name]
		if settled(head, row, c.horizon) {
			c.cursor[l.name] = Position{Segment: head.Segment + 1}
			continue
		}
		if c.troubles[l.name] != nil || head.Text == row.Head && !slices.ContainsFunc(l.segments, c.cursor.behind) {
			continue
		}
		if c.troubles[l.name], err = c.send(ctx, l, head, moved); c.troubles[l.name] == nil {
			delete(c.troubles, l.name)
		}
		if err != nil {
			return err
		}
		if row = c.chains[l.name]; c.troubles[l.name] == nil && head.Text != "" && head.Text != row.Head {
			next := row
			next.Name, next.Signer, next.Head = l.name, c.signer, head.Text
			changes = append(changes, archive.Change{From: row, To: next})
		}
	}
	maps.DeleteFunc(c.cursor, func(name string, _ Position) bool { return !present[name] })
	if len(changes) == 0 {
		return nil
	}
	return c.apply(ctx, changes...)
}

// settled reports whether a chain has ended and is all in the copy, or has been pruned there.
func settled(head Mark, row archive.Chain, horizon Mark) bool {
	return head.ended() && (head.Text == row.Head || row.Name == "" && !head.Time.After(horizon.Time))
}

// survey returns the folder's chains, and their heads as they all were at one moment.
func (c *Copier) survey() (chains []listing, heads map[string]Mark, _ error) {
	for {
		segments, err := Segments(c.dir)
		if err == nil {
			chains, err = allChains(c.dir, segments)
		}
		if err != nil {
			return nil, nil, err
		}
		former, ended := heads, map[string]Mark{}
		heads = map[string]Mark{}
		for _, l := range chains {
			head, known := c.ended[l.name]
			if !known {
				head = readMark(headPath(c.dir, l.name))
			}
			if heads[l.name] = head; head.ended() {
				ended[l.name] = head
			}
		}
		if c.ended = ended; former != nil && maps.Equal(former, heads) {
			return chains, heads, nil
		}
	}
}

// readMark is zero for a file that holds none. It leaves the signature to those who verify the copy.
func readMark(path string) Mark {
	text, _ := readText(path)
	m, _ := ParseMark(text)
	return m
}

// inherit accounts for chains that the folder's records name, and that were pruned before the copy began.
func (c *Copier) inherit(ctx context.Context) error {
	local, row := readMark(horizonPath(c.dir)), c.chains[inheritedRow]
	if kept, _ := ParseMark(row.Anchor); !local.Time.After(kept.Time) {
		return nil
	}
	return c.apply(ctx, archive.Change{From: row, To: archive.Chain{Name: inheritedRow, Signer: c.signer, Anchor: local.Text}})
}

func (c *Copier) apply(ctx context.Context, changes ...archive.Change) error {
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	if err := c.store.Apply(ctx, changes...); err != nil {
		return err
	}
	for _, change := range changes {
		if delete(c.chains, change.From.Name); change.To.Name != "" {
			c.chains[change.To.Name] = change.To
		}
	}
	return nil
}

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
