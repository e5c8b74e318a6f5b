package chain

import (
	"maps"
	"slices"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/archive"
)

const (
	// A chain names this many other folders' chains when it begins, the latest, and then up to mostPeers at a time.
	firstPeers = 16
	mostPeers  = 200
	// A live chain is named again once it has come this much further, so that its mention is not pruned before it is.
	peerTerm = 24 * time.Hour
)

// WitnessPeers puts the heads of other folders' chains on record, as the copier last saw them, so that their
// removal from the copy shows: each chain when it appears and when it ends. A Writer with no records writes none.
func (w *Writer) WitnessPeers(c *Copier) error {
	w.mu.Lock()
	begun := w.last.seq > 0
	w.mu.Unlock()
	if !begun || c.chains == nil {
		return nil
	}
	var news []Mark
	for name, row := range c.chains {
		if seen := c.peers[name]; row.Signer == c.signer || seen.ended() || seen.Text == row.Head {
			continue
		} else if head, err := ParseMark(row.Head); err == nil && head.Chain == name && (head.ended() || head.Time.Sub(seen.Time) > peerTerm) {
			news = append(news, head)
		}
	}
	slices.SortFunc(news, func(a, b Mark) int { return b.Time.Compare(a.Time) })
	named := news[:min(len(news), firstPeers)]
	if c.peers == nil {
		c.peers = map[string]Mark{}
	} else {
		news = news[:min(len(news), mostPeers)]
		named = news
	}
	var records []byte
	for _, seen := range named {
		head, err := c.head(c.chains[seen.Chain])
		if err != nil {
			continue // verification names it
		}
		if !head.ended() {
			head.Kind = kindCheckpoint // as a head, it could be put back to hide a cut
		}
		records = End(Text(Text(Begin(records, typePeer, time.Now()), "chain", head.Chain), "head", head.sign(w.key).Text))
	}
	if len(records) > 0 {
		if err := w.Append(records); err != nil {
			return err
		}
	}
	for _, head := range news {
		c.peers[head.Chain] = head
	}
	maps.DeleteFunc(c.peers, func(name string, _ Mark) bool { return c.chains[name].Name == "" })
	return nil
}

func (c *Copier) head(row archive.Chain) (Mark, error) {
	return c.trusted.prefer(row.Signer).about(row.Head, row.Name, kindOpen, kindClosed, kindCrashed)
}
