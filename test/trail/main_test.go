// Package trail checks what the built binary puts on record, and what it can prove of it.
package trail

import (
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestMain(m *testing.M) { harness.Main(m) }

// echoing is a config with the server s, which has the tool echo.
func echoing(t *testing.T, transport string, audit harness.Map) harness.Map {
	server := &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{"echo": peer.Echo}}
	return harness.Map{"servers": harness.Map{"s": harness.Entry(t, transport, server, nil)}, "audit": audit}
}

func echo(t *testing.T, host *peer.Host, arguments wire.JSON) string {
	t.Helper()
	result, err := host.Call(harness.Context(t), "s__echo", arguments)
	expect.Must(t, err)
	return peer.TextOf(result)
}

// verify expects an exit code of audit verify, and parts of what it prints.
func verify(t *testing.T, site *harness.Site, code int, args []string, parts ...string) {
	t.Helper()
	result := site.Run(append([]string{"audit", "verify"}, args...)...)
	said := result.Stdout + result.Stderr
	if result.Code != code {
		t.Fatalf("verify exited with %d, want %d:\n%s", result.Code, code, said)
	}
	for _, part := range parts {
		if !strings.Contains(said, part) {
			t.Errorf("verify does not say %q:\n%s", part, said)
		}
	}
}

// entries returns those of the trail that have a method.
func entries(site *harness.Site, method string) (found []wire.JSON) {
	for _, entry := range site.Trail() {
		if entry.Get("method").Text() == method {
			found = append(found, entry)
		}
	}
	return found
}
