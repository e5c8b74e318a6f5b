package proxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// lastAnswers is how long requests get to finish after the input has ended, as it does in a shell pipeline.
const lastAnswers = 3 * time.Second

// ServeStream serves one host, a message a line, until its input ends or the
// proxy closes. A read from in may still be waiting when it returns.
func (p *Proxy) ServeStream(who wire.Identity, in io.Reader, out io.Writer) error {
	d := p.newDuplex(entrance{Identity: who, profile: who.Profile, transport: "stdio"})
	failed := make(chan error, 1)
	go func() {
		if err := d.read(wire.NewLineReader(in).Await); !errors.Is(err, io.EOF) {
			failed <- err
		}
		d.finish(lastAnswers)
	}()
	d.write(context.Background(), lineSink{bufio.NewWriterSize(out, 32<<10)})
	select {
	case err := <-failed:
		return err
	default:
		return nil
	}
}

type lineSink struct{ w *bufio.Writer }

func (s lineSink) write(_ int64, messages []parcel) error {
	for _, message := range messages {
		_, _ = s.w.Write(append(message.data, '\n')) // Flush reports it
	}
	return s.w.Flush()
}
