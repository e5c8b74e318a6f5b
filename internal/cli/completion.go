package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/llm"
)

// flagChoices are by a flag's name, or where commands differ by the command's and the flag's.
var flagChoices = map[string][]string{
	"log-level":     {"debug", "info", "warn", "error"},
	"outcome":       outcomes,
	"kind":          {"call", "question", "event"},
	"by":            {"name", "server", "user", "method"},
	"method":        config.RuleMethods,
	"export format": {"jsonl", "csv"},
	"chat format":   {string(llm.OpenAIChat), string(llm.OpenAIResponses), string(llm.Anthropic), string(llm.Gemini)},
}

// addCompletions offers values for the arguments and flags of cmd and those below it, and files only where one is wanted.
func addCompletions(cmd *cobra.Command) {
	_, arguments, _ := strings.Cut(cmd.Use, " ")
	switch {
	case cmd.ValidArgsFunction != nil || cmd.ValidArgs != nil || strings.Contains(arguments, "FILE"):
	case strings.HasPrefix(strings.TrimPrefix(arguments, "["), "SERVER"):
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return completeServers(cmd, args, typed)
		}
	default:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			if complete := flagCompletion(cmd, f); complete != nil {
				_ = cmd.RegisterFlagCompletionFunc(f.Name, complete) // one that the command has set stays
			}
		})
	}
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

func flagCompletion(cmd *cobra.Command, f *pflag.Flag) cobra.CompletionFunc {
	choices := slices.Concat(flagChoices[f.Name], flagChoices[cmd.Name()+" "+f.Name])
	switch placeholder, _ := pflag.UnquoteUsage(f); {
	case f.Name == "config":
		return cobra.FixedCompletions([]string{"yaml", "yml", "json", "jsonc", "toml"}, cobra.ShellCompDirectiveFilterFileExt)
	case placeholder == "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case placeholder == "FILE" || placeholder == "PATH" || f.NoOptDefVal != "" || f.Annotations != nil:
		return nil
	case f.Name == "server":
		return completeServers
	case f.Name == "profile":
		return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			_, profiles := config.Outline(options(cmd))
			return offer(profiles, "", typed)
		}
	}
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		if f.Value.Type() != "stringSlice" {
			return offer(choices, "", typed)
		}
		comma := strings.LastIndexByte(typed, ',') + 1
		return offer(choices, typed[:comma], typed[comma:])
	}
}

func completeServers(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	servers, _ := config.Outline(options(cmd))
	return offer(servers, "", typed)
}

// plainWord is safe in every shell. The config may be a stranger's, and bash expands what it is offered.
var plainWord = regexp.MustCompile(`^[\pL\pN_.@/+-]+$`)

func offer(names []string, before, typed string) (offered []string, _ cobra.ShellCompDirective) {
	for _, name := range names {
		if strings.HasPrefix(name, typed) && plainWord.MatchString(name) {
			offered = append(offered, before+name)
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp
}
