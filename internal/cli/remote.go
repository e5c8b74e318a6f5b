package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// remoteFlags name one endpoint in place of a config.
type remoteFlags struct {
	url, clientID, redirectURL, resource string
	privateHosts                         []string
	person                               visitor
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
	s.URL, s.Namespace, s.Headers = f.url, "", map[string]string{wire.HeaderStandIn: wire.NewID()}
	s.OAuth = config.OAuth{ClientID: f.clientID, RedirectURL: f.redirectURL, Resource: f.resource, PrivateHosts: f.privateHosts, Person: person}
	person.server = s
	return &s, nil
}

// visitor is a login whose progress can be watched.
type visitor struct {
	login
	// settled is when signing in ended, or while it lasts the latest that it may. It is nil if there was none.
	settled atomic.Pointer[time.Time]
}

func (v *visitor) SignIn(ctx context.Context) error {
	v.settled.Store(new(time.Now().Add(v.patience)))
	defer func() { v.settled.Store(new(time.Now())) }()
	return v.login.SignIn(ctx)
}

// load is the launcher's, or with --url gives a config of that endpoint alone, reached with PATCHBAY_KEY or by signing in.
func (f *remoteFlags) load(cmd *cobra.Command, l *launcher) (c *config.Config, err error) {
	in := &f.person.login
	if l.only, err = f.server(cmd, in); err != nil {
		return nil, err
	}
	if l.only != nil {
		l.only.OAuth.Person = &f.person
		if key := strings.TrimSpace(os.Getenv("PATCHBAY_KEY")); key != "" {
			l.only.Headers["Authorization"] = "Bearer " + key
		}
	}
	if c, err = l.load(cmd); err != nil {
		return nil, err
	}
	in.config, in.patience, in.log = c, signInTime, l.newLog(cmd, slog.LevelWarn).Logger
	in.show = func(url string) { in.log.Warn("to sign in, open this in a browser on this machine", "url", url) }
	return c, nil
}

var errRemoteProfile = errors.New("with --url, the profile goes in the URL, as in https://mcp.example.com/mcp/lean")

// remoteTerms puts a remedy for a config's server in terms of the flags.
var remoteTerms = strings.NewReplacer(
	"run `patchbay login remote`, or check the headers or oauth of servers.remote", "put a key that it knows in PATCHBAY_KEY",
	"check the headers or oauth of servers.remote", "put a key that it knows in PATCHBAY_KEY",
	"patchbay login remote", "patchbay login --url URL",
	"start the server,", "start it with patchbay serve,",
	"set servers.remote.ca_file", "add it to those that this machine trusts",
	"servers.remote.url", "--url",
)

// await returns once the endpoint, if there is one, is up. Someone who is signing in gets the time for that.
func (f *remoteFlags) await(r running) error {
	if f.url == "" {
		return nil
	}
	address, _ := url.Parse(f.url) // server has checked it
	defer r.screen.Follow(func() string { return "Waiting for " + address.Host })()
	for {
		state, signedIn := r.Servers()[0], f.person.settled.Load()
		if state.Up {
			return nil
		}
		if failure := state.LastError; failure != nil && (signedIn == nil || failure.Time.After(*signedIn)) {
			return fmt.Errorf("cannot use %s://%s%s: %s", address.Scheme, address.Host, address.Path, remoteTerms.Replace(failure.Cause))
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-r.stopping.Done():
			return errInterrupted
		}
	}
}
