package upstream

import (
	"context"
	"errors"
	"sync"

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
