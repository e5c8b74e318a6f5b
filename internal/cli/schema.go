package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/config"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the config's JSON Schema, for editors",
		Long: "Print the config's JSON Schema, with which an editor completes and checks keys.\n" +
			"Save it beside the config, and make this the config's first line:\n\n  # yaml-language-server: $schema=patchbay.schema.json",
		Example: "  patchbay schema > patchbay.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), config.Schema)
			return err
		},
	}
}
