package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/excerpt"
)

func auditStatsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stats",
		Short:   "Count calls by outcome and time them; count questions and events apart",
		Example: "  patchbay audit stats --since 7d --by user",
		Args:    cobra.NoArgs,
	}
	filters, asJSON := addTrailFilters(cmd), addTrailJSON(cmd)
	by := cmd.Flags().String("by", "name", "group calls by name, server, user or method")
	cmd.RunE = filters.run(func(t *trailReading, query audit.Query) error {
		if !slices.Contains([]string{"name", "server", "user", "method"}, *by) {
			return usageError{fmt.Errorf("--by %q: calls can be grouped by name, server, user or method", *by)}
		}
		tallies, err := t.Stats(cmd.Context(), query, *by, func(counted int) {
			t.progress.show(fmt.Sprintf("Counting: %d entries", counted))
		})
		switch {
		case *asJSON:
			encoder := excerpt.Encoder(t.out)
			for _, tally := range tallies {
				if err := encoder.Encode(tally); err != nil {
					return err
				}
			}
		case len(tallies) == 0 && err == nil:
			t.sayNone()
		default:
			return cmp.Or(printTallies(t.out, tallies, *by), err)
		}
		return err
	})
	return cmd
}

var outcomes = []string{"ok", "tool_error", "error", "denied", "cancelled", "unknown"}

func printTallies(out io.Writer, tallies []audit.Tally, by string) error {

	table := newTable(out)
	kind := ""
	for _, t := range tallies {
		if t.Kind != kind {
			heading := "calls by " + by
			if kind != "" {
				fmt.Fprintln(table)
			}
			if kind = t.Kind; kind != "call" {
				heading = kind + "s"
			}
			if heading += "\tcount\t" + strings.Join(outcomes, "\t"); kind != "event" {
				heading += "\tp50\tp95\tmax"
			}
			fmt.Fprintln(table, strings.ToUpper(heading))
		}
		row := []string{trailCell(t.Group, 60), fmt.Sprint(t.Count)}
		if t.Total {
			row[0] = "(all)"
		}
		for _, outcome := range outcomes {
			row = append(row, fmt.Sprint(t.Outcomes[outcome]))
		}
		if kind != "event" {
			row = append(row, trailDuration(t.P50MS), trailDuration(t.P95MS), trailDuration(t.MaxMS))
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}
