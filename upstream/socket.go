package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"github.com/patchbay-mcp/patchbay/internal/trust"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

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
