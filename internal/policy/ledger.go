package policy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// charge takes a token from each of a call's limits, or with store.Look only sees that it could. It puts a refusal on record.
func (x *Policy) charge(ctx context.Context, call *wire.Call, limits []*rule, charge store.Charge) error {
	if len(limits) == 0 {
		return nil
	}
	short, err := x.count(ctx, call.Caller.Account(), limits, charge)
	switch {
	case err != nil:
		call.Decisions = append(call.Decisions, wire.Decision{Rule: limits[0].Name, Action: limited})
		return wire.Denyf("policy rule %q has a limit, which cannot be checked while %v; try again shortly (the proxy's log has the cause)", limits[0].Name, store.ErrUnavailable)
	case short != nil:
		call.Decisions = append(call.Decisions, short.decision())
		return short.denial()
	}
	return nil
}

// count uses the counters that replicas share, or else those in memory.
func (x *Policy) count(ctx context.Context, account string, limits []*rule, charge store.Charge) (*shortage, error) {
	if state := x.options.Store; state != nil && state.Shared() {
		shared := make([]store.Limit, len(limits))
		for i, r := range limits {
			// As in memory, a rule that changes starts anew.
			shared[i] = store.Limit{Name: fmt.Sprintf("%q %q %s", r.Name, r.When.Text, r.Limit), Interval: r.meter.interval, Depth: r.meter.depth}
		}
		short, err := state.ChargeLimits(ctx, account, shared, charge)
		if err != nil && !errors.Is(err, store.ErrUnavailable) {
			x.options.Log.Error("cannot count a call against its limits", "rule", limits[0].Name, "cause", err.Error())
		}
		if err != nil || short.Wait == 0 {
			return nil, err
		}
		return &shortage{limits[short.Limit], short.Wait}, nil
	}
	switch charge {
	case store.Look:
		return x.till.check(limits, account, time.Now()), nil
	case store.Take:
		return x.till.charge(limits, account, time.Now()), nil
	}
	x.till.refund(limits, account)
	return nil, nil
}
