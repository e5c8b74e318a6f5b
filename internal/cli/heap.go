package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// Go lets the heap grow by its live size between collections. But a collection costs by what holds pointers, and
// most of a busy proxy's heap is messages, which hold none. So the heap grows by the size of what must be scanned,
// and at least by headroom: with less, there would be a collection after every few hundred calls.
const (
	headroom                   = 12 << 20
	leastPercent, usualPercent = 25, 100
)

// paceCollector holds for the rest of the process. GOGC wins, and so does a memory limit.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		afterCollection(time.Now())
	}
})

// afterCollection runs at least every two minutes, as the collector does. Once
// collections have become rare it drops the headroom, and the runtime gives that memory back.
func afterCollection(last time.Time) {
	runtime.AddCleanup(new(*int), afterCollection, time.Now())
	if time.Since(last) > time.Minute {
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
	percent := max(headroom, min(scanned, base)) * 100 / max(base, 4<<20)
	return max(int(percent), leastPercent)
}
