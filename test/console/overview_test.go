package console

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func serverIn(overview wire.JSON, name string) wire.JSON {
	for _, server := range overview.Get("servers").Elements() {
		if server.Get("name").Text() == name {
			return server
		}
	}
	return ""
}

func sumOfSlots(overview wire.JSON, member string) (sum int64) {
	for _, slot := range overview.Get("activity", "slots").Elements() {
		n, _ := slot.Get(member).Int()
		sum += n
	}
	return sum
}

func TestTheOverviewShowsWhatIsBrokenAndNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "s3cr3t-0123456789abcdef"
	legacy := &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{"echo": peer.Echo, "other": peer.Echo}}
	proxy := harness.Serve(t, Map{"servers": Map{
		"alpha": harness.Entry(t, "stdio", legacy, nil),
		"mine":  harness.Entry(t, "http", &peer.Server{Revision: wire.Modern}, Map{"headers": Map{"X-User": "${user.name}"}}),
		// The binary repeats on stderr the command that it does not know.
		"zulu": Map{"command": harness.Binary, "args": []string{"<b>" + secret}, "env": Map{"API_TOKEN": secret}},
	}})
	admin := signIn(t, proxy, "")
	var overview wire.JSON
	harness.Eventually(t, "both servers have been tried", func() bool {
		overview = admin.json("/api/overview")
		return serverIn(overview, "alpha").Get("state").Text() == "up" && len(serverIn(overview, "zulu").Get("last_error", "stderr").Elements()) > 0
	})
	expect.Mentions(t, "alpha", string(serverIn(overview, "alpha")), `"transport":"stdio","era":"legacy","revision":"2025-11-25","connections":1,"tools":2`)
	expect.Equal(t, "mine", serverIn(overview, "mine").Get("state").Text(), "per-user")
	page := admin.page("/ui/")
	expect.Mentions(t, "the page", words(page), "2 of 3 servers up", "zulu is down", `unknown command "<b>`, "No calls in the last hour")
	expect.Omits(t, "the page and the API", page+string(overview), secret)
	expect.Omits(t, "the page", page, "<b>[", "<b>*")
	expect.Equal(t, "the broken one comes first", strings.Index(page, "server=zulu") < strings.Index(page, "server=alpha"), true)

	legacy.Conns()[0].Close()
	harness.Eventually(t, "a crash is remembered once the server is back", func() bool {
		alpha := serverIn(admin.json("/api/overview"), "alpha")
		return alpha.Get("state").Text() == "up" && alpha.Get("last_error", "time").Given()
	})
	expect.Mentions(t, "the page", words(admin.page("/ui/")), "last error")
}

func TestTheChartsFollowTheTrail(t *testing.T) {
	t.Parallel()
	fail := peer.Tool{Run: func(*peer.Request) (wire.JSON, error) { return `{"content":[],"isError":true}`, nil }}
	proxy := harness.Serve(t, Map{
		"servers": Map{"a": harness.Entry(t, "http", &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"echo": peer.Echo, "fail": fail}}, nil)},
		"policy":  Map{"rules": []Map{{"name": "no", "when": "has(args.no)", "action": "deny"}}},
	})
	admin, host := signIn(t, proxy, ""), proxy.Connect("http", &peer.Host{Revision: wire.LatestLegacy})
	for round := range int64(2) {
		for _, call := range [][2]string{{"a__echo", `{}`}, {"a__fail", `{}`}, {"a__fail", `{}`}, {"a__echo", `{"no":1}`}} {
			_, err := host.Call(harness.Context(t), call[0], wire.JSON(call[1]))
			expect.Must(t, err)
		}
		for _, period := range []string{"1h", "7d"} {
			var overview wire.JSON
			harness.Eventually(t, "the calls are counted", func() bool {
				overview = admin.json("/api/overview?period=" + period)
				return sumOfSlots(overview, "calls") == 4*(round+1)
			})
			expect.Equal(t, "errors", sumOfSlots(overview, "errors"), 2*(round+1))
			expect.Equal(t, "denied", sumOfSlots(overview, "denied"), round+1)
			expect.Equal(t, "sessions", overview.Get("sessions"), "1")
		}
	}
	page := admin.page("/ui/")
	expect.Equal(t, "charts", strings.Count(page, `<svg role="img"`), 3)
	expect.Mentions(t, "the page", page, "over the last hour: 8 in all", "4 failed and 2 denied", `class="line" d="M`)
	expect.Equal(t, "an unknown period", admin.get("/ui/?period=1y").status, http.StatusBadRequest)
}

func TestADamagedTrailSpoilsOnlyTheCharts(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, Map{"servers": Map{"a": harness.Entry(t, "http", &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"echo": peer.Echo}}, nil)}})
	expect.Equal(t, "the call", site.Run("call", "a__echo").Code, 0)
	files, _ := filepath.Glob(filepath.Join(site.Data, "audit", "*.jsonl"))
	content, err := os.ReadFile(files[0])
	expect.Must(t, err)
	expect.Must(t, os.WriteFile(files[0], append(content, "no record\n"...), 0o600))
	admin := signIn(t, site.Serve(), "")
	harness.Eventually(t, "the page says so beside the rest", func() bool {
		page := words(admin.page("/ui/"))
		return strings.Contains(page, "part of the audit trail cannot be read") && strings.Contains(page, "1 of 1 servers up") && strings.Contains(page, "1 in all")
	})
}

func TestTheOverviewCountsPinChanges(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{"echo": peer.Echo}}
	admin := signIn(t, harness.Serve(t, Map{"pinning": "enforce", "servers": Map{"a": harness.Entry(t, "stdio", server, Map{"isolation": "shared"})}}), "")
	harness.Eventually(t, "the tool is pinned", func() bool { return namesIn(admin, "") == "a__echo" })
	expect.Equal(t, "at first", admin.json("/api/overview").Get("waiting", "pin_changes"), "0")
	server.SetTool("echo", peer.Tool{Members: `{"description":"Turned."}`, Run: peer.Echo.Run})
	harness.Eventually(t, "the tool is held", func() bool { return namesIn(admin, "")+namesIn(admin, "user=ana") == "" })
	expect.Mentions(t, "the page", words(admin.page("/ui/")), "1 pin change to review")
}

func TestTheOverviewListsReplicasAndOutlastsTheirStore(t *testing.T) {
	t.Parallel()
	database := storetest.Start(t)
	config := Map{
		"store": Map{"url": database.URL}, "cluster": Map{"keys": []string{"a key for the replicas of a test"}},
		"servers": Map{"a": harness.Entry(t, "http", echoServer("echo"), nil)},
	}
	admin, other := signIn(t, harness.Serve(t, config), ""), signIn(t, awaitReady(t, harness.Serve(t, config)), "")
	expect.Mentions(t, "a call on the other", words(other.post("/ui/catalog/tool?name=a__echo", nil).body), "Result ok")
	harness.Eventually(t, "both replicas and the other's call are shown", func() bool {
		overview := admin.json("/api/overview")
		return len(overview.Get("replicas").Elements()) == 2 && sumOfSlots(overview, "calls") == 1
	})
	page := words(admin.page("/ui/"))
	expect.Mentions(t, "the page", page, "are this replica's", "(this one) "+admin.origin)

	database.Stop()
	harness.Eventually(t, "the outage is shown", func() bool {
		page = words(admin.page("/ui/"))
		return strings.Contains(page, "Approvals and pin changes cannot be read") && strings.Contains(page, "The charts may lack calls")
	})
	expect.Mentions(t, "the rest of the page", page, "1 of 1 servers up", "1 in all")
	expect.Mentions(t, "the catalog", admin.page("/ui/catalog"), "a__echo")
}
