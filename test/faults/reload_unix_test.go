//go:build unix

package faults

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestAConfigMapsSwapOfALinkReloads(t *testing.T) {
	t.Parallel()
	entry := harness.Entry(t, "stdio", newServer(legacy, nil), nil)
	site := harness.NewSite(t, nil)
	config, data := site.Config, filepath.Join(site.Dir, "..data")
	// This is what the kubelet does: a new folder, a link renamed over the old link, and the old folder removed.
	publish := func(namespace string) {
		former, _ := os.Readlink(data)
		folder := filepath.Join(site.Dir, ".."+namespace)
		expect.Must(t, os.Mkdir(folder, 0o700))
		site.Config = filepath.Join(folder, filepath.Base(config))
		site.Configure(only(with(entry, "namespace", namespace), nil))
		expect.Must(t, os.Symlink(folder, data+"_tmp"))
		expect.Must(t, os.Rename(data+"_tmp", data))
		expect.Must(t, os.RemoveAll(former))
	}
	publish("one")
	expect.Must(t, os.Symlink(filepath.Join("..data", filepath.Base(config)), config))
	host := join(site.Serve("-c", config))
	process := call(t, host, "one__whoami").succeeds(t)
	for _, namespace := range []string{"two", "three"} {
		publish(namespace)
		harness.Eventually(t, "the swap is seen", func() bool { return strings.HasPrefix(listed(t, host), namespace) })
		expect.Equal(t, "process", call(t, host, namespace+"__whoami").succeeds(t), process)
	}
}

func TestSIGHUPReloadsAnUnchangedFile(t *testing.T) {
	each(t, []string{"http", "stdio"}, func(t *testing.T, transport string) {
		host := &peer.Host{Revision: legacy}
		proxy := start(t, only(harness.Entry(t, "stdio", newServer(legacy, nil), nil), nil), transport, host)
		process := call(t, host, "s__whoami").succeeds(t)
		expect.Must(t, proxy.Process.Signal(syscall.SIGHUP))
		proxy.AwaitLog(reloaded)
		expect.Equal(t, "process", call(t, host, "s__whoami").succeeds(t), process)
	})
}
