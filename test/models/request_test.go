package models

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestAWrongRequestIsToldWhatToMend(t *testing.T) {
	t.Parallel()
	proxy, server := serve(t, map[string]peer.Tool{"echo": peer.Echo}, harness.Map{"limits": harness.Map{"message_size": "1MiB"}})
	const calls = "/v1/tools/call?format=openai-chat"
	turn := chat.turnOf(call{"echo", wire.Empty})
	for _, c := range []struct {
		method, path, body string
		status             int
		says               string
		headers            []string
	}{
		{"POST", "/v1/tools?format=gemini", turn, 405, "POST /v1/tools/call", nil},
		{"GET", calls, "", 405, "POST /v1/tools/call", nil},
		{"GET", "/v1/tools", "", 400, "openai-responses", nil},
		{"POST", "/v1/tools/call?format=openai", turn, 400, "openai-responses", nil},
		{"POST", calls + "&media=maybe", turn, 400, "true or false", nil},
		{"POST", calls + "&profile=absent", turn, 404, "absent", nil},
		{"POST", calls, turn, 415, "application/json", []string{"Content-Type", "text/plain"}},
		{"POST", calls, turn, 403, "rigin", []string{"Origin", "https://elsewhere.example"}},
		{"POST", calls, "", 400, "not valid JSON", nil},
		{"POST", calls, turn[:20], 400, "not valid JSON", nil},
		{"POST", calls, `{"choices":[{"message":` + turn + `}]}`, 400, "choices[0].message", nil},
		{"POST", calls, strings.Repeat("[", 100_000), 400, "limits.depth", nil},
		{"POST", calls, turn + strings.Repeat(" ", 2<<20), 413, "limits.message_size", nil},
	} {
		what := fmt.Sprintf("%s %s %.40s", c.method, c.path, c.body)
		answer := send(t, c.method, proxy.URL+c.path, c.body, c.headers...)
		expect.Equal(t, what, answer.status, c.status)
		expect.Equal(t, what+" has Allow", answer.header.Get("Allow") != "", c.status == 405)
		expect.Mentions(t, what, answer.body.Get("error", "message").Text(), c.says)
	}
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 0)

	send(t, "POST", proxy.URL+"/v1/tools/call/?format=openai-chat", "\ufeff"+turn).ok(t)
	expect.Equal(t, "calls after a BOM and a trailing slash", server.Received(wire.CallTool), 1)
	for _, a := range apis {
		a.run(t, proxy, "") // a turn with no calls has no results
	}
}

func TestABodyThatStallsIsRefused(t *testing.T) {
	t.Parallel()
	proxy, _ := serve(t, nil, harness.Map{"limits": harness.Map{"body_timeout": "200ms"}})
	host := strings.TrimPrefix(proxy.URL, "http://")
	conn, err := net.Dial("tcp", host)
	expect.Must(t, err)
	defer conn.Close()
	expect.Must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = fmt.Fprintf(conn, "POST /v1/tools/call?format=gemini HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{", host)
	expect.Must(t, err)
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	expect.Must(t, err)
	defer answer.Body.Close()
	expect.Equal(t, "the status", answer.StatusCode, http.StatusRequestTimeout)
}

func TestTheRoutesNeedAKeyAndRecordItsUser(t *testing.T) {
	t.Parallel()
	const key = "ana-key-0123456789abcdef"
	proxy, server := serve(t, map[string]peer.Tool{"echo": peer.Echo}, harness.Map{"auth": harness.Map{"keys": []harness.Map{{"user": "ana", "key": key}}}})
	address, turn := proxy.URL+"/v1/tools/call?format=openai-chat", chat.turnOf(call{"echo", wire.Empty})
	expect.Equal(t, "the list", send(t, "GET", proxy.URL+"/v1/tools?format=gemini", "").status, 401)
	expect.Equal(t, "the call", send(t, "POST", address, turn).status, 401)
	send(t, "POST", address, turn, "Authorization", "Bearer "+key).ok(t)
	expect.Equal(t, "calls that reached the server", server.Received(wire.CallTool), 1)
	users := ""
	for _, entry := range proxy.Trail() {
		if entry.Get("name").Text() == "echo" {
			users += entry.Get("user").Text()
		}
	}
	expect.Equal(t, "the user on record", users, "ana")
}
