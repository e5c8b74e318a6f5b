package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
)

// trailReading is one command's use of the trail.
type trailReading struct {
	*audit.Trail
	cmd      *cobra.Command
	place    string
	out      *bufio.Writer
	progress *progressLine
}

func addReindex(cmd *cobra.Command) {
	cmd.Flags().Bool("reindex", false, "rebuild the index from the journal first")
	addLocal(cmd)
}

func readTrail(cmd *cobra.Command, read func(*trailReading) error) error {
	return withTrailSource(cmd, func(s trailSource) error { return s.read(cmd, read) })
}

func (s trailSource) read(cmd *cobra.Command, read func(*trailReading) error) error {
	reindex, err := cmd.Flags().GetBool("reindex")
	if err != nil {
		return err
	}
	progress := newProgressLine(cmd)
	t := &trailReading{cmd: cmd, place: s.dir, out: bufio.NewWriterSize(progress, 64<<10), progress: progress}
	if s.copy != nil {
		t.place = "the database of store.url"
	}
	t.Trail = audit.NewTrail(audit.TrailOptions{
		Dir: s.dir, IndexDir: filepath.Join(s.dataDir, "index"), Reindex: reindex, Progress: progress.indexing,
		Copy: s.copy, Fetched: progress.fetching,
		Uncopied: func(cause error) {
			progress.clear()
			fmt.Fprintf(cmd.ErrOrStderr(), "patchbay: part of this data folder's journal cannot be copied to the database, and is left out (%s); %s\n", printable(cause.Error()), localRemedy)
		},
		Fallback: func(cause error) {
			progress.clear()
			fmt.Fprintf(cmd.ErrOrStderr(), "patchbay: reading the whole trail, since its index cannot be kept (%s)\n", printable(cause.Error()))
		},
	})
	defer t.Close()
	defer progress.clear()
	err = read(t)
	return cmp.Or(t.out.Flush(), err)
}

func (t *trailReading) sayNone() {
	t.progress.clear()
	which := "are on record"
	for _, filter := range []string{"since", "until", "user", "server", "name", "method", "trace", "text", "outcome", "kind"} {
		if t.cmd.Flags().Changed(filter) {
			which = "pass these filters"
		}
	}
	fmt.Fprintf(t.cmd.ErrOrStderr(), "No calls %s in %s.\n", which, printable(t.place))
}
