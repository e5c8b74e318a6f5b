package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// checkPlugins prints a line for each plugin, and reports whether all of them run.
func (r running) checkPlugins(ctx context.Context, w io.Writer, asJSON bool) bool {
	allUp := true
	for i, p := range r.Plugins(ctx) {
		line, text := wire.Fields(wire.Field("plugin", wire.Quote(p.Name))), ""
		if p.Err != nil {
			cause := r.log.Mask(p.Err.Error())
			line, text, allUp = line.With("state", `"down"`).With("error", wire.Quote(cause)), "down: "+cause, false
		} else {
			line = line.With("state", `"up"`).With("hooks", wire.Strings(p.Hooks))
			servers := "all"
			if p.Servers != nil {
				line, servers = line.With("servers", wire.Strings(p.Servers)), cmp.Or(strings.Join(p.Servers, ", "), "none")
			}
			text = fmt.Sprintf("up; hooks: %s; servers: %s", cmp.Or(strings.Join(p.Hooks, ", "), "none"), servers)
		}
		if asJSON {
			fmt.Fprintln(w, line.JSON())
			continue
		}
		if i == 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "plugin %q is %s\n", p.Name, colourState(w, text))
	}
	return allUp
}
