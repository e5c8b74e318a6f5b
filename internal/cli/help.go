package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// helpGroups orders the root's help.
var helpGroups = []struct {
	title    string
	commands []string
}{
	{"Set up:", []string{"import", "check", "connect", "login"}},
	{"Run:", []string{"serve", "stdio", "health"}},
	{"Use tools:", []string{"tools", "call", "chat"}},
	{"Oversee:", []string{"audit", "approvals", "pins", "policy", "keys", "store"}},
	{"Other:", []string{"schema", "completion", "version", "help"}},
}

var completionExamples = map[string]string{
	"bash":       "  source <(patchbay completion bash)",
	"zsh":        `  patchbay completion zsh > "${fpath[1]}/_patchbay"`,
	"fish":       "  patchbay completion fish > ~/.config/fish/completions/patchbay.fish",
	"powershell": "  patchbay completion powershell | Out-String | Invoke-Expression",
}

// arrangeHelp groups the commands, and gives examples to cobra's own and to those that only hold others.
func arrangeHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, group := range helpGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
	}
	for _, cmd := range root.Commands() {
		for _, group := range helpGroups {
			if slices.Contains(group.commands, cmd.Name()) {
				cmd.GroupID = group.title
			}
		}
		var examples []string
		for _, sub := range cmd.Commands() {
			if cmd.Name() == "completion" {
				sub.Example = completionExamples[sub.Name()]
			}
			first, _, _ := strings.Cut(sub.Example, "\n")
			examples = append(examples, first)
		}
		cmd.Example = cmp.Or(cmd.Example, strings.Join(examples, "\n"))
		if cmd.Name() == "help" {
			cmd.Example, cmd.Args = "  patchbay help audit list", knownTopic
		}
	}
}

func knownTopic(help *cobra.Command, args []string) error {
	cmd, rest, err := help.Root().Find(args)
	if err != nil || !cmd.HasSubCommands() {
		return err
	}
	return noOtherCommand(cmd, rest)
}
