package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/patchbay-mcp/patchbay/internal/policy/condition"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// What a rule can do.
const (
	Allow   = "allow"
	Deny    = "deny"
	Confirm = "confirm"
	Approve = "approve"
)

// DefaultRule is the name under which policy.default decides.
const DefaultRule = "default"

// RuleMethods are the values that method has in a rule.
var RuleMethods = []string{wire.CallTool, wire.GetPrompt, wire.ReadResource, wire.Sample, wire.Elicit, wire.ListRoots}

// Policy is the rules that every call passes.
type Policy struct {
	// DefaultDeny refuses what no rule with an action matches.
	DefaultDeny bool
	Rules       []Rule
}

// Rule has an Action, a Limit or both.
type Rule struct {
	Name   string
	When   *condition.Condition
	Action string
	// Approvers are the groups whose members decide, for the action Approve.
	Approvers []string
	Limit     Rate
}

// Rate is Count calls in each Per. The zero value is no limit.
type Rate struct {
	Count int
	Per   time.Duration
}

var (
	// With its length in it, the pattern would take megabytes.
	ruleName  = regexp.MustCompile(`^[\pL\pN][\pL\pN ._-]*$`)
	rateForm  = regexp.MustCompile(`^(\d{1,7}) */ *([a-z]+)$`)
	rateUnits = []struct {
		names []string
		per   time.Duration
	}{
		{[]string{"s", "sec", "second"}, time.Second},
		{[]string{"min", "m", "minute"}, time.Minute},
		{[]string{"hour", "h"}, time.Hour},
		{[]string{"day", "d"}, 24 * time.Hour},
	}
)

func (r Rate) String() string {
	for _, unit := range rateUnits {
		if unit.per == r.Per {
			return strconv.Itoa(r.Count) + "/" + unit.names[0]
		}
	}
	return ""
}

func (r *reader) readPolicy(n *node) {
	r.readFields(n, []field{
		{"default", func(n *node) {
			action := Allow
			r.choice(n, &action, Allow, Deny)
			r.config.Policy.DefaultDeny = action == Deny
		}},
		{"rules", func(n *node) {
			for _, item := range r.items(n) {
				r.readRule(item)
			}
		}},
	}, r.unknown)
}

func (r *reader) readRule(n *node) {
	if n.kind != mapping {
		r.fail(n, `expected a rule; write it as in {name: no-crm, when: 'server == "crm"', action: deny}`)
		return
	}
	var rule Rule
	policy, before := &r.config.Policy, len(r.mistakes)
	r.readFields(n, []field{
		{"name", func(n *node) {
			var ok bool
			switch rule.Name, ok = r.word(n); {
			case ok && (!ruleName.MatchString(rule.Name) || utf8.RuneCountInString(rule.Name) > 64):
				r.fail(n, "not valid; use up to 64 letters, digits, spaces, dots, - and _")
			case rule.Name == DefaultRule || slices.ContainsFunc(policy.Rules, func(other Rule) bool { return other.Name == rule.Name }):
				r.fail(n, "an earlier rule or policy.default has this name; choose another, so that the trail tells them apart")
			}
		}},
		{"when", func(n *node) { rule.When = r.condition(n) }},
		{"action", func(n *node) { r.choice(n, &rule.Action, Allow, Deny, Confirm, Approve) }},
		{"approvers", func(n *node) { rule.Approvers = r.words(n) }},
		{"limit", func(n *node) { r.rate(n, &rule.Limit) }},
	}, r.unknown)
	switch {
	case len(r.mistakes) > before:
	case rule.Name == "":
		r.fail(n, "the rule has no name; add one, for refusals and the trail to show")
	case rule.When == nil:
		r.fail(n, "the rule has no when; add a condition, or when: 'true' for every call")
	case rule.Action == "" && rule.Limit.Count == 0:
		r.fail(n, "the rule does nothing; add an action (allow, deny, confirm or approve) or a limit")
	case rule.Action == Deny && rule.Limit.Count > 0:
		r.fail(n.get("limit"), "a call that is denied is never counted; remove action, since a limit refuses by itself")
	case rule.Action == Approve && len(rule.Approvers) == 0:
		r.fail(n, "nobody could approve; name their groups, as in approvers: [ops]")
	case rule.Action != Approve && rule.Approvers != nil:
		r.fail(n.get("approvers"), "is only for action: approve; change the action or remove this")
	default:
		r.doubtRule(n.get("when"), rule)
		policy.Rules = append(policy.Rules, rule)
	}
}

func (r *reader) condition(n *node) *condition.Condition {
	text, ok := r.word(n)
	if !ok {
		return nil
	}
	compiled, err := condition.Compile(text)
	if err != nil && text != strings.TrimSpace(n.text) {
		// CEL's message may quote what a variable held.
		r.fail(n, "not a valid condition once its variables are filled in; put ${…} in quotes, and try it with a plain value to see more")
	} else if err != nil {
		r.fail(n, "%v", err)
	}
	return compiled
}

// doubtRule warns of a rule that is valid but may not do what it seems to.
func (r *reader) doubtRule(when *node, rule Rule) {
	if rule.Action == Allow && rule.When.Reads&condition.Client != 0 {
		r.warn(when, "rule %q allows by client, which a host reports about itself; rest it on user, server or name", rule.Name)
	}
	if rule.Action == Allow && rule.When.Reads&condition.Annotations != 0 {
		r.warn(when, "rule %q allows by annotations, which a server reports about itself; name the tools, or hold their definitions with pinning: enforce", rule.Name)
	}
	if slices.ContainsFunc(rule.When.Compared("method"), func(method string) bool { return !slices.Contains(RuleMethods, method) }) {
		r.warn(when, "rule %q names a method that rules never see; use one of %s", rule.Name, strings.Join(RuleMethods, ", "))
	}
	var servers []string
	for _, list := range r.serverMaps {
		for _, n := range list.children {
			servers = append(servers, n.key)
		}
	}
	if servers != nil && slices.ContainsFunc(rule.When.Compared("server"), func(server string) bool { return !slices.Contains(servers, server) }) {
		r.warn(when, "rule %q names a server that is not in the config; use the names under servers", rule.Name)
	}
	if slices.ContainsFunc(rule.When.Compared("name"), func(name string) bool {
		prefix, _, found := strings.Cut(name, "__")
		return found && slices.Contains(servers, prefix)
	}) {
		r.warn(when, `rule %q holds name against a public name, but name is the server's own; write it as in server == "crm" && name == "find"`, rule.Name)
	}
}

func (r *reader) rate(n *node, target *Rate) {
	word, ok := r.word(n)
	if !ok {
		return
	}
	if parts := rateForm.FindStringSubmatch(strings.ToLower(word)); parts != nil {
		count, _ := strconv.Atoi(parts[1]) // the pattern has seen to it
		for _, unit := range rateUnits {
			if count > 0 && slices.Contains(unit.names, parts[2]) {
				*target = Rate{count, unit.per}
				return
			}
		}
	}
	r.fail(n, "not valid; write from 1 to 9999999 calls per s, min, hour or day, such as 60/min")
}
