package chain

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/archive"
)

const (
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
	setBack  int
	// outsider is set if this folder has no secret, and others have. They would not accept its anchors.
	outsider bool

	ended map[string]Mark // the folder's heads that will not change
	peers map[string]Mark // other folders' heads, as last put on record
}

// NewCopier does nothing yet. The secrets vouch for the folder's key.
func NewCopier(dir string, key ed25519.PrivateKey, store archive.Store, secrets func() [][]byte) *Copier {
	public := key.Public().(ed25519.PublicKey)
	return &Copier{dir: dir, signer: PublicText(public), store: store, key: key, own: Keys{public}, secrets: secrets, cursor: Cursor{}}
}

// SetBack counts the folder's chains of which the store was found to hold less than before, since it was last called.
func (c *Copier) SetBack() (chains int) {
	chains, c.setBack = c.setBack, 0
	return chains
}

// Look learns what the store holds.
func (c *Copier) Look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	// A key is registered before its chains, so this order finds the keys of all.
	chains, err := readChains(ctx, c.store)
	if err != nil {
		return err
	}
	if c.trusted, err = c.vouch(ctx, c.secrets()); err != nil {
		return err
	}
	c.horizon, _ = c.trusted.open(chains[horizonFile].Anchor, kindPruned) // verification names a bad one
	for name := range c.cursor {
		if was, is := c.chains[name], chains[name]; was != is {
			head, _ := ParseMark(was.Head)
			if delete(c.cursor, name); precedes(is.Last, was.Last) && head.Time.After(c.horizon.Time) {
				c.setBack++
			}
		}
	}
	c.chains, c.troubles = chains, map[string]error{}
	return nil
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
		if err = c.Look(ctx); err == nil {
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
