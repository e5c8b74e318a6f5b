package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/spf13/cobra"
)

func serveCommand() *cobra.Command {
	var l launcher
	var listen string
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Run the proxy over HTTP",
		Example: "  patchbay serve --demo\n  patchbay serve -c patchbay.yaml --listen 127.0.0.1:8080",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, _, err := net.SplitHostPort(listen); err != nil && cmd.Flags().Changed("listen") {
				return usageError{errors.New("--listen must be a host and a port, such as 127.0.0.1:7373")}
			}
			c, err := l.load(cmd)
			if err != nil {
				return err
			}
			// A Multipath TCP socket refuses the filter with which a replica stops taking connections.
			var plain net.ListenConfig
			plain.SetMultipathTCP(false)
			listener, err := plain.Listen(cmd.Context(), "tcp", c.Listen)
			if err != nil {
				return fmt.Errorf("%w; choose another address with --listen", err)
			}
			defer listener.Close()
			return l.run(cmd, c, func(r running) error {
				defer r.follow()()
				var greeting sync.WaitGroup
				defer greeting.Wait()
				out := cmd.OutOrStdout()
				if r.UseStdout(out); slices.Contains(c.Audit.Sinks, "stdout") {
					out = cmd.ErrOrStderr()
				}
				greeting.Go(func() { r.greet(out, listener.Addr()) })
				return r.Serve(r.stopping, r.hurry, listener)
			})
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "the `ADDR` to listen on (default 127.0.0.1:7373)")
	l.addFlags(cmd, "info")
	return cmd
}

// greet prints what a person needs in order to connect a host.
func (r running) greet(w io.Writer, bound net.Addr) {
	endpoint := cmp.Or(r.config.PublicURL, r.URL(bound)) + "/mcp"
	fmt.Fprintf(w, "Patchbay is serving MCP at %s/mcp\nIts console is at %s%s\n\n", r.URL(bound), cmp.Or(r.config.PublicURL, r.URL(bound)), r.ConsolePath())
	stop := r.showStarts()
	<-r.Started()
	if stop(); r.stopping.Err() != nil {
		return
	}
	r.printServers(w, r.Servers())
	headers := ""
	if r.config.Auth.On() && r.config.Auth.OIDC.Issuer == "" {
		headers = `, "headers": {"Authorization": "Bearer <your key>"}`
	}
	fmt.Fprintf(w, "\nPaste this into a host's MCP settings:\n\n  {\"mcpServers\": {\"patchbay\": {\"type\": \"http\", \"url\": %q%s}}}\n\n", endpoint, headers)
}
