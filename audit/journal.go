// Package audit owns the trail: the step that puts every call on record before
// it goes to a server and before it is answered, the journal that keeps those
// records, and the ways to verify them and to read them back as calls.
//
// Another program can read a trail, in the folder "audit" of a data folder, beside
// a running proxy: [Verify] checks it, a [Trail] answers queries, and [Follow] hands
// on its lines. With [Open] it can add events of its own. It cannot record calls or
// use a [Copy], since those need types that are internal to this module. Such types
// may change in any release.
package audit

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
)

// Options are what a Journal is opened with.
type Options struct {
	// Dir is the journal's folder. Several processes may share it.
	Dir string
	// Settings hold until Update.
	Settings Settings
	// Log hears of each checkpoint, and of trouble with the disk. It may be nil.
	Log *slog.Logger
	// Copied says that CopyTo will be called, so that nothing is pruned before the copy has it.
	Copied bool
}

// Journal writes one process's part of the trail. Goroutines may share it.
type Journal struct {
	dir      string
	log      *slog.Logger
	chain    *chain.Writer
	key      ed25519.PrivateKey
	digests  *digester
	scribe   atomic.Pointer[scribe]
	failing  atomic.Bool
	unbidden allowance
	copied   bool
	copying  atomic.Pointer[copying]

	// full says that the segment has reached its size, and rotated that there is one to pack.
	full, rotated chan struct{}
	stop          context.CancelFunc
	work          sync.WaitGroup
	closed        sync.Once
	closeErr      error
}

// Open makes the folder and its keys if they are missing. The process's own file is made with its first record.
func Open(options Options) (*Journal, error) {
	err := os.MkdirAll(options.Dir, 0o700)
	if err == nil {
		_, err = chain.LastUpkeep(options.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot create the audit folder: %w; choose a writable folder with --data-dir", err)
	}
	digests, err := loadDigester(options.Dir)
	if err != nil {
		return nil, err
	}
	key, err := loadSigningKey(options.Dir)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // left out if unknown
	header := chain.Text(chain.Int(chain.Text(nil, "host", host), "pid", os.Getpid()), "digest_key", digests.id)
	header = chain.Text(header, "public_key", publicText(key))

	j := &Journal{
		dir: options.Dir, log: options.Log, chain: chain.NewWriter(options.Dir, header, key), key: key, digests: digests, copied: options.Copied,
		full: make(chan struct{}, 1), rotated: make(chan struct{}, 1),
	}
	if j.log == nil {
		j.log = slog.New(slog.DiscardHandler)
	}
	j.Update(options.Settings)
	ctx, stop := context.WithCancel(context.Background())
	j.stop = stop
	j.work.Go(func() { j.sealUntil(ctx) })
	j.work.Go(func() { j.tendUntil(ctx) })
	return j, nil
}

// Close signs the records and puts them on the disk, and then in the copy. Calls that start or end after it fail, so let them end before.
func (j *Journal) Close() error {
	j.closed.Do(func() {
		j.stop()
		j.work.Wait()
		j.recordOmitted(true)
		j.witness()
		copying := j.copying.Load()
		if copying != nil {
			copying.halt()
			defer copying.finish()
		}
		checkpoint, err := j.chain.Close()
		if err != nil {
			j.closeErr = fmt.Errorf("closing the audit trail: %w", err)
		}
		j.announce(checkpoint, nil)
	})
	return j.closeErr
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// write puts on record what build appends. Its error is fit for a host to see: it has no path.
func (j *Journal) write(build func([]byte) []byte) error {
	return j.put(j.scribe.Load().Sync == "always", build)
}

func (j *Journal) put(durable bool, build func([]byte) []byte) (err error) {
	buffer := buffers.Get().(*[]byte)
	if *buffer = build((*buffer)[:0]); durable {
		err = j.chain.Commit(*buffer)
	} else {
		err = j.chain.Append(*buffer)
	}
	buffers.Put(buffer)

	switch {
	case err == nil:
		if j.failing.Load() && j.failing.Swap(false) {
			j.log.Info("the audit trail can be written again")
		}
		if j.chain.Size() >= int64(j.scribe.Load().SegmentSize) {
			nudge(j.full)
		}
		return nil
	case !errors.Is(err, chain.ErrClosed) && !j.failing.Swap(true):
		j.log.Error("cannot write the audit trail; calls are refused until its folder is writable and has space", "error", err)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	if failure, ok := errors.AsType[*os.LinkError](err); ok {
		return failure.Err
	}
	return err
}

func nudge(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}
