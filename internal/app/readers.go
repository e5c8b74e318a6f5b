package app

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
)

// mostReaders lets a few long exports run without holding up the pages.
const mostReaders = 4

// trailReaders has the queries of an audit.Trail for many goroutines, each of which borrows one.
type trailReaders struct {
	options audit.TrailOptions
	// turns holds a token for each that is lent, and idle those that are open and not.
	turns chan struct{}
	idle  chan *audit.Trail
	ctx   context.Context
	// mu keeps work from starting once close waits for it.
	mu   sync.Mutex
	work sync.WaitGroup
}

// newReaders reads this proxy's trail, or with store.url the whole cluster's. Nothing is opened until a query.
func (a *App) newReaders(c *config.Config) *trailReaders {
	options := audit.TrailOptions{
		Dir: config.AuditDir(c.DataDir), IndexDir: filepath.Join(c.DataDir, "index"),
		Fallback: func(cause error) {
			a.log.Warn("the console reads the whole trail, since its index cannot be kept", "cause", cause.Error())
		},
		Uncopied: func(cause error) {
			a.log.Warn("the console leaves out part of this journal, which cannot be copied to the database", "cause", cause.Error())
		},
	}
	if c.StoreURL != "" {
		options.Copy = new(trailCopy(c, a.store, a.key))
	}
	return &trailReaders{options: options, turns: make(chan struct{}, mostReaders), idle: make(chan *audit.Trail, mostReaders), ctx: a.ctx}
}

func (t *trailReaders) borrow(ctx context.Context, use func(context.Context, *audit.Trail) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	select {
	case t.turns <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-t.turns }()
	var trail *audit.Trail
	select {
	case trail = <-t.idle:
	default:
		trail = audit.NewTrail(t.options)
	}
	defer func() { t.idle <- trail }()
	return use(ctx, trail)
}

func (t *trailReaders) Each(ctx context.Context, query audit.Query, visit func(e audit.Entry, depth int) error) error {
	return t.borrow(ctx, func(ctx context.Context, trail *audit.Trail) error { return trail.Each(ctx, query, visit) })
}

func (t *trailReaders) Tree(ctx context.Context, id string, visit func(e audit.Entry, depth int) error) error {
	return t.borrow(ctx, func(ctx context.Context, trail *audit.Trail) error { return trail.Tree(ctx, id, visit) })
}

// Verify checks what the queries read.
func (t *trailReaders) Verify(ctx context.Context, proof audit.Proof) (audit.Report, error) {
	if t.options.Copy != nil {
		return t.options.Copy.Verify(ctx, t.options.Dir, proof)
	}
	return audit.Verify(ctx, t.options.Dir, proof)
}

// spawn runs a reading that outlasts its request, unless the app is closing.
func (t *trailReaders) spawn(work func(context.Context)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		t.work.Go(func() { work(t.ctx) })
	}
}

// close waits for the queries, which end with the app's context, and keeps every turn.
func (t *trailReaders) close() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.work.Wait()
	for range mostReaders {
		t.turns <- struct{}{}
	}
	for len(t.idle) > 0 {
		err = errors.Join(err, (<-t.idle).Close())
	}
	return err
}
