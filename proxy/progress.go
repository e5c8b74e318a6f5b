package proxy

import (
	"math"
	"strconv"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// progress keeps a call's progress rising when its server counts each round from the start.
type progress struct {
	// floor is the last value of the rounds before, and shift what is added to this round's.
	last, floor, shift float64
}

// carry reports whether the notification, as it has changed it, says anything new.
func (p *progress) carry(n *wire.Notification) bool {
	value, _ := strconv.ParseFloat(string(n.Params.Get("progress")), 64)
	if value <= p.floor {
		p.shift = p.floor
	}
	if p.last = max(p.last, value+p.shift); p.shift == 0 {
		return true
	}
	for _, member := range []string{"progress", "total"} {
		if own, err := strconv.ParseFloat(string(n.Params.Get(member)), 64); err == nil && !math.IsInf(own+p.shift, 0) {
			n.Params = n.Params.With(member, wire.JSON(strconv.FormatFloat(own+p.shift, 'f', -1, 64)))
		}
	}
	return value > 0
}
