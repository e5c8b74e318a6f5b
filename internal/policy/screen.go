package policy

import (
	"encoding/binary"
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// mostScreened bounds the bytes of what a book remembers of lists.
const mostScreened = 4 << 20

// screenings are what Screen has found, by the facts that the rules read and the list's sum.
type screenings struct {
	mu     sync.RWMutex
	hidden map[string][]bool
	size   int
}

// Screen is a wire.Screen. It hides a tool that the rules deny whatever its arguments.
func (x *Policy) Screen(caller *wire.Caller, server string, tools *wire.Listing) []bool {
	b := x.book.Load()
	if b.empty() {
		return nil
	}
	f := factsFor(caller, wire.CallTool, server, "")
	key := binary.BigEndian.AppendUint64(f.AppendKey(make([]byte, 0, longestPlanKey), b.reads), tools.Sum())
	b.screened.mu.RLock()
	hidden, known := b.screened.hidden[string(key)]
	b.screened.mu.RUnlock()
	if known {
		return hidden
	}
	for i, tool := range tools.Items {
		f.Name, f.Tool = tool.Name, tool.Definition
		if _, denied := b.foregone(f); denied {
			if hidden == nil {
				hidden = make([]bool, len(tools.Items))
			}
			hidden[i] = true
		}
	}
	b.screened.keep(string(key), hidden)
	return hidden
}

func (s *screenings) keep(key string, hidden []bool) {
	const overhead = 64 // of a map's entry
	size := overhead + len(key) + len(hidden)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size += size; s.hidden == nil || s.size > mostScreened {
		s.hidden, s.size = map[string][]bool{}, size
	}
	s.hidden[key] = hidden
}
