package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// heapFloor is the size to which the heap may grow between collections, however little of it is live. Go's own is
// 4 MiB, at which the proxy would collect after every few hundred calls, or every few large results.
const heapFloor = 20 << 20

// raiseHeapFloor holds for the rest of the process. GOGC wins, and so does a memory limit.
var raiseHeapFloor = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		paceCollector(struct{}{})
	}
})

// paceCollector runs again after each collection.
func paceCollector(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	debug.SetGCPercent(gcPercent(int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64()+samples[2].Value.Uint64())))
	runtime.AddCleanup(new(*int), paceCollector, struct{}{})
}

// gcPercent goes by the runtime's goal, which is live + (live + roots) × percent, and at least 4 MiB × percent.
func gcPercent(live, roots int64) int {
	const usual, runtimeFloor = 100, 4 << 20
	return int(min(max((heapFloor-live)*100/max(live+roots, 1), usual), heapFloor*100/runtimeFloor))
}
