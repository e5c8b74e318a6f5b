package cli

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func TestTheHeapGrowsByTwiceWhatIsScannedOrToItsFloor(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		base, scanned uint64
		percent       int
	}{
		{0, 0, 450}, {6 * mib, 3 * mib, 200}, {15 * mib, 3 * mib, 40}, {16 * mib, 12 * mib, 150}, {20 * mib, 20 * mib, 160},
		{200 * mib, 75 * mib, 75}, {200 * mib, 150 * mib, 100}, {8192 * mib, 3 * mib, leastPercent},
	} {
		if got := gcPercent(c.base, c.scanned); got != c.percent {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestThePaceIsSetAgainAfterEachCollection(t *testing.T) {
	const unpaced = 1000
	afterCollection(time.Now())
	for range 3 {
		debug.SetGCPercent(unpaced)
		for deadline := time.Now().Add(time.Minute); debug.SetGCPercent(unpaced) == unpaced; runtime.GC() {
			if time.Now().After(deadline) {
				t.Fatal("no collection set the pace")
			}
		}
	}
}
