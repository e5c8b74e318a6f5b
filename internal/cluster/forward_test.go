package cluster

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func TestAStreamThatBreaksGivesItsCallOneAnswer(t *testing.T) {
	event := func(message []byte) string { return "event: message\ndata: " + string(message) + "\n\n" }
	question := event(wire.Message{ID: "7", Method: wire.Elicit}.Encode())
	result, failure := event(wire.Reply("7", wire.Object{}, nil).Encode()), event(wire.Reply("7", nil, io.EOF).Encode())
	const aborted = "the connection is cut"
	for sent, want := range map[string]string{
		question:          question + event(lost("7")),
		question + result: question + result,
		failure:           failure,
		result[:30]:       aborted,
	} {
		host := httptest.NewRecorder()
		relay := func() (got string) {
			got = aborted
			defer func() { _ = recover() }()
			body := io.MultiReader(iotest.OneByteReader(strings.NewReader(sent)), iotest.ErrReader(io.ErrUnexpectedEOF))
			relayResponse(host, &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: io.NopCloser(body)}, "7")
			return host.Body.String()
		}
		if got := relay(); got != want {
			t.Errorf("after %q: got %q, want %q", sent, got, want)
		}
	}
}
