package e2e

import (
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func TestTheSoftMemoryLimitYieldsToGOMEMLIMITAndNamesABadShare(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, harness.Map{"servers": harness.Map{}})
	site.Env = []string{"GOMEMLIMIT=300MiB", "AUTOMEMLIMIT=0.1"}
	expect.Mentions(t, "the log", run(t, site, 0, "check", "--log-level", "info").Stderr, `"soft memory limit"`, `"bytes":314572800`)
	site.Env = []string{"GOMEMLIMIT=", "AUTOMEMLIMIT=half"}
	expect.Mentions(t, "the log", run(t, site, 0, "check").Stderr, "no soft memory limit is set", "AUTOMEMLIMIT")
}
