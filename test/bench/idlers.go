package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// idlers are legacy hosts that hold a session and its stream open, on one connection each, and ask for nothing.
type idlers struct {
	hangUp  context.CancelFunc
	readers sync.WaitGroup
	ended   atomic.Int64
}

// connectIdlers returns idlers to close even if it fails.
func connectIdlers(ctx context.Context, url string, count int) (*idlers, error) {
	i := &idlers{}
	ctx, i.hangUp = context.WithCancel(ctx)
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for n := 0; n < count && failed.Err() == nil; n++ {
		group.Go(func() error {
			if err := i.add(ctx, newHost("idler", url, legacy)); err != nil {
				return fmt.Errorf("idle session %d of %d: %w", n+1, count, err)
			}
			return nil
		})
	}
	return i, group.Wait()
}

func (i *idlers) add(ctx context.Context, h *host) error {
	defer h.client.CloseIdleConnections()
	defer time.AfterFunc(patience, i.hangUp).Stop()
	if err := h.open(ctx); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.url, nil)
	if err != nil {
		return err
	}
	request.Header = h.header
	response, err := h.client.Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return fmt.Errorf("its stream was answered with %s", response.Status)
	}
	i.readers.Go(func() {
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body) // an end of any kind counts
		i.ended.Add(1)
	})
	return nil
}

// close hangs up, and fails if a stream had not stayed open until now.
func (i *idlers) close() error {
	early := i.ended.Load()
	i.hangUp()
	i.readers.Wait()
	if early > 0 {
		return fmt.Errorf("the streams of %d idle sessions ended early", early)
	}
	return nil
}
