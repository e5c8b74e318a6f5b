package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// unlinkPatience is for the store, and then the issuer that is asked to revoke the tokens.
const unlinkPatience = 20 * time.Second

// accountsPage is the visitor's own, whoever they are.
type accountsPage struct {
	Accounts []linkedAccount `json:"accounts"`
	Done     bool            `json:"-"`
}

type linkedAccount struct {
	Server string `json:"server"`
	Linked bool   `json:"linked"`
	// Connect is the page on which to link it.
	Connect string `json:"connect_url"`
}

func (r *request) account(s config.Server) linkedAccount {
	return linkedAccount{s.Name, r.console.Records.Accounts.Linked(s, r.who.Owner()), r.console.Origin(r.Request) + "/connect/" + url.PathEscape(s.Name)}
}

func loadAccounts(r *request) (accountsPage, error) {
	p := accountsPage{Done: r.URL.Query().Has("done")}
	for _, s := range r.console.Records.Linkable(r.who) {
		p.Accounts = append(p.Accounts, r.account(s))
	}
	if p.Accounts != nil && !r.console.Records.Accounts.Known() {
		return p, fault(http.StatusServiceUnavailable, "your accounts cannot be read, since the proxy's database is away; try again shortly")
	}
	return p, nil
}

func unlinkAccount(r *request) (linkedAccount, error) {
	records := &r.console.Records
	servers := records.Linkable(r.who)
	i := slices.IndexFunc(servers, func(s config.Server) bool { return s.Name == r.PathValue("server") })
	if i < 0 {
		return linkedAccount{}, fault(http.StatusNotFound, "no server of this name takes an account of yours")
	}
	// A tab that closes must not leave the tokens gone from here and good at their issuer.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), unlinkPatience)
	defer cancel()
	found, err := records.Accounts.Unlink(ctx, servers[i], r.who.Owner())
	if found {
		// The journal logs its own trouble, which is no reason to keep someone's tokens.
		_ = records.Record(audit.Event{
			Method: "account/unlink", User: r.who.User, Server: servers[i].Name, Err: err, Details: wire.Fields(wire.Field("account", `"own"`)).JSON(),
		})
	}
	if err != nil {
		// The cause may name the database, which is not for every user.
		r.console.Log.Error("cannot unlink an account", "server", servers[i].Name, "user", r.who.User, "cause", err.Error())
		return linkedAccount{}, fault(http.StatusServiceUnavailable, "the account was not unlinked; try again shortly (the proxy's log has the cause)")
	}
	return r.account(servers[i]), nil
}
