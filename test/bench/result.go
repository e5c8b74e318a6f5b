package main

import (
	"cmp"
	"slices"
)

// result is what was measured in a scenario.
type result struct {
	scenario scenario
	paths    []*path
	// bare is an idle Patchbay with no server, where the scenario has more servers or tools.
	bare usage
	// spans are those that reached the collector.
	spans int
	// The milliseconds to the first answer, with a fresh data folder and with one that exists.
	freshStarts, laterStarts []float64
}

func (r result) path(name string) *path {
	if i := slices.IndexFunc(r.paths, func(p *path) bool { return p.name == name }); i >= 0 {
		return r.paths[i]
	}
	return nil
}

// yardstick is the path that Patchbay is compared with, or nil.
func (r result) yardstick() *path {
	return cmp.Or(r.path(viaReverse), r.path(fromMemory), r.path(viaTenth))
}

// growth is the resident bytes that a path's servers, tools or sessions add to an idle Patchbay. It leaves
// out the binary's pages, which do not grow with them, and differ between two processes by more than 20 servers add.
func (r result) growth(name string) int64 {
	p := r.path(name)
	return p.rested.anonymous - cmp.Or(r.bare, p.idle).anonymous
}
