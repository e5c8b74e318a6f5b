// Package approval owns the calls that wait for a second person's yes.
//
// A request lives in the store, so that any process may decide it or use it.
package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/redact"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	defaultLife    = 15 * time.Minute
	defaultPerUser = 20
	// progressPause is well within the minute of silence after which hosts give up.
	progressPause = 5 * time.Second
)

// Options are what Desk needs from the rest of the program.
type Options struct {
	Log *slog.Logger
	// Record puts on the trail what is no call.
	Record func(audit.Event)
	Store  *store.Store
	// Redact masks the secrets in text that is shown to others or stored.
	Redact func() *redact.Redactor
}

// Desk follows the config in force.
type Desk struct {
	options    Options
	settings   atomic.Pointer[config.Approvals]
	client     *http.Client
	announcing chan struct{}
	// news is closed, and replaced, when any request may have changed.
	news     atomic.Pointer[chan struct{}]
	watching sync.Once

	ctx  context.Context
	stop context.CancelFunc
	// mu keeps work from starting once Close waits for it.
	mu   sync.Mutex
	work sync.WaitGroup
}

// New puts a config in force.
func New(c *config.Config, options Options) *Desk {
	x := &Desk{options: options, client: newWebhookClient(), announcing: make(chan struct{}, mostAnnouncements)}
	x.ctx, x.stop = context.WithCancel(context.Background())
	x.news.Store(new(make(chan struct{})))
	x.Update(c)
	return x
}

// Update puts another config in force. Requests keep the expiry that they have.
func (x *Desk) Update(c *config.Config) {
	next := c.Approvals
	next.Expires, next.PerUser = cmp.Or(next.Expires, defaultLife), cmp.Or(next.PerUser, defaultPerUser)
	x.settings.Store(&next)
}

// Terms are what a rule asks of an approval.
type Terms struct {
	Rule string
	// Groups are those whose members may decide.
	Groups []string
}

// Await returns the name of who said yes, once someone has, or else why the call may not go.
func (x *Desk) Await(ctx context.Context, call *wire.Call, terms Terms) (by string, err error) {
	if call.Caller.Anonymous {
		// The approver could be the caller without their key.
		return "", wire.Denyf("rule %q needs a second person's approval, which a caller who has not signed in cannot ask for; connect with a key or a token", terms.Rule)
	}
	settings := x.settings.Load()
	asked, err := x.request(call, terms, settings.Expires)
	if err != nil {
		return "", err
	}
	x.watching.Do(func() { x.spawn(x.watch) })
	a, err := x.options.Store.OpenApproval(ctx, asked, settings.PerUser)
	switch {
	case errors.Is(err, store.ErrTooManyApprovals):
		return "", wire.Denyf("rule %q needs approval, and you already have %d requests (approvals.per_user); try again when one has been used or has expired", terms.Rule, settings.PerUser)
	case err != nil:
		return "", x.trouble(ctx, terms.Rule, err)
	case a.ID == asked.ID:
		x.options.Record(audit.Event{
			Method: "approval/request", User: a.User, Server: a.Server, Name: a.Name, Parent: call.ID,
			Details: wire.Fields(wire.Field("request", wire.Quote(a.ID)), wire.Field("rule", wire.Quote(a.Rule)), wire.Field("approvers", wire.Strings(a.Groups))).JSON(),
		})
		if settings.Webhook.URL != "" {
			x.announce(settings.Webhook, a)
		}
	}
	if a.State == store.Pending {
		// As a warning, it also tells the user of patchbay call why nothing happens.
		x.options.Log.Warn("a call waits for approval; patchbay approvals list shows it", "request", a.ID, "user", a.User, "rule", a.Rule)
	}
	return x.wait(ctx, call.Host, a)
}

func (x *Desk) wait(ctx context.Context, host wire.Host, mine store.Approval) (by string, _ error) {
	var told time.Time
	for reports := 1; ; {
		news := *x.news.Load()
		a, err := x.options.Store.Approval(ctx, mine.ID)
		if err == nil && a.State == store.Approved {
			if err = x.options.Store.SpendApproval(ctx, a.ID, mine.Waiter); err == nil {
				return a.By, nil
			}
		}
		if errors.Is(err, store.ErrUnavailable) && time.Now().Before(mine.Expires) {
			// The request is kept, and can be decided once the store is back.
			a, err = mine, nil
		}
		switch gone := errors.Is(err, store.ErrNoApproval); {
		case gone && !time.Now().Before(mine.Expires):
			return "", wire.Denyf("rule %q needs approval, and request %s has expired without one; call again to ask anew", mine.Rule, mine.ID)
		case gone, err == nil && a.State == store.Pending && a.Waiter != mine.Waiter:
			// A host may give up without saying so, and then the yes must go to its next try.
			return "", wire.Denyf("rule %q needs approval, and the same call was made again and took over request %s; this one did not run", mine.Rule, mine.ID)
		case err != nil:
			return "", x.trouble(ctx, mine.Rule, err)
		case a.State == store.Denied:
			return "", wire.Denyf("rule %q needs approval, and %s denied request %s (%s); the same call is refused until %s", a.Rule, a.By, a.ID, cmp.Or(a.Reason, "no reason given"), stamp(a.Expires))
		}
		if time.Since(told) >= progressPause {
			host.Notify(progress(a, reports))
			told, reports = time.Now(), reports+1
		}
		select {
		case <-news:
		case <-time.After(min(time.Until(told.Add(progressPause)), time.Until(a.Expires))):
		case <-ctx.Done():
			return "", ctx.Err()
		case <-x.ctx.Done():
			return "", wire.Failf("the proxy is stopping; call again to go on waiting for request %s", a.ID)
		}
	}
}

// progress counts in millionths, since it must rise, and so must the server's own after it.
func progress(a store.Approval, reports int) wire.Notification {
	message := fmt.Sprintf("Waiting until %s for someone in %s to approve request %s (rule %q)", stamp(a.Expires), strings.Join(a.Groups, " or "), a.ID, a.Rule)
	return wire.Notification{Method: wire.Progress, Params: wire.Fields(
		wire.Field("progress", wire.JSON(fmt.Sprintf("%.6f", float64(reports)/1e6))), wire.Field("message", wire.Quote(message)),
	)}
}

func (x *Desk) trouble(ctx context.Context, rule string, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	x.options.Log.Error("cannot keep a request for approval", "rule", rule, "cause", cause.Error())
	return wire.Denyf("rule %q needs approval, and the request cannot be kept; try again shortly (the proxy's log has the cause)", rule)
}

func (x *Desk) watch() {
	x.options.Store.Watch(x.ctx, store.ApprovalsTopic, func() error {
		close(*x.news.Swap(new(make(chan struct{}))))
		return nil
	})
}

func (x *Desk) spawn(work func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ctx.Err() == nil {
		x.work.Go(work)
	}
}

// Close ends its goroutines. Requests stay in the store.
func (x *Desk) Close() {
	x.mu.Lock()
	x.stop()
	x.mu.Unlock()
	x.work.Wait()
}
