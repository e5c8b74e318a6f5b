package models

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestEveryFailureIsAResultOnRecordAndSpoilsNoOtherCall(t *testing.T) {
	t.Parallel()
	proxy, server := serve(t, map[string]peer.Tool{
		"echo": echoing(`{"type":"object","properties":{"count":{"type":"integer"}}}`), "drop": peer.Echo,
		"fail": giving(`{"isError":true,"content":[{"type":"text","text":"out of paper"}]}`),
	}, harness.Map{"policy": harness.Map{"rules": []harness.Map{{"name": "keep-it", "when": `name == "drop"`, "action": "deny"}}}})
	for _, a := range apis {
		cut := wire.JSON(`{"count":`)
		if !a.argumentsAsText {
			cut = wire.Quote(string(cut))
		}
		outputs := a.run(t, proxy, "", call{"echo", cut}, call{"echo", `[1]`}, call{"echo", `{"count":"x"}`}, call{"made up", wire.Empty},
			call{"", wire.Empty}, call{"drop", wire.Empty}, call{"fail", wire.Empty}, call{"echo", `{"z":1.10,"count":1}`})
		for i, want := range []string{"not valid JSON", "one JSON object", "count", "made up", "unknown tool", "keep-it", "out of paper", `{"z":1.10,"count":1}`} {
			expect.Mentions(t, fmt.Sprint(a.format, " result ", i), outputs[i], want)
		}
	}
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 2*len(apis))
	trail := slices.DeleteFunc(proxy.Trail(), func(e wire.JSON) bool {
		return e.Get("client").Text() != "model-api" || e.Get("method").Text() != wire.CallTool
	})
	expect.Equal(t, "calls on record", len(trail), 8*len(apis))
}

func TestAnArgumentGivenTwiceIsRefused(t *testing.T) {
	t.Parallel()
	proxy, server := serve(t, map[string]peer.Tool{"echo": echoing(`{"type":"object","properties":{"a b":{"type":"integer"}}}`)}, harness.Map{})
	outputs := anthropic.run(t, proxy, "", call{"echo", `{"a b":"unchecked","a b":1}`}, call{"echo", `{"a_b":"unchecked","a b":1}`})
	expect.Equal(t, fmt.Sprint("calls that reached the server, with ", outputs), server.Received(wire.CallTool), 0)
}

func TestCallsRunTogetherAndReturnInOrder(t *testing.T) {
	t.Parallel()
	for _, a := range apis {
		// Each call ends only after the next has.
		var calls []call
		done := []chan struct{}{make(chan struct{})}
		for i := range 8 {
			calls, done = append(calls, call{"wait", `{"n":` + wire.Int(int64(i)) + `}`}), append(done, make(chan struct{}))
		}
		close(done[8])
		proxy, _ := serve(t, map[string]peer.Tool{"wait": {Run: func(r *peer.Request) (wire.JSON, error) {
			n, _ := r.Argument("n").Int()
			defer close(done[n])
			select {
			case <-done[n+1]:
			case <-r.Context.Done():
			}
			return peer.Text(fmt.Sprint(n)), nil
		}}}, harness.Map{})
		expect.Equal(t, a.format, strings.Join(a.run(t, proxy, "", calls...), ""), "01234567")
	}
}

func TestALargeTurnStaysWithinCallsPerUser(t *testing.T) {
	t.Parallel()
	proxy, server := serve(t, map[string]peer.Tool{"echo": peer.Echo}, harness.Map{"limits": harness.Map{"calls_per_user": 2}})
	calls := slices.Repeat([]call{{"echo", wire.Empty}}, 257)
	expect.Equal(t, "the results", fmt.Sprint(slices.Compact(chat.run(t, proxy, "", calls[:256]...))), "[{}]")
	refusal := send(t, "POST", proxy.URL+"/v1/tools/call?format=openai-chat", chat.turnOf(calls...))
	expect.Equal(t, "the status", refusal.status, 400)
	expect.Mentions(t, "the refusal", string(refusal.body), "the limit is 256")
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 256)
}

func TestACallOutlastsTheBodyTimeout(t *testing.T) {
	t.Parallel()
	var cancelled atomic.Bool
	proxy, _ := serve(t, map[string]peer.Tool{"slow": {Run: func(r *peer.Request) (wire.JSON, error) {
		select {
		case <-time.After(3 * time.Second):
		case <-r.Context.Done():
			cancelled.Store(true)
		}
		return peer.Text("done"), nil
	}}}, harness.Map{"limits": harness.Map{"body_timeout": "2s"}})
	expect.Equal(t, "the result", chat.run(t, proxy, "", call{"slow", wire.Empty})[0], "done")
	expect.Equal(t, "cancelled", cancelled.Load(), false)
}

func TestMediaCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	const data = "iVBORw0KGgoAAAAA"
	proxy, _ := serve(t, map[string]peer.Tool{"shot": giving(`{"content":[{"type":"image","mimeType":"image/png","data":"` + data + `"}]}`)}, harness.Map{})
	for _, a := range apis {
		for query, want := range map[string]bool{"": a.format != "openai-chat", "&media=false": false} {
			reply := send(t, "POST", proxy.URL+"/v1/tools/call?format="+a.format+query, a.turnOf(call{"shot", wire.Empty})).ok(t)
			expect.Equal(t, a.format+query+" carries the image", strings.Contains(string(reply), data), want)
		}
	}
}
