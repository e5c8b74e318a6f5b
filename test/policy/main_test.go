// Package policy drives the built binary under rules.
package policy

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/plugin"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// asPlugin is the argument that makes the test binary a plugin.
const asPlugin = "as-plugin"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == asPlugin {
		plugin.Serve(plugin.Plugin{Request: func(_ context.Context, m plugin.Message) (plugin.Decision, error) {
			if bytes.Contains(m.Body, []byte("contraband")) {
				return plugin.Deny("the plugin found contraband"), nil
			}
			return plugin.Allow(), nil
		}})
		return
	}
	harness.Main(m)
}

type object = harness.Map

const legacy, modern = wire.LatestLegacy, wire.Modern

func keyOf(user string) string { return "the-long-key-of-" + user }

// staff has Ana in sales, and Bob among the interns.
var staff = object{"keys": []object{
	{"user": "ana", "key": keyOf("ana"), "groups": []string{"sales"}}, {"user": "bob", "key": keyOf("bob"), "groups": []string{"interns"}},
}}

func rule(name, when, action string) object {
	if strings.Contains(action, "/") {
		return object{"name": name, "when": when, "limit": action}
	}
	return object{"name": name, "when": when, "action": action}
}

func fixed(result wire.JSON) peer.Handler {
	return func(*peer.Request) (wire.JSON, error) { return result, nil }
}

// outcome puts an answer into words: "ok", "refused" or an error's code, and then its text.
func outcome(result wire.JSON, err error) string {
	switch {
	case err != nil:
		return fmt.Sprint(wire.Code(err), " ", err)
	case result.Get("isError") == wire.True:
		return "refused " + peer.TextOf(result)
	}
	return "ok " + peer.TextOf(result)
}

// person is a host that gives every elicitation one answer, and remembers what it was asked.
type person struct {
	*peer.Host
	t *testing.T

	mu    sync.Mutex
	asked []wire.JSON
}

// join takes "" for a host that can be asked nothing.
func join(t *testing.T, proxy *harness.Proxy, era, user, action string) *person {
	t.Helper()
	p := &person{t: t, Host: &peer.Host{Revision: era, Key: keyOf(user), Name: t.Name()}}
	if action != "" {
		p.Capabilities = peer.Interactive
	}
	p.Answer = func(_ context.Context, method string, params wire.JSON) (wire.JSON, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.asked = append(p.asked, params); method == wire.Sample {
			return `{"role":"assistant","model":"m","content":{"type":"text","text":"sampled"}}`, nil
		}
		return `{"action":` + wire.Quote(action) + `}`, nil
	}
	proxy.Connect("http", p.Host)
	return p
}

// questions returns those since it was last called.
func (p *person) questions() []wire.JSON {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked := p.asked
	p.asked = nil
	return asked
}

func (p *person) call(tool string, arguments wire.JSON) string {
	return outcome(p.Call(harness.Context(p.t), tool, arguments))
}

func (p *person) request(method string, params wire.JSON) string {
	return outcome(p.Request(harness.Context(p.t), method, params))
}

func (p *person) lists(tool string) bool {
	p.t.Helper()
	result, err := p.Request(harness.Context(p.t), "tools/list", "")
	if err != nil {
		p.t.Fatal(err)
	}
	return strings.Contains(string(result), string(wire.Quote(tool)))
}

// digest gives each entry a line, with its parent's name in front if it has one.
func digest(trail []wire.JSON) string {
	var lines strings.Builder
	names := map[string]string{}
	for _, e := range trail {
		if names[e.Get("id").Text()] = e.Get("name").Text(); e.Get("parent").Text() != "" {
			lines.WriteString(names[e.Get("parent").Text()] + " > ")
		}
		fmt.Fprintf(&lines, "%s %s %s %s %s", e.Get("user").Text(), e.Get("method").Text(), e.Get("server").Text(), e.Get("name").Text(), e.Get("outcome").Text())
		for _, r := range e.Get("rules").Elements() {
			fmt.Fprintf(&lines, " %s:%s", r.Get("name").Text(), r.Get("action").Text())
		}
		lines.WriteString("\n")
	}
	return lines.String()
}
