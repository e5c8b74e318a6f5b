package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/excerpt"
)

// trailFilters are the flags by which the audit commands choose entries.
type trailFilters struct {
	excerpt.Filters
}

func addTrailFilters(cmd *cobra.Command) *trailFilters {
	f, flags := new(trailFilters), cmd.Flags()
	flags.StringVar(&f.From, "since", "", "only entries from `TIME` on: an age such as 90m or 7d, a date, or a date and time")
	flags.StringVar(&f.To, "until", "", "only entries before `TIME`")
	// These may have commas in them.
	flags.StringArrayVar(&f.Users, "user", nil, "only this `USER`; repeat a filter for any of several, or end it in * for all that start so")
	flags.StringArrayVar(&f.Servers, "server", nil, "only this `SERVER`")
	flags.StringArrayVar(&f.Names, "name", nil, "only this tool, prompt or resource `NAME`, as its server knows it")
	flags.StringArrayVar(&f.Methods, "method", nil, "only this `METHOD`, such as tools/call or 'auth/*'")
	flags.StringArrayVar(&f.Traces, "trace", nil, "only this trace `ID`")
	flags.StringArrayVar(&f.Text, "text", nil, "only entries with these whole `WORDS` in a row, in any case; repeat it to need several")
	flags.StringSliceVar(&f.Outcomes, "outcome", nil, "only these `OUTCOMES`: ok, tool_error, error, denied, cancelled, unknown")
	flags.StringSliceVar(&f.Kinds, "kind", nil, "only these `KINDS`: call, question, event")
	addReindex(cmd)
	return f
}

func addTrailJSON(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print one JSON object a line")
}

// run returns a command's RunE, which checks the filters before it opens the trail.
func (f *trailFilters) run(read func(*trailReading, audit.Query) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		query, err := f.Parse(time.Now(), "--")
		if err != nil {
			return usageError{err}
		}
		return readTrail(cmd, func(t *trailReading) error { return read(t, query) })
	}
}
