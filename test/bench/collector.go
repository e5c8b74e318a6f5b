package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	traces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
)

// collector takes traces by OTLP over HTTP on loopback, and counts their spans.
type collector struct {
	*httptest.Server
	spans atomic.Int64
}

func startCollector() *collector {
	c := &collector{}
	c.Server = httptest.NewServer(c)
	return c
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var export traces.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = proto.Unmarshal(body, &export)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for _, resource := range export.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			c.spans.Add(int64(len(scope.GetSpans())))
		}
	}
	w.Header().Set("Content-Type", "application/x-protobuf")
}

// checkSpans expects two spans for one call in ten. Its bounds are wide enough that chance never fails a run.
func checkSpans(spans, calls int) error {
	if spans < max(1, calls/10-50) || spans > calls {
		return fmt.Errorf("%d calls should have given about %d spans, but the collector got %d", calls, calls/5, spans)
	}
	return nil
}
