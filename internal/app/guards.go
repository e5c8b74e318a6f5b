package app

import (
	"context"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/approval"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/pin"
	"github.com/patchbay-mcp/patchbay/internal/plugins"
	"github.com/patchbay-mcp/patchbay/internal/policy"
	"github.com/patchbay-mcp/patchbay/internal/redact"
	"github.com/patchbay-mcp/patchbay/internal/schema"
	"github.com/patchbay-mcp/patchbay/internal/search"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/router"
)

// guards are the steps that may refuse a call whose server is known.
type guards struct {
	pins      *pin.Pins
	plugins   *plugins.Plugins
	approvals *approval.Desk
	policy    *policy.Policy
	search    *search.Search
	// listed holds a token when there may be a list that the pins have not seen.
	listed chan struct{}
}

func (a *App) startGuards(c *config.Config) {
	log := a.log.Logger
	a.listed = make(chan struct{}, 1)
	a.pins = pin.New(c, pin.Options{Log: log, Record: a.record, Store: a.store, Witness: a.witness, Changed: func() {
		if a.isWired() {
			a.router.Rescreen()
		}
	}})
	a.plugins = plugins.New(c, plugins.Options{Log: log, Record: a.record, AuditDir: config.AuditDir(c.DataDir)})
	a.approvals = approval.New(c, approval.Options{Log: log, Record: a.record, Store: a.store, Redact: func() *redact.Redactor {
		return redact.New(secrets(a.current.Load().config))
	}})
	a.policy = policy.New(c, policy.Options{Log: log, Record: a.record, Store: a.store, Approve: a.approvals.Await})
	a.search = search.New(c)
}

// newRouter orders the steps. The trail comes early, so that it sees probes and
// refusals, and policy comes last, so that it judges what is really sent.
func (a *App) newRouter() *router.Router {
	return router.New(router.Options{
		Steps:     []wire.Step{a.meters.Step, a.journal.Step, search.Step, a.policy.Remember},
		Guards:    []wire.Step{a.pins.Step, policy.Turn, a.plugins.Step, schema.Step(a.validates, a.log.Logger), a.policy.Step},
		Last:      []wire.Step{a.meters.ClientStep},
		Screens:   []wire.Screen{a.pins.Screen, a.policy.Screen},
		Present:   a.search.Present,
		Watchable: a.policy.Watchable,
		Key:       a.key,
		Home:      a.home,
		Log:       a.log.Logger,
	})
}

func (g *guards) noteListed() {
	select {
	case g.listed <- struct{}{}:
	default:
	}
}

// showPins screens the list that each server gave when it was met. That one is
// for the same capabilities every time, so a change shows whichever hosts come.
func (a *App) showPins() {
	for {
		select {
		case <-a.ctx.Done():
			return
		case <-a.listed:
		}
		for _, s := range a.current.Load().servers {
			if status := s.source.Status(); status.Up && !status.Personal {
				_, _ = a.router.List(a.ctx, onlooker(s.Name, status.Protocol), wire.Tools, wire.Known)
			}
		}
	}
}

// witnessTime bounds the wait for a list that a variant is held against.
const witnessTime = 3 * time.Second

// witness is pin.Options.Witness.
func (a *App) witness(ctx context.Context, name string) *wire.Listing {
	s, found := a.current.Load().find(name)
	if !found {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, witnessTime)
	defer cancel()
	// Needed does not rely on the server to have announced a change.
	listing, _ := s.source.List(ctx, onlooker(name, s.source.Status().Protocol), wire.Tools, wire.Needed)
	return listing
}

// Plugins reports on each plugin, once it has started or failed to.
func (a *App) Plugins(ctx context.Context) []plugins.State { return a.plugins.States(ctx) }

func (a *App) validates(name string) bool {
	s, _ := a.current.Load().find(name)
	return s.ValidateArguments
}

func (g *guards) updateGuards(c *config.Config) {
	g.pins.Update(c)
	g.plugins.Update(c)
	g.approvals.Update(c)
	g.policy.Update(c)
	g.search.Update(c)
}

func (g *guards) closeGuards() {
	g.pins.Close()
	g.plugins.Close()
	g.approvals.Close()
}
