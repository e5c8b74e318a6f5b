// Package policy owns the rules that allow, deny, limit or hold a call.
package policy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/approval"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/policy/condition"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Options are what Policy needs from the rest of the program.
type Options struct {
	Log *slog.Logger
	// Record puts on the trail what is no call.
	Record func(audit.Event)
	// Store has the counts of limits, if it is shared. It may be nil.
	Store *store.Store
	// Approve returns the name of who said yes, once someone has, or else why the call may not go.
	Approve func(context.Context, *wire.Call, approval.Terms) (by string, err error)
}

// Policy follows the config in force.
type Policy struct {
	options Options
	book    atomic.Pointer[book]
	till    till
	polled  memory
}

// New puts a config in force.
func New(c *config.Config, options Options) *Policy {
	x := &Policy{options: options}
	x.Update(c)
	return x
}

// Update puts another config in force. The limits of unchanged rules keep their counts.
func (x *Policy) Update(c *config.Config) { x.book.Store(newBook(c.Policy, x.book.Load())) }

// Step is its place in the chain.
func (x *Policy) Step(next wire.Handler) wire.Handler {
	return wire.HandlerFunc(func(ctx context.Context, call *wire.Call) (wire.Object, error) {
		b := x.book.Load()
		// An aside that has nobody to go to comes with a better reason than a rule's.
		if _, nobody := call.Host.(wire.Absent); b.empty() || nobody && call.Aside != nil {
			return next.Handle(ctx, call)
		}
		f := factsOf(call)
		var limits []*rule
		var err error
		switch {
		case call.Aside != nil, call.Method == wire.CancelTask:
		case wire.HasRounds(call.Method):
			ctx, limits, err = x.admit(ctx, call, b, f)
			b = x.book.Load()
		default:
			// A completion or a poll falls with its prompt, resource or tool.
			if v, denied := b.foregone(f); denied {
				call.Decisions, err = append(call.Decisions, v.decision()), coded(v.denial(f))
			}
		}
		if err != nil {
			return nil, err
		}
		var result wire.Object
		if b.reads&condition.Method != 0 || call.Aside != nil {
			result, err = x.examine(ctx, call, f, next)
		} else {
			result, err = next.Handle(ctx, call)
		}
		if err != nil && limits != nil && call.Link == (wire.Link{}) {
			_, _ = x.count(ctx, call.Caller.Account(), limits, store.Refund) // at worst it stays charged
		}
		return result, err
	})
}

// admit decides on one round of a call, and returns the context to go on with and the limits that it charged.
func (x *Policy) admit(ctx context.Context, call *wire.Call, b *book, f condition.Facts) (context.Context, []*rule, error) {
	for {
		v := b.judge(f, request)
		if v.action == config.Deny && call.Method == wire.CallTool {
			if always, hidden := b.foregone(f); hidden {
				call.Decisions = append(call.Decisions, always.decision())
				return nil, nil, coded(always.denial(f))
			}
		}
		agreed := call.Notes[yesNote]
		err := x.enforce(ctx, call, v, f, nil)
		// A person may take long to answer, and what counts is what is in force when the call goes.
		waited := call.Notes[yesNote] != agreed
		if waited {
			ctx, err = recheck(ctx, call)
		}
		if err != nil {
			return nil, nil, err
		}
		if latest := x.book.Load(); waited || latest != b {
			b, f = latest, factsOf(call)
			continue
		}
		if err := x.charge(ctx, call, v.limits, store.Take); err != nil {
			return nil, nil, err
		}
		return ctx, v.limits, nil
	}
}

// yesNote holds the digest of what a person agreed to.
const yesNote = "policy"

// enforce carries out a verdict, short of charging its limits.
func (x *Policy) enforce(ctx context.Context, call *wire.Call, v verdict, f condition.Facts, carriers []string) (err error) {
	decision := v.decision()
	switch v.action {
	case config.Allow:
		if v.by != nil {
			call.Decisions = append(call.Decisions, decision)
		}
		return nil
	case config.Deny:
		if v.fault != nil {
			// The cause may quote arguments, which the trail masks.
			x.options.Log.Warn("a policy rule could not be evaluated, and so denied; the trail says why", "rule", v.by.Name, "server", f.Server, "call", call.ID)
		}
		call.Decisions = append(call.Decisions, decision)
		return v.denial(f)
	}

	agreed := digest(v, f)
	if call.Notes[yesNote] == agreed {
		return nil
	}
	// Nobody is asked about a call that could not go anyway.
	if err := x.charge(ctx, call, v.limits, store.Look); err != nil {
		return err
	}
	if v.action == config.Confirm {
		err = confirm(ctx, call, v.by.Name, f, carriers)
	} else {
		decision.By, err = x.options.Approve(ctx, call, approval.Terms{Rule: v.by.Name, Groups: v.by.Approvers})
	}
	if call.Decisions = append(call.Decisions, decision); err == nil {
		call.Note(yesNote, agreed)
		call.Note(wire.ConsentNote, v.action)
	}
	return err
}

// digest binds a yes to its rule and to the call as it is sent, which a plugin might change between rounds.
func digest(v verdict, f condition.Facts) string {
	var approvers []string
	if v.by != nil {
		approvers = v.by.Approvers
	}
	h := sha256.New()
	fmt.Fprintf(h, "%q %q %s", []string{v.rule(), v.action, f.Method, f.Server, f.Name, f.URI}, approvers, f.Args.Object().Filled().Canonical())
	return hex.EncodeToString(h.Sum(nil))
}

// coded makes a denial the error that a name which is not listed gets.
func coded(denial *wire.Failure) *wire.Failure {
	denial.Code = wire.InvalidParams
	return denial
}

func factsFor(caller *wire.Caller, method, server, target string) condition.Facts {
	f := condition.Facts{User: caller.User, Groups: caller.Groups, Client: caller.Client, Method: method, Server: server, Name: target}
	if method == wire.ReadResource {
		f.Name, f.URI = "", target
	}
	return f
}

// factsOf gives a completion or a task the method of the call that it serves.
func factsOf(call *wire.Call) condition.Facts {
	method, ofTask := call.Method, wire.NameMember(call.Method) == "taskId"
	switch {
	case ofTask:
		method = wire.CallTool
	case method == wire.Complete && call.Params.Get("ref").Get("type").Text() == "ref/prompt":
		method = wire.GetPrompt
	case method == wire.Complete:
		method = wire.ReadResource
	}
	f := factsFor(call.Caller, method, call.Server, call.Name)
	if method != wire.ReadResource {
		f.Args = call.Params.Get("arguments")
	}
	if call.Tool != nil {
		f.Tool = call.Tool.Definition
	} else if ofTask {
		f.Unknown = condition.Annotations
	}
	return f
}

// Watchable refuses, on record, a subscription to a resource that the caller is denied. uri is the server's own.
func (x *Policy) Watchable(caller *wire.Caller, server, uri string) error {
	f := factsFor(caller, wire.ReadResource, server, uri)
	v := x.book.Load().judge(f, request)
	if v.action != config.Deny {
		return nil
	}
	err := coded(v.denial(f))
	x.options.Record(audit.Event{Method: wire.Subscribe, User: caller.User, Server: server, Name: uri, Decisions: []wire.Decision{v.decision()}, Err: err})
	return err
}
