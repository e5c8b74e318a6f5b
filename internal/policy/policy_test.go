package policy

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/approval"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/policy/condition"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func ruleOf(t testing.TB, name, when, action string, limit config.Rate) config.Rule {
	t.Helper()
	compiled, err := condition.Compile(when)
	if err != nil {
		t.Fatal(err)
	}
	return config.Rule{Name: name, When: compiled, Action: action, Limit: limit}
}

func configOf(rules ...config.Rule) *config.Config {
	return &config.Config{Policy: config.Policy{Rules: rules}}
}

var (
	quiet = Options{Log: slog.New(slog.DiscardHandler), Record: func(audit.Event) {}}
	// served stands for a server that was reached.
	served = wire.HandlerFunc(func(_ context.Context, call *wire.Call) (wire.Object, error) {
		call.Link.Transport = "http"
		return nil, nil
	})
	free, hourly = config.Rate{}, config.Rate{Count: 1, Per: time.Hour}
)

func callOf(name string, arguments wire.JSON) *wire.Call {
	return &wire.Call{
		Method: wire.CallTool, Server: "crm", Name: name, Params: wire.Fields(wire.Field("arguments", arguments)),
		Caller: &wire.Caller{User: "ana", Groups: []string{"sales"}}, Tool: &wire.Item{Name: name, Definition: wire.Empty},
	}
}

// expect takes "" for a call that goes through.
func expect(t *testing.T, h wire.Handler, call *wire.Call, refusal string) {
	t.Helper()
	if _, err := h.Handle(t.Context(), call); (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
		t.Errorf("%s %s %s: got %v, want %q", call.Method, call.Name, call.Params.JSON(), err, refusal)
	}
}

func TestABucketAllowsABurstAndRefillsEvenly(t *testing.T) {
	var till till
	limits, start := newBook(configOf(ruleOf(t, "r", "true", "", config.Rate{Count: 3, Per: time.Minute})).Policy, nil).rules, time.Now()
	for i, step := range []struct{ at, wait int }{{0, 0}, {0, 0}, {0, 0}, {0, 20}, {15, 5}, {20, 0}, {20, 20}, {900, 0}, {900, 0}, {900, 0}, {900, 20}} {
		var wait time.Duration
		if short := till.charge(limits, "ana", start.Add(time.Duration(step.at)*time.Second)); short != nil {
			wait = short.wait
		}
		if wait != time.Duration(step.wait)*time.Second {
			t.Errorf("call %d: told to wait %s, want %ds", i, wait, step.wait)
		}
	}
}

func TestALimitCountsForABoundedNumberOfUsers(t *testing.T) {
	var till till
	limits, now := newBook(configOf(ruleOf(t, "r", "true", "", hourly)).Policy, nil).rules, time.Now()
	for i := range mostAccounts {
		till.charge(limits, strconv.Itoa(i), now)
	}
	if till.charge(limits, "late", now) == nil || till.charge(limits, "late", now.Add(time.Hour)) != nil || len(limits[0].meter.full) != 1 {
		t.Errorf("a full table must refuse, and empty as its buckets fill; it holds %d", len(limits[0].meter.full))
	}
}

func TestOnlyACallThatReachesItsServerIsCharged(t *testing.T) {
	c := configOf(
		ruleOf(t, "all", "true", "", config.Rate{Count: 2, Per: time.Hour}), ruleOf(t, "no", "has(args.no)", config.Deny, free),
		ruleOf(t, "sure", `name == "ask"`, config.Confirm, free), ruleOf(t, "yes", "true", config.Allow, free), ruleOf(t, "rare", `name == "rare"`, "", hourly),
	)
	x := New(c, quiet)
	h := x.Step(served)
	down := x.Step(wire.HandlerFunc(func(context.Context, *wire.Call) (wire.Object, error) { return nil, wire.Failf("down") }))
	expect(t, h, callOf("rare", `{"no":1}`), `"no"`)
	expect(t, h, callOf("ask", ""), "cannot ask")
	expect(t, down, callOf("rare", ""), "down")
	expect(t, h, callOf("rare", ""), "")
	expect(t, h, callOf("rare", ""), `"rare" limits each user to 1/hour`)
	expect(t, h, callOf("other", ""), "")
	expect(t, h, callOf("ask", ""), `"all" limits`)

	x.Update(configOf(c.Policy.Rules[0]))
	expect(t, h, callOf("other", ""), `"all" limits`)
	x.Update(configOf(ruleOf(t, "all", "true", "", hourly)))
	expect(t, h, callOf("other", ""), "")
}

func TestAYesHoldsForItsArgumentsAndYieldsToANewDenial(t *testing.T) {
	rule, options, asked, meanwhile := ruleOf(t, "two", "true", config.Approve, free), quiet, 0, func() {}
	rule.Approvers = []string{"ops"}
	options.Approve = func(_ context.Context, _ *wire.Call, terms approval.Terms) (string, error) {
		asked++
		meanwhile()
		return terms.Groups[0] + " for " + terms.Rule, nil
	}
	x := New(configOf(rule), options)
	h, first := x.Step(served), callOf("pay", `{"n":1}`)
	expect(t, h, first, "")
	if first.Decisions[0].By != "ops for two" || first.Notes[wire.ConsentNote] == "" {
		t.Errorf("decisions %v, notes %v", first.Decisions, first.Notes)
	}
	for want, arguments := range []wire.JSON{`{"n": 1}`, `{"n":2}`} {
		round := callOf("pay", arguments)
		round.Notes = first.Notes
		if expect(t, h, round, ""); asked != want+1 {
			t.Errorf("asked %d times by the round with %s", asked, arguments)
		}
	}
	meanwhile = func() { x.Update(configOf(ruleOf(t, "freeze", "true", config.Deny, free))) }
	expect(t, h, callOf("pay", ""), "freeze")
}

func TestAToolIsHiddenOnlyIfNoArgumentsWouldDo(t *testing.T) {
	c := configOf(
		ruleOf(t, "small", `name == "pay" && args.n < 10`, config.Allow, free), ruleOf(t, "big", `name != "pay" && args.n > 10`, config.Deny, free),
		ruleOf(t, "sales", `name == "find" && "sales" in user.groups`, config.Confirm, free), ruleOf(t, "safe", "annotations.readOnlyHint", config.Allow, free),
	)
	c.Policy.DefaultDeny = true
	x, sales := New(c, quiet), []string{"sales"}
	for _, c := range []struct {
		name       string
		definition wire.JSON
		groups     []string
		hidden     bool
	}{
		{"pay", "{}", nil, false}, {"find", "{}", sales, false}, {"find", "{}", nil, true}, {"find", "{}", []string{"sa", "les"}, true},
		{"drop", "{}", sales, true}, {"drop", `{"annotations":{"readOnlyHint":true}}`, sales, false},
	} {
		tools := &wire.Listing{Items: []wire.Item{{Name: c.name, Definition: c.definition}}}
		for range 2 { // the second answer is remembered
			if got := slices.Contains(x.Screen(&wire.Caller{Groups: c.groups}, "crm", tools), true); got != c.hidden {
				t.Errorf("%v: hidden is %t", c, got)
			}
		}
	}
	b := x.book.Load()
	for i := range mostPlans {
		b.plans[strconv.Itoa(i)] = nil
	}
	b.screened.size = mostScreened
	if x.Screen(&wire.Caller{}, "crm", &wire.Listing{Items: []wire.Item{{Name: "new"}}}); len(b.plans) > mostPlans || len(b.screened.hidden) > 1 {
		t.Errorf("%d plans and %d screened lists are kept", len(b.plans), len(b.screened.hidden))
	}
}

func TestAPollFallsWithItsToolAndItsQuestionIsCountedOnce(t *testing.T) {
	c := configOf(ruleOf(t, "rare", `method == "roots/list"`, "", hourly), ruleOf(t, "some", `name == "job" && args.n == 1 && annotations.readOnlyHint`, config.Allow, free))
	c.Policy.DefaultDeny = true
	key := wire.JSON(`"a"`)
	h := New(c, quiet).Step(wire.HandlerFunc(func(context.Context, *wire.Call) (wire.Object, error) {
		return (`{"inputRequests":{` + key + `:{"method":"roots/list"}}}`).Object(), nil
	}))
	poll := func(method, tool string) *wire.Call {
		return &wire.Call{ID: wire.NewID(), Method: method, Server: "crm", Name: tool, Parent: "made", Caller: &wire.Caller{}}
	}
	expect(t, h, poll(wire.GetTask, "job"), "")
	expect(t, h, poll(wire.GetTask, "job"), "")
	key = `"b"`
	expect(t, h, poll(wire.GetTask, "job"), `"rare" limits`)
	expect(t, h, poll(wire.GetTask, "other"), "policy.default")
	expect(t, h, poll(wire.CancelTask, "other"), "")
}

func TestAllowingAServerDoesNotLiftTheRulesAboutItsQuestions(t *testing.T) {
	c := configOf(ruleOf(t, "crm", `server == "crm"`, config.Allow, config.Rate{}), ruleOf(t, "no-sampling", `method == "sampling/createMessage"`, config.Deny, config.Rate{}))
	c.Policy.DefaultDeny = true
	for method, want := range map[string]string{wire.Sample: "no-sampling", wire.ListRoots: "crm"} {
		if got := NewTrial(c).Decide(Case{Method: method, Server: "crm"}); got.Rule != want {
			t.Errorf("%s outside any call: got %+v, want the rule %s", method, got, want)
		}
	}
}

func TestAConfirmationCannotMislead(t *testing.T) {
	text := confirmation("r", condition.Facts{Method: wire.CallTool, Server: "crm", Name: "pay\u202e", Args: wire.JSON(
		`{"pad":"` + strings.Repeat("x", 3000) + `","to":"a\nn: 1\u200b\u2028\ufe0f\u3164` + "\U000e0041" + `é\u0041","a\nb":1,"n":9007199254740993}`)})
	for _, part := range []string{
		`tool "pay\u202e" of server "crm"`, "too long to show in full", "[1002 more characters are not shown]\n",
		`to: "a\nn: 1\u200b\u2028\ufe0f\u3164\udb40\udc41éA"` + "\n" + `"a\nb": 1` + "\nn: 9007199254740993",
	} {
		if !strings.Contains(text, part) {
			t.Errorf("the question lacks %s:\n%s", part, text)
		}
	}
	var many wire.Object
	for i := range mostShown + 2 {
		many = append(many, wire.Field(strconv.Itoa(i), "0"))
	}
	if text := confirmation("r", condition.Facts{Args: many.JSON()}); !strings.HasSuffix(text, "[2 more arguments are not shown]") {
		t.Error(text)
	}
}

func BenchmarkStep(b *testing.B) {
	for _, c := range []struct {
		name          string
		rules, ofArgs int
	}{{"no rules", 0, 0}, {"20 rules", 20, 0}, {"20 rules, 1 open", 20, 1}, {"20 rules, all open", 20, 20}} {
		b.Run(c.name, func(b *testing.B) {
			var rules []config.Rule
			for i := range c.rules {
				when := fmt.Sprintf(`name == "tool%d" && !("ops" in user.groups) && args.env == "prod"`, i)
				if i < c.ofArgs {
					when = fmt.Sprintf(`has(args.env) && args.env == "prod%d"`, i)
				}
				rules = append(rules, ruleOf(b, strconv.Itoa(i), when, config.Deny, free))
			}
			h, call := New(configOf(rules...), quiet).Step(served), callOf("find", `{"env":"dev","query":"some text","limit":10}`)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := h.Handle(b.Context(), call); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
