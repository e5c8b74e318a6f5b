package store

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
)

// A relay before the server stops passing bytes on and closes nothing.
func TestAServerThatFallsSilentIsNoticed(t *testing.T) {
	t.Parallel()
	url := storetest.Start(t).URL
	listener, ctx := must(net.Listen("tcp", "127.0.0.1:0")), t.Context()
	defer listener.Close()
	config := must(pgconn.ParseConfig(url))
	server := fmt.Sprint(config.Host, ":", config.Port)
	var silent atomic.Bool
	pass := func(to, from net.Conn) {
		defer to.Close()
		for buffer := make([]byte, 4096); ; {
			if n, err := from.Read(buffer); err != nil {
				return
			} else if !silent.Load() {
				_, _ = to.Write(buffer[:n])
			}
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", server); err == nil {
				go pass(far, near)
				go pass(near, far)
			}
		}
	}()
	s := connected(t, strings.Replace(url, server, listener.Addr().String(), 1))
	must(s.Keys(ctx))
	silent.Store(true)
	expect.Alike(t, "calls that got through", 0, race(t, func() *Store { return s }, ErrUnavailable, func(s *Store, i int) error {
		if i%2 == 0 {
			return s.AddKey(ctx, sampleKey("one"))
		}
		_, err := s.ChargeLimits(ctx, "ana", []Limit{{"any", 1, 1}}, Take)
		return err
	}))
	eventually(t, "the probe has failed", func() bool { return s.Trouble() != nil })
	silent.Store(false)
	eventually(t, "the store is back", func() bool { return s.AddKey(ctx, sampleKey("one")) == nil })
}
