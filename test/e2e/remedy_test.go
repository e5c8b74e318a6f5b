package e2e

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// nowhere is refused at once: ports below 1024 are never handed out to tests.
const nowhere = "http://127.0.0.1:1/mcp"

func TestCheckGivesTheRemedyForEachCommonFailure(t *testing.T) {
	t.Parallel()
	answer := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil {
			status = http.StatusNotFound
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "<html>Welcome</html>")
	})
	plain, secure := httptest.NewServer(answer), httptest.NewUnstartedServer(answer)
	defer plain.Close()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	failures := map[string]struct {
		entry         harness.Map
		cause, remedy string
	}{
		"absent":  {harness.Map{"command": "no-such-program"}, "not found", "install it"},
		"exits":   {harness.Map{"command": harness.Binary, "args": []string{"nonsense"}}, "exited with status 2", "args and env of servers.exits"},
		"other":   {harness.Map{"command": harness.Binary, "args": []string{"version"}}, "status 0", "start an MCP server on stdio"},
		"path":    {harness.Map{"url": plain.URL + "/404"}, "HTTP 404", "often /mcp"},
		"page":    {harness.Map{"url": plain.URL + "/200"}, "web page", "servers.page.url"},
		"key":     {harness.Map{"url": plain.URL + "/401"}, "HTTP 401", "headers or oauth of servers.key"},
		"rights":  {harness.Map{"url": plain.URL + "/403"}, "HTTP 403", "headers or oauth of servers.rights"},
		"gateway": {harness.Map{"url": plain.URL + "/502"}, "HTTP 502", "see the server's log"},
		"closed":  {harness.Map{"url": nowhere}, "refused", "start the server"},
		"cert":    {harness.Map{"url": secure.URL}, "certificate", "servers.cert.ca_file"},
		"scheme":  {harness.Map{"url": strings.Replace(plain.URL, "http", "https", 1)}, "TLS", "check the scheme"},
		// Go's resolver refuses a name with an empty label without asking anyone.
		"name": {harness.Map{"url": "http://no..such.invalid/mcp"}, "no such host", "host's name in servers.name.url"},
	}
	servers := harness.Map{}
	for name, failure := range failures {
		servers[name] = failure.entry
	}
	site := harness.NewSite(t, harness.Map{"servers": servers})
	site.Env = []string{"GODEBUG=netdns=go", "NO_PROXY=*"}
	result := run(t, site, 1, "check", "--json", "--timeout", "1m")
	for _, state := range objects(t, result.Stdout, len(failures)) {
		name := state.Get("server").Text()
		expect.Mentions(t, "the error of "+name, state.Get("error").Text(), failures[name].cause, failures[name].remedy)
	}
	expect.Equal(t, "the log repeats the report", strings.Contains(result.Stderr, "server is down"), false)
}

func TestCheckSaysWhyAServerOffersFewerTools(t *testing.T) {
	t.Parallel()
	broken := &peer.Server{Revision: wire.Modern, Tools: map[string]peer.Tool{"good": peer.Echo, "bad": {Members: `{"description":7}`}}}
	site := harness.NewSite(t, harness.Map{"servers": harness.Map{
		"broken":   harness.Entry(t, "http", broken, nil),
		"empty":    harness.Entry(t, "http", &peer.Server{Revision: wire.Modern}, nil),
		"filtered": harness.Entry(t, "http", signing("s", "one", "two", "three"), harness.Map{"tools": harness.Map{"deny": []string{"t*"}}}),
		"whole":    harness.Entry(t, "http", signing("s", "one"), nil),
	}})
	table := run(t, site, 0, "check").Stdout
	expect.Mentions(t, "the report", table, "START\n", `"broken": 1 tool is left out`, `"bad": its description`, `"empty": it lists no tools`, `"filtered": 2 tools are hidden`)
	states := objects(t, run(t, site, 0, "check", "--json").Stdout, 4)
	expect.Mentions(t, "the notes", string(states[1].Get("notes")), "no tools")
	expect.Equal(t, "the notes on a whole server", states[3].Get("notes"), "")
	if ms, _ := states[3].Get("start_ms").Int(); ms <= 0 {
		t.Errorf("no start time in %s", states[3])
	}
}

func TestToolsAndCallUseARunningProxy(t *testing.T) {
	t.Parallel()
	const key = "a-key-that-is-long-enough"
	config := only(t, "http", signing("s", "who"))
	config["auth"] = harness.Map{"keys": []harness.Map{{"user": "ana", "key": key}}}
	proxy, site := harness.Serve(t, config), harness.NewSite(t, nil)
	url := proxy.URL + "/mcp"
	site.Env = []string{"BROWSER=none"}
	expect.Mentions(t, "without a key", run(t, site, 1, "tools", "--url", url).Stderr, "401", "PATCHBAY_KEY")
	site.Env = []string{"PATCHBAY_KEY=wrong"}
	expect.Mentions(t, "with a wrong key", run(t, site, 1, "call", "--url", url, "s__who").Stderr, "401", "PATCHBAY_KEY")

	site.Env = []string{"PATCHBAY_KEY=" + key}
	listed(t, "the tools", strings.Fields(run(t, site, 0, "tools", "--url", url).Stdout)[:1], "s__who")
	expect.Equal(t, "the result", run(t, site, 0, "call", "--url", url, "s__who").Stdout, "s who\n")
	expect.Mentions(t, "the proxy's trail", strings.Join(trail(proxy.Site, "user", "name"), ","), "ana who")
	expect.Mentions(t, "a slip", run(t, site, 1, "call", "--url", url, "s__woh").Stderr, `did you mean "s__who"?`)
	expect.Mentions(t, "without the path", run(t, site, 1, "tools", "--url", proxy.URL+"/wrong").Stderr, "--url", "/mcp")
	expect.Mentions(t, "with nothing there", run(t, site, 1, "call", "--url", nowhere, "s__who").Stderr, nowhere, "patchbay serve")
	expect.Mentions(t, "with a profile", run(t, site, 2, "tools", "--url", url, "--profile", "lean").Stderr, "goes in the URL")
}
