package cli

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/telemetry"
)

func stdioCommand() *cobra.Command {
	l := launcher{skipWorkingDir: true}
	var remote remoteFlags
	var profile string
	in := login{patience: signInTime}
	cmd := &cobra.Command{
		Use:   "stdio",
		Short: "Run the proxy over stdin and stdout, for a host that starts it",
		Long: "Run the proxy over stdin and stdout, for a host that starts it.\n\n" +
			"With --url it is a link to one remote endpoint, and sends PATCHBAY_KEY as the bearer token.\n" +
			"Without one, it opens a browser to sign in when the endpoint asks for that.\n" +
			"It never reads a config from the working folder.",
		Example: "  patchbay stdio -c /home/ana/patchbay.yaml\n  patchbay stdio --url https://mcp.example.com/mcp",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if l.only, err = remote.server(cmd, &in); err != nil {
				return err
			}
			if key := strings.TrimSpace(os.Getenv("PATCHBAY_KEY")); key != "" && l.only != nil {
				l.only.Headers = map[string]string{"Authorization": "Bearer " + key, sessionHeader: wire.NewID()}
			}
			c, err := l.load(cmd)
			if err != nil {
				return err
			}
			if err := checkProfile(c, profile); err != nil {
				return err
			}
			in.config, in.log = c, telemetry.NewLog(cmd.ErrOrStderr(), slog.LevelWarn, term.IsTerminal(int(os.Stderr.Fd()))).Logger
			in.show = func(url string) { in.log.Warn("to sign in, open this in a browser on this machine", "url", url) }
			return l.run(cmd, c, func(r running) error {
				defer r.follow()()
				ended := make(chan error, 1)
				go func() { ended <- r.ServeStream(profile, cmd.InOrStdin(), cmd.OutOrStdout()) }()
				select {
				case err := <-ended:
					return err
				case <-r.stopping.Done():
				}
				r.Drain(r.hurry)
				err := r.Close()
				// The host may have stopped reading.
				ctx, cancel := context.WithTimeout(r.hurry, 2*time.Second)
				defer cancel()
				select {
				case last := <-ended:
					return errors.Join(err, last)
				case <-ctx.Done():
					return err
				}
			})
		},
	}
	remote.add(cmd, "link to the MCP endpoint at `URL` instead of reading a config")
	addProfileFlag(cmd, &profile)
	l.addFlags(cmd, "info")
	return cmd
}

// With sessionHeader, a remote Patchbay tells one link of a user from another.
const sessionHeader = "Patchbay-Session"

// remoteFlags name one endpoint in place of a config.
type remoteFlags struct {
	url, clientID, redirectURL, resource string
	privateHosts                         []string
}

func (f *remoteFlags) add(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&f.url, "url", "", usage)
	cmd.Flags().StringVar(&f.clientID, "client-id", "", "with --url, the `ID` to sign in with, if the provider does not let clients register")
	cmd.Flags().StringVar(&f.redirectURL, "redirect-url", "", "with --url, the loopback `URL` that the browser comes back to")
	cmd.Flags().StringVar(&f.resource, "resource", "", "with --url, the `URI` that the endpoint's tokens are for, if that is not its URL")
	cmd.Flags().StringSliceVar(&f.privateHosts, "private-host", nil, "with --url, an identity provider's `HOST` that may have a private address")
}

// server returns nil without --url. Otherwise it is also what person signs in to.
func (f *remoteFlags) server(cmd *cobra.Command, person *login) (*config.Server, error) {
	switch u, err := url.Parse(f.url); {
	case !cmd.Flags().Changed("url") && f.clientID+f.redirectURL+f.resource == "" && f.privateHosts == nil:
		return nil, nil
	case !cmd.Flags().Changed("url"):
		return nil, usageError{errors.New("--client-id, --redirect-url, --resource and --private-host go with --url; a config's server has them under oauth")}
	case err != nil || u.Host == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme):
		return nil, usageError{errors.New("--url must be an http, https, ws or wss URL, such as https://mcp.example.com/mcp")}
	case f.redirectURL != "" && !config.IsLoopbackRedirect(f.redirectURL):
		return nil, usageError{errors.New("--redirect-url must be an http URL on this machine with a port, such as http://127.0.0.1:7374/callback")}
	}
	s := config.NewServer("remote")
	s.URL, s.Namespace, s.Headers = f.url, "", map[string]string{sessionHeader: wire.NewID()}
	s.OAuth = config.OAuth{ClientID: f.clientID, RedirectURL: f.redirectURL, Resource: f.resource, PrivateHosts: f.privateHosts, Person: person}
	person.server = s
	return &s, nil
}
