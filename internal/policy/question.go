package policy

import (
	"context"
	"errors"
	"sync"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/policy/condition"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// inquiry judges the questions of one call. They may come on any goroutine, and after the call, so it keeps its own facts.
type inquiry struct {
	wire.Host
	policy *Policy
	facts  condition.Facts
	caller *wire.Caller
	parent string
	// aside is set for a question outside any call, and polled for those that a task shows at every poll.
	aside, polled bool
}

// examine runs a call that the rules let through, and judges what its server asks.
func (x *Policy) examine(ctx context.Context, call *wire.Call, f condition.Facts, next wire.Handler) (wire.Object, error) {
	in := &inquiry{Host: call.Host, policy: x, facts: f, caller: call.Caller, parent: call.ID, aside: call.Aside != nil}
	// A task's poll does not have the tool's definition, and a question is judged alike whichever way it comes.
	in.facts.Args, in.facts.Tool, in.facts.Unknown = "", "", 0
	in.polled = call.Method == wire.GetTask
	if call.Parent != "" {
		in.parent = call.Parent
	}
	return wire.Examine(ctx, call, returned{ctx, in}, wire.HandlerFunc(func(ctx context.Context, call *wire.Call) (wire.Object, error) {
		// An Examiner is not told when a question is withdrawn, and a wait for a person must end then.
		call.Host = in
		return next.Handle(ctx, call)
	}))
}

// Ask is the way of a legacy server's questions.
func (in *inquiry) Ask(ctx context.Context, q wire.Question) (wire.Object, error) {
	if err := in.admit(ctx, q); err != nil {
		return nil, err
	}
	return in.Host.Ask(ctx, q)
}

// returned examines the questions that come back in a result or an error, while the call's context lasts.
type returned struct {
	ctx context.Context
	in  *inquiry
}

func (r returned) Question(q wire.Question) (wire.Question, error) { return q, r.in.admit(r.ctx, q) }
func (returned) Answer(wire.Question, wire.Object, error) error    { return nil }

func (in *inquiry) admit(ctx context.Context, q wire.Question) error {
	x, f, o := in.policy, in.facts, question
	f.Method, f.Args = q.Method, q.Params.Without("_meta").JSON()
	if in.aside {
		o = aside
	}
	v := x.book.Load().judge(f, o)
	if v.action == config.Allow && v.by == nil && v.limits == nil {
		return nil
	}
	var seen string
	if in.polled && v.action != config.Deny {
		if seen = q.ID + digest(v, f); x.polled.has(seen) {
			return nil
		}
	}
	// To the steps that wait for a person, the question stands as a call.
	held := &wire.Call{
		ID: in.parent, Method: q.Method, Params: wire.Fields(wire.Field("arguments", f.Args)),
		Caller: in.caller, Host: in.Host, Server: f.Server, Name: f.Name,
	}
	err := x.enforce(ctx, held, v, f, q.Carriers)
	if err == nil {
		err = x.charge(ctx, held, v.limits, store.Take)
	}
	if err == nil && seen != "" {
		x.polled.add(seen)
	}
	if len(held.Decisions) > 0 && !errors.Is(err, context.Canceled) {
		event := audit.Event{Method: "policy/question", User: in.caller.User, Server: f.Server, Name: f.Name, Parent: in.parent, Decisions: held.Decisions, Err: err}
		// The trail's own step records an aside, and a question that goes on. It never sees one that ends here.
		if err != nil && !in.aside && q.Needs() != 0 {
			event.Method = q.Method
		} else {
			event.Details = wire.Fields(wire.Field("method", wire.Quote(q.Method))).JSON()
		}
		x.options.Record(event)
	}
	return err
}

// memory holds the latest of the tasks' questions that were let through. One that is forgotten is judged anew.
type memory struct {
	mu           sync.Mutex
	newer, older map[string]bool
}

func (m *memory) has(key string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.newer[key] || m.older[key]
}

func (m *memory) add(key string) {
	const most = 4096
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.newer == nil || len(m.newer) >= most {
		m.newer, m.older = map[string]bool{}, m.newer
	}
	m.newer[key] = true
}
