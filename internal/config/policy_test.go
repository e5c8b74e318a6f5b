package config

import (
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

const ruleOnLine4 = "servers: {crm: {command: x}}\npolicy:\n  rules:\n    - "

func TestRulesAreRead(t *testing.T) {
	isolate(t)
	text := ruleOnLine4 + "{name: two, when: 'server == \"crm\"', action: approve, approvers: [ops], limit: 5 / hour}\n  default: deny\n"
	c := loadText(t, "a.yaml", text)
	rule := c.Policy.Rules[0]
	expect.Alike(t, "default", c.Policy.DefaultDeny, true)
	expect.Alike(t, "rule", rule, Rule{Name: "two", When: rule.When, Action: Approve, Approvers: []string{"ops"}, Limit: Rate{5, time.Hour}})
	expect.Alike(t, "warnings", c.Warnings, nil)
	expect.Alike(t, "a second load", loadText(t, "a.yaml", text).Policy, c.Policy)
}

func TestAMistakenRuleGetsItsLineAndARemedy(t *testing.T) {
	isolate(t)
	t.Setenv("WORD", "hunter2")
	for rule, want := range map[string]string{
		`{name: a, when: 'servre == "crm"', action: deny}`:                     "; put text in quotes, or use one of user.name",
		`{name: a, when: '"x" in user.group', action: deny}`:                   "user.groups",
		`{name: a, when: 'name == 5', action: deny}`:                           "at 1:6 of the expression: found no matching overload",
		`{name: a, when: 'name = "x"', action: deny}`:                          "Syntax error",
		`{name: a, when: name, action: deny}`:                                  "gives a string, not true or false",
		`{name: a, when: 'name.matches("(")', action: deny}`:                   "invalid matches argument",
		`{name: a, when: 'name == ${WORD}', action: deny}`:                     "once its variables are filled in",
		`{name: a, when: '` + strings.Repeat("true&&", 2000) + `'}`:            "exceeds limit",
		`{name: a, when: ~, action: allow}`:                                    "has no when",
		`{when: 'true', action: deny}`:                                         "has no name",
		`{name: default, when: 'true', action: deny}`:                          "has this name",
		`{name: a, when: 'true'}`:                                              "does nothing",
		`{name: a, when: 'true', action: denny}`:                               `did you mean "deny"?`,
		`{name: a, when: 'true', action: approve}`:                             "approvers: [ops]",
		`{name: a, when: 'true', action: confirm, approvers: [ops]}`:           "only for action: approve",
		`{name: a, when: 'true', action: deny, limit: 1/s}`:                    "never counted",
		`{name: a, when: 'true', limit: 0/min}`:                                "such as 60/min",
		`{name: a, when: 'true', limit: 60}`:                                   "such as 60/min",
		`deny`:                                                                 "expected a rule",
		"{name: a, when: 'true', limit: 1/s}\n    - {name: a, when: 'true'}\n": "a.yaml:5: policy.rules[1].name: an earlier rule",
	} {
		got := refusal(t, "a.yaml", ruleOnLine4+rule)
		if expect.Says(t, got, want); !strings.Contains(want, "a.yaml") {
			expect.Says(t, got, "a.yaml:4: policy.rules[0]")
		}
		if strings.Contains(got, "hunter2") {
			t.Errorf("a variable's value is shown: %s", got)
		}
	}
}

func TestADoubtfulRuleGetsAWarning(t *testing.T) {
	isolate(t)
	for when, want := range map[string]string{
		`client == "cursor"`:       "allows by client",
		`annotations.readOnlyHint`: "allows by annotations",
		`method == "tool/call"`:    "never see",
		`server in ["crm", "cmr"]`: "not in the config",
		`name == "crm__find"`:      "public name",
	} {
		c := loadText(t, "a.yaml", ruleOnLine4+"{name: a, when: '"+when+"', action: allow}")
		expect.Says(t, strings.Join(c.Warnings, "\n"), "a.yaml:4", want)
	}
	c := loadText(t, "a.yaml", ruleOnLine4+`{name: a, when: 'client == "x" || annotations.destructiveHint', action: deny}`)
	expect.Alike(t, "warnings of a deny", c.Warnings, nil)
}
