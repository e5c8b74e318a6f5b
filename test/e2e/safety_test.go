package e2e

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const anaKey, boKey = "ana-key-0123456789abcdef", "bo-key-0123456789abcdef"

func withKeys(config harness.Map) harness.Map {
	config["auth"] = harness.Map{"keys": []harness.Map{
		{"user": "ana", "key": anaKey}, {"user": "bo", "sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(boKey)))},
	}}
	return config
}

// knock makes each transport's opening request with more headers, and expects one status; 200 stands for any success.
func knock(t *testing.T, proxy *harness.Proxy, header headers, want int) {
	t.Helper()
	upgrade := headers{
		"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
		"Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==", "Sec-WebSocket-Protocol": "mcp",
	}
	modern := headers{"Mcp-Protocol-Version": wire.Modern, "Mcp-Method": "tools/list"}
	maps.Copy(upgrade, header)
	maps.Copy(modern, header)
	list := message("tools/list", `{"_meta":{"`+wire.MetaVersion+`":"`+wire.Modern+`","`+wire.MetaCapabilities+`":{}}}`)
	for door, answer := range map[string]response{
		"legacy /mcp":    send(t, "POST", proxy.URL+"/mcp", header, initialize),
		"modern /mcp":    send(t, "POST", proxy.URL+"/mcp", modern, list),
		"/servers/s/mcp": send(t, "POST", proxy.URL+"/servers/s/mcp", header, initialize),
		"/sse":           send(t, "GET", proxy.URL+"/sse", header, ""),
		"/ws":            send(t, "GET", proxy.URL+"/ws", upgrade, ""),
	} {
		if answer.status == http.StatusSwitchingProtocols {
			answer.status = http.StatusOK
		}
		expect.Equal(t, fmt.Sprint(door, " with ", header), answer.status, want)
		if want == http.StatusUnauthorized {
			expect.Mentions(t, "the challenge", answer.header.Get("WWW-Authenticate"), "Bearer")
		}
	}
}

// heldPort is a loopback port that the test listens on.
func heldPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func TestAListenerBeyondLoopbackIsRefusedWithoutAuth(t *testing.T) {
	t.Parallel()
	// The port is taken, so that a broken guard still opens nothing to the network.
	port, config := heldPort(t), only(t, "http", signing("s"))
	site := harness.NewSite(t, config)
	for _, host := range []string{"0.0.0.0", "", "[::]"} {
		result := site.Run("serve", "--listen", host+":"+port)
		expect.Equal(t, "the exit code for "+host, result.Code, 1)
		expect.Mentions(t, "the error for "+host, result.Stderr, "auth.keys", "allow_anonymous")
	}
	// check judges the setting and opens no listener.
	config["listen"] = "0.0.0.0:" + port
	site.Configure(config)
	expect.Equal(t, "check without auth", site.Run("check").Code, 1)
	site.Configure(withKeys(config))
	expect.Equal(t, "check with keys", site.Run("check").Code, 0)
	config["auth"] = harness.Map{"allow_anonymous": true}
	site.Configure(config)
	expect.Equal(t, "check with allow_anonymous", site.Run("check").Code, 0)
}

func TestWebPagesAreKeptOutOfEveryTransport(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, only(t, "http", signing("s")))
	port := proxy.URL[strings.LastIndex(proxy.URL, ":"):]
	endpoint, _ := openEvents(t, proxy, nil)
	for _, header := range []headers{
		{"Origin": "https://other.example"},
		{"Origin": "null"},
		{"Origin": "http://localhost:1"},
		{"Origin": "http://localhost.other.example" + port},
		{"Host": "other.example" + port},
		{"Host": "other.example" + port, "Origin": "http://other.example" + port},
	} {
		knock(t, proxy, header, 403)
		expect.Equal(t, fmt.Sprint("a POST to an open /sse with ", header), send(t, "POST", endpoint, header, initialize).status, 403)
	}
	for _, header := range []headers{nil, {"Origin": proxy.URL}, {"Host": "localhost" + port, "Origin": "http://localhost" + port}} {
		knock(t, proxy, header, 200)
	}
}

func TestEveryTransportNeedsAKeyAndTheTrailNamesItsUser(t *testing.T) {
	t.Parallel()
	proxy := harness.Serve(t, withKeys(only(t, "http", signing("s", "who"))))
	knock(t, proxy, nil, 401)
	for _, wrong := range []string{"Bearer", "Bearer wrong", "Bearer " + anaKey + "x", "Basic " + anaKey, fmt.Sprintf("Bearer %x", sha256.Sum256([]byte(boKey)))} {
		knock(t, proxy, headers{"Authorization": wrong}, 401)
	}
	knock(t, proxy, headers{"Authorization": "Bearer " + anaKey}, 200)

	var want []string
	for _, transport := range networked {
		for user, key := range map[string]string{"ana": anaKey, "bo": boKey} {
			for _, era := range harness.Eras {
				expect.Equal(t, "the call", call(t, proxy.Connect(transport, &peer.Host{Revision: era, Key: key}), "s__who"), "s who")
				want = append(want, user)
			}
		}
	}
	listed(t, "the trail's users", trail(proxy.Site, "user"), want...)
	awaitRow(t, proxy, "s", "up", "http", wire.LatestLegacy, "1", "0", "0")
	for _, path := range []string{"/healthz", "/readyz"} {
		expect.Equal(t, path+" without a key", send(t, "GET", proxy.URL+path, nil, "").status, 200)
	}
	if output := proxy.Stdout.String() + proxy.Log.String(); strings.Contains(output, anaKey) || strings.Contains(output, boKey) {
		t.Errorf("a key was printed:\n%s", output)
	}
}

func TestASessionIsOfNoUseToAnotherUser(t *testing.T) {
	t.Parallel()
	server := signing("s", "who")
	proxy := harness.Serve(t, withKeys(only(t, "http", server)))
	who := message("tools/call", `{"name":"s__who"}`)

	ana := proxy.Connect("http", &peer.Host{Revision: wire.LatestLegacy, Key: anaKey})
	for method, body := range map[string]string{"POST": who, "GET": "", "DELETE": ""} {
		expect.Equal(t, method+" with another's key", send(t, method, proxy.URL+"/mcp", headers{"Mcp-Session-Id": ana.Session(), "Authorization": "Bearer " + boKey}, body).status, 404)
		expect.Equal(t, method+" with no key", send(t, method, proxy.URL+"/mcp", headers{"Mcp-Session-Id": ana.Session()}, body).status, 401)
	}
	expect.Equal(t, "the owner's call", call(t, ana, "s__who"), "s who")

	owner := headers{"Authorization": "Bearer " + anaKey}
	endpoint, next := openEvents(t, proxy, owner)
	expect.Equal(t, "the owner's POST to /sse", send(t, "POST", endpoint, owner, initialize).status, 202)
	expect.Equal(t, "the id of its answer", next().Get("id"), "0")
	expect.Equal(t, "a POST to /sse with another's key", send(t, "POST", endpoint, headers{"Authorization": "Bearer " + boKey}, who).status, 404)
	expect.Equal(t, "a POST to /sse with no key", send(t, "POST", endpoint, nil, who).status, 401)
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 1)
}

func TestAServerGetsItsOwnCredentialAndNothingOfTheHosts(t *testing.T) {
	t.Parallel()
	var seen harness.Output
	servers := harness.Map{}
	for _, transport := range networked {
		for name, settings := range map[string]harness.Map{"open": nil, "keyed": {"headers": headers{"Authorization": "Bearer servers-own"}}} {
			servers[name+transport] = harness.Entry(t, transport, &peer.Server{
				Revision: wire.LatestLegacy,
				Tools: map[string]peer.Tool{"token": {Run: func(r *peer.Request) (wire.JSON, error) {
					fmt.Fprintln(&seen, r.Text)
					return peer.Text(r.Header.Get("Authorization")), nil
				}}},
				Wrap: func(next http.Handler) http.Handler {
					return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
						fmt.Fprintln(&seen, r.URL, r.Header)
						next.ServeHTTP(w, r)
					})
				},
			}, settings)
		}
	}
	proxy := harness.Serve(t, withKeys(harness.Map{"servers": servers}))
	for _, era := range harness.Eras {
		host := proxy.Connect("http", &peer.Host{Revision: era, Key: anaKey, Header: http.Header{"Cookie": {"id=hosts-cookie"}}})
		for _, transport := range networked {
			expect.Equal(t, "the token at a server that has none", call(t, host, "open"+transport+"__token"), "")
			expect.Equal(t, "the token at a server that has one", call(t, host, "keyed"+transport+"__token"), "Bearer servers-own")
		}
		for _, secret := range []string{anaKey, "hosts-cookie", host.Session()} {
			if secret != "" && strings.Contains(seen.String(), secret) {
				t.Errorf("%q reached a server", secret)
			}
		}
	}
}

func TestAProcessGetsItsOwnVariablesAndNotTheProxys(t *testing.T) {
	t.Parallel()
	server := &peer.Server{Revision: wire.LatestLegacy, Tools: map[string]peer.Tool{"env": {Run: func(r *peer.Request) (wire.JSON, error) {
		return peer.Text(strings.Join(r.Conn.Env, "\n")), nil
	}}}}
	entry := harness.Entry(t, "stdio", server, harness.Map{"env": harness.Map{"Own.Name": "${HANDED_ON}", "PORT": 8080}})
	site := harness.NewSite(t, harness.Map{"servers": harness.Map{"s": entry}})
	site.Env = []string{"HANDED_ON=by name", "CLOUD_SECRET=kept back", "PATH=" + site.Dir}
	env := strings.Split(call(t, site.Serve().Connect("http", &peer.Host{Revision: wire.Modern}), "s__env"), "\n")
	for _, want := range []string{"Own.Name=by name", "PORT=8080", "PATH=" + site.Dir} {
		expect.Equal(t, "the process has "+want, slices.Contains(env, want), true)
	}
	for _, variable := range env {
		if name, _, _ := strings.Cut(variable, "="); slices.Contains([]string{"HANDED_ON", "CLOUD_SECRET", "PATCHBAY_DATA_DIR"}, name) {
			t.Errorf("the process inherited %s", name)
		}
	}
}

func TestThePublicURLIsTheOneOtherHostAndOriginThatIsAdmitted(t *testing.T) {
	t.Parallel()
	config := only(t, "http", signing("s"))
	config["public_url"] = "https://mcp.example"
	proxy := harness.Serve(t, config)
	expect.Equal(t, "the snippet's URL", awaitSnippet(t, proxy).Get("mcpServers", "patchbay", "url").Text(), "https://mcp.example/mcp")
	knock(t, proxy, headers{"Host": "mcp.example", "Origin": "https://mcp.example"}, 200)
	knock(t, proxy, headers{"Host": "mcp.example", "Origin": "http://mcp.example"}, 403)
	knock(t, proxy, headers{"Host": "other.example"}, 403)
}
