package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/app"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func checkCommand() *cobra.Command {
	l := launcher{reportsOutages: true}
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
				fmt.Fprintf(cmd.ErrOrStderr(), "%s %s\n", terminal.PaletteOf(cmd.ErrOrStderr()).Warning("Warning:"), printable(warning))
			}
			c.Warnings = nil
			return l.run(cmd, c, func(r running) error {
				ctx, cancel := context.WithTimeout(r.stopping, timeout)
				defer cancel()
				stop := r.showStarts()
				r.AwaitServers(ctx)
				if stop(); r.stopping.Err() != nil {
					return errInterrupted
				}
				states := r.Servers()
				for i, state := range states {
					if !state.Up && state.Err == nil {
						states[i].Err = stillStarting(c.Servers[i], timeout)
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

func stillStarting(s config.Server, timeout time.Duration) error {
	doubt := "check that servers." + s.Name + ".url is its MCP endpoint"
	if s.IsAPI() {
		doubt = "check servers." + s.Name + ".openapi"
	} else if s.Command != "" {
		doubt = "check that the command and args of servers." + s.Name + " start an MCP server on stdio"
	}
	return fmt.Errorf("no answer to the handshake in %s; if it is slow to start, raise --timeout, and otherwise %s", timeout, doubt)
}

func (r running) printServers(w io.Writer, states []app.ServerState) {
	if len(states) == 0 {
		fmt.Fprintln(w, "The config has no servers.")
		return
	}
	table := newTable(w)
	palette := terminal.PaletteOf(w)
	fmt.Fprintf(table, "SERVER\t%s\tTRANSPORT\tREVISION\tTOOLS\tPROMPTS\tRESOURCES\tSTART\n", palette.State("STATE"))
	for _, s := range states {
		details := "-\t-\t-\t-\t-\t-"
		if s.Up && !s.Personal {
			details = fmt.Sprintf("%s\t%s\t%d\t%d\t%d\t%s", s.Transport, printable(s.Protocol),
				s.Counts[wire.Tools], s.Counts[wire.Prompts], s.Counts[wire.Resources], max(s.Startup.Round(time.Millisecond), time.Millisecond))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", printable(s.Name), palette.State(s.State()), details)
	}
	_ = table.Flush()
	for _, s := range states {
		if s.Err != nil {
			fmt.Fprintf(w, "\n%s %s\n", palette.Failure(fmt.Sprintf("server %q:", s.Name)), printable(r.log.Mask(s.Err.Error())))
			for _, line := range s.Stderr {
				fmt.Fprintf(w, "  | %s\n", printable(r.log.Mask(line)))
			}
		}
		for _, note := range r.notesOn(s) {
			fmt.Fprintf(w, "\n%s %s\n", palette.Warning(fmt.Sprintf("server %q:", s.Name)), printableLines(note))
		}
	}
}

// notesOn explains why a server that is up offers fewer tools than one might think.
func (r running) notesOn(s app.ServerState) (notes []string) {
	const mostReasons = 5
	if count := len(s.LeftOut); count > 0 {
		note := fmt.Sprintf("%s left out as unusable:", toolsAre(count))
		for _, why := range s.LeftOut[:min(count, mostReasons)] {
			note += "\n  - " + printable(r.log.Mask(why))
		}
		if count > mostReasons {
			note += fmt.Sprintf("\n  - and %d more", count-mostReasons)
		}
		notes = append(notes, note)
	}
	if s.Hidden > 0 {
		notes = append(notes, fmt.Sprintf("%s hidden; see tools.allow and tools.deny of servers.%s, patchbay pins diff, and any warning above", toolsAre(s.Hidden), s.Name))
	}
	if s.Up && !s.Personal && notes == nil && s.Counts[wire.Tools] == 0 {
		notes = append(notes, "it lists no tools; if it should, check its own settings and what its credentials allow")
	}
	return notes
}

func toolsAre(count int) string {
	if count == 1 {
		return "1 tool is"
	}
	return fmt.Sprintf("%d tools are", count)
}

func (r running) printServersJSON(w io.Writer, states []app.ServerState) {
	for _, s := range states {
		line := wire.Fields(wire.Field("server", wire.Quote(s.Name)), wire.Field("state", wire.Quote(s.State())))
		if s.Up && !s.Personal {
			line = line.With("transport", wire.Quote(s.Transport)).With("revision", wire.Quote(s.Protocol))
			for kind, count := range s.Counts {
				line = line.With(wire.Forms[kind].Member, wire.Int(int64(count)))
			}
			line = line.With("start_ms", wire.Int(max(s.Startup.Milliseconds(), 1)))
			if notes := r.notesOn(s); notes != nil {
				line = line.With("notes", wire.Strings(notes))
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
