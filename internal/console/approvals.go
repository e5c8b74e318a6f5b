package console

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/approval"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
)

// approvalsPage is the requests that wait, oldest first.
type approvalsPage struct {
	Requests []approvalRequest `json:"requests"`
	// Done is the state that the visitor has just given one.
	Done string `json:"-"`
}

// approvalRequest has the members that approvals list --json prints, and Barred.
type approvalRequest struct {
	ID        string         `json:"id"`
	User      string         `json:"user"`
	Method    string         `json:"method"`
	Server    string         `json:"server"`
	Name      string         `json:"name"`
	Rule      string         `json:"rule"`
	Approvers []string       `json:"approvers"`
	Created   time.Time      `json:"created"`
	Expires   time.Time      `json:"expires"`
	State     string         `json:"state"`
	By        string         `json:"by,omitempty"`
	Reason    string         `json:"reason,omitempty"`
	Arguments jsontext.Value `json:"arguments"`
	// Barred says why the visitor cannot decide it.
	Barred string `json:"barred,omitempty"`
}

func newApprovalRequest(a store.Approval) approvalRequest {
	return approvalRequest{
		ID: a.ID, User: a.User, Method: a.Method, Server: a.Server, Name: a.Name, Rule: a.Rule, Approvers: a.Groups,
		Created: a.Created.UTC(), Expires: a.Expires.UTC(), State: a.State, By: a.By, Reason: a.Reason, Arguments: jsontext.Value(a.Arguments),
	}
}

// tokenDecidesNothing holds since every caller is then local too, and a rule names groups.
const tokenDecidesNothing = "without auth the console's token is nobody's own, so it cannot stand for a second person; " +
	"set auth and sign in, or run patchbay approvals approve or deny with an approver's key"

func loadApprovals(r *request) (approvalsPage, error) {
	p := approvalsPage{Done: r.URL.Query().Get("done")}
	all, err := r.console.Records.Store.Approvals(r.Context(), store.Pending)
	for _, a := range all {
		shown := newApprovalRequest(a)
		if !r.console.Config().Auth.On() {
			shown.Barred = tokenDecidesNothing
		} else if refusal := approval.MayDecide(r.who, &a); refusal != nil {
			shown.Barred = refusal.Error()
		}
		p.Requests = append(p.Requests, shown)
	}
	return p, storeFault(err)
}

func decide(r *request, approve bool) (none approvalRequest, _ error) {
	var body struct {
		Reason string `json:"reason"`
	}
	if !r.api {
		body.Reason = r.PostFormValue("reason")
	} else if err := decode(r, &body); err != nil {
		return none, err
	}
	if len(body.Reason) > approval.LongestReason {
		return none, fault(http.StatusBadRequest, "the reason is too long, so nothing was decided; give at most %d bytes", approval.LongestReason)
	} else if !r.console.Config().Auth.On() {
		return none, fault(http.StatusForbidden, tokenDecidesNothing)
	}
	decision := approval.Decision{By: r.who, Approve: approve, Reason: terminal.Printable(body.Reason)}
	a, err := approval.Decide(r.Context(), r.console.Records.Store, r.PathValue("id"), decision, r.recordFirst)
	switch refusal, refused := errors.AsType[*approval.Refusal](err); {
	case refused && refusal.Late:
		return none, fault(http.StatusConflict, "%v", err)
	case refused:
		return none, fault(http.StatusForbidden, "%v", err)
	case errors.Is(err, store.ErrNoApproval):
		return none, fault(http.StatusNotFound, "that request no longer waits: it was approved and used, or it has expired")
	}
	return newApprovalRequest(a), storeFault(err)
}

func (approvalRequest) Visible(text string) string { return terminal.Visible(text) }
func (a approvalRequest) Asked() string            { return localTime(a.Created) }
func (a approvalRequest) Until() string            { return localTime(a.Expires) }

func (a approvalRequest) Left() string {
	if left := time.Until(a.Expires); left >= 2*time.Hour {
		return fmt.Sprintf("%.0f hours", left.Hours())
	} else if left >= 2*time.Minute {
		return fmt.Sprintf("%.0f minutes", left.Minutes())
	}
	return "under two minutes"
}

// Whole is the arguments with nothing cut or hidden, since a yes covers it all.
func (a approvalRequest) Whole() string { return visibleJSON(string(a.Arguments)) }

func visibleJSON(text string) string {
	lines := strings.Split(indented(text), "\n")
	for i, line := range lines {
		lines[i] = terminal.Visible(line)
	}
	return strings.Join(lines, "\n")
}
