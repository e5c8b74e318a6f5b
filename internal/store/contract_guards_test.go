package store

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

func sampleApproval(id, digest string) Approval {
	now := time.UnixMilli(time.Now().UnixMilli())
	return Approval{
		ID: id, Digest: digest, Account: odd, User: odd, Method: "tools/call", Server: "crm", Name: odd, Arguments: `{"a":"` + odd + `"}`,
		Rule: "pay", Groups: []string{"leads"}, Created: now, Expires: now.Add(time.Hour), Waiter: "waiter of " + id, State: Pending,
	}
}

func approvalsGoOnce(t *testing.T, open func() *Store) {
	s, ctx := open(), t.Context()
	expired := sampleApproval("expired", "call")
	expired.Expires = time.Now().Add(-time.Second)
	must(s.OpenApproval(ctx, expired, 1))
	expect.Alike(t, "calls that share the request", racers, race(t, open, nil, func(s *Store, i int) error {
		_, err := s.OpenApproval(ctx, sampleApproval(fmt.Sprint(i), "call"), 1)
		return err
	}))
	all := must(s.Approvals(ctx, Pending))
	expect.Alike(t, "the backlog", backlogOf(t, s), [2]int{len(all), 0})
	if len(all) != 1 {
		t.Fatalf("got %v", all)
	}
	want := sampleApproval(all[0].ID, "call")
	want.Created, want.Expires, want.Waiter = all[0].Created, all[0].Expires, all[0].Waiter
	expect.Alike(t, "spent while pending", s.SpendApproval(ctx, want.ID, want.Waiter), ErrNoApproval)
	expect.Alike(t, "decisions", 1, race(t, open, errLost, func(s *Store, _ int) error {
		_, err := s.DecideApproval(ctx, want.ID, func(a *Approval) error {
			if linger(); a.State != Pending {
				return errLost
			}
			a.State, a.By, a.Reason = Approved, "bo", odd
			return nil
		})
		return err
	}))
	want.State, want.By, want.Reason = Approved, "bo", odd
	expect.Alike(t, "the request", must(s.Approval(ctx, want.ID)), want)
	expect.Alike(t, "pending, and all", [2]int{len(must(s.Approvals(ctx, Pending))), len(must(s.Approvals(ctx, "")))}, [2]int{0, 1})
	expect.Alike(t, "the backlog once decided", backlogOf(t, s), [2]int{})
	expect.Alike(t, "spent by another waiter", s.SpendApproval(ctx, want.ID, "other"), ErrNoApproval)
	expect.Alike(t, "uses", 1, race(t, open, ErrNoApproval, func(s *Store, _ int) error { return s.SpendApproval(ctx, want.ID, want.Waiter) }))
}

func approvalsAreCapped(t *testing.T, open func() *Store) {
	expect.Alike(t, "requests", 2, race(t, open, ErrTooManyApprovals, func(s *Store, i int) error {
		_, err := s.OpenApproval(t.Context(), sampleApproval(fmt.Sprint(i), fmt.Sprint(i)), 2)
		return err
	}))
}

func samplePin(tool, digest string, standing Standing) Pin {
	return Pin{Audience: odd, Tool: tool, Digest: digest, Definition: digest + odd, Standing: standing}
}

func revise(t *testing.T, s *Store, server string, edit PinEdit) {
	t.Helper()
	expect.Must(t, s.RevisePins(t.Context(), server, odd, func(PinState) PinEdit { return edit }))
}

func pinsAreAccepted(t *testing.T, open func() *Store) {
	s, ctx := open(), t.Context()
	revise(t, s, "crm", PinEdit{Pins: []Pin{samplePin(odd, "1", Original), samplePin("B", "2", Original)}})
	revise(t, s, "wiki", PinEdit{Pins: []Pin{samplePin("find", "1", Original)}})
	revise(t, s, "crm", PinEdit{Changes: []Pin{samplePin(odd, "3", Unaccepted)}})
	var listed []string
	for _, d := range must(s.Definitions(ctx, "crm")) {
		expect.Alike(t, "content", d.Content, d.Digest+odd)
		listed = append(listed, d.Tool+" "+string(d.Standing))
	}
	expect.Alike(t, "definitions", listed, []string{"B original", odd + " original", odd + " unaccepted"})
	expect.Alike(t, "those of all servers", len(must(s.Definitions(ctx, ""))), 4)

	seen := Change{Server: "crm", Tool: odd, Digest: "3", Pinned: "1" + odd, Current: "3" + odd}
	expect.Alike(t, "reviewed", must(open().ReviewChanges(ctx, "")), []Change{seen})
	expect.Alike(t, "the backlog", backlogOf(t, s), [2]int{0, 1})
	revise(t, s, "crm", PinEdit{Changes: []Pin{samplePin("C", "4", Unaccepted)}})
	if err := s.AcceptChanges(ctx, "crm", func(all []Change) ([]Change, error) { return all, errLost }); !errors.Is(err, errLost) {
		t.Errorf("a choice that failed: %v", err)
	}
	expect.Must(t, s.AcceptChanges(ctx, "crm", func(all []Change) ([]Change, error) {
		expect.Alike(t, "offered", all, []Change{{Server: "crm", Tool: "C", Digest: "4", Current: "4" + odd, Unseen: true}, seen})
		return []Change{seen}, nil
	}))
	revise(t, s, "crm", PinEdit{Settled: []string{"C"}})
	expect.Alike(t, "the state", must(open().PinState(ctx, "crm", odd)), PinState{
		Pins: map[string]string{odd: "3", "B": "2"}, Standings: map[string]Standing{"2": Original, "3": Accepted},
	})
}

func pinsHaveOneWriter(t *testing.T, open func() *Store) {
	race(t, open, nil, func(s *Store, i int) error {
		return s.RevisePins(t.Context(), "crm", fmt.Sprint(i), func(state PinState) (edit PinEdit) {
			if linger(); len(state.Standings) == 0 {
				edit.Pins = []Pin{samplePin("find", fmt.Sprint(i), Original)}
			}
			return edit
		})
	})
	expect.Alike(t, "originals", len(must(open().Definitions(t.Context(), "crm"))), 1)
}

func backlogOf(t *testing.T, s *Store) [2]int {
	approvals, changes, err := s.Backlog(t.Context())
	expect.Must(t, err)
	return [2]int{approvals, changes}
}
