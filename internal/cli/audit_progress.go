package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/terminal"
)

const progressInterval = 250 * time.Millisecond

// progressLine is a line of a terminal that is written over. Results pass through it, so that it is gone before they come.
type progressLine struct {
	out, results io.Writer
	last         time.Time
	width        int
}

// newProgressLine shows nothing off a terminal, nor for work that is soon done.
func newProgressLine(cmd *cobra.Command) *progressLine {
	p := &progressLine{out: io.Discard, results: cmd.OutOrStdout(), last: time.Now()}
	if terminal.Is(cmd.ErrOrStderr()) {
		p.out = cmd.ErrOrStderr()
	}
	return p
}

func (p *progressLine) verifying(done, total int64) {
	if time.Since(p.last) >= progressInterval && total > 0 {
		p.show(fmt.Sprintf("Verifying: %3d%% of %d MB", 100*done/total, total/1e6))
	}
}

func (p *progressLine) indexing(done, total int64) {
	if total == 0 {
		p.show("Waiting for another command to index the trail")
	} else {
		p.show(fmt.Sprintf("Indexing the trail: %d%%", done*100/total))
	}
}

func (p *progressLine) fetching(bytes int64) {
	if time.Since(p.last) >= progressInterval {
		p.show(fmt.Sprintf("Fetching the trail from the database: %d MB", bytes/1e6))
	}
}

func (p *progressLine) show(text string) {
	if time.Since(p.last) >= progressInterval {
		p.last, p.width = time.Now(), max(p.width, len(text))
		fmt.Fprintf(p.out, "\r%-*s", p.width, text)
	}
}

func (p *progressLine) clear() {
	if p.width > 0 {
		fmt.Fprintf(p.out, "\r%*s\r", p.width, "")
		p.width = 0
	}
}

func (p *progressLine) Write(b []byte) (int, error) {
	if p.width > 0 && terminal.Is(p.results) {
		p.clear()
	}
	return p.results.Write(b)
}
