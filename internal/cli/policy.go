package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/auth"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/policy"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// policyTest is the flags of that command.
type policyTest struct {
	user, method, client, annotations string
	groups                            []string
	replay, asJSON                    bool
	period                            trailFilters

	// keyed holds users' groups, and pinned the annotations of each server and tool. Either is absent where accounts differ.
	keyed  map[string][]string
	pinned map[[2]string]wire.JSON
}

func policyCommand() *cobra.Command {
	var p policyTest
	test := &cobra.Command{
		Use:   "test SERVER [NAME [JSON]]",
		Short: "Show what the rules decide about a call, or about the calls on the trail",
		Long: "Show what the rules decide about a call, without starting a server. NAME is the tool, prompt or URI as SERVER\n" +
			"knows it, and JSON its arguments. With --replay, show which calls on the trail this config would treat otherwise.\n" +
			"The exit code is 1 if the call is denied, or if the replay finds a change.",
		Example: "  patchbay policy test --user ana --groups sales crm delete_customer '{\"id\": 7}'\n" +
			"  patchbay policy test --method sampling/createMessage crm summarize\n" +
			"  patchbay policy test -c new.yaml --replay --since 7d",
		Args: cobra.MaximumNArgs(3),
		RunE: p.run,
	}
	flags := test.Flags()
	flags.StringVar(&p.user, "user", "", "the `USER` who calls (default local); with --replay, only their calls")
	flags.StringSliceVar(&p.groups, "groups", nil, "the user's `GROUPS` (default those of their keys)")
	flags.StringVar(&p.method, "method", wire.CallTool, "the `METHOD`: "+strings.Join(config.RuleMethods, ", "))
	flags.StringVar(&p.client, "client", "", "the `NAME` that the host gives itself")
	flags.StringVar(&p.annotations, "annotations", "", "the tool's annotations, as `JSON` (default those of its pinned definition)")
	flags.BoolVar(&p.replay, "replay", false, "try the calls on the trail")
	flags.StringVar(&p.period.From, "since", "", "with --replay, only calls from `TIME` on: an age such as 7d, or a date")
	flags.StringVar(&p.period.To, "until", "", "with --replay, only calls before `TIME`")
	flags.BoolVar(&p.asJSON, "json", false, "print one JSON object a line")
	addReindex(test)
	cmd := &cobra.Command{Use: "policy", Short: "Try the config's rules"}
	cmd.AddCommand(test)
	return cmd
}

func (p *policyTest) run(cmd *cobra.Command, args []string) error {
	given := func(names ...string) bool { return slices.ContainsFunc(names, cmd.Flags().Changed) }
	switch {
	case p.replay && (len(args) > 0 || given("method", "client", "annotations")):
		return usageError{errors.New("--replay takes its calls from the trail; choose them with --since, --until and --user")}
	case p.replay && given("groups") && p.user == "":
		return usageError{errors.New("--groups are one user's; add --user")}
	case !p.replay && given("since", "until", "reindex", "local"):
		return usageError{errors.New("--since, --until, --reindex and --local are for the trail; add --replay")}
	case !slices.Contains(config.RuleMethods, p.method):
		return usageError{fmt.Errorf("--method must be one of %s", strings.Join(config.RuleMethods, ", "))}
	case !p.replay && (len(args) == 0 || len(args) == 1 && wire.HasRounds(p.method)):
		return usageError{errors.New("give a server and its own name for the tool, as in: policy test crm find; or give --replay")}
	}
	c, err := config.Load(options(cmd))
	if err != nil {
		return err
	}
	for _, warning := range c.Warnings {
		fmt.Fprintf(cmd.ErrOrStderr(), "Warning: %s\n", printable(warning))
	}
	if err := p.learn(cmd, c); err != nil {
		return err
	}
	if !p.replay {
		return p.decide(cmd, c, args)
	}
	if p.user != "" {
		p.period.Users = []string{p.user}
	}
	p.period.Methods = []string{wire.CallTool, wire.GetPrompt, wire.ReadResource}
	return p.period.run(func(t *trailReading, query audit.Query) error { return p.replayTrail(t, query, c) })(cmd, nil)
}

// learn takes what a call's record lacks from the config's keys, and from the store's keys and pins.
func (p *policyTest) learn(cmd *cobra.Command, c *config.Config) error {
	p.keyed, p.pinned = map[string][]string{}, map[[2]string]wire.JSON{}
	member := func(user string, groups []string) {
		groups = append([]string{}, slices.Sorted(slices.Values(groups))...)
		if former, known := p.keyed[user]; known && (former == nil || !slices.Equal(former, groups)) {
			groups = nil
		}
		p.keyed[user] = groups
	}
	member(auth.Operator.User, nil)
	for _, key := range c.Auth.Keys {
		member(key.User, key.Groups)
	}
	if _, err := os.Stat(c.DataDir); c.StoreURL == "" && errors.Is(err, fs.ErrNotExist) {
		return nil // trying a rule is no reason to make one
	}
	return withStore(cmd, func(db openStore) error {
		keys, keysErr := db.Keys(cmd.Context())
		for _, key := range keys {
			if key.Revoked.IsZero() {
				member(key.User, key.Groups)
			}
		}
		definitions, err := db.Definitions(cmd.Context(), "")
		for _, d := range definitions {
			tool, annotations := [2]string{d.Server, d.Tool}, cmp.Or(wire.JSON(d.Content).Get("annotations"), wire.Empty).Canonical()
			if former, known := p.pinned[tool]; known && former != annotations {
				annotations = ""
			}
			p.pinned[tool] = annotations
		}
		return errors.Join(keysErr, err)
	})
}

func (p *policyTest) groupsOf(user string) []string {
	if p.groups != nil {
		return p.groups
	}
	return p.keyed[user]
}

func (p *policyTest) decide(cmd *cobra.Command, c *config.Config, args []string) error {
	if !slices.ContainsFunc(c.Servers, func(s config.Server) bool { return s.Name == args[0] }) {
		return usageError{fmt.Errorf("there is no server %q; give a name under servers, and then that server's own name for the tool%s", args[0], didYouMean(args[0], serverNames(c)))}
	}
	args = append(args, []string{"", "", "{}"}[len(args):]...)
	arguments, err := wire.Check(args[2], c.Limits.Depth)
	given := cmp.Or(p.annotations, string(p.pinned[[2]string{args[0], args[1]}]))
	annotations, annotationsErr := wire.Check(cmp.Or(given, "{}"), c.Limits.Depth)
	if err != nil || annotationsErr != nil || !arguments.IsObject() || !annotations.IsObject() {
		return usageError{errors.New(`the arguments and --annotations must each be one JSON object, such as '{"env": "prod"}'; mind the shell's quoting`)}
	}
	if p.user == "" {
		p.user = auth.Operator.User
	}
	trial, caller := policy.NewTrial(c), wire.Caller{User: p.user, Groups: p.groupsOf(p.user), Client: p.client}
	if caller.Groups == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "No key settles the groups of %s, so none are assumed; give them with --groups.\n", printable(p.user))
	}
	if p.method == wire.CallTool && trial.ReadsAnnotations() && given == "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "No pin settles the tool's annotations, so none are assumed; give them with --annotations (patchbay tools --json shows them).")
	}
	ruling := trial.Decide(policy.Case{Caller: caller, Method: p.method, Server: args[0], Target: args[1], Args: arguments, Annotations: annotations})
	if p.asJSON {
		err = printPolicyJSON(cmd.OutOrStdout(), ruling)
	} else {
		err = printRuling(cmd.OutOrStdout(), ruling)
	}
	if err == nil && ruling.Action == config.Deny {
		return errReported
	}
	return err
}

func printPolicyJSON[T policy.Ruling | replayed](w io.Writer, value T) error {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = fmt.Fprintf(w, "%s\n", line)
	}
	return err
}

func rulingText(r policy.Ruling) string {
	switch {
	case r.Action == policy.Undecided:
		return fmt.Sprintf("%s (rule %q needs the %s)", r.Action, r.Rule, strings.Join(r.Needs, " and "))
	case r.Error != "":
		return fmt.Sprintf("%s (rule %q could not be evaluated: %s)", r.Action, r.Rule, r.Error)
	case r.Rule == config.DefaultRule:
		return r.Action + " (policy.default)"
	case r.Rule == "":
		return r.Action
	}
	return fmt.Sprintf("%s (rule %q)", r.Action, r.Rule)
}

func printRuling(w io.Writer, r policy.Ruling) error {
	text := printable(rulingText(r)) + "\n"
	if r.Approvers != nil {
		text += "Approvers: " + printable(strings.Join(r.Approvers, ", ")) + "\n"
	}
	if r.Limits != nil {
		text += "Limits: " + strings.Join(r.Limits, ", ") + "\n"
	}
	if r.Hidden {
		text += "The tool is not listed to this user, since no arguments would get through.\n"
	}
	_, err := io.WriteString(w, text)
	return err
}
