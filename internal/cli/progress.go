package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/namespace"
)

// showStarts names the servers that are being waited for, at a terminal, until stop is called.
func (r running) showStarts() (stop func()) {
	began := time.Now()
	return r.screen.Follow(func() string { return waitingFor(r.Starting(), began) })
}

func waitingFor(servers []config.Server, began time.Time) string {
	if len(servers) == 0 {
		return ""
	}
	var names []string
	for _, s := range servers {
		names = append(names, s.Name)
	}
	const most = 4
	if len(names) > most {
		names = append(names[:most-1], fmt.Sprintf("%d more", len(names)-most+1))
	}
	return fmt.Sprintf("Waiting for %s to start (%s)", strings.Join(names, ", "), time.Since(began).Round(time.Second))
}

// startingFor returns the servers that are starting and may have the tool.
func (r running) startingFor(tool string) []config.Server {
	return slices.DeleteFunc(r.Starting(), func(s config.Server) bool {
		prefix := namespace.New(s.Namespace, r.config.Names.MaxLength).Prefix()
		return prefix != "" && prefix != namespace.PrefixOf(tool)
	})
}

// describeProgress puts the params of a progress notification into words.
func describeProgress(params wire.Object) string {
	amount := string(params.Get("progress"))
	done, _ := strconv.ParseFloat(amount, 64)
	if total, _ := strconv.ParseFloat(string(params.Get("total")), 64); total > 0 {
		amount = fmt.Sprintf("%.0f%%", min(max(done/total, 0), 1)*100)
	}
	return fmt.Sprintf("[%.20s] %s", amount, params.Get("message").Text())
}
