package openapi

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/upstream"
)

func TestADocumentAtAURLIsFetchedAgainAndOutlastsABadOne(t *testing.T) {
	t.Parallel()
	var text atomic.Pointer[string]
	publish := func(operation string) {
		text.Store(new(`{"openapi":"3.1.0","paths":{"/a":{"get":{"operationId":"` + operation + `"}}}}`))
	}
	publish("first")
	// It runs outside the bubble and keeps no connection, since an open socket would hold the bubble's clock.
	home := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		_, _ = io.WriteString(w, *text.Load())
	}))
	defer home.Close()
	synctest.Test(t, func(t *testing.T) {
		s := Start(Config{Name: "api", DocumentURL: home.URL, Timeout: time.Minute}, Options{Options: upstream.Options{
			Log: slog.New(slog.DiscardHandler), Limits: upstream.Limits{ListItems: 10},
			Mask: func(text string) string { return text }, Listed: func() {}, Changed: func(string, error) {},
		}})
		defer s.Close()
		<-s.Tried()
		var notices atomic.Int64
		var filter wire.Filter
		filter.Lists[wire.Tools] = true
		expect.Must(t, s.Watch(t.Context(), &wire.Caller{}, filter, func(wire.Notification) { notices.Add(1) }))
		after := func(what string, wait time.Duration, tool string, told int64) {
			t.Helper()
			time.Sleep(wait)
			synctest.Wait()
			listing, err := s.List(t.Context(), &wire.Caller{}, wire.Tools, wire.Known)
			expect.Must(t, err)
			expect.Equal(t, "the tool "+what, listing.Items[0].Name, tool)
			expect.Equal(t, "the notices "+what, notices.Load(), told)
		}
		after("of an unchanged document", refreshTime, "first", 0)
		publish("second")
		after("before the time", refreshTime-time.Second, "first", 0)
		after("at the time", time.Second, "second", 1)
		text.Store(new("<html>"))
		after("of a broken document", refreshTime, "second", 1)
		publish("third")
		after("of a mended one", refreshTime, "third", 2)
	})
}
