package audit

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
)

const (
	sinkPoll = 250 * time.Millisecond
	// A batch ends at either of these.
	batchRecords = 500
	batchBytes   = 1 << 20
	// sinkTimeout bounds one batch, and lastBatches what a sink gets when the process ends.
	sinkTimeout = 30 * time.Second
	lastBatches = 3 * time.Second
)

// Sink takes lines of one chain, in order and as they were written. A batch for which it returns an error comes again.
type Sink func(ctx context.Context, chain string, lines [][]byte) error

// Follower sends the journal to a sink, off the path of any call. It keeps its
// position in the folder, so a record may be sent twice after a crash but is never
// skipped. Of the processes that share a folder, one at a time follows all their chains.
type Follower struct {
	dir, path string
	sink      Sink
	log       *slog.Logger
	lock      *flock.Flock
	cursor    chain.Cursor                 // nil until the lock is held
	known     atomic.Pointer[chain.Cursor] // the cursor, for other goroutines
	stop      context.CancelFunc
	done      chan struct{}
}

// Follow starts to send the journal in dir to the sink with that name, from where that name left off.
// The name becomes part of a file's name in dir. log hears when the sink fails, and may be nil.
func Follow(dir, name string, sink Sink, log *slog.Logger) *Follower {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	path := positionPath(dir, name)
	f := &Follower{dir: dir, path: path, sink: sink, log: log.With("sink", name), lock: flock.New(path + ".lock"), done: make(chan struct{})}
	ctx, stop := context.WithCancel(context.Background())
	f.stop = stop
	go f.run(ctx)
	return f
}

// Lag is how many bytes of the journal's files the sink has yet to take.
// It is zero while another process has the sink.
func (f *Follower) Lag() int64 {
	if cursor := f.known.Load(); cursor != nil {
		return cursor.Lag(f.dir)
	}
	return 0
}

// moveTo takes a cursor that nothing will change.
func (f *Follower) moveTo(cursor chain.Cursor) {
	f.cursor = cursor
	f.known.Store(&cursor)
}

// Close gives the sink a moment to catch up. What is left goes out after the next start.
func (f *Follower) Close() {
	f.stop()
	select {
	case <-f.done:
	case <-time.After(lastBatches + time.Second): // a write to a pipe cannot be called off
	}
}

func (f *Follower) run(stopping context.Context) {
	defer close(f.done)
	defer f.lock.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	context.AfterFunc(stopping, func() { time.AfterFunc(lastBatches, cancel) })
	failing := false
	for delay := sinkPoll; ; {
		last := stopping.Err() != nil
		switch err := f.catchUp(ctx); {
		case err != nil && !failing:
			f.log.Warn("a sink is failing; its records wait in the journal", "cause", err)
			fallthrough
		case err != nil:
			failing, delay = true, min(2*delay, 10*time.Second)
			// Another process may be better placed, as one with the OTEL_* variables is.
			f.cursor = nil
			_ = f.lock.Unlock()
		case failing && f.cursor != nil:
			f.log.Info("a sink works again")
			failing, delay = false, sinkPoll
		}
		if last {
			return
		}
		select {
		case <-stopping.Done():
		case <-time.After(delay):
		}
	}
}

func (f *Follower) catchUp(ctx context.Context) error {
	if f.cursor == nil {
		if held, err := f.takeOver(); !held {
			return err
		}
	}
	ahead := maps.Clone(f.cursor)
	var batch [][]byte
	name, size := "", 0
	flush := func() error {
		if len(batch) > 0 {
			sending, cancel := context.WithTimeout(ctx, sinkTimeout)
			defer cancel()
			if err := f.sink(sending, name, batch); err != nil {
				return err
			}
		}
		if batch, size = nil, 0; maps.Equal(ahead, f.cursor) {
			return nil
		}
		f.moveTo(maps.Clone(ahead))
		savePosition(f.path, f.cursor)
		return nil
	}
	var refusal error
	trouble := ahead.Advance(f.dir, func(line chain.Line) error {
		if len(batch) >= batchRecords || size >= batchBytes || line.Chain != name {
			if refusal = flush(); refusal != nil {
				return refusal
			}
		}
		name, batch, size = line.Chain, append(batch, bytes.Clone(line.Text)), size+len(line.Text)
		return nil
	})
	if refusal != nil {
		return refusal
	}
	return errors.Join(flush(), trouble)
}

// takeOver reports false while another process has the sink.
func (f *Follower) takeOver() (bool, error) {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return false, err
	}
	if held, err := f.lock.TryLock(); !held {
		f.known.Store(nil)
		return false, err
	}
	saved, err := loadPosition(f.path)
	if err != nil {
		f.log.Warn("a sink's position cannot be read, so it gets the journal from the start", "cause", err)
	}
	f.moveTo(saved)
	return true, nil
}
