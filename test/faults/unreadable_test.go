package faults

import (
	"net/http"
	"strings"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestAnAnswerThatCannotBeReadEndsItsQuestion(t *testing.T) {
	asks := tools{"ask": {Run: func(r *peer.Request) (wire.JSON, error) { return r.Ask(wire.Sample, `{"messages":[],"maxTokens":1}`) }}}
	results := map[string]string{"malformed": `"yes"`, "too large": `{"text":"` + strings.Repeat("x", 16<<10) + `"}`}
	eachCase(t, results, func(t *testing.T, result string) {
		proxy := harness.Serve(t, only(harness.Entry(t, "http", newServer(legacy, asks), nil), Map{"message_size": "8KiB"}))
		host := openSession(t, proxy, `{"sampling":{}}`)
		stream := host.post(t, callText("s__ask", ""))
		question := wire.JSON(strings.TrimSpace(strings.TrimPrefix(stream.line(t, wire.Sample), "data: ")))
		host.post(t, `{"jsonrpc":"2.0","result":`+result+`,"id":`+string(question.Get("id"))+`}`)
		expect.Says(t, stream.text(t), `"error"`)
	})
}

func TestBytesThatAreNotUTF8DoNotReachAWebSocket(t *testing.T) {
	t.Parallel()
	server := newServer(legacy, tools{"latin": {Run: func(*peer.Request) (wire.JSON, error) {
		return "{\"content\":[{\"type\":\"text\",\"text\":\"caf\xe9\"}]}", nil
	}}})
	host := serve(t, "stdio", server, nil).Connect("ws", &peer.Host{Revision: legacy})
	expect.Equal(t, "the text", call(t, host, "s__latin").succeeds(t), "caf\ufffd")
}

// Hosts come back to any stream that ends, and two that fought over one would get each message twice.
func TestAStandaloneStreamThatWasReplacedIsNotResumed(t *testing.T) {
	t.Parallel()
	host := openSession(t, serve(t, "http", newServer(legacy, nil), nil), "{}")
	id := send(t, http.MethodGet, host.address, "", host.header).line(t, "id: ")
	send(t, http.MethodGet, host.address, "", host.header)
	host.header.Set(wire.HeaderLastEvent, strings.TrimSpace(strings.TrimPrefix(id, "id: ")))
	expect.Equal(t, "the status", send(t, http.MethodGet, host.address, "", host.header).status, http.StatusNoContent)
}
