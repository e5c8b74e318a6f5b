// Package replicas tests several proxies on one PostgreSQL.
package replicas

import (
	"testing"

	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
