package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/excerpt"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "audit", Short: "Read the audit trail"}
	cmd.AddCommand(auditListCommand(), auditTailCommand(), auditShowCommand(), auditStatsCommand(), auditExportCommand())
	cmd.AddCommand(auditVerifyCommand(), auditKeyCommand())
	return cmd
}

func auditListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the newest calls, oldest first, each followed by its questions",
		Example: "  patchbay audit list --user ana --since 2h\n  patchbay audit list --outcome denied,error --text 'invoice 1042'",
		Args:    cobra.NoArgs,
	}
	filters, asJSON := addTrailFilters(cmd), addTrailJSON(cmd)
	cmd.Flags().IntVar(&filters.Limit, "limit", 50, "how many of the newest entries to list; 0 for all")
	cmd.RunE = filters.run(func(t *trailReading, query audit.Query) error {
		return t.list(query, *asJSON)
	})
	return cmd
}

func (t *trailReading) list(query audit.Query, asJSON bool) error {
	printer, found := t.printer(asJSON), false
	err := t.Each(t.cmd.Context(), query, func(e audit.Entry, depth int) error {
		found = true
		return printer.Print(e, depth)
	})
	if !found && !asJSON && err == nil {
		t.sayNone()
	}
	return cmp.Or(printer.Flush(), err)
}

func auditTailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tail",
		Short:   "List the last few calls, and with -f each new one as it ends",
		Example: "  patchbay audit tail -f --server crm",
		Args:    cobra.NoArgs,
	}
	filters, asJSON := addTrailFilters(cmd), addTrailJSON(cmd)
	cmd.Flags().IntVarP(&filters.Limit, "limit", "n", 10, "how many of the newest entries to start with; 0 for all")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on until interrupted")
	cmd.RunE = filters.run(func(t *trailReading, query audit.Query) error {
		if !*follow {
			return t.list(query, *asJSON)
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		printer, said := t.printer(*asJSON), ""
		err := t.Tail(ctx, query, printer.Print, func(trouble error) error {
			t.progress.clear()
			if trouble != nil && trouble.Error() != said {
				said = trouble.Error()
				fmt.Fprintln(cmd.ErrOrStderr(), "patchbay:", printableLines(said))
			}
			return cmp.Or(printer.Flush(), t.out.Flush())
		})
		if ctx.Err() != nil {
			err = nil
		}
		return cmp.Or(printer.Flush(), err)
	})
	return cmd
}

func auditExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write calls to stdout as JSON Lines, or as CSV that is safe in a spreadsheet",
		Example: "  patchbay audit export --format csv --since 2026-01-01 --until 2026-04-01 > q1.csv",
		Args:    cobra.NoArgs,
	}
	filters, asJSON := addTrailFilters(cmd), addTrailJSON(cmd)
	cmd.Flags().IntVar(&filters.Limit, "limit", 0, "how many of the newest entries to write; 0 for all")
	format := cmd.Flags().String("format", "jsonl", "jsonl or csv")
	cmd.RunE = filters.run(func(t *trailReading, query audit.Query) error {
		printer := t.printer(true)
		switch {
		case *format == "csv" && *asJSON:
			return usageError{errors.New("give either --json or --format csv")}
		case *format == "csv":
			printer = excerpt.NewCSV(t.out)
		case *format != "jsonl":
			return usageError{fmt.Errorf("there is no format %q; choose jsonl or csv", *format)}
		}
		written, elsewhere := 0, !terminal.Is(cmd.OutOrStdout())
		err := t.Each(cmd.Context(), query, func(e audit.Entry, depth int) error {
			if written++; elsewhere && written%1000 == 0 {
				t.progress.show(fmt.Sprintf("Exporting: %d entries, up to %s", written, trailTime(e.Time)))
			}
			return printer.Print(e, depth)
		})
		return cmp.Or(printer.Flush(), err)
	})
	return cmd
}
