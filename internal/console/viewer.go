package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// viewer is whose catalog is shown.
type viewer struct {
	User    string   `json:"user"`
	Groups  []string `json:"groups"`
	Profile string   `json:"profile,omitempty"`

	// Imagined is set unless it is the admin as they signed in.
	Imagined bool `json:"-"`
	// Remarks are what the admin should know about how it was put together.
	Remarks []string `json:"-"`
	// asked holds the parameters that chose it.
	asked url.Values
}

// keyHolders returns an identity for each key that works. Those of the config come even with an error.
func (c *Console) keyHolders(ctx context.Context) (holders []wire.Identity, _ error) {
	for _, key := range c.Config().Auth.Keys {
		holders = append(holders, wire.Identity{User: key.User, Groups: key.Groups, Profile: key.Profile})
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stored, err := c.Servers.Store.Keys(ctx)
	for _, key := range stored {
		if key.Revoked.IsZero() && !key.Expired() {
			holders = append(holders, wire.Identity{User: key.User, Groups: key.Groups, Profile: key.Profile})
		}
	}
	return holders, err
}

// view lists the catalog of whomever the request's user, groups and profile describe.
func (c *Console) view(r *request) (v viewer, lists Lists, _ error) {
	v.asked = url.Values{}
	for _, name := range []string{"user", "groups", "profile"} {
		if value := strings.TrimSpace(r.URL.Query().Get(name)); len(value) > longestParameter {
			return v, lists, fault(http.StatusBadRequest, "%s takes up to %d bytes", name, longestParameter)
		} else if value != "" {
			v.asked.Set(name, value)
		}
	}
	who := r.who
	if v.asked.Has("user") || v.asked.Has("groups") {
		who = wire.Identity{User: cmp.Or(v.asked.Get("user"), "someone")}
		for group := range strings.SplitSeq(v.asked.Get("groups"), ",") {
			if group = strings.TrimSpace(group); group != "" {
				who.Groups = append(who.Groups, group)
			}
		}
	}
	if v.asked.Has("user") && !v.asked.Has("groups") {
		holders, err := c.keyHolders(r.Context())
		holders = slices.DeleteFunc(holders, func(h wire.Identity) bool { return h.User != who.User })
		switch {
		case len(holders) > 0:
			if who = holders[0]; slices.ContainsFunc(holders, func(h wire.Identity) bool { return !h.Same(&who) }) {
				v.Remarks = append(v.Remarks, "This user's keys differ in groups or profile, and this view goes by one of them. Type the groups to see another.")
			}
		case err != nil:
			return v, lists, fault(http.StatusServiceUnavailable, "the stored keys cannot be read (%v); give the user's groups too", err)
		default:
			v.Remarks = append(v.Remarks, "No key has this user's name, so their groups are not known. Type them to see more.")
		}
	}
	confined, profiles := who.Profile, c.Config().Profiles
	who.Profile = cmp.Or(v.asked.Get("profile"), confined)
	v.User, v.Groups, v.Profile, v.Imagined = who.User, who.Groups, who.Profile, len(v.asked) > 0
	if _, known := profiles[who.Profile]; !known && v.asked.Has("profile") {
		return v, lists, fault(http.StatusBadRequest, "there is no profile %q; the config has %s", who.Profile,
			cmp.Or(strings.Join(slices.Sorted(maps.Keys(profiles)), ", "), "none"))
	}
	allowed := confined == "" || confined == who.Profile
	if allowed {
		lists, allowed = c.Servers.List(r.Context(), who, v.Imagined)
	}
	if !allowed {
		v.Remarks = append(v.Remarks, "This user may not use this profile, so they see nothing through it.")
	} else if profiles[who.Profile].Search {
		v.Remarks = append(v.Remarks, "This profile's hosts list only the tools that search and call. These are the tools that they can find.")
	}
	return v, lists, nil
}

func (v viewer) Asked(name string) string { return v.asked.Get(name) }

func (v viewer) GroupList() string { return strings.Join(v.Groups, ", ") }

// Query keeps the viewer, and adds names and values in turn, less those with no value.
func (v viewer) Query(pairs ...string) string {
	query := maps.Clone(v.asked)
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return query.Encode()
}

// Link is a path with Query.
func (v viewer) Link(root, path string, pairs ...string) string {
	return strings.TrimSuffix(root+path+"?"+v.Query(pairs...), "?")
}
