package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/terminal"
)

// hostCaps are the most tools that common hosts take. docs/tool-search.md has the sources.
var hostCaps = []struct {
	host  string
	tools int
}{{"Cursor", 80}, {"Windsurf", 100}, {"VS Code", 128}, {"OpenAI's Chat Completions", 128}}

// checkCaps warns of each list that some host would cut short or refuse.
func (r running) checkCaps(ctx context.Context, w io.Writer) {
	for _, profile := range append([]string{""}, profileNames(r.config)...) {
		count := r.CountTools(ctx, profile)
		var exceeded []string
		for _, limit := range hostCaps {
			if count > limit.tools {
				exceeded = append(exceeded, fmt.Sprintf("%s (%d)", limit.host, limit.tools))
			}
		}
		if exceeded == nil {
			continue
		}
		list, remedy := "the full list", "connect such hosts to a profile that has search: true, or fewer servers or tools"
		if profile != "" {
			list, remedy = fmt.Sprintf("profile %q", profile), fmt.Sprintf("set profiles.%s.search to true, or narrow its servers or tools", profile)
		}
		fmt.Fprintf(w, "%s %s has %d tools, over the cap of %s; %s\n", terminal.PaletteOf(w).Warning("Warning:"), list, count, strings.Join(exceeded, ", "), remedy)
	}
}
