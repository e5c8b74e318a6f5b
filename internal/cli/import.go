package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/hosts"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
)

func importCommand() *cobra.Command {
	var force, printOnly bool
	cmd := &cobra.Command{
		Use:   "import [FILE...]",
		Short: "Make a config of the servers in your hosts' files",
		Long: "Make a config of the servers in your hosts' files.\n\n" +
			"Without a FILE it looks in the usual places of Claude Desktop, Claude Code, Cursor, VS Code,\n" +
			"Windsurf, Gemini CLI, Codex, Zed and Cline, and in the project in the working folder.\n" +
			"It writes ./patchbay.yaml, or the file that --config names. Secrets go to private files.\n" +
			"It starts no server and changes no host's file.",
		Example: "  patchbay import\n  patchbay import --print\n  patchbay import ~/.cursor/mcp.json team/.mcp.json -c team.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := importJob(cmd, args)
			if err != nil {
				return err
			}
			if !printOnly && terminal.Is(os.Stdin) && terminal.Is(os.Stderr) {
				if _, err := os.Stat(job.Path); err == nil && !force {
					answer, err := askLine(printable(job.Path)+" exists. Replace it, keeping a copy? [y/N] ", false)
					if force = strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"); err != nil || !force {
						return errors.New("nothing was written; name another file with --config, or look with --print")
					}
				}
				job.Ask = func(server, prompt string) (string, error) {
					return askLine(fmt.Sprintf("%s needs %q (not shown; Enter skips): ", printable(server), prompt), true)
				}
			}
			draft, err := job.Draft()
			if err != nil {
				return err
			}
			report := cmd.OutOrStdout()
			if printOnly || len(draft.Servers) == 0 {
				report = cmd.ErrOrStderr()
			}
			if len(draft.Servers) == 0 {
				printLosses(report, draft)
				return errors.New("found no server to import; name a host's file, as in patchbay import FILE, or try patchbay serve --demo")
			}
			if printOnly {
				if _, err := cmd.OutOrStdout().Write(draft.Text); err != nil {
					return err
				}
				printLosses(report, draft)
				if draft.Secrets() > 0 {
					fmt.Fprintln(report, "\nNothing was written, so the private files that this config names may not exist; import without --print makes them.")
				}
			} else {
				backup, err := draft.Save(force)
				if err != nil {
					return err
				}
				printImported(report, draft)
				printLosses(report, draft)
				printNextSteps(report, job, draft, backup)
			}
			if len(args) > 0 && len(draft.Unread) > 0 {
				return errReported
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace an existing config, keeping a copy of it")
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the config and write nothing")
	cmd.MarkFlagsMutuallyExclusive("force", "print")
	return cmd
}

func importJob(cmd *cobra.Command, files []string) (job hosts.Import, err error) {
	if job.Machine, err = hosts.ThisMachine(); err != nil {
		return job, err
	}
	named, _ := cmd.Flags().GetString("config")
	job.Path = fullPath(job.Machine, cmp.Or(named, os.Getenv("PATCHBAY_CONFIG"), "patchbay.yaml"))
	if !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(job.Path))) {
		return job, usageError{errors.New("--config names the file to write, which must end in .yaml; give the files to read as arguments")}
	}
	// A config that cannot be read leaves the default address as Patchbay's own.
	job.Own, _ = config.LoadEndpoint(options(cmd))
	if len(files) == 0 {
		job.Files = job.Machine.Files()
	}
	for _, file := range files {
		job.Files = append(job.Files, job.Machine.Identify(fullPath(job.Machine, file)))
	}
	return job, nil
}

func fullPath(m hosts.Machine, path string) string {
	if len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1]) {
		return filepath.Join(m.Home, path[1:])
	} else if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(m.WorkingDir, path)
}

// askLine reads one answer. A terminal.Console would go on reading, and could not hide the next.
func askLine(prompt string, hidden bool) (answer string, err error) {
	// In raw mode Ctrl-C is a key, so the terminal is always put back.
	state, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return "", err
	}
	defer term.Restore(int(os.Stdin.Fd()), state) //nolint:errcheck // Nothing more could be done.
	screen := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, prompt)
	if width, height, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
		_ = screen.SetSize(width, height) // It fails only in writing, as the question then will.
	}
	if hidden {
		answer, err = screen.ReadPassword(prompt)
	} else {
		answer, err = screen.ReadLine()
	}
	if err != nil {
		return "", errors.New("stopped; nothing was written")
	}
	return strings.TrimSpace(answer), nil
}
