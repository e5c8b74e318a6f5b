package e2e

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
	"github.com/patchbay-mcp/patchbay/test/internal/peer"
)

// socketTransport is the WebSocket transport that the SDK lacks, for either end.
type socketTransport struct {
	socket  *websocket.Conn
	writing sync.Mutex
}

func (s *socketTransport) Connect(context.Context) (mcp.Connection, error) { return s, nil }
func (s *socketTransport) Close() error                                    { return s.socket.Close() }
func (s *socketTransport) SessionID() string                               { return "" }

func (s *socketTransport) Read(context.Context) (jsonrpc.Message, error) {
	_, frame, err := s.socket.ReadMessage()
	if err != nil {
		return nil, err
	}
	return jsonrpc.DecodeMessage(frame)
}

func (s *socketTransport) Write(_ context.Context, m jsonrpc.Message) error {
	frame, err := jsonrpc.EncodeMessage(m)
	if err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.socket.WriteMessage(websocket.TextMessage, frame)
}

func dialSocket(t *testing.T, proxy *harness.Proxy) *websocket.Conn {
	t.Helper()
	dialer := websocket.Dialer{Subprotocols: []string{"mcp"}}
	socket, response, err := dialer.DialContext(harness.Context(t), "ws"+strings.TrimPrefix(proxy.URL, "http")+"/ws", nil)
	expect.Must(t, err)
	defer response.Body.Close()
	t.Cleanup(func() { _ = socket.Close() })
	expect.Equal(t, "the subprotocol", socket.Subprotocol(), "mcp")
	return socket
}

// connectSDK connects a client for the rest of the test. Over stdio that starts another proxy, with args.
func connectSDK(t *testing.T, proxy *harness.Proxy, client *mcp.Client, transport, revision string, args ...string) *mcp.ClientSession {
	t.Helper()
	var way mcp.Transport
	switch transport {
	case "http":
		way = &mcp.StreamableClientTransport{Endpoint: proxy.URL + "/mcp"}
	case "sse":
		way = &mcp.SSEClientTransport{Endpoint: proxy.URL + "/sse"}
	case "ws":
		way = &socketTransport{socket: dialSocket(t, proxy)}
	case "stdio":
		way = &mcp.CommandTransport{Command: proxy.Command(context.Background(), append([]string{"stdio"}, args...)...), TerminateDuration: harness.Patience}
	}
	// An HTTP+SSE stream lasts only as long as this context, so it is not one with a deadline.
	session, err := client.Connect(t.Context(), way, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	expect.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	expect.Equal(t, "the agreed revision", session.InitializeResult().ProtocolVersion, revision)
	return session
}

// serveSDK serves for the rest of the test, and returns the server's entry for a config.
func serveSDK(t *testing.T, server *mcp.Server, transport, revision string) harness.Map {
	pick, modern := func(*http.Request) *mcp.Server { return server }, revision == wire.Modern
	var handler http.Handler
	scheme := "http"
	switch transport {
	case "stdio":
		return serveSDKProcesses(t, server)
	case "http":
		handler = mcp.NewStreamableHTTPHandler(pick, &mcp.StreamableHTTPOptions{Stateless: modern, PropagateRequestCancellation: modern})
	case "sse":
		handler = mcp.NewSSEHandler(pick, nil)
	case "ws":
		scheme, handler = "ws", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if socket, err := (&websocket.Upgrader{Subprotocols: []string{"mcp"}}).Upgrade(w, r, nil); err == nil {
				_ = server.Run(context.Background(), &socketTransport{socket: socket}) // until the proxy hangs up
			}
		})
	}
	listener := httptest.NewServer(handler)
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	return harness.Map{"url": scheme + "://" + listener.Listener.Addr().String()}
}

// serveSDKProcesses borrows the scripted servers' relay, so that the test can see into a stdio server.
func serveSDKProcesses(t *testing.T, server *mcp.Server) harness.Map {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				lines := bufio.NewReader(conn)
				_, _ = lines.ReadString('\n') // the relay's own greeting
				_ = server.Run(context.Background(), &mcp.IOTransport{Reader: io.NopCloser(lines), Writer: conn})
			}()
		}
	}()
	command, args := new(peer.Server).Command()
	return harness.Map{"command": command, "args": slices.Replace(args, 1, 2, listener.Addr().String())}
}

// callSDK returns the first text of a tool's result, which must be no error.
func callSDK(t *testing.T, session *mcp.ClientSession, params *mcp.CallToolParams) string {
	t.Helper()
	result, err := session.CallTool(harness.Context(t), params)
	expect.Must(t, err)
	if len(result.Content) == 0 {
		t.Fatalf("%s gave no content", params.Name)
	}
	if result.IsError {
		t.Fatalf("%s failed: %s", params.Name, textOf(result.Content[0]))
	}
	return textOf(result.Content[0])
}

func textOf(content mcp.Content) string {
	if text, ok := content.(*mcp.TextContent); ok {
		return text.Text
	}
	return ""
}
