package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/app"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func toolsCommand() *cobra.Command {
	var f hostFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "tools",
		Short:   "List the merged tools",
		Long:    "List the merged tools of a config, or with --url those of a running proxy.\n" + remoteCredentials,
		Example: "  patchbay tools --demo\n  patchbay tools --url http://127.0.0.1:7373/mcp\n  patchbay tools --json | jq .inputSchema",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := f.config(cmd)
			if err != nil {
				return err
			}
			return f.connect(cmd, c, func(h *host) error {
				tools, err := h.tools()
				if err != nil {
					return err
				}
				states := h.Servers()
				for _, s := range states {
					if s.State() == "starting" {
						h.log.Warn("server is still starting, so its tools are not listed", "server", s.Name)
					}
				}
				if len(states) > 0 && !slices.ContainsFunc(states, func(s app.ServerState) bool { return s.Up }) {
					return errors.New("no server is up; patchbay check says why")
				}
				if len(tools) == 0 {
					fmt.Fprintln(h.screen, "There are no tools for this caller; patchbay check on the config says what each server has.")
				}
				return printTools(cmd.OutOrStdout(), tools, asJSON)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each tool's whole definition, one a line")
	f.add(cmd)
	return cmd
}

const remoteCredentials = "That proxy is sent PATCHBAY_KEY as the bearer token. Without one, a browser opens if it asks you to sign in."

func printTools(w io.Writer, tools []wire.JSON, asJSON bool) error {
	if asJSON {
		for _, tool := range tools {
			if _, err := fmt.Fprintln(w, tool); err != nil {
				return err
			}
		}
		return nil
	}
	table := newTable(w)
	for _, tool := range tools {
		summary, _, _ := strings.Cut(strings.TrimSpace(tool.Get("description").Text()), "\n")
		fmt.Fprintf(table, "%s\t%.100s\n", printable(tool.Get("name").Text()), printable(strings.TrimSpace(summary)))
	}
	return table.Flush()
}
