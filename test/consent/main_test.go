// Package consent drives pins, validation and approvals in the built binary.
package consent

import (
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestMain(m *testing.M) { harness.Main(m) }

type Map = harness.Map

func keyOf(user string) string { return "key-of-" + user + "-0123456789" }

func member(user string, groups ...string) Map {
	return Map{"user": user, "key": keyOf(user), "groups": append([]string{}, groups...)}
}

// outcome puts the end of a call into words, which start with "ok", "refused" or "error".
func outcome(result wire.JSON, err error) string {
	if err != nil {
		return "error: " + err.Error()
	} else if result.Get("isError") == wire.True {
		return "refused: " + peer.TextOf(result)
	}
	return "ok: " + peer.TextOf(result)
}

func call(t *testing.T, host *peer.Host, tool string, arguments wire.JSON) string {
	return outcome(host.Call(harness.Context(t), tool, arguments))
}

// run returns all that a command prints.
func run(t *testing.T, site *harness.Site, code int, args ...string) string {
	t.Helper()
	result := site.Run(args...)
	if result.Code != code {
		t.Fatalf("patchbay %v: want exit code %d, got %+v", args, code, result)
	}
	return result.Stdout + result.Stderr
}

// entries returns those of the trail with a method.
func entries(site *harness.Site, method string) (found []wire.JSON) {
	for _, entry := range site.Trail() {
		if entry.Get("method").Text() == method {
			found = append(found, entry)
		}
	}
	return found
}
