package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/policy"
)

// replayed is a call that the config would treat otherwise, or might.
type replayed struct {
	ID     string        `json:"id"`
	Time   time.Time     `json:"time"`
	User   string        `json:"user"`
	Method string        `json:"method"`
	Server string        `json:"server"`
	Name   string        `json:"name"`
	Was    policy.Ruling `json:"was"`
	Now    policy.Ruling `json:"now"`
}

func (p *policyTest) replayTrail(t *trailReading, query audit.Query, c *config.Config) error {
	trial := policy.NewTrial(c)
	var calls, changed, undecided int
	err := t.Each(t.cmd.Context(), query, func(e audit.Entry, _ int) error {
		groups := p.groupsOf(e.User)
		if e.Subject != "" {
			groups = p.groups // a key's user of the same name is someone else
		}
		was, now, ok := trial.Replay(e, groups, p.pinned[[2]string{e.Server, e.Name}])
		if !ok {
			return nil
		}
		switch calls++; now.Action {
		case was.Action:
			return nil
		case policy.Undecided:
			undecided++
		default:
			changed++
		}
		if p.asJSON {
			return printPolicyJSON(t.out, replayed{e.ID, e.Time, e.User, e.Method, e.Server, e.Name, was, now})
		}
		line := fmt.Sprintf("%s  %s  %s  %s %s: %s -> %s", e.Time.Local().Format(time.DateTime), e.ID, e.User, e.Server, e.Name, rulingText(was), rulingText(now))
		_, err := fmt.Fprintln(t.out, printable(line))
		return err
	})
	if err = errors.Join(err, t.out.Flush()); err != nil {
		return err
	}
	t.progress.clear()
	if calls == 0 {
		t.sayNone()
		return nil
	}
	fmt.Fprintf(t.cmd.ErrOrStderr(), "Calls replayed: %d. Would change: %d. Cannot be told: %d.\n"+
		"Groups and annotations are today's, from keys and pins, since the trail has none. Arguments that it masked or cut are unknown.\n",
		calls, changed, undecided)
	if changed > 0 {
		return errReported
	}
	return nil
}
