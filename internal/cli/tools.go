package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/app"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func toolsCommand() *cobra.Command {
	var l launcher
	var asJSON bool
	var profile string
	cmd := &cobra.Command{
		Use:     "tools",
		Short:   "List the merged tools",
		Example: "  patchbay tools --demo\n  patchbay tools --json | jq .inputSchema",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := l.load(cmd)
			if err != nil {
				return err
			}
			if err := checkProfile(c, profile); err != nil {
				return err
			}
			return l.run(cmd, c, func(r running) error {
				result, err := r.request(profile, wire.Forms[wire.Tools].Method, nil)
				if err != nil {
					return err
				}
				states := r.Servers()
				for _, s := range states {
					if stateOf(s) == "starting" {
						r.log.Warn("server is still starting, so its tools are not listed", "server", s.Name)
					}
				}
				if len(states) > 0 && !slices.ContainsFunc(states, func(s app.ServerState) bool { return s.Up }) {
					return errors.New("no server is up; patchbay check says why")
				}
				return printTools(cmd.OutOrStdout(), result.Get("tools").Elements(), asJSON)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each tool's whole definition, one a line")
	addProfileFlag(cmd, &profile)
	l.addFlags(cmd, "warn")
	return cmd
}

func printTools(w io.Writer, tools []wire.JSON, asJSON bool) error {
	if asJSON {
		for _, tool := range tools {
			if _, err := fmt.Fprintln(w, tool); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, tool := range tools {
		summary, _, _ := strings.Cut(strings.TrimSpace(tool.Get("description").Text()), "\n")
		fmt.Fprintf(table, "%s\t%.100s\n", printable(tool.Get("name").Text()), printable(strings.TrimSpace(summary)))
	}
	return table.Flush()
}

func callCommand() *cobra.Command {
	var l launcher
	var asJSON bool
	var profile string
	cmd := &cobra.Command{
		Use:     "call NAME [JSON]",
		Short:   "Call one tool",
		Long:    "Call one tool. JSON is its arguments, an object; - reads them from stdin.",
		Example: "  patchbay call --demo inventory__look_up '{\"sku\": \"SKU-1001\"}'",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := l.load(cmd)
			if err != nil {
				return err
			}
			if err := checkProfile(c, profile); err != nil {
				return err
			}
			text := "{}"
			if len(args) == 2 {
				text = args[1]
			}
			if text == "-" {
				if text, err = wire.ReadBody(cmd.InOrStdin(), -1, c.Limits.MessageSize); err != nil {
					return err
				}
			}
			arguments, err := wire.Check(strings.TrimPrefix(text, "\ufeff"), c.Limits.Depth)
			if err != nil || !arguments.IsObject() {
				return usageError{errors.New(`the arguments must be one JSON object, such as '{"sku": "SKU-1001"}'; mind the shell's quoting`)}
			}
			return l.run(cmd, c, func(r running) error {
				result, err := r.request(profile, wire.CallTool, wire.Fields(wire.Field("name", wire.Quote(args[0])), wire.Field("arguments", arguments)))
				if err != nil && strings.HasPrefix(err.Error(), "unknown tool") {
					return fmt.Errorf("%w; patchbay tools lists the names", err)
				} else if err != nil {
					return err
				}
				text := string(result.JSON())
				if !asJSON {
					text = printableLines(describe(result))
				}
				if _, err := fmt.Fprintln(cmd.OutOrStdout(), text); err != nil || result.Get("isError") != wire.True {
					return err
				}
				return errReported
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole result as the server gave it")
	addProfileFlag(cmd, &profile)
	l.addFlags(cmd, "warn")
	return cmd
}

// describe puts a tool's result into words.
func describe(result wire.Object) string {
	var parts []string
	for _, block := range result.Get("content").Elements() {
		text := cmp.Or(block.Get("text").Text(), block.Get("resource", "text").Text())
		if kind := block.Get("type").Text(); text == "" && kind != "text" {
			about := cmp.Or(block.Get("uri").Text(), block.Get("resource", "uri").Text(), block.Get("mimeType").Text())
			text = "[" + strings.TrimSpace(kind+" "+about) + "; --json shows it whole]"
		}
		parts = append(parts, strings.TrimSuffix(text, "\n"))
	}
	if parts == nil {
		return string(result.Get("structuredContent"))
	}
	return strings.Join(parts, "\n")
}
