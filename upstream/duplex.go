package upstream

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/patchbay-mcp/patchbay/internal/process"
	"github.com/patchbay-mcp/patchbay/internal/trust"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// endFunc reports that a link ended by itself.
type endFunc func(cause error, stderr []string)

// duplex is a link with one stream each way: a process's pipes, or a WebSocket.
type duplex struct {
	// outgoing is unbuffered, so a message that is not taken was provably not sent.
	outgoing chan []byte
	closed   chan struct{}
	shut     func()
	once     sync.Once
	work     sync.WaitGroup
}

func newDuplex(shut func()) *duplex {
	return &duplex{outgoing: make(chan []byte), closed: make(chan struct{}), shut: shut}
}

func (d *duplex) send(ctx context.Context, m wire.Message, _ *exchange) error {
	select {
	case d.outgoing <- m.Encode():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (d *duplex) close() {
	d.once.Do(func() {
		close(d.closed)
		d.shut()
	})
	d.work.Wait()
}

// read hands frames to the connection until next fails, and returns that error, or nil if the link was closed.
func (d *duplex) read(c *connection, next func(limit func() int) (string, error)) error {
	for {
		frame, err := next(c.server.messageSize)
		if large, ok := errors.AsType[*wire.TooLarge](err); ok {
			c.reject(large.Glimpse, "", large, nil)
			continue
		}
		if err == nil {
			c.receive(frame, nil)
			continue
		}
		select {
		case <-d.closed:
			return nil
		default:
			return err
		}
	}
}

// stderrLines bounds what a process may put in the log each second.
const stderrLines = 100

func startProcess(c *connection, ended endFunc) (link, error) {
	s := c.server
	var second time.Time
	logged := 0
	p, err := process.Start(process.Spec{
		Command: s.config.Command, Args: s.config.Args, Env: s.config.Env, Dir: s.config.Cwd,
		Stderr: func(line string) {
			if time.Since(second) > time.Second {
				second, logged = time.Now(), 0
			}
			if logged++; logged < stderrLines {
				s.log.Info("server wrote to stderr", "text", line)
			} else if logged == stderrLines {
				s.log.Info("server floods stderr; some lines are not logged")
			}
		},
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.newest = p
	s.mu.Unlock()
	d := newDuplex(p.Stop)
	d.work.Go(func() { d.writeLines(p) })
	d.work.Go(func() {
		if d.read(c, wire.NewLineReader(p.Stdout()).Await) == nil {
			return
		}
		select {
		case <-p.Exited():
			ended(exited{p.Err()}, p.Tail())
		case <-time.After(time.Second):
			ended(exited{errors.New("closed its output")}, p.Tail())
		}
	})
	return d, nil
}

// writeLines puts the messages that are ready into one write.
func (d *duplex) writeLines(p *process.Process) {
	w := bufio.NewWriterSize(p.Stdin(), 16<<10)
	for {
		var line []byte
		select {
		case line = <-d.outgoing:
		default:
			if w.Flush() != nil {
				p.Stop() // the reader then reports how it ended
			}
			select {
			case line = <-d.outgoing:
			case <-d.closed:
				return
			}
		}
		_, _ = w.Write(append(line, '\n')) // Flush reports it
	}
}

const socketPing = 15 * time.Second

func dialSocket(ctx context.Context, c *connection, ended endFunc) (link, error) {
	client := c.server.client
	address := *client.url
	if address.Scheme == "http" || address.Scheme == "https" {
		address.Scheme = "ws" + address.Scheme[len("http"):]
	}
	address.User = nil
	// The dialer heeds a context's deadline, but not its cancellation.
	keep := func() bool { return true }
	dialer := websocket.Dialer{Proxy: http.ProxyFromEnvironment, Subprotocols: []string{"mcp"}, TLSClientConfig: trust.Config(c.server.config.CA),
		NetDialContext: func(dialing context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(dialing, network, address)
			if err == nil {
				keep = context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		}}
	var socket *websocket.Conn
	response, err := client.authorized(ctx, client.header(), func(header http.Header) (response *http.Response, err error) {
		socket, response, err = dialer.DialContext(ctx, address.String(), header)
		keep()
		return response, client.explain(err)
	})
	if response != nil {
		defer response.Body.Close()
	}
	if err != nil && response != nil {
		return nil, client.statusError(response, "")
	} else if err != nil {
		return nil, err
	}

	d := newDuplex(func() {
		_ = socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""), time.Now().Add(time.Second))
		_ = socket.Close()
	})
	d.work.Go(func() { d.writeFrames(socket) })
	d.work.Go(func() {
		err := d.read(c, func(limit func() int) (string, error) {
			_, frame, err := socket.NextReader()
			if err != nil {
				return "", err
			}
			return wire.ReadFrame(frame, limit())
		})
		if errors.Is(err, io.EOF) || websocket.IsUnexpectedCloseError(err) {
			ended(errors.New("closed the connection"), nil)
		} else if err != nil {
			ended(fmt.Errorf("the connection broke: %w", err), nil)
		}
	})
	return d, nil
}

func (d *duplex) writeFrames(socket *websocket.Conn) {
	pings := time.NewTicker(socketPing)
	defer pings.Stop()
	for {
		kind, frame := websocket.TextMessage, []byte(nil)
		select {
		case frame = <-d.outgoing:
		case <-pings.C:
			kind = websocket.PingMessage
		case <-d.closed:
			return
		}
		_ = socket.SetWriteDeadline(time.Now().Add(time.Minute))
		if socket.WriteMessage(kind, wire.ValidText(frame)) != nil {
			_ = socket.Close() // the reader then reports it
		}
	}
}
