package cli

import "testing"

func TestTheHeapHasAFloorAndAboveItGoesByGoDefault(t *testing.T) {
	const roots = 1 << 20
	for _, live := range []int64{0, 1 << 20, 4 << 20, 9 << 20, heapFloor, 1 << 33} {
		percent := int64(gcPercent(live, roots))
		goal, want := max(live+(live+roots)*percent/100, 4<<20*percent/100), max(heapFloor, 2*live+roots)
		if goal > want || goal < want*99/100 {
			t.Errorf("with %d bytes live the goal is %d, want %d", live, goal, want)
		}
	}
}
