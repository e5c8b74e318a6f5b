package policy

import (
	"strings"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/policy/condition"
	"github.com/patchbay-mcp/patchbay/internal/redact"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Trial tries a config's rules, with no server and nobody asked.
type Trial struct {
	config *config.Config
	book   *book
	till   till
}

// NewTrial starts with every limit unused.
func NewTrial(c *config.Config) *Trial { return &Trial{config: c, book: newBook(c.Policy, nil)} }

// Case is something to decide on.
type Case struct {
	Caller wire.Caller
	// Target is the name or URI as the server knows it. For a question, it is the tool that asks.
	Method, Server, Target string
	Args, Annotations      wire.JSON
}

// Ruling is what the rules decide.
type Ruling struct {
	Action string `json:"action"`
	Rule   string `json:"rule,omitempty"`
	// Error is why the rule could not be evaluated.
	Error     string   `json:"error,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
	Limits    []string `json:"limits,omitempty"`
	// Hidden marks a tool that is not listed to the user.
	Hidden bool `json:"hidden,omitzero"`
	// Needs names what the trail lacks, where the action is Undecided.
	Needs []string `json:"needs,omitempty"`
}

// Undecided is the action for a call whose record does not hold what a rule reads.
const Undecided = "unknown"

func (v verdict) ruling() Ruling {
	r := Ruling{Action: v.action, Rule: v.rule()}
	if v.fault != nil {
		r.Error = v.fault.Error()
	} else if v.by != nil {
		r.Approvers = v.by.Approvers
	}
	for _, limit := range v.limits {
		r.Limits = append(r.Limits, limit.Name+" ("+limit.Limit.String()+")")
	}
	return r
}

// Decide rules on one case.
func (t *Trial) Decide(c Case) Ruling {
	f, o := factsFor(&c.Caller, c.Method, c.Server, c.Target), request
	if f.Args = c.Args; c.Method == wire.CallTool {
		f.Tool = toolWith(c.Annotations)
	}
	if !wire.HasRounds(c.Method) {
		if o = question; c.Target == "" {
			o = aside
		}
	}
	v := t.book.judge(f, o)
	r := v.ruling()
	if o == question && v.by == nil {
		r.Rule = ""
	}
	if c.Method == wire.CallTool {
		_, r.Hidden = t.book.foregone(f)
	}
	return r
}

func toolWith(annotations wire.JSON) wire.JSON {
	return wire.Fields(wire.Field("annotations", annotations)).JSON()
}

// ReadsAnnotations reports whether any rule does.
func (t *Trial) ReadsAnnotations() bool { return t.book.reads&condition.Annotations != 0 }

// Replay returns what was decided about an entry of the trail, and what would be now. Entries
// must come oldest first, for the limits. groups and annotations are absent if unknown.
// ok is false for what is no call, or was refused before it came to the rules.
func (t *Trial) Replay(e audit.Entry, groups []string, annotations wire.JSON) (was, now Ruling, ok bool) {
	if !wire.HasRounds(e.Method) || e.Server == "" || e.Outcome == "denied" && e.Rules == nil {
		return was, now, false
	}
	was.Action = config.Allow
	for _, r := range e.Rules {
		switch r.Action {
		case config.Deny:
			if !strings.HasPrefix(e.Error, "policy") {
				return was, now, false
			}
			was = Ruling{Action: r.Action, Rule: r.Name}
		case config.Confirm, config.Approve, limited:
			was = Ruling{Action: r.Action, Rule: r.Name}
		}
	}

	caller := &wire.Caller{User: e.User, Subject: e.Subject, Groups: groups, Client: e.Client}
	f := factsFor(caller, e.Method, e.Server, e.Name)
	f.Args, f.Mask = wire.JSON(e.Arguments), redact.Mask
	if e.Method == wire.CallTool {
		f.Tool = toolWith(annotations)
	}
	unknown := func(v condition.Variables, is bool) {
		if is {
			f.Unknown |= v
		}
	}
	unknown(condition.Groups, groups == nil)
	unknown(condition.Annotations, e.Method == wire.CallTool && annotations == "")
	unknown(condition.URI|condition.Name, strings.Contains(e.Name, redact.Mask))
	unknown(condition.Args, e.ArgumentsCut || e.ArgumentsDigest != "" || !f.Args.Given() && t.config.Audit.Arguments == "none")

	v := t.book.judge(f, request)
	for _, r := range v.open {
		if r.Action != v.action {
			return was, undecided(r, f), true
		}
	}
	now = v.ruling()
	now.Limits = nil
	if short := t.till.charge(v.limits, caller.Account(), e.Time); short != nil {
		now = Ruling{Action: limited, Rule: short.rule.Name}
	}
	return was, now, true
}

func undecided(r *rule, f condition.Facts) Ruling {
	ruling := Ruling{Action: Undecided, Rule: r.Name}
	if strings.Contains(string(f.Args), redact.Mask) {
		f.Unknown |= condition.Args
	}
	for _, lack := range []struct {
		variable condition.Variables
		name     string
	}{{condition.Groups, "groups"}, {condition.Args, "arguments"}, {condition.Annotations, "annotations"}, {condition.URI | condition.Name, "name"}} {
		if r.When.Reads&f.Unknown&lack.variable != 0 {
			ruling.Needs = append(ruling.Needs, lack.name)
		}
	}
	return ruling
}
