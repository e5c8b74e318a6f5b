//go:build unix

package trail

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// folderText returns all that is in the audit folder, and checks that it is private.
func folderText(t *testing.T, site *harness.Site) (text string) {
	t.Helper()
	expect.Must(t, filepath.Walk(filepath.Join(site.Data, "audit"), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		if err != nil || info.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		text += string(content)
		return err
	}))
	return text
}

func TestFailedLoginsAreRecordedUpToARateAndTheRestCounted(t *testing.T) {
	t.Parallel()
	config := echoing(t, "http", harness.Map{})
	config["auth"] = harness.Map{"keys": []harness.Map{{"user": "ana", "key": "right-key-0123456789abcdef"}}}
	proxy := harness.Serve(t, config)
	const tries = 200
	for range tries {
		request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPost, proxy.URL+"/mcp", strings.NewReader("{}"))
		expect.Must(t, err)
		request.Header.Set("Authorization", "Bearer mistyped-key-0123456789")
		response, err := http.DefaultClient.Do(request)
		expect.Must(t, err)
		expect.Must(t, response.Body.Close())
	}
	stop(t, proxy)
	refusals, omitted := entries(proxy.Site, "auth/refuse"), int64(0)
	for _, entry := range entries(proxy.Site, "audit/omit") {
		count, _ := entry.Get("arguments").Get("count").Int()
		omitted += count
	}
	if len(refusals) == 0 || omitted == 0 || len(refusals)+int(omitted) != tries {
		t.Fatalf("%d refusals are kept and %d counted", len(refusals), omitted)
	}
	if r := refusals[0]; r.Get("outcome").Text() != "denied" || r.Get("arguments").Get("address").Text() != "127.0.0.1" {
		t.Errorf("a refusal is %s", r)
	}
	if strings.Contains(folderText(t, proxy.Site)+proxy.Log.String(), "key-0123") {
		t.Error("a key is on record")
	}
}

func TestAReloadIsOnRecordAndChangesWhatIsKept(t *testing.T) {
	t.Parallel()
	config := echoing(t, "http", harness.Map{})
	proxy := harness.Serve(t, config)
	host := proxy.Connect("http", &peer.Host{Revision: wire.Modern})
	echo(t, host, `{"city":"Recife"}`)
	config["audit"] = harness.Map{"arguments": "none"}
	proxy.Configure(config)
	expect.Must(t, proxy.Process.Signal(syscall.SIGHUP))
	proxy.AwaitLog("config reloaded")
	echo(t, host, `{"city":"Olinda"}`)
	stop(t, proxy)
	if reloads := entries(proxy.Site, "config/reload"); len(reloads) == 0 || reloads[0].Get("arguments") != `{"settings":["audit"]}` {
		t.Errorf("the reloads are %s", reloads)
	}
	if text := folderText(t, proxy.Site); !strings.Contains(text, "Recife") || strings.Contains(text, "Olinda") {
		t.Errorf("the folder holds\n%s", text)
	}
}

func TestAServerThatDiesAndComesBackIsOnRecord(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{"echo": peer.Echo, "die": {Run: func(r *peer.Request) (wire.JSON, error) {
		r.Conn.Close()
		return "", peer.ErrSilence
	}}}}
	proxy := harness.Serve(t, harness.Map{"servers": harness.Map{"s": harness.Entry(t, "stdio", server, nil)}})
	host := proxy.Connect("http", &peer.Host{Revision: wire.Modern})
	_, err := host.Call(harness.Context(t), "s__die", "{}")
	expect.Must(t, err)
	harness.Eventually(t, "the server answers again", func() bool { return echo(t, host, "{}") == "{}" })
	harness.Eventually(t, "the loss is on record", func() bool { return len(entries(proxy.Site, "server/lost")) > 0 })
	if lost := entries(proxy.Site, "server/lost"); len(lost) != 1 || lost[0].Get("server").Text() != "s" || lost[0].Get("error").Text() == "" {
		t.Errorf("the losses are %s", lost)
	}
}

func TestSecretsReachTheServerButNeitherTheTrailNorTheLog(t *testing.T) {
	t.Parallel()
	for way, typedIsKept := range map[string]bool{"redacted": false, "full": true} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			server := &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{"echo": peer.Echo, "fail": {Run: func(r *peer.Request) (wire.JSON, error) {
				return "", wire.Errorf(4711, "cannot use %s", r.Params.Get("arguments"))
			}}}}
			site := harness.NewSite(t, harness.Map{
				"servers": harness.Map{"s": harness.Entry(t, "stdio", server, harness.Map{"env": harness.Map{"CRM": "${CRM}"}})},
				"audit":   harness.Map{"arguments": way, "results": way},
			})
			site.Env = []string{"CRM=configured-0001", "PATCHBAY_LOG_LEVEL=debug"}
			proxy := site.Serve()
			host := proxy.Connect("http", &peer.Host{Revision: wire.LatestLegacy})
			const arguments = `{"login":{"password":"typed-0002"},"note":"use configured-0001","city":"Recife"}`
			if got := echo(t, host, arguments); got != arguments {
				t.Errorf("the server got %s", got)
			}
			if _, err := host.Call(harness.Context(t), "s__fail", arguments); wire.Code(err) != 4711 {
				t.Errorf("got %v", err)
			}
			host.Close()
			stop(t, proxy)
			text, log := folderText(t, site), proxy.Log.String()
			if strings.Contains(text, "configured-0001") || strings.Contains(text, "typed-0002") != typedIsKept || !strings.Contains(text, `"result":{"content"`) {
				t.Errorf("the folder holds\n%s", text)
			}
			if strings.Contains(log, "ed-000") {
				t.Errorf("the log holds\n%s", log)
			}
		})
	}
}
