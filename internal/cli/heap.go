package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// Go lets the heap grow by its live size between collections. But a collection costs by what holds pointers,
// and large messages hold none. So the heap grows by twice what must be scanned, which keeps the collector's
// share of a call about even from one server to hundreds.
const (
	// Below heapFloor there would be a collection after every few hundred calls.
	heapFloor = 18 << 20
	// Past ampleRoom the heap grows by no more than Go would let it.
	ampleRoom                  = 32 << 20
	leastPercent, usualPercent = 25, 100
)

// paceCollector holds for the rest of the process. GOGC wins, and so does a memory limit.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		afterCollection(time.Now())
	}
})

// afterCollection runs at least every two minutes, as the collector does. Once
// collections have become rare it returns to Go's rule, and the runtime gives that memory back.
func afterCollection(last time.Time) {
	now := time.Now()
	// A finalizer runs early in the sweep. A cleanup would wait for its end, while the heap grows at the former pace.
	runtime.SetFinalizer(new(*int), func(**int) { afterCollection(now) })
	if now.Sub(last) > time.Minute {
		debug.SetGCPercent(usualPercent)
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	live, scannable, scanned := samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64()
	debug.SetGCPercent(gcPercent(live+scanned-scannable, scanned))
}

// gcPercent goes by the runtime's rule. The heap grows by that share of base,
// which is the live heap, the stacks and the globals, and to at least that share of 4 MiB.
func gcPercent(base, scanned uint64) int {
	room := max(heapFloor-min(base, heapFloor), min(2*scanned, max(base, ampleRoom)))
	return max(int(room*100/max(base, 4<<20)), leastPercent)
}
