package e2e

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

// What is here sends text as it is written, for messages and headers that no host would make.

const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":` +
	`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}}`

type headers = map[string]string

type response struct {
	status int
	header http.Header
	// body is empty for a GET's stream, which may never end.
	body wire.JSON
}

// open returns once the response's headers have come. The caller closes its body.
func open(t *testing.T, method, url string, header headers, body string) *http.Response {
	t.Helper()
	r, err := http.NewRequestWithContext(harness.Context(t), method, url, strings.NewReader(body))
	expect.Must(t, err)
	if r.URL.Hostname() != "127.0.0.1" {
		t.Fatalf("%s is not on loopback", url)
	}
	r.Header = http.Header{"Accept": {"application/json, text/event-stream"}, "Content-Type": {"application/json"}}
	for name, value := range header {
		r.Header.Set(name, value)
	}
	r.Host = cmp.Or(header["Host"], r.Host)
	answer, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	expect.Must(t, err)
	return answer
}

func send(t *testing.T, method, url string, header headers, body string) response {
	t.Helper()
	answer := open(t, method, url, header, body)
	defer answer.Body.Close()
	var text []byte
	switch events := answer.Header.Get("Content-Type") == "text/event-stream"; {
	case events && method == http.MethodPost:
		// A reply that takes a while comes as a stream, whose opening event is empty.
		for next := lines(t, answer.Body, "data: "); len(text) == 0; {
			text = []byte(next())
		}
	case !events && answer.StatusCode != http.StatusSwitchingProtocols:
		var err error
		text, err = io.ReadAll(answer.Body)
		expect.Must(t, err)
	}
	return response{answer.StatusCode, answer.Header, wire.JSON(text)}
}

// lines hands over each line that has the prefix, without it.
func lines(t *testing.T, from io.Reader, prefix string) func() wire.JSON {
	scanner := bufio.NewScanner(from)
	return func() wire.JSON {
		t.Helper()
		for scanner.Scan() {
			if text, ok := strings.CutPrefix(scanner.Text(), prefix); ok {
				return wire.JSON(text)
			}
		}
		t.Fatalf("the stream ended: %v", scanner.Err())
		return ""
	}
}

// openEvents opens an HTTP+SSE stream, and returns the address for its POSTs.
func openEvents(t *testing.T, proxy *harness.Proxy, header headers) (endpoint string, next func() wire.JSON) {
	t.Helper()
	stream := open(t, "GET", proxy.URL+"/sse", header, "")
	t.Cleanup(func() { _ = stream.Body.Close() })
	next = lines(t, stream.Body, "data: ")
	return proxy.URL + string(next()), next
}

// rawSession begins a legacy session, and returns a function that sends text and waits for one message.
func rawSession(t *testing.T, proxy *harness.Proxy, transport string) (exchange func(text string) wire.JSON) {
	t.Helper()
	switch transport {
	case "http":
		session := headers{}
		exchange = func(text string) wire.JSON {
			answer := send(t, "POST", proxy.URL+"/mcp", session, text)
			if id := answer.header.Get("Mcp-Session-Id"); id != "" {
				session["Mcp-Session-Id"] = id
			}
			return answer.body
		}
	case "sse":
		endpoint, next := openEvents(t, proxy, nil)
		exchange = func(text string) wire.JSON {
			if answer := send(t, "POST", endpoint, nil, text); answer.status != http.StatusAccepted {
				return answer.body
			}
			return next()
		}
	case "ws":
		socket := dialSocket(t, proxy)
		deadline, _ := harness.Context(t).Deadline()
		expect.Must(t, socket.SetReadDeadline(deadline))
		exchange = func(text string) wire.JSON {
			expect.Must(t, socket.WriteMessage(websocket.TextMessage, []byte(text)))
			_, frame, err := socket.ReadMessage()
			expect.Must(t, err)
			return wire.JSON(frame)
		}
	case "stdio":
		cmd := proxy.Command(harness.Context(t), "stdio", "-c", proxy.Config)
		stdin, err := cmd.StdinPipe()
		expect.Must(t, err)
		stdout, err := cmd.StdoutPipe()
		expect.Must(t, err)
		expect.Must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
		next := lines(t, stdout, "")
		exchange = func(text string) wire.JSON {
			_, err := io.WriteString(stdin, text+"\n")
			expect.Must(t, err)
			return next()
		}
	}
	expect.Equal(t, "the agreed revision", exchange(initialize).Get("result", "protocolVersion").Text(), "2025-11-25")
	return exchange
}
