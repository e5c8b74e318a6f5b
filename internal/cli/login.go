package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/app"
	"github.com/patchbay-mcp/patchbay/internal/auth"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/oauth"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const signInTime = 5 * time.Minute

func loginCommand() *cobra.Command {
	var (
		l       launcher
		remote  remoteFlags
		in      login
		signOut bool
	)
	cmd := &cobra.Command{
		Use:   "login SERVER",
		Short: "Sign in to a server with a browser",
		Long: "Sign in to a server with a browser.\n\n" +
			"The account is shared by all the proxy's users, or on a per_user server is that of whoever runs the binary.\n" +
			"With --url it is the one that stdio --url uses.",
		Example: "  patchbay login crm\n  patchbay login crm --sign-out\n  patchbay login --url https://mcp.example.com/mcp",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if l.only, err = remote.server(cmd, &in); err != nil {
				return err
			} else if (l.only == nil) == (len(args) == 0) {
				return usageError{errors.New("give a server's name or --url")}
			} else if in.patience <= 0 {
				return usageError{errors.New("--timeout must be more than zero")}
			}
			if in.config, err = l.load(cmd); err != nil {
				return err
			}
			if l.only == nil {
				if in.server, err = signInServer(in.config, args[0]); err != nil {
					return err
				}
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			stderr := cmd.ErrOrStderr()
			in.log = slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
			in.show = func(url string) {
				fmt.Fprintf(stderr, "To sign in, open this in a browser on this machine:\n\n  %s\n\n", printableLines(url))
			}
			return in.report(ctx, cmd.OutOrStdout(), cmp.Or(append(args, "")[0], "the remote endpoint"), signOut)
		},
	}
	remote.add(cmd, "sign in to the MCP endpoint at `URL`, for stdio --url")
	cmd.Flags().BoolVar(&signOut, "sign-out", false, "remove the account, and ask its issuer to revoke the tokens")
	cmd.Flags().DurationVar(&in.patience, "timeout", signInTime, "the `TIME` to wait for the browser")
	return cmd
}

func signInServer(c *config.Config, name string) (config.Server, error) {
	i := slices.IndexFunc(c.Servers, func(s config.Server) bool { return s.Name == name })
	if i < 0 {
		return config.Server{}, fmt.Errorf("the config has no server %q%s", name, cmp.Or(didYouMean(name, serverNames(c)), "; patchbay check lists them"))
	}
	switch s := c.Servers[i]; {
	case s.IsAPI() && s.OAuth.Issuer == "" && s.OAuth.Grant == "":
		return s, fmt.Errorf("server %q is a REST API, which does not say where to sign in; set its base_url and oauth.issuer", name)
	case s.URL == "":
		return s, fmt.Errorf("server %q is a process, which takes its credentials from env", name)
	case s.HasCredentials():
		return s, fmt.Errorf("server %q has an Authorization header, or a password in its url; remove that to sign in instead", name)
	case s.OAuth.Grant != "":
		return s, fmt.Errorf("server %q gets its tokens by %s, so nobody signs in", name, s.OAuth.Grant)
	default:
		return s, nil
	}
}

// login is the person at this machine, and one server. It is a config.Person.
type login struct {
	config   *config.Config
	server   config.Server
	log      *slog.Logger
	show     func(url string)
	patience time.Duration
}

func (l *login) owner() string {
	if l.server.OAuth.PerUser {
		return auth.Operator.Owner()
	}
	return ""
}

func (l *login) report(ctx context.Context, out io.Writer, name string, signOut bool) (err error) {
	outcome := "Signed in to %s.\n"
	if signOut {
		outcome = "Signed out of %s.\n"
		err = l.change(ctx, "account/unlink", func(accounts *oauth.Accounts) error {
			found, err := accounts.Unlink(ctx, l.server, l.owner())
			if !found {
				outcome = "Nobody was signed in to %s.\n"
			}
			return errors.Join(err, accounts.Unregister(ctx, l.server))
		})
	} else {
		err = l.SignIn(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	_, err = fmt.Fprintf(out, outcome, name)
	return err
}

func (l *login) SignIn(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, l.patience, fmt.Errorf("no browser came back in %s; try again", l.patience))
	defer cancel()
	return l.change(ctx, "account/link", func(accounts *oauth.Accounts) error {
		return accounts.Login(ctx, l.server, l.owner(), func(url string) {
			l.show(url)
			openBrowser(url)
		})
	})
}

// change does nothing unless it can be put on record.
func (l *login) change(ctx context.Context, method string, act func(*oauth.Accounts) error) error {
	journal, err := openJournal(l.config)
	if err != nil {
		return err
	}
	state, err := app.OpenStore(ctx, l.config)
	if err != nil {
		return errors.Join(err, journal.Close())
	}
	accounts, err := app.OpenAccounts(ctx, l.config, oauth.Options{Store: state, Log: l.log})
	if err == nil {
		err = act(accounts)
		accounts.Close()
	}
	whose := map[bool]wire.JSON{true: `"own"`, false: `"shared"`}[l.server.OAuth.PerUser]
	event := audit.Event{Method: method, User: auth.Operator.User, Server: l.server.Name, Err: err, Details: wire.Fields(wire.Field("account", whose)).JSON()}
	return errors.Join(err, journal.Record(event), journal.Close(), state.Close())
}
