// Package cli owns the command line: its commands, flags, output and exit codes.
package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/process"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
)

// usageError is a wrong call, as against a failure that was found.
type usageError struct{ error }

// errReported is a failure that the command's own output has shown.
var errReported = errors.New("failed")

// Main runs the command that the program's arguments name, and returns the exit code.
func Main() int {
	if process.Guard() {
		return 0
	}
	root := rootCommand()
	// Whatever goes wrong before a command runs is in how it was called.
	ran := false
	root.PersistentPreRun = func(*cobra.Command, []string) { ran = true }
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, terminal.PaletteOf(os.Stderr).Failure("patchbay:"), printableLines(err.Error()))
	}
	if _, wrongCall := errors.AsType[usageError](err); wrongCall || !ran {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
		return 2
	}
	return 1
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "patchbay",
		Short:         "Many MCP servers behind one endpoint, with an audit trail",
		Example:       "  patchbay serve --demo\n  patchbay check -c ~/.cursor/mcp.json",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringP("config", "c", "", "the config `FILE` (default ./patchbay.yaml, then the user's config folder)")
	flags.String("data-dir", "", "the folder `DIR` of the audit trail and keys")
	root.AddCommand(serveCommand(), stdioCommand(), importCommand(), connectCommand(), checkCommand(), toolsCommand(), callCommand(), chatCommand(), auditCommand(), keysCommand(), policyCommand(), pinsCommand(), approvalsCommand(), loginCommand(), storeCommand(), healthCommand(), schemaCommand(), versionCommand(), demoServerCommand())
	root.SetFlagErrorFunc(explainFlag)
	arrangeHelp(root)
	addCompletions(root)
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		// Cobra looks at a command's arguments only if it can be run.
		if cmd.HasSubCommands() {
			cmd.Args, cmd.RunE = noOtherCommand, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
	return root
}

func options(cmd *cobra.Command) config.Options { return config.Options{Flags: cmd.Flags()} }
