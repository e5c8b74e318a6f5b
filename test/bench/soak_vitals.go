package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// heapAllowance is for what Go keeps after a peak: the buckets of maps, and the records of ended goroutines.
// Each server also keeps its metric series, and its lists as each kind of host sees them.
// None of that depends on the time, so a longer run finds a smaller leak.
func heapAllowance(hosts, servers int) int64 { return int64(1<<20 + hosts*(16<<10) + servers*(64<<10)) }

// vitals are what the proxy holds at one moment.
type vitals struct {
	goroutines, descriptors, processes int
	// heap is the bytes that are live after a collection.
	heap int64
}

func (v vitals) withoutHeap() vitals {
	v.heap = 0
	return v
}

func (v vitals) highest(other vitals) vitals {
	return vitals{max(v.goroutines, other.goroutines), max(v.descriptors, other.descriptors), max(v.processes, other.processes), max(v.heap, other.heap)}
}

// excess names what has not returned to where it began.
func (v vitals) excess(before vitals, heapAllowed int64) error {
	var errs []error
	check := func(what string, now, then, allowance int64) {
		if now > then+allowance {
			errs = append(errs, fmt.Errorf("the proxy holds %d %s, and began with %d", now, what, then))
		}
	}
	check("goroutines", int64(v.goroutines), int64(before.goroutines), 0)
	check("descriptors", int64(v.descriptors), int64(before.descriptors), 0)
	check("processes", int64(v.processes), int64(before.processes), 0)
	check("bytes of heap", v.heap, before.heap, heapAllowed)
	return errors.Join(errs...)
}

// holdings counts a process's descriptors and its children, dead but unreaped ones too. It needs Linux.
func holdings(pid int) (descriptors, children int, _ error) {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return 0, 0, err
	}
	files, err := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, _ := os.ReadFile(file) // the process may have ended
		// The state and the parent follow the name, which may hold anything.
		if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > 1 && fields[1] == strconv.Itoa(pid) {
			children++
		}
	}
	return len(open), children, err
}
