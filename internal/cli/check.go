package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/app"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func checkCommand() *cobra.Command {
	var l launcher
	var asJSON bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Validate the config and connect to each server",
		Example: "  patchbay check\n  patchbay check -c .vscode/mcp.json --timeout 2m",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if timeout <= 0 {
				return usageError{errors.New("--timeout must be a time above zero, such as 30s")}
			}
			c, err := l.load(cmd)
			if err != nil {
				return err
			}
			for _, key := range c.Skipped {
				fmt.Fprintf(cmd.ErrOrStderr(), "Skipped, since it means nothing to Patchbay: %s\n", printable(key))
			}
			for _, warning := range c.Warnings {
				fmt.Fprintf(cmd.ErrOrStderr(), "Warning: %s\n", printable(warning))
			}
			c.Warnings = nil
			return l.run(cmd, c, func(r running) error {
				ctx, cancel := context.WithTimeout(r.stopping, timeout)
				defer cancel()
				r.AwaitServers(ctx)
				states := r.Servers()
				for i, state := range states {
					if !state.Up && state.Err == nil {
						states[i].Err = fmt.Errorf("no answer to the handshake in %s; if it is slow to start, raise --timeout", timeout)
					}
				}
				if asJSON {
					r.printServersJSON(cmd.OutOrStdout(), states)
				} else {
					r.printServers(cmd.OutOrStdout(), states)
				}
				r.checkCaps(ctx, cmd.ErrOrStderr())
				storeUp := r.checkStore(cmd.OutOrStdout(), asJSON)
				if !r.checkPlugins(ctx, cmd.OutOrStdout(), asJSON) || !storeUp || slices.ContainsFunc(states, func(s app.ServerState) bool { return !s.Up }) {
					return errReported
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	cmd.Flags().DurationVar(&timeout, "timeout", 20*time.Second, "how long to wait for servers to start")
	l.addFlags(cmd, "warn")
	return cmd
}

func stateOf(s app.ServerState) string {
	switch {
	case s.Personal:
		return "per-user"
	case s.Up:
		return "up"
	case s.Err == nil:
		return "starting"
	}
	return "down"
}

func (r running) printServers(w io.Writer, states []app.ServerState) {
	if len(states) == 0 {
		fmt.Fprintln(w, "The config has no servers.")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SERVER\tSTATE\tTRANSPORT\tREVISION\tTOOLS\tPROMPTS\tRESOURCES")
	for _, s := range states {
		details := "-\t-\t-\t-\t-"
		if s.Up && !s.Personal {
			details = fmt.Sprintf("%s\t%s\t%d\t%d\t%d", s.Transport, s.Protocol, s.Counts[wire.Tools], s.Counts[wire.Prompts], s.Counts[wire.Resources])
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", printable(s.Name), stateOf(s), details)
	}
	_ = table.Flush()
	for _, s := range states {
		if s.Err != nil {
			fmt.Fprintf(w, "\nserver %q: %s\n", s.Name, printable(r.log.Mask(s.Err.Error())))
			for _, line := range s.Stderr {
				fmt.Fprintf(w, "  | %s\n", printable(r.log.Mask(line)))
			}
		}
	}
}

func (r running) printServersJSON(w io.Writer, states []app.ServerState) {
	for _, s := range states {
		line := wire.Fields(wire.Field("server", wire.Quote(s.Name)), wire.Field("state", wire.Quote(stateOf(s))))
		if s.Up && !s.Personal {
			line = line.With("transport", wire.Quote(s.Transport)).With("revision", wire.Quote(s.Protocol))
			for kind, count := range s.Counts {
				line = line.With(wire.Forms[kind].Member, wire.Int(int64(count)))
			}
		} else if !s.Up {
			stderr := make([]string, len(s.Stderr))
			for i, text := range s.Stderr {
				stderr[i] = r.log.Mask(text)
			}
			line = line.With("error", wire.Quote(r.log.Mask(s.Err.Error()))).With("stderr", wire.Strings(stderr))
		}
		fmt.Fprintln(w, line.JSON())
	}
}
