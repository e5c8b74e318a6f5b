package console

import (
	"testing"

	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func TestAKeyOrThePrintedTokenSignsIn(t *testing.T) {
	t.Parallel()
	mentions(t, "by token", words(signIn(t, harness.Serve(t, Map{}), "").get("/ui/none").body), "local Sign out")
	mentions(t, "by key", words(signIn(t, harness.Serve(t, Map{"auth": team()}), keyOf("root")).get("/ui/none").body), "root Sign out")
}
