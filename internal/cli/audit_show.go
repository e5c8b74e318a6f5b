package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/excerpt"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
)

func auditShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show one call in full, with its questions under it; the start of an id is enough",
		Example: "  patchbay audit show 3f9a1c20\n  patchbay audit show 3f9a --json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return usageError{errors.New("give one id, as 'patchbay audit list' shows it")}
			}
			return nil
		},
	}
	asJSON := addTrailJSON(cmd)
	addReindex(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return readTrail(cmd, func(t *trailReading) error {
			if *asJSON {
				return t.Tree(cmd.Context(), args[0], t.printer(true).Print)
			}
			gap := ""
			return t.Tree(cmd.Context(), args[0], func(e audit.Entry, depth int) error {
				_, err := io.WriteString(t.out, gap+describeEntry(e, depth, terminal.PaletteOf(cmd.OutOrStdout())))
				gap = "\n"
				return err
			})
		})
	}
	return cmd
}

func describeEntry(e audit.Entry, depth int, palette terminal.Palette) string {
	var b strings.Builder
	indent := strings.Repeat("    ", min(depth, deepestIndent))
	if depth > 0 {
		b.WriteString(indent[2:] + "└ ")
	}
	title := strings.Fields(e.Method + " " + e.Server + " " + e.Name)
	outcome := palette.State(printable(e.Outcome))
	if e.DurationMS != nil {
		outcome += " in " + trailDuration(e.DurationMS)
	}
	b.WriteString(printable(strings.Join(title, " ")) + ": " + outcome + "\n")
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%s  %-10s %s\n", indent, name, printable(value))
		}
	}
	field("id", e.ID)
	field("time", e.Time.Local().Format("2006-01-02 15:04:05.000 -07:00"))
	if depth == 0 {
		field("parent", e.Parent)
	}
	// A task may be polled from another host than the one that made it.
	if depth == 0 || strings.HasPrefix(e.Method, "tasks/") {
		field("user", e.User)
		field("subject", e.Subject)
		field("profile", e.Profile)
		field("client", e.Client)
		field("session", e.Session)
		field("protocol", e.Protocol)
		field("trace", e.TraceID)
	}
	field("rules", excerpt.Rules(e.Rules))
	field("arguments", keptOrDigest(string(e.Arguments), e.ArgumentsCut, e.ArgumentsDigest))
	field("action", e.Action)
	field("error", e.Error)
	field("result", keptOrDigest(string(e.Result), e.ResultCut, e.ResultDigest))
	return b.String()
}

func keptOrDigest(kept string, cut bool, digest string) string {
	switch {
	case cut && digest != "":
		return kept + " (cut; the whole is " + digest + ")"
	case cut:
		return kept + " (cut)"
	}
	return cmp.Or(kept, digest)
}
