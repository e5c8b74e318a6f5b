package faults

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestOutputThatIsNotMCPIsLoggedAndSkipped(t *testing.T) {
	t.Parallel()
	server := newServer(legacy, tools{"noisy": {Run: func(r *peer.Request) (wire.JSON, error) {
		for _, line := range []string{"", "\r", "42", "[]", "null", `{"level":"info","id":` + string(r.ID) + `,"msg":"a JSON log"}`, "got " + r.Text} {
			r.Send(line)
		}
		return peer.Text("heard"), nil
	}}})
	server.Opened = func(c *peer.Conn) { c.Send("Welcome to the server") }
	proxy := serve(t, "stdio", server, nil)
	expect.Equal(t, "answer", call(t, join(proxy), "s__noisy").succeeds(t), "heard")
	proxy.AwaitLog("a JSON log")
	for line := range strings.Lines(proxy.Log.String()) {
		if strings.Contains(line, "Welcome to the server") {
			expect.Equal(t, "the server in the log", wire.JSON(strings.TrimSpace(line)).Get("server").Text(), "s")
			return
		}
	}
	t.Error("the banner is not in the log")
}

func TestLongMessagesOfWideCharactersArriveWhole(t *testing.T) {
	each(t, peer.Transports, func(t *testing.T, transport string) {
		// Nine bytes a repeat, so reads of any even size split characters.
		arguments := `{"text":` + wire.Quote(strings.Repeat("é€😀", 30_000)) + `}`
		host := &peer.Host{Revision: legacy}
		start(t, only(harness.Entry(t, transport, newServer(legacy, nil), nil), nil), transport, host)
		expect.Equal(t, "answer", outcomeOf(host.Call(harness.Context(t), "s__echo", arguments)).succeeds(t), string(arguments))
	})
}

func TestEveryFormOfEventStreamIsRead(t *testing.T) {
	t.Parallel()
	const events = "text/event-stream"
	// HEAD and TAIL are the halves of the answer, cut between two tokens.
	forms := map[string]struct{ label, body string }{
		"CR":                 {events, "event: message\rdata: HEADTAIL\r\r"},
		"CRLF":               {events, "event: message\r\ndata: HEADTAIL\r\n\r\n"},
		"byte order mark":    {events, "\ufeffdata: HEADTAIL\n\n"},
		"comments":           {events, ": hello\n\ndata:HEADTAIL\n: between\n\n"},
		"empty events":       {events, "id: 1\ndata:\n\n\n\nevent: ping\n\nretry: 10\n\ndata: HEADTAIL\n\n"},
		"other events":       {events, "event: ping\ndata: alive\n\ndata: HEADTAIL\n\n"},
		"several data lines": {events, "data: HEAD\ndata: TAIL\n\n"},
		"charset":            {events + "; charset=utf-8", "data: HEADTAIL\n\n"},
		"JSON with charset":  {"application/json; charset=utf-8", "HEAD\nTAIL\n"},
		"JSON as events":     {events, "HEADTAIL"},
		"events as JSON":     {"application/json", "data: HEADTAIL\n\n"},
		"JSON as text":       {"text/plain", "HEADTAIL"},
	}
	server := newServer(legacy, nil)
	server.Wrap = intercept(wire.CallTool, func(w http.ResponseWriter, _ *http.Request, message wire.JSON) bool {
		form := forms[message.Get("params", "arguments", "form").Text()]
		head, tail, _ := strings.Cut(answerTo(message, "é€😀"), ",")
		w.Header().Set("Content-Type", form.label)
		for _, b := range []byte(strings.NewReplacer("HEAD", head+",", "TAIL", tail).Replace(form.body)) {
			flush(w, string([]byte{b}))
		}
		return true
	})
	// A line break that is left in the answer would split it on this transport.
	host := &peer.Host{Revision: legacy}
	start(t, only(harness.Entry(t, "http", server, nil), nil), "stdio", host)
	for name := range forms {
		expect.Equal(t, name, outcomeOf(host.Call(harness.Context(t), "s__echo", `{"form":`+wire.Quote(name)+`}`)), outcome{text: "é€😀"})
	}
}

func TestAStreamThatEndsEarly(t *testing.T) {
	type script struct {
		opening string
		resumes bool
	}
	eachCase(t, map[string]script{
		"is resumed where it gave an id":    {"id: e7\nretry: 10\ndata:\n\n", true},
		"fails if the server cannot resume": {"id: lost\nretry: 10\ndata:\n\n", false},
		"fails if it gave no id":            {": working\n\n", false},
	}, func(t *testing.T, c script) {
		answers, server := make(chan string, 8), newServer(legacy, nil)
		var posts atomic.Int32
		cut := intercept(wire.CallTool, func(w http.ResponseWriter, _ *http.Request, message wire.JSON) bool {
			posts.Add(1)
			answers <- answerTo(message, "resumed")
			w.Header().Set("Content-Type", "text/event-stream")
			flush(w, c.opening)
			return true
		})
		server.Wrap = func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch r.Header.Get(wire.HeaderLastEvent) {
				case "":
					cut(next).ServeHTTP(w, r)
				case "e7":
					w.Header().Set("Content-Type", "text/event-stream")
					flush(w, "id: e8\ndata: "+<-answers+"\n\n")
				default:
					http.NotFound(w, r)
				}
			})
		}
		if got := call(t, join(serve(t, "http", server, nil)), "s__echo"); c.resumes {
			expect.Equal(t, "answer", got.succeeds(t), "resumed")
		} else {
			got.fails(t, `server "s"`, "may have run")
		}
		expect.Equal(t, "POSTs of the call", posts.Load(), 1)
	})
}

func TestRedirectsWithinTheOriginAreFollowed(t *testing.T) {
	eachCase(t, map[string]int{"307": http.StatusTemporaryRedirect, "308": http.StatusPermanentRedirect}, func(t *testing.T, code int) {
		server := newServer(legacy, tools{"key": {Run: func(r *peer.Request) (wire.JSON, error) { return peer.Text(r.Header.Get("X-Team")), nil }}})
		server.Wrap = func(next http.Handler) http.Handler {
			mux := http.NewServeMux()
			mux.Handle("/mcp", http.RedirectHandler("/mcp/", code))
			mux.Handle("/mcp/", next)
			return mux
		}
		host := join(serve(t, "http", server, Map{"headers": Map{"X-Team": "blue"}}))
		expect.Equal(t, "the header", call(t, host, "s__key").succeeds(t), "blue")
	})
}

func TestCredentialsDoNotFollowARedirectToAnotherOrigin(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		expect.Equal(t, "credentials at the other origin", r.Header.Get("Authorization")+r.Header.Get("X-Team"), "")
	}))
	t.Cleanup(other.Close)
	server := newServer(legacy, nil)
	server.Wrap = intercept(wire.CallTool, func(w http.ResponseWriter, r *http.Request, _ wire.JSON) bool {
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		return true
	})
	host := join(serve(t, "http", server, Map{"headers": Map{"Authorization": "Bearer for-the-server", "X-Team": "blue"}}))
	call(t, host, "s__echo").fails(t, "another origin", "servers.s.url")
}
