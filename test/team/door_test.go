package team

import (
	"net/http"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func TestRemovingTheLastKeyLetsNobodyIn(t *testing.T) {
	t.Parallel()
	config := object{"auth": staff(), "servers": object{"crm": harness.Entry(t, "http", shop(legacy, "crm", "find"), nil)}}
	proxy := harness.Serve(t, config)
	join(t, proxy, legacy, "ana", "/mcp")
	delete(config, "auth")
	reload(t, proxy, config)
	expect.Equal(t, "the removed key", turnedAway(t, proxy, "ana", "/mcp").Status, http.StatusUnauthorized)
	proxy.AwaitLog("turning auth off needs a restart")
}
