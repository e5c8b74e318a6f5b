// Package team drives the built binary as several people do, each with rights and accounts of their own.
package team

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestMain(m *testing.M) { harness.Main(m) }

type object = harness.Map

const legacy, modern = wire.LatestLegacy, wire.Modern

var toolsChanged = wire.Forms[wire.Tools].Notice

func eras(t *testing.T, test func(t *testing.T, era string)) {
	t.Parallel()
	for _, era := range harness.Eras {
		t.Run(era, func(t *testing.T) { t.Parallel(); test(t, era) })
	}
}

func keyOf(user string) string { return "the-long-key-of-" + user }

func member(user string, groups ...string) object {
	return object{"user": user, "key": keyOf(user), "groups": append([]string{}, groups...)}
}

func keys(members ...object) object { return object{"keys": members} }

// staff has Ana in sales, and Bob in no group.
func staff() object { return keys(member("ana", "sales"), member("bob")) }

// reload returns once another config is in force.
func reload(t *testing.T, proxy *harness.Proxy, config object) {
	t.Helper()
	count := func() int { return strings.Count(proxy.Log.String(), "config reloaded") }
	before := count()
	proxy.Configure(config)
	harness.Eventually(t, "the config is reloaded", func() bool { return count() > before })
}

// host remembers its notifications.
type host struct {
	*peer.Host
	t *testing.T

	mu      sync.Mutex
	notices []string
}

// dial goes by the path to choose a transport.
func dial(t *testing.T, origin, path string, script *peer.Host) (*host, error) {
	h := &host{Host: script, t: t}
	script.Notice = func(method string, params wire.JSON) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.notices = append(h.notices, method+" "+string(params))
	}
	transport, _, _ := strings.Cut(path[1:], "?")
	if transport != "sse" && transport != "ws" {
		transport = "http"
	}
	if err := script.Dial(harness.Context(t), transport, origin+path); err != nil {
		return nil, err
	}
	t.Cleanup(script.Close)
	return h, nil
}

func enter(t *testing.T, proxy *harness.Proxy, path string, script *peer.Host) *host {
	t.Helper()
	h, err := dial(t, proxy.URL, path, script)
	expect.Must(t, err)
	return h
}

func join(t *testing.T, proxy *harness.Proxy, era, user, path string) *host {
	t.Helper()
	return enter(t, proxy, path, &peer.Host{Revision: era, Key: keyOf(user)})
}

// turnedAway returns the HTTP refusal that a host meets at a path.
func turnedAway(t *testing.T, proxy *harness.Proxy, user, path string) peer.StatusError {
	t.Helper()
	_, err := dial(t, proxy.URL, path, &peer.Host{Revision: legacy, Key: keyOf(user)})
	refusal, ok := errors.AsType[*peer.StatusError](err)
	if !ok {
		t.Fatalf("%s at %s: got %v, want an HTTP refusal", user, path, err)
	}
	return *refusal
}

func (h *host) request(method string, params wire.JSON) wire.JSON {
	h.t.Helper()
	result, err := h.Request(harness.Context(h.t), method, params)
	if err != nil {
		h.t.Fatalf("%s %s: %v", method, params, err)
	}
	return result
}

// refusal returns all that a host learns from a request that must fail.
func (h *host) refusal(method string, params wire.JSON) string {
	h.t.Helper()
	result, err := h.Round(harness.Context(h.t), method, params)
	if wire.Code(err) == 0 {
		h.t.Errorf("%s %s: got %s, %v; want a JSON-RPC error", method, params, result, err)
		return ""
	}
	e := wire.AsError(err)
	return fmt.Sprint(e.Code, " ", e.Message, " ", e.Data)
}

func named(name string) wire.JSON { return `{"name":` + wire.Quote(name) + `}` }
func at(uri string) wire.JSON     { return `{"uri":` + wire.Quote(uri) + `}` }

func (h *host) call(tool string) string {
	h.t.Helper()
	return peer.TextOf(h.request(wire.CallTool, named(tool)))
}

// list returns the names or URIs in a list, with spaces between.
func (h *host) list(kind wire.Kind) string {
	h.t.Helper()
	var names []string
	form := wire.Forms[kind]
	for _, item := range h.request(form.Method, "").Get(form.Member).Elements() {
		names = append(names, item.Get(form.Key).Text())
	}
	return strings.Join(names, " ")
}

func (h *host) instructions() string {
	if h.Revision == modern {
		return h.request(wire.Discover, "").Get("instructions").Text()
	}
	return h.Greeting.Get("instructions").Text()
}

func (h *host) heard(method string) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.notices), func(notice string) bool { return !strings.HasPrefix(notice, method+" ") })
}

func (h *host) await(method string, count int) {
	h.t.Helper()
	harness.Eventually(h.t, "the host hears "+method, func() bool { return len(h.heard(method)) >= count })
}

// start makes a request that lasts. The channel gets its error when it ends.
func (h *host) start(method string, params wire.JSON) <-chan error {
	ctx, cancel := context.WithCancel(context.Background())
	h.t.Cleanup(cancel)
	ended := make(chan error, 1)
	go func() {
		_, err := h.Round(ctx, method, params)
		ended <- err
	}()
	return ended
}

// follow asks for the changes of lists and of some resources, in the way of the host's era.
func (h *host) follow(uris ...string) (ended <-chan error) {
	h.t.Helper()
	if h.Revision == legacy {
		for _, uri := range uris {
			h.request(wire.Subscribe, at(uri))
		}
		return nil
	}
	before := len(h.heard(wire.Acknowledged))
	ended = h.start(wire.Listen, `{"notifications":{"toolsListChanged":true,"promptsListChanged":true,"resourceSubscriptions":`+wire.Strings(append([]string{}, uris...))+`}}`)
	h.await(wire.Acknowledged, before+1)
	return ended
}

func fixed(result wire.JSON) peer.Handler {
	return func(*peer.Request) (wire.JSON, error) { return result, nil }
}

// shop is a server with one of everything, named after its label. Its tools answer with the label and their own name.
func shop(era, label string, tools ...string) *peer.Server {
	l := wire.JSON(label)
	server := &peer.Server{Revision: era, Instructions: "All about " + label, Tools: map[string]peer.Tool{}, Methods: map[string]peer.Handler{
		"prompts/list":             fixed(`{"prompts":[{"name":"` + l + `_prompt"}]}`),
		"resources/list":           fixed(`{"resources":[{"name":"r","uri":"` + l + `://doc"},{"name":"p","uri":"ui://` + l + `-page"}]}`),
		"resources/templates/list": fixed(`{"resourceTemplates":[{"name":"t","uriTemplate":"` + l + `://item/{id}"}]}`),
		wire.GetPrompt:             fixed(`{"messages":[]}`),
		wire.Complete:              fixed(`{"completion":{"values":["` + l + `"]}}`),
		wire.ReadResource: func(r *peer.Request) (wire.JSON, error) {
			return `{"contents":[{"uri":` + r.Params.Get("uri") + `,"text":"` + l + `"}]}`, nil
		},
	}}
	for _, name := range tools {
		// With a page, its bare name is routed too.
		server.Tools[name] = peer.Tool{Members: `{"description":"its own","_meta":{"ui":{"resourceUri":"ui://` + l + `-page"}}}`, Run: fixed(peer.Text(label + " " + name))}
	}
	return server
}
