package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// ApprovalsTopic changes when a request is decided, or taken over by another call.
const ApprovalsTopic Topic = "approvals"

// The states of a request. One that was used or has expired is gone.
const (
	Pending  = "pending"
	Approved = "approved"
	Denied   = "denied"
)

var (
	// ErrNoApproval is the error for a request that never was, was used, or has expired.
	ErrNoApproval = errors.New("there is no such request")
	// ErrTooManyApprovals is the error for a user who has all the requests that they may.
	ErrTooManyApprovals = errors.New("too many requests")
)

// Approval is a request for a second person's yes.
type Approval struct {
	ID, Digest string
	// Account is who asks, and User their name.
	Account, User        string
	Method, Server, Name string
	// Arguments are redacted JSON.
	Arguments        string
	Rule             string
	Groups           []string
	Created, Expires time.Time
	// Waiter names the one call that a yes would go to.
	Waiter            string
	State, By, Reason string
}

const approvalColumns = `id, digest, account, caller, method, server, name, arguments, rule, approvers, created, expires, waiter, state, decider, reason`

// approvals returns the requests that have not expired, oldest first. The condition's parameter is $2.
func approvals(ctx context.Context, from querier, condition, value string) ([]Approval, error) {
	type row struct {
		Approval
		groups           string
		created, expires int64
	}
	rows, err := selectAll(ctx, from, func(r *row) []any {
		return []any{
			&r.ID, &r.Digest, &r.Account, &r.User, &r.Method, &r.Server, &r.Name, &r.Arguments,
			&r.Rule, &r.groups, &r.created, &r.expires, &r.Waiter, &r.State, &r.By, &r.Reason,
		}
	}, `SELECT `+approvalColumns+` FROM approvals WHERE expires > $1 AND `+condition+` ORDER BY created, id`, time.Now().UnixMilli(), value)
	var all []Approval
	for _, r := range rows {
		if err := json.Unmarshal([]byte(r.groups), &r.Groups); err != nil {
			return nil, fmt.Errorf("the record of request %s is damaged: %w", r.ID, err)
		}
		r.Created, r.Expires = time.UnixMilli(r.created), time.UnixMilli(r.expires)
		all = append(all, r.Approval)
	}
	return all, err
}

func approval(ctx context.Context, from querier, column, value string) (Approval, error) {
	all, err := approvals(ctx, from, column+` = $2`, value)
	if err != nil {
		return Approval{}, err
	} else if all == nil {
		return Approval{}, ErrNoApproval
	}
	return all[0], nil
}

// Approvals returns the requests in one state, or in any for "".
func (s *Store) Approvals(ctx context.Context, state string) ([]Approval, error) {
	return approvals(ctx, s.db, `$2 IN ('', state)`, state)
}

// Approval returns one request.
func (s *Store) Approval(ctx context.Context, id string) (Approval, error) {
	return approval(ctx, s.db, "id", id)
}

// OpenApproval keeps a new request, unless its account has most. If there is
// one with its digest, that is returned instead, and goes to the new waiter.
func (s *Store) OpenApproval(ctx context.Context, a Approval, most int) (kept Approval, err error) {
	groups, err := json.Marshal(append([]string{}, a.Groups...))
	if err != nil {
		return kept, err
	}
	err = s.exclusively(ctx, ApprovalsTopic, func(tx *sql.Tx) error {
		w := script{ctx: ctx, tx: tx}
		if kept, err = approval(ctx, tx, "digest", a.Digest); err == nil {
			kept.Waiter = a.Waiter
			w.run(`UPDATE approvals SET waiter = $1 WHERE id = $2`, a.Waiter, kept.ID)
			return w.finish(ApprovalsTopic)
		} else if !errors.Is(err, ErrNoApproval) {
			return err
		}
		w.run(`DELETE FROM approvals WHERE expires <= $1`, time.Now().UnixMilli())
		var open int
		if err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM approvals WHERE account = $1`, a.Account).Scan(&open); err != nil {
			return err
		} else if open >= most {
			return ErrTooManyApprovals
		}
		kept, kept.State = a, Pending
		w.run(`INSERT INTO approvals (`+approvalColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, '', '')`,
			a.ID, a.Digest, a.Account, a.User, a.Method, a.Server, a.Name, a.Arguments, a.Rule, string(groups), a.Created.UnixMilli(), a.Expires.UnixMilli(), a.Waiter, Pending)
		return w.err
	})
	return kept, err
}

// DecideApproval keeps the State, By, Reason and Expires that decide gives a request, unless it fails.
func (s *Store) DecideApproval(ctx context.Context, id string, decide func(*Approval) error) (a Approval, err error) {
	err = s.exclusively(ctx, ApprovalsTopic, func(tx *sql.Tx) error {
		if a, err = approval(ctx, tx, "id", id); err != nil {
			return err
		}
		w := script{ctx: ctx, tx: tx, err: decide(&a)}
		w.run(`UPDATE approvals SET state = $1, decider = $2, reason = $3, expires = $4 WHERE id = $5`, a.State, a.By, a.Reason, a.Expires.UnixMilli(), id)
		return w.finish(ApprovalsTopic)
	})
	return a, err
}

// SpendApproval uses up a yes, if it is still there for that waiter.
func (s *Store) SpendApproval(ctx context.Context, id, waiter string) error {
	err := s.exclusively(ctx, ApprovalsTopic, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `DELETE FROM approvals WHERE id = $1 AND waiter = $2 AND state = $3 AND expires > $4 RETURNING id`,
			id, waiter, Approved, time.Now().UnixMilli()).Scan(&id)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNoApproval
	}
	return err
}
