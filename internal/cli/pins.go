package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/auth"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/pin"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func pinsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pins", Short: "See and accept changes to tools' definitions"}
	cmd.AddCommand(listPinsCommand(), diffPinsCommand(), acceptPinsCommand())
	return cmd
}

// withPins gives use the server that args name, or "" for all, and its definitions.
func withPins(cmd *cobra.Command, args []string, use func(db openStore, server string, all []store.Definition) error) error {
	var server string
	if len(args) > 0 {
		if server = args[0]; server == "" {
			return usageError{errors.New("the server's name is empty")}
		}
	}
	return withStore(cmd, func(db openStore) error {
		all, err := db.Definitions(cmd.Context(), server)
		switch {
		case err != nil:
			return err
		case all != nil:
			return use(db, server, all)
		case server != "":
			servers, _ := config.Outline(options(cmd))
			servers = slices.DeleteFunc(servers, func(name string) bool { return name == server })
			return fmt.Errorf("no server %q has pins in %s; patchbay pins list shows those that have%s", server, db.Place(), didYouMean(server, servers))
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "No tools are pinned in %s. They are once a host, or patchbay tools, lists them.\n", printable(db.Place()))
		return nil
	})
}

func listPinsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list [SERVER]",
		Short:   "List the definitions that are pinned, and those that wait",
		Example: "  patchbay pins list\n  patchbay pins list crm --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withPins(cmd, args, func(_ openStore, _ string, all []store.Definition) (err error) {
				table := newTable(cmd.OutOrStdout())
				palette := terminal.PaletteOf(cmd.OutOrStdout())
				if !asJSON {
					fmt.Fprintf(table, "SERVER\tTOOL\t%s\tDIGEST\tSEEN\n", palette.State("STATE"))
				}
				for _, d := range all {
					seen := stamp(time.UnixMilli(d.Since))
					if !asJSON {
						fmt.Fprintf(table, "%s\t%s\t%s\t%.12s\t%s\n", visible(d.Server), visible(d.Tool), palette.State(string(d.Standing)), d.Digest, seen)
						continue
					}
					err = cmp.Or(err, printVisibleJSON(cmd.OutOrStdout(),
						wire.Field("server", wire.Quote(d.Server)), wire.Field("tool", wire.Quote(d.Tool)), wire.Field("state", wire.Quote(string(d.Standing))),
						wire.Field("digest", wire.Quote(d.Digest)), wire.Field("seen", wire.Quote(seen)), wire.Field("definition", oneLine(d.Content)),
					))
				}
				return cmp.Or(err, table.Flush())
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line, with the definition")
	return cmd
}

// oneLine is for JSON that has no canonical form, and so has kept its sender's spacing.
func oneLine(text string) wire.JSON {
	return wire.JSON(strings.NewReplacer("\n", "", "\r", "", "\t", "").Replace(text))
}

func diffPinsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "diff [SERVER]",
		Short:   "Show how tools differ from their pins",
		Example: "  patchbay pins diff crm",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withPins(cmd, args, func(db openStore, server string, _ []store.Definition) error {
				changes, err := db.ReviewChanges(cmd.Context(), server)
				if err == nil && changes == nil {
					fmt.Fprintln(cmd.ErrOrStderr(), "No tool differed from its pin when it was last listed.")
				}
				for _, c := range changes {
					err = cmp.Or(err, printChange(cmd.OutOrStdout(), c, asJSON))
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line, with both definitions")
	return cmd
}

func printChange(out io.Writer, c store.Change, asJSON bool) error {
	pinned, current := oneLine(c.Pinned), oneLine(c.Current)
	if asJSON {
		return printVisibleJSON(out, wire.Field("server", wire.Quote(c.Server)), wire.Field("tool", wire.Quote(c.Tool)),
			wire.Field("digest", wire.Quote(c.Digest)), wire.Field("pinned", pinned), wire.Field("current", current))
	}
	what := "changed"
	if pinned == "" {
		what = "new"
	}
	lines := append([]string{fmt.Sprintf("%s: %s (%s, %.12s)", c.Server, wire.Quote(c.Tool), what, c.Digest)}, pin.Difference(pinned, current)...)
	for i, line := range lines {
		lines[i] = visible(line)
	}
	_, err := fmt.Fprintln(out, strings.Join(lines, "\n  "))
	return err
}

func acceptPinsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "accept SERVER [TOOL…]",
		Short: "Pin a server's changed and new tools as they now are",
		Long: "Pin a server's changed and new tools, or only those named, and print what was accepted. TOOL is the server's own name for it.\n" +
			"After pins diff, it covers what that showed and nothing newer.",
		Example: "  patchbay pins accept crm\n  patchbay pins accept crm find_customer",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withPins(cmd, args, func(db openStore, server string, _ []store.Definition) error {
				var accepted, unseen []store.Change
				err := db.AcceptChanges(cmd.Context(), server, func(all []store.Change) (_ []store.Change, err error) {
					if accepted, unseen, err = chooseChanges(all, args[1:]); err != nil || accepted == nil {
						return nil, err
					}
					return accepted, recordDecisions(db.config, pin.Acceptances(auth.Operator.User, accepted)...)
				})
				if err != nil {
					return err
				}
				for _, c := range accepted {
					err = cmp.Or(err, printChange(cmd.OutOrStdout(), c, false))
				}
				fmt.Fprintf(cmd.ErrOrStderr(), "Changes accepted: %d.\n", len(accepted))
				for _, c := range unseen {
					err = errors.Join(err, fmt.Errorf("%q was not accepted, since it has changed after pins diff was run; run that again", c.Tool))
				}
				return err
			})
		},
	}
}

func chooseChanges(all []store.Change, tools []string) (accepted, unseen []store.Change, _ error) {
	for _, tool := range tools {
		if !slices.ContainsFunc(all, func(c store.Change) bool { return c.Tool == tool }) {
			return nil, nil, fmt.Errorf("nothing was accepted, since no change to %q waits; give the names that patchbay pins diff shows", tool)
		}
	}
	for _, c := range all {
		switch {
		case len(tools) > 0 && !slices.Contains(tools, c.Tool):
		case c.Unseen:
			unseen = append(unseen, c)
		default:
			accepted = append(accepted, c)
		}
	}
	return accepted, unseen, nil
}
