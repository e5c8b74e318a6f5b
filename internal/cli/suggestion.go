package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/patchbay-mcp/patchbay/internal/config"
)

// didYouMean is the end of an error about word, or empty if no name is like it.
func didYouMean(word string, names []string) string {
	similar := config.Similar(word, names)
	if len(similar) == 0 {
		return ""
	}
	for i, name := range similar {
		similar[i] = strconv.Quote(name)
	}
	return "; did you mean " + strings.Join(similar, " or ") + "?"
}

func profileNames(c *config.Config) []string { return slices.Sorted(maps.Keys(c.Profiles)) }

func serverNames(c *config.Config) (names []string) {
	for _, s := range c.Servers {
		names = append(names, s.Name)
	}
	return names
}

// noOtherCommand is the Args of a command that has subcommands. It also suggests those a level further down.
func noOtherCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names, below []string
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			names = append(names, sub.Name())
		}
		for _, lower := range sub.Commands() {
			below = append(below, sub.Name()+" "+lower.Name())
		}
	}
	hint := cmp.Or(didYouMean(args[0], names), didYouMean(args[0], below))
	return fmt.Errorf("unknown command %q for %q%s", args[0], cmd.CommandPath(), hint)
}

func explainFlag(cmd *cobra.Command, err error) error {
	// The flag may be right, and the command before it wrong.
	if words := cmd.Flags().Args(); cmd.HasSubCommands() && len(words) > 0 {
		return noOtherCommand(cmd, words)
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			names = append(names, "--"+f.Name)
		}
	})
	// With one dash, a long name is taken for a run of short ones.
	word, _, _ := strings.Cut(cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName()), "=")
	return fmt.Errorf("%w%s", err, didYouMean(word, names))
}
