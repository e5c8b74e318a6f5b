package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/patchbay-mcp/patchbay/internal/archive"
)

// Kinds of Finding.
const (
	edited     = "edited"
	removed    = "removed"
	reordered  = "reordered"
	cutOff     = "cut"
	added      = "added"
	rewritten  = "rewritten"
	missing    = "missing"
	badMark    = "signature"
	unreadable = "unreadable"
)

// Finding is the first thing that is wrong with a chain.
type Finding struct {
	Kind, Chain string
	Seq         uint64
	File        string
	Line        int
	Message     string
}

// Verifier checks a folder or the copy. Its memory grows with the number of segments, and not with what they hold.
type Verifier struct {
	Keys Keys
	// Kept are marks from elsewhere, which the chains must agree with.
	Kept []Mark
	// Found hears of each chain once at most.
	Found func(Finding)
	// Progress hears how many of the files' bytes are done, now and then.
	Progress func(done, total int64)

	Chains, Segments, Records, Checkpoints int
	// Unsigned counts the records after the last signature of their chain, and Torn the chains that end in part of a line.
	Unsigned, Torn int
	// Outlived counts the kept marks whose records were pruned.
	Outlived int
	// Pruned is the time of the newest anchor.
	Pruned time.Time

	source      source
	dir         string
	isCopy      bool
	horizon     time.Time
	named       map[string]bool
	done, total int64
}

// listing is a chain that has a head or segments.
type listing struct {
	name     string
	segments []Segment
}

func allChains(dir string, segments []Segment, more ...Mark) (chains []listing, _ error) {
	heads, err := os.ReadDir(filepath.Join(dir, headsFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	all := map[string][]Segment{}
	for _, file := range heads {
		if name, ok := strings.CutSuffix(file.Name(), ".head"); ok {
			all[name] = nil
		}
	}
	for _, m := range more {
		all[m.Chain] = nil
	}
	for chain := range byChain(segments) {
		all[chain[0].Chain] = chain
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		chains = append(chains, listing{name, all[name]})
	}
	return chains, nil
}

// Folder holds off packing and pruning, but not writing. It changes nothing in the folder.
func (v *Verifier) Folder(ctx context.Context, dir string) error {
	lock := flock.New(filepath.Join(dir, upkeepFile), flock.SetFlag(os.O_RDONLY))
	// A copy may lack the file, or be on a volume without locks. No process is at work in those.
	_, _ = lock.TryRLockContext(ctx, 10*time.Millisecond)
	defer lock.Close()
	v.source, v.dir = folder(dir), dir
	return v.run(ctx)
}

// Copy checks a snapshot of the copy.
func (v *Verifier) Copy(ctx context.Context, from archive.Reader) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	rows, err := readChains(ctx, from)
	if err != nil {
		return err
	}
	v.source, v.isCopy = &snapshot{ctx: ctx, from: from, fail: fail, rows: rows}, true
	return v.run(ctx)
}

func (v *Verifier) run(ctx context.Context) error {
	v.named = map[string]bool{}
	var kept []Mark
	for _, m := range v.Kept {
		if _, err := v.Keys.open(m.Text, m.Kind); err != nil {
			v.Found(Finding{Kind: badMark, Chain: m.Chain, Seq: m.Seq, Message: "the checkpoint given is not signed by the key: either it was changed, or the key was"})
		} else {
			kept = append(kept, m)
		}
	}
	for text, err := range v.source.horizons() {
		var horizon Mark
		if err == nil {
			horizon, err = v.Keys.open(text, kindPruned)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			v.Found(Finding{Kind: badMark, File: filepath.Join(headsFolder, horizonFile), Message: fmt.Sprintf("the anchor of the pruned chains is not valid: %v", err)})
		} else if horizon.Time.After(v.horizon) {
			v.horizon, v.Pruned = horizon.Time, horizon.Time
		}
	}

	chains, err := v.source.chains(kept)
	if err != nil {
		return err
	}
	for _, c := range chains {
		for _, s := range c.segments {
			v.total += v.source.size(s)
		}
	}
	var absent []Finding
	for _, c := range chains {
		v.Keys.prefer(v.source.signer(c.name))
		walk := walk{Verifier: v, ctx: ctx, listing: c, absent: &absent}
		for _, m := range kept {
			if m.Chain == c.name {
				walk.marks = append(walk.marks, m)
			}
		}
		finding := walk.run()
		if finding == nil {
			finding = v.source.hidden(c.name)
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if finding != nil {
			finding.Chain = c.name
			v.report(*finding)
		}
	}
	// A chain's own account of what is wrong is more exact than another's.
	for _, finding := range absent {
		v.report(finding)
	}
	return nil
}

func (v *Verifier) headOf(chain string) (Mark, error) {
	text, err := v.source.head(chain)
	if err != nil {
		return Mark{}, err
	}
	// The order of v.Keys stays as the chain that is being walked has it.
	keys := v.Keys
	if v.isCopy {
		keys = slices.Clone(keys).prefer(v.source.signer(chain))
	}
	return keys.about(text, chain, kindOpen, kindClosed, kindCrashed)
}

func (v *Verifier) anchorOf(chain string) (Mark, error) {
	text, err := v.source.anchor(chain)
	if err != nil {
		return Mark{}, err
	}
	return v.Keys.about(text, chain, kindPruned)
}

func (v *Verifier) report(f Finding) {
	if !v.named[f.Chain] {
		v.named[f.Chain] = true
		v.Found(f)
	}
}

// expired reports whether a chain that is gone may have been pruned whole, given a mark about it.
func (v *Verifier) expired(m Mark) bool { return !m.Time.After(v.horizon) }

// compare checks what a witness saw against the head that the chain has now. That head is checked with its chain.
func (v *Verifier) compare(seen Mark, witness string) *Finding {
	f := &Finding{Chain: seen.Chain}
	switch head, err := v.headOf(seen.Chain); {
	case errors.Is(err, fs.ErrNotExist) && !v.expired(seen):
		f.Kind, f.Message = missing, fmt.Sprintf("the whole chain is missing; chain %s saw it", witness)
	case err != nil:
		return nil
	case v.isCopy && v.expired(seen):
		return nil // it may have been pruned while idle, and be on its way back
	case head.Seq < seen.Seq:
		f.Kind, f.Seq = cutOff, head.Seq+1
		f.Message = fmt.Sprintf("the head was set back to record %d; chain %s saw record %d", head.Seq, witness, seen.Seq)
	case (seen.ended() || head.Seq == seen.Seq) && head.link() != seen.link():
		f.Kind, f.Message = rewritten, fmt.Sprintf("the chain does not end as chain %s saw it, at record %d", witness, seen.Seq)
	default:
		return nil
	}
	return f
}

func bySeq(a, b Mark) int { return cmp.Compare(a.Seq, b.Seq) }
