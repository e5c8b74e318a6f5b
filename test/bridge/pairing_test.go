package bridge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

const (
	legacy = wire.LatestLegacy
	modern = wire.Modern
)

// pairing is a host's revision, and a server's revision and transport.
type pairing struct{ host, server, transport string }

// pairings runs a test in the four pairings of eras, with the server on the network and as a process.
func pairings(t *testing.T, test func(*testing.T, pairing)) {
	pairingsOf(t, harness.Eras, harness.Eras, test)
}

// The arguments of pairingsOf.
var (
	anyEra     = harness.Eras
	onlyLegacy = []string{legacy}
	onlyModern = []string{modern}
)

func pairingsOf(t *testing.T, hosts, servers []string, test func(*testing.T, pairing)) {
	t.Parallel()
	for _, host := range hosts {
		for _, server := range servers {
			for _, transport := range []string{"http", "stdio"} {
				t.Run("host="+host+",server="+server+","+transport, func(t *testing.T) {
					t.Parallel()
					test(t, pairing{host, server, transport})
				})
			}
		}
	}
}

type tools = map[string]peer.Tool

// stage is a proxy in front of one server, whose name is "s".
type stage struct {
	*harness.Proxy
	t       *testing.T
	pairing pairing
	server  *peer.Server
}

// serve starts both. settings go into the server's entry, and config beside it.
func (p pairing) serve(t *testing.T, server *peer.Server, settings, config harness.Map) *stage {
	t.Helper()
	server.Revision = p.server
	whole := harness.Map{"servers": harness.Map{"s": harness.Entry(t, p.transport, server, settings)}}
	maps.Copy(whole, config)
	return &stage{harness.Serve(t, whole), t, p, server}
}

func keyOf(user string) string { return user + "-0123456789abcdef0123456789abcdef" }

// The settings that many tests share.
var (
	twoUsers  = harness.Map{"auth": harness.Map{"keys": []harness.Map{{"user": "ana", "key": keyOf("ana")}, {"user": "bob", "key": keyOf("bob")}}}}
	strangers = harness.Map{"auth": harness.Map{"allow_anonymous": true}}
	shared    = harness.Map{"isolation": "shared"}
)

func limit(name string, value any) harness.Map {
	return harness.Map{"limits": harness.Map{name: value}}
}

// host is a scripted host that keeps what it is told and asked.
type host struct {
	*peer.Host
	t *testing.T

	mu        sync.Mutex
	notices   map[string][]wire.JSON
	questions []wire.JSON
}

// join connects a host that can be asked anything, as user if that is not empty.
func (s *stage) join(user string) *host {
	s.t.Helper()
	script := &peer.Host{Capabilities: peer.Interactive}
	if user != "" {
		script.Key = keyOf(user)
	}
	return s.connect("http", script)
}

// connect fills in the pairing's revision and obliging answers, where the script has none.
func (s *stage) connect(transport string, script *peer.Host) *host {
	s.t.Helper()
	h, answer := &host{Host: script, t: s.t, notices: map[string][]wire.JSON{}}, script.Answer
	if answer == nil {
		answer = oblige
	}
	script.Revision = cmp.Or(script.Revision, s.pairing.host)
	script.Answer = func(ctx context.Context, method string, params wire.JSON) (wire.JSON, error) {
		h.mu.Lock()
		h.questions = append(h.questions, params)
		h.mu.Unlock()
		return answer(ctx, method, params)
	}
	script.Notice = func(method string, params wire.JSON) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.notices[method] = append(h.notices[method], params)
	}
	s.Connect(transport, script)
	return h
}

func (h *host) asked() []wire.JSON {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.questions)
}

func (h *host) heard(method string) []wire.JSON {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.notices[method])
}

// await returns a method's notices once there are at least count.
func (h *host) await(method string, count int) []wire.JSON {
	h.t.Helper()
	harness.Eventually(h.t, fmt.Sprint("the host has ", count, " of ", method), func() bool { return len(h.heard(method)) >= count })
	return h.heard(method)
}

// request must succeed.
func (h *host) request(method string, params wire.JSON) wire.JSON {
	h.t.Helper()
	result, err := h.Request(harness.Context(h.t), method, params)
	if err != nil {
		h.t.Fatalf("%s %s: %v", method, params, err)
	}
	return result
}

// round is request for one round alone.
func (h *host) round(method string, params wire.JSON) wire.JSON {
	h.t.Helper()
	result, err := h.Round(harness.Context(h.t), method, params)
	if err != nil {
		h.t.Fatalf("%s %s: %v", method, params, err)
	}
	return result
}

// refused must end with the error code.
func (h *host) refused(code int, method string, params wire.JSON) wire.Error {
	h.t.Helper()
	result, err := h.Round(harness.Context(h.t), method, params)
	if wire.Code(err) != code {
		h.t.Fatalf("%s %s: got %s, %v; want error %d", method, params, result, err, code)
	}
	return *wire.AsError(err)
}

// call returns the text of one of the server's tools.
func (h *host) call(tool string) string {
	h.t.Helper()
	return peer.TextOf(h.request(wire.CallTool, calling(tool)))
}

// start sends a request in the background. The function cancels it, and returns when it has ended.
func (h *host) start(method string, params wire.JSON) (result <-chan wire.JSON, cancel func()) {
	ctx, stop := context.WithCancel(harness.Context(h.t))
	results, done := make(chan wire.JSON, 1), make(chan struct{})
	go func() {
		defer close(done)
		value, err := h.Request(ctx, method, params)
		if err != nil {
			value = wire.Quote(err.Error())
		}
		results <- value
	}()
	cancel = func() { stop(); <-done }
	h.t.Cleanup(cancel)
	return results, cancel
}

// tools returns the listed definitions by name.
func (h *host) tools() map[string]wire.JSON {
	h.t.Helper()
	byName := map[string]wire.JSON{}
	for _, tool := range h.request("tools/list", "{}").Get("tools").Elements() {
		byName[tool.Get("name").Text()] = tool
	}
	return byName
}

func calling(tool string) wire.JSON { return `{"name":` + wire.Quote("s__"+tool) + `,"arguments":{}}` }

func with(object wire.JSON, name string, value wire.JSON) wire.JSON {
	return object.Object().With(name, value).JSON()
}

// each joins the value at path of every element, with spaces between.
func each(list []wire.JSON, path ...string) string {
	var texts []string
	for _, element := range list {
		value := element.Get(path...)
		texts = append(texts, cmp.Or(value.Text(), string(value)))
	}
	return strings.Join(texts, " ")
}

func contains[T ~string](t *testing.T, what string, got T, want string) {
	t.Helper()
	if !strings.Contains(string(got), want) {
		t.Errorf("%s: got %q, want it to hold %q", what, got, want)
	}
}

// failed wants a tool's error that says why.
func failed(t *testing.T, result wire.JSON, why string) {
	t.Helper()
	if result.Get("isError") != wire.True || !strings.Contains(peer.TextOf(result), why) {
		t.Errorf("got %s, want a tool error that says %q", result, why)
	}
}
