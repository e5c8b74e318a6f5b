package app

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// sealKey is cluster.keys, or else the key in a file of the data folder.
func sealKey(c *config.Config, file string) (*seal.Key, error) {
	if len(c.Cluster.Keys) == 0 {
		return seal.Load(filepath.Join(c.DataDir, "keys", file))
	}
	var secrets [][]byte
	for _, key := range c.Cluster.Keys {
		secrets = append(secrets, []byte(key))
	}
	return seal.NewKey(secrets[0], secrets[1:]...)
}

// rotateKeys puts a reloaded config's cluster.keys in force.
func (a *App) rotateKeys(former, next *config.Config) error {
	if slices.Equal(former.Cluster.Keys, next.Cluster.Keys) {
		return nil
	}
	key, err := sealKey(next, "")
	if err != nil {
		return err
	}
	a.key.Rotate(key)
	return a.rotateAccounts(former, next, key)
}

// join makes the proxy a replica that serves handler to the others.
func (a *App) join(bound net.Addr, handler http.Handler) error {
	address := a.current.Load().config.Cluster.Advertise
	if host, _, _ := net.SplitHostPort(bound.String()); address == "" && weburl.IsWildcard(host) {
		return errors.New("the listener has no one address at which other replicas could reach this one; set cluster.advertise")
	}
	a.accounts.KeepSealed()
	a.cluster.Join(cmp.Or(address, a.URL(bound)), handler)
	return nil
}

// home is router.Options.Home.
func (a *App) home() string {
	if a.cluster == nil {
		return ""
	}
	return a.cluster.Self()
}

// holdsState is proxy.Options.HoldsState.
func (a *App) holdsState(call *wire.Call) bool {
	g := a.current.Load()
	stateful := func(s server) bool { return s.Isolation == "session" }
	if !slices.ContainsFunc(g.servers, stateful) {
		return false
	} else if call.Method == "" || g.config.Profiles[call.Caller.Profile].Search {
		return true // the target is not in plain view
	}
	s, _ := g.find(a.router.Locate(*call))
	return stateful(s)
}

// toLinker reports whether the replica on which a user began to link an account has taken them back.
func (a *App) toLinker(w http.ResponseWriter, r *http.Request) bool {
	return a.cluster != nil && r.Method == http.MethodGet && r.URL.Path == "/oauth/callback" &&
		a.cluster.Forward(w, r, a.cluster.Owner(r.URL.Query().Get("state")), "", "")
}

// newState names an attempt to link an account.
func (a *App) newState() string {
	if a.cluster == nil {
		return rand.Text()
	}
	return a.cluster.NewName()
}
