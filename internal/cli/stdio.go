package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
)

func stdioCommand() *cobra.Command {
	l := launcher{skipWorkingDir: true}
	var remote remoteFlags
	var profile string
	cmd := &cobra.Command{
		Use:   "stdio",
		Short: "Run the proxy over stdin and stdout, for a host that starts it",
		Long: "Run the proxy over stdin and stdout, for a host that starts it.\n\n" +
			"With --url it is a link to one remote endpoint, and sends PATCHBAY_KEY as the bearer token.\n" +
			"Without one, it opens a browser to sign in when the endpoint asks for that.\n" +
			"It never reads a config from the working folder.",
		Example: "  patchbay stdio -c /home/ana/patchbay.yaml\n  patchbay stdio --url https://mcp.example.com/mcp",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := remote.load(cmd, &l)
			if err != nil {
				return err
			}
			if err := checkProfile(c, profile); err != nil {
				return err
			}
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
