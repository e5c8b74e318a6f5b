package cli

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/hosts"
)

// connectFlags say which entry a host gets, and where.
type connectFlags struct {
	name, profile, url, file              string
	write, stdio, project, force, withKey bool
}

func connectCommand() *cobra.Command {
	var f connectFlags
	cmd := &cobra.Command{
		Use:   "connect HOST",
		Short: "Print a host's entry for Patchbay, or add it to the host's file",
		Long: "Print a host's entry for Patchbay, or with --write add it to the host's file.\n\n" +
			"HOST is one of " + strings.Join(hosts.IDs(), ", ") + ".\n" +
			"The entry leads to patchbay serve. With --stdio, and for Claude Desktop, the host starts Patchbay itself.\n" +
			"--write keeps a copy of the file, and its comments and other settings.",
		Example: "  patchbay connect cursor\n  patchbay connect claude-desktop --write\n" +
			"  patchbay connect vscode --project --profile lean --write\n  patchbay connect codex --url https://mcp.example.com/mcp",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one host: " + strings.Join(hosts.IDs(), ", "))
			}
			return nil
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
			for _, h := range hosts.All {
				if len(args) == 0 {
					names = append(names, cobra.CompletionWithDesc(h.ID, h.Name))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.write, "write", false, "add the entry to the host's file, or bring it up to date")
	flags.BoolVar(&f.stdio, "stdio", false, "have the host start Patchbay, so that nothing need be kept running")
	flags.BoolVar(&f.project, "project", false, "use the host's file for the project in the working folder")
	flags.StringVar(&f.file, "file", "", "use `FILE` as the host's file")
	flags.StringVar(&f.name, "name", "patchbay", "the entry's `NAME`")
	flags.StringVar(&f.url, "url", "", "lead to the Patchbay at `URL` instead of the config's")
	flags.BoolVar(&f.withKey, "with-key", false, "put the key in PATCHBAY_KEY into the entry itself")
	flags.BoolVar(&f.force, "force", false, "with --write, replace another server that has the entry's name")
	addProfileFlag(cmd, &f.profile)
	cmd.MarkFlagsMutuallyExclusive("project", "file")
	cmd.MarkFlagsMutuallyExclusive("url", "profile")
	return cmd
}

func (f connectFlags) run(cmd *cobra.Command, word string) error {
	host, err := hosts.Named(word)
	if err != nil {
		return usageError{err}
	}
	if f.force && !f.write || strings.TrimSpace(f.name) == "" {
		return usageError{errors.New("--force goes with --write, and --name needs a name")}
	}
	machine, err := hosts.ThisMachine()
	if err != nil {
		return err
	}
	path, err := machine.Target(host, f.project)
	if err != nil {
		return usageError{err}
	} else if f.file != "" {
		path = fullPath(machine, f.file)
	}
	var own config.Endpoint
	if f.url == "" {
		if own, err = config.LoadEndpoint(options(cmd)); err != nil {
			return err
		}
	}
	entry, err := f.entry(cmd, machine, host, own)
	if err != nil {
		return err
	}
	place, w := printable(machine.Short(path)), cmd.OutOrStdout()
	if !f.write {
		text, err := entry.Text()
		if err != nil {
			return err
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
		w = cmd.ErrOrStderr()
		fmt.Fprintf(w, "\nThis goes in %s; --write puts it there.\n", place)
		f.advise(w, entry, own, configFlag(machine, own.Path))
		fmt.Fprintln(w, "The host's other servers still run beside Patchbay. Remove those that it provides, or their tools are listed twice.")
		return nil
	}
	outcome, err := entry.Write(path, f.force)
	switch {
	case err != nil:
		return err
	case !outcome.Changed:
		fmt.Fprintf(w, "%s has the entry already.\n", place)
	case outcome.Replaced:
		fmt.Fprintf(w, "Replaced the earlier entry %q in %s. Restart %s to use it.\n", f.name, place, host.Name)
	default:
		fmt.Fprintf(w, "Added %q to %s. Restart %s to use it.\n", f.name, place, host.Name)
	}
	if outcome.Backup != "" {
		fmt.Fprintf(w, "The file as it was is in %s.\n", printable(machine.Short(outcome.Backup)))
	}
	f.advise(w, entry, own, configFlag(machine, own.Path))
	if outcome.Hidden != "" {
		fmt.Fprintf(w, "%s will not use the entry until you change %s in that file.\n", host.Name, outcome.Hidden)
	}
	if outcome.Others > 0 {
		fmt.Fprintf(w, "The file's other servers (%d) still run beside Patchbay. Remove those that it provides, or their tools are listed twice.\n", outcome.Others)
	}
	return nil
}

func (f connectFlags) entry(cmd *cobra.Command, m hosts.Machine, host hosts.Host, own config.Endpoint) (e hosts.Entry, err error) {
	e = hosts.Entry{Host: host, Name: f.name, URL: f.url, NeedsKey: own.Key}
	stdio := f.stdio || !host.TakesURL()
	if u, err := url.Parse(f.url); f.url != "" && (err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https") {
		return e, usageError{errors.New("--url must be an http or https URL with no password, such as https://mcp.example.com/mcp")}
	}
	if f.profile != "" && !slices.Contains(own.Profiles, f.profile) {
		return e, usageError{fmt.Errorf("the config has no profile %q; use one of the names under profiles: [%s]", f.profile, strings.Join(own.Profiles, ", "))}
	}
	if f.withKey {
		if stdio && f.url == "" {
			return e, usageError{errors.New("a host that starts Patchbay itself needs no key; leave out --with-key")}
		} else if e.Key = strings.TrimSpace(os.Getenv("PATCHBAY_KEY")); e.Key == "" {
			return e, errors.New("--with-key takes the key from PATCHBAY_KEY, which is not set; set it")
		}
	}
	if !stdio {
		if f.url == "" {
			e.URL, err = own.URL()
		}
		if f.profile != "" {
			e.URL += "/" + f.profile
		}
		return e, err
	}
	switch e.URL, e.NeedsKey = "", false; {
	case f.url != "":
		e.Args = []string{"stdio", "--url", f.url}
	case own.Path == "":
		return e, errors.New("there is no config for the host to start Patchbay with; make one with patchbay import, or name one with --config")
	default:
		e.Args = []string{"stdio", "--config", own.Path}
	}
	if f.profile != "" {
		e.Args = append(e.Args, "--profile", f.profile)
	}
	// The host will not have this shell's variables.
	if folder, _ := cmd.Flags().GetString("data-dir"); folder != "" {
		e.Args = append(e.Args, "--data-dir", fullPath(m, folder))
	} else if folder = os.Getenv("PATCHBAY_DATA_DIR"); folder != "" {
		e.Args = append(e.Args, "--data-dir", fullPath(m, folder))
	}
	e.Command, err = lastingPath()
	return e, err
}

// lastingPath is this program's. A link in PATH is preferred, since it outlives an upgrade.
func lastingPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if link, err := exec.LookPath("patchbay"); err == nil && filepath.IsAbs(link) {
		a, _ := os.Stat(link)
		if b, _ := os.Stat(self); os.SameFile(a, b) {
			return link, nil
		}
	}
	return self, nil
}

// advise says what else the entry needs in order to work.
func (f connectFlags) advise(w io.Writer, e hosts.Entry, own config.Endpoint, flag string) {
	switch {
	case f.url != "" && e.Key == "":
		fmt.Fprintln(w, "If that Patchbay asks for a key, set PATCHBAY_KEY and add --with-key.")
	case f.url != "":
	case e.URL != "":
		fmt.Fprintf(w, "It leads to %s, so keep this running: patchbay serve%s\n", printable(e.URL), flag)
	default:
		fmt.Fprintf(w, "%s starts Patchbay itself, perhaps without your shell's PATH and variables; a server that needs them must have them in the config.\n", e.Host.Name)
	}
	switch {
	case e.Key != "":
		fmt.Fprintln(w, "The entry holds the key, so keep its file private and out of git.")
	case e.NeedsKey && e.Host.NamesKeyVariable():
		fmt.Fprintf(w, "Set PATCHBAY_KEY to your key where %s is started.\n", e.Host.Name)
	case e.NeedsKey:
		fmt.Fprintf(w, "The entry needs your key in place of %s; or set PATCHBAY_KEY and add --with-key.\n", hosts.Placeholder)
	case own.SignIn && e.URL != "":
		fmt.Fprintf(w, "%s will ask you to sign in.\n", e.Host.Name)
	}
}
