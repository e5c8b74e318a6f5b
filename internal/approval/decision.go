package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// LongestReason is in bytes.
const LongestReason = 500

// Decision is a person's answer to a request.
type Decision struct {
	// By is who the person's credentials say that they are.
	By      wire.Identity
	Approve bool
	// Reason goes to the trail, and with a no to the caller.
	Reason string
}

// Decide settles a request. record comes first, so that no decision counts that is not on the trail.
func Decide(ctx context.Context, state *store.Store, id string, d Decision, record func(audit.Event) error) (store.Approval, error) {
	return state.DecideApproval(ctx, id, func(a *store.Approval) error {
		if err := MayDecide(d.By, a); err != nil {
			return err
		}
		action := "deny"
		if a.State = store.Denied; d.Approve {
			a.State, action = store.Approved, "approve"
		}
		// A host that has given up needs time to come back for the answer.
		a.By, a.Reason, a.Expires = d.By.User, d.Reason, time.Now().Add(a.Expires.Sub(a.Created))
		return record(audit.Event{
			Method: "approval/" + action, User: a.By, Server: a.Server, Name: a.Name,
			Decisions: []wire.Decision{{Rule: a.Rule, Action: action, By: a.By}},
			Details: wire.Fields(
				wire.Field("request", wire.Quote(a.ID)), wire.Field("caller", wire.Quote(a.User)), wire.Field("reason", wire.Quote(a.Reason)),
			).JSON(),
		})
	})
}

// Refusal is why someone cannot decide a request.
type Refusal struct {
	// Late is set if they could have, had nobody come before them.
	Late    bool
	message string
}

func (r *Refusal) Error() string { return r.message }

// MayDecide returns nil or a *Refusal.
func MayDecide(who wire.Identity, a *store.Approval) error {
	switch {
	// The name counts too, since one person may have both a key and a sign-in.
	case who.Owner() == a.Account || strings.EqualFold(who.User, a.User):
		return &Refusal{message: "this is your own request; someone else must decide it"}
	case !slices.ContainsFunc(who.Groups, func(group string) bool { return slices.Contains(a.Groups, group) }):
		return &Refusal{message: fmt.Sprintf("%s is in none of the groups that rule %q lets decide (%s)", who.User, a.Rule, strings.Join(a.Groups, ", "))}
	case who.Profile != "":
		return &Refusal{message: fmt.Sprintf("the key is confined to the profile %q; decide with one that is not", who.Profile)}
	case a.State != store.Pending:
		return &Refusal{Late: true, message: fmt.Sprintf("request %s was already %s by %s", a.ID, a.State, a.By)}
	}
	return nil
}
