package app

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// sinks are the followers of the journal, by name.
type sinks struct {
	mu      sync.Mutex
	running map[string]*audit.Follower
	// stdout is nil for a command that has results or messages of its own to print there.
	stdout io.Writer
	closed bool
	// copyLag is nil without store.url.
	copyLag func() int64
}

// UseStdout lets the stdout sink run, if the config has it.
func (a *App) UseStdout(w io.Writer) {
	a.sinks.mu.Lock()
	a.sinks.stdout = w
	a.sinks.mu.Unlock()
	a.updateSinks()
}

// updateSinks starts and stops followers to match the config.
func (a *App) updateSinks() {
	s, c := &a.sinks, a.current.Load().config
	s.mu.Lock()
	defer s.mu.Unlock()
	kinds := map[string]audit.Sink{"otlp": a.meters.ExportTrail}
	if out := s.stdout; out != nil {
		kinds["stdout"] = func(_ context.Context, chain string, lines [][]byte) error { return printLines(out, chain, lines) }
	}
	former := s.running
	s.running = map[string]*audit.Follower{}
	for _, name := range c.Audit.Sinks {
		if former[name] != nil && !s.closed {
			s.running[name] = former[name]
			delete(former, name)
		} else if kinds[name] != nil && !s.closed {
			s.running[name] = audit.Follow(config.AuditDir(c.DataDir), name, kinds[name], a.log.Logger)
		}
	}
	var closing sync.WaitGroup
	for _, follower := range former {
		closing.Go(follower.Close)
	}
	closing.Wait()
}

func (a *App) closeSinks() {
	a.sinks.mu.Lock()
	a.sinks.closed = true
	a.sinks.mu.Unlock()
	a.updateSinks()
}

func (s *sinks) lag() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	lag := map[string]int64{}
	for name, follower := range s.running {
		lag[name] = follower.Lag()
	}
	if s.copyLag != nil {
		lag["store"] = s.copyLag()
	}
	return lag
}

// printLines wraps each record, unchanged, with the name of its chain.
func printLines(w io.Writer, chain string, lines [][]byte) error {
	var text []byte
	for _, line := range lines {
		text = fmt.Appendf(text, `{"chain":%s,"record":%s}`+"\n", wire.Quote(chain), line)
	}
	_, err := w.Write(text)
	return err
}
