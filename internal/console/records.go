package console

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/oauth"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Records is what the pages of the trail, approvals, pins and accounts need.
type Records struct {
	// Each, Tree and Verify are audit's, for many goroutines.
	Each   func(context.Context, audit.Query, func(e audit.Entry, depth int) error) error
	Tree   func(ctx context.Context, id string, visit func(e audit.Entry, depth int) error) error
	Verify func(context.Context, audit.Proof) (audit.Report, error)
	// Go runs work that outlasts its request. The shutdown ends its context and waits for it.
	Go     func(work func(context.Context))
	Record func(audit.Event) error

	Store    *store.Store
	Accounts *oauth.Accounts
	// Linkable returns the servers on which a user may link an account of their own.
	Linkable func(wire.Identity) []config.Server
}

func (c *Console) recordRoutes() {
	checks := &verifier{records: &c.Records}
	indexed := sync.OnceValue(c.Records.index)
	page(c, "trail", "trail", admins, func(r *request) (trailPage, error) { return loadTrail(r, checks.state(), indexed()) })
	page(c, "trail/{id}", "trail-entry", admins, loadEntry)
	c.handle("GET /api/trail/verification", admins, func(r *request) error {
		writeJSON(r.w, http.StatusOK, checks.state())
		return nil
	})
	action(c, "trail/verification", admins, checks.begin, func(r *request, _ verification) { r.redirect("/ui/trail") })
	exports := make(exporter, mostExports)
	c.handle("GET /ui/trail/export", admins, exports.serve)
	c.handle("GET /api/trail/export", admins, exports.serve)

	page(c, "approvals", "approvals", admins, loadApprovals)
	for _, verb := range []string{"approve", "deny"} {
		action(c, "approvals/{id}/"+verb, admins,
			func(r *request) (approvalRequest, error) { return decide(r, verb == "approve") },
			func(r *request, a approvalRequest) { r.redirect("/ui/approvals?done=" + a.State) })
	}

	page(c, "pins", "pins", admins, loadPins)
	action(c, "pins/{server}/{digest}/accept", admins, acceptPin, func(r *request, _ pinChange) { r.redirect("/ui/pins?done") })

	page(c, "accounts", "accounts", anyone, loadAccounts)
	action(c, "accounts/{server}/unlink", anyone, unlinkAccount, func(r *request, _ linkedAccount) { r.redirect("/ui/accounts?done") })
}

// index brings the index up to date, which takes a while for a long trail that nobody has read.
func (x *Records) index() (done <-chan struct{}) {
	ended := make(chan struct{})
	x.Go(func(ctx context.Context) {
		defer close(ended)
		_ = x.Each(ctx, audit.Query{Limit: 1}, func(audit.Entry, int) error { return nil }) // the next query meets the same trouble
	})
	return ended
}

// recordFirst puts a decision on the trail before it takes effect.
func (r *request) recordFirst(e audit.Event) error {
	if err := r.console.Records.Record(e); err != nil {
		return fault(http.StatusServiceUnavailable, "nothing was changed, since the audit trail cannot be written: %v", err)
	}
	return nil
}

// storeFault gives an outage its status, and drops the remedies that are for the command line.
func storeFault(err error) error {
	if errors.Is(err, store.ErrUnavailable) {
		return fault(http.StatusServiceUnavailable, "%v; try again when it is back", store.ErrUnavailable)
	}
	return err
}

// localTime is in the proxy's zone, as the times in filters are.
func localTime(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }
