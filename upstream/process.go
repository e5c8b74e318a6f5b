package upstream

import (
	"bufio"
	"errors"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/process"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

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
