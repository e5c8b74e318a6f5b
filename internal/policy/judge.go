package policy

import (
	"sync"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/policy/condition"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Plans are remembered for this many sets of facts, each of up to this many bytes.
const mostPlans, longestPlanKey = 1 << 15, 512

// rule is a rule in force.
type rule struct {
	config.Rule
	meter *meter // nil without a limit
}

// book is one config's rules.
type book struct {
	rules    []*rule
	fallback string
	reads    condition.Variables
	// waits is set if a rule may have a call wait for a person.
	waits bool

	mu    sync.RWMutex
	plans map[string]plan

	screened screenings
}

// newBook takes over the meters of former's rules that are unchanged. former may be nil.
func newBook(policy config.Policy, former *book) *book {
	b := &book{fallback: config.Allow, plans: map[string]plan{}}
	if policy.DefaultDeny {
		b.fallback = config.Deny
	}
	for _, given := range policy.Rules {
		r := &rule{Rule: given}
		if r.Limit.Count > 0 {
			r.meter = former.meterFor(given)
		}
		b.rules, b.reads = append(b.rules, r), b.reads|r.When.Reads
		b.waits = b.waits || r.Action == config.Confirm || r.Action == config.Approve
	}
	return b
}

func (b *book) meterFor(given config.Rule) *meter {
	if b != nil {
		for _, r := range b.rules {
			if r.Name == given.Name && r.Limit == given.Limit && r.When.Text == given.When.Text {
				return r.meter
			}
		}
	}
	return newMeter(given.Limit)
}

func (b *book) empty() bool { return len(b.rules) == 0 && b.fallback == config.Allow }

// occasion is the sort of thing that is judged.
type occasion byte

const (
	request  occasion = iota // from a host
	question                 // from a server, in a call that the rules let through
	aside                    // from a server, outside any call
)

// concerns keeps a rule that was written for calls from judging their questions a second time.
func (r *rule) concerns(o occasion) bool {
	const ofCalls = condition.Name | condition.URI | condition.Args | condition.Annotations
	if o == request || r.When.Reads&condition.Method != 0 {
		return true
	}
	// No call vouches for an aside, so what is said of its server or user holds for it.
	return o == aside && r.When.Reads&ofCalls == 0 && r.meter == nil && (r.Action == config.Allow || r.Action == config.Deny)
}

// plan is the rules that are left once all is known but the arguments. For most calls that is none.
type plan []prospect

type prospect struct {
	*rule
	truth condition.Truth
	err   error
}

func (b *book) plan(f *condition.Facts, o occasion) plan {
	key := f.AppendKey(append(make([]byte, 0, longestPlanKey), byte(o)), b.reads)
	b.mu.RLock()
	p, known := b.plans[string(key)]
	b.mu.RUnlock()
	if known {
		return p
	}
	blind := *f
	blind.Unknown |= condition.Args
	for _, r := range b.rules {
		if !r.concerns(o) {
			continue
		}
		if truth, err := r.When.Eval(&blind); truth != condition.False || err != nil {
			p = append(p, prospect{r, truth, err})
		}
	}
	if len(key) <= longestPlanKey {
		b.mu.Lock()
		defer b.mu.Unlock()
		if len(b.plans) >= mostPlans {
			clear(b.plans)
		}
		b.plans[string(key)] = p
	}
	return p
}

// verdict is what the rules make of something.
type verdict struct {
	action string
	// by is nil if the default decided.
	by *rule
	// fault is why by could not be evaluated, which denies.
	fault  error
	limits []*rule
	// open are the rules that might have decided otherwise, were all the facts known.
	open []*rule
}

func (b *book) judge(f condition.Facts, o occasion) verdict {
	v := verdict{action: b.fallback}
	if o == question {
		v.action = config.Allow
	}
	var known *condition.Facts // on the heap only if a rule needs the arguments
	for _, p := range b.plan(&f, o) {
		if v.by != nil && p.meter == nil {
			continue
		}
		if p.truth == condition.Open && f.Unknown&condition.Args == 0 {
			if known == nil {
				known = new(f)
			}
			p.truth, p.err = p.When.Eval(known)
		}
		switch {
		case p.err != nil:
			return verdict{action: config.Deny, by: p.rule, fault: p.err, open: v.open}
		case p.truth == condition.Open && v.by == nil && p.Action != "":
			v.open = append(v.open, p.rule)
		case p.truth == condition.True:
			if p.meter != nil {
				v.limits = append(v.limits, p.rule)
			}
			if v.by == nil && p.Action != "" {
				v.action, v.by = p.Action, p.rule
			}
		}
		if v.by != nil && v.action == config.Deny {
			break
		}
	}
	if v.action == config.Deny {
		v.limits = nil
	}
	// To allow a server's calls is not to lift the rules about its questions.
	if o == aside && v.action == config.Allow && v.by != nil && !v.by.concerns(question) {
		if asked := b.judge(f, question); asked.by != nil {
			return asked
		}
	}
	return v
}

// foregone returns the verdict while the arguments are unknown, and whether none could escape a denial.
func (b *book) foregone(f condition.Facts) (v verdict, denied bool) {
	f.Unknown |= condition.Args
	v = b.judge(f, request)
	for _, r := range v.open {
		if r.Action != config.Deny {
			return v, false
		}
	}
	return v, v.action == config.Deny
}

func (v verdict) rule() string {
	if v.by == nil {
		return config.DefaultRule
	}
	return v.by.Name
}

func (v verdict) decision() wire.Decision { return wire.Decision{Rule: v.rule(), Action: v.action} }

// denial is the refusal of a verdict that denies.
func (v verdict) denial(f condition.Facts) *wire.Failure {
	switch {
	case v.fault != nil:
		return wire.Denyf("policy rule %q could not be evaluated (%.300s), so it denies %s; correct the arguments, or tell the proxy's operator", v.by.Name, v.fault.Error(), describe(f))
	case v.by == nil:
		return wire.Denyf("policy.default denies %s, since no rule allows it; if it is needed, ask the proxy's operator", describe(f))
	}
	return wire.Denyf("policy rule %q denies %s; if it is needed, ask the proxy's operator", v.by.Name, describe(f))
}
