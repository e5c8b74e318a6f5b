// Package chat tests the chat command against scripted models on loopback.
package chat

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

func TestMain(m *testing.M) { harness.Main(m) }

// model answers each request with the next step of its script, and then keeps to the last.
type model struct {
	url string

	mu      sync.Mutex
	bodies  []wire.JSON
	headers []http.Header
}

func newModel(t *testing.T, script ...http.HandlerFunc) *model {
	m := &model{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m.mu.Lock()
		step := script[min(len(m.bodies), len(script)-1)]
		m.bodies, m.headers = append(m.bodies, wire.JSON(body)), append(m.headers, r.Header)
		m.mu.Unlock()
		step(w, r)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *model) args(more ...string) []string {
	return append([]string{"chat", "--base-url", m.url, "--model", "scripted"}, more...)
}

func (m *model) asked() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.bodies)
}

func (m *model) request(t *testing.T, n int) (wire.JSON, http.Header) {
	t.Helper()
	harness.Eventually(t, "the model is asked", func() bool { return m.asked() > n })
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.bodies[n], m.headers[n]
}

// said lists the role and content of each message of a request in the format openai-chat.
func (m *model) said(t *testing.T, n int) string {
	t.Helper()
	body, _ := m.request(t, n)
	var lines []string
	for _, message := range body.Get("messages").Elements() {
		lines = append(lines, message.Get("role").Text()+":"+message.Get("content").Text())
	}
	return strings.Join(lines, "|")
}

// status takes headers as names and values in turn.
func status(code int, body wire.JSON, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, string(body))
	}
}

func says(text string) http.HandlerFunc {
	return status(200, `{"model":"scripted-1","choices":[{"finish_reason":"stop","message":{"role":"assistant","content":`+wire.Quote(text)+`}}]}`)
}

// calls takes each as a name, a space and the arguments.
func calls(each ...string) http.HandlerFunc {
	var list []wire.JSON
	for i, call := range each {
		name, arguments, _ := strings.Cut(call, " ")
		list = append(list, `{"id":"c`+wire.Int(int64(i))+`","type":"function","function":{"name":`+wire.Quote(name)+`,"arguments":`+wire.Quote(arguments)+`}}`)
	}
	return status(200, `{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","content":null,"tool_calls":`+wire.Array(list...)+`}}]}`)
}

func hangs(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// ask puts the question in its arguments, and returns the answer as text.
var ask = peer.Tool{Run: func(r *peer.Request) (wire.JSON, error) {
	answer, err := r.Ask(r.Argument("method").Text(), r.Argument("params"))
	return peer.Text(string(answer)), err
}}

const sampling = `s__ask {"method":"sampling/createMessage","params":{"systemPrompt":"Be brief","maxTokens":50,"messages":[{"role":"user","content":{"type":"text","text":"Sum up"}}]}}`

// newSite has one server, s.
func newSite(t *testing.T, revision string) (*harness.Site, *peer.Server) {
	server := &peer.Server{Revision: revision, Tools: map[string]peer.Tool{"echo": peer.Echo, "other": peer.Echo, "ask": ask}}
	site := harness.NewSite(t, harness.Map{"servers": harness.Map{"s": harness.Entry(t, "http", server, nil)}})
	site.Env = []string{"OPENAI_API_KEY=sk-secret", "OPENAI_BASE_URL=", "BROWSER=none"}
	return site, server
}
