package wire

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
)

// Source is a server as the router sees it, and the router as hosts see it.
type Source interface {
	Handler
	// List returns everything of one kind that the caller may see.
	List(ctx context.Context, caller *Caller, kind Kind, freshness Freshness) (*Listing, error)
	// Watch returns once the filter is in force, and calls notify until ctx
	// ends. notify must not wait. A list's notice follows the new list.
	Watch(ctx context.Context, caller *Caller, filter Filter, notify func(Notification)) error
	// Tell passes on a notification from a host.
	Tell(caller *Caller, n Notification)
}

// Screen says which of a server's tools to keep out of a caller's list, by their place in tools.Items. It may return
// nil for none, and nothing may change what it returns. The step that it belongs to refuses calls by the same test.
type Screen func(caller *Caller, server string, tools *Listing) (hidden []bool)

// Kind is a sort of thing that servers list.
type Kind int

// The kinds. Instructions has at most one item, whose Name is the text.
const (
	Tools Kind = iota
	Prompts
	Resources
	Templates
	Instructions
	Kinds // how many there are
)

// ListForm is how the protocol spells a kind.
type ListForm struct {
	Method     string // lists it
	Member     string // holds the items in the result
	Key        string // identifies an item
	Capability string // declares it
	Notice     string // says that it changed
	Filter     string // asks subscriptions/listen for that notice
}

// Forms is indexed by Kind.
var Forms = [Instructions]ListForm{
	{"tools/list", "tools", "name", "tools", "notifications/tools/list_changed", "toolsListChanged"},
	{"prompts/list", "prompts", "name", "prompts", "notifications/prompts/list_changed", "promptsListChanged"},
	{"resources/list", "resources", "uri", "resources", "notifications/resources/list_changed", "resourcesListChanged"},
	{"resources/templates/list", "resourceTemplates", "uriTemplate", "resources", "notifications/resources/list_changed", "resourcesListChanged"},
}

// ListedBy returns the kind that a method lists, if it is such a method.
func ListedBy(method string) (Kind, bool) {
	for kind := range Instructions {
		if Forms[kind].Method == method {
			return kind, true
		}
	}
	return 0, false
}

// Freshness says how hard List tries. Each waits for the proxy to be ready.
type Freshness int

const (
	// Known is what is cached. It never contacts a server.
	Known Freshness = iota
	// Current renews what may be out of date, but waits only briefly, and not for a server that is down.
	Current
	// Needed is for a call whose name was not found. It waits for the server as a call does.
	Needed
)

// Filter says what a watcher wants to hear of.
type Filter struct {
	// Lists is indexed by Kind.
	Lists [Instructions]bool
	URIs  []string
	Tasks []Task
	// Patient keeps trying for what cannot be followed now.
	Patient bool
}

// Unwatched is the error of a Watch that holds for all but some URIs or tasks.
type Unwatched struct {
	Names []string
	Cause error // for one of them
}

func (u *Unwatched) Error() string { return u.Cause.Error() }

func (u *Unwatched) Unwrap() error { return u.Cause }

// Task identifies a task. Hosts give only the ID; the router fills in the rest.
type Task struct {
	ID         string
	Connection string
}

// Item is a tool, prompt, resource or template.
type Item struct {
	// Name is the name, URI or URI template.
	Name       string
	Definition JSON
	// Mirrors are the arguments of a tool that also travel as HTTP headers.
	Mirrors []Mirror
	// Wrapped marks a tool whose outputSchema is not of an object, which the legacy era forbids.
	Wrapped bool
	// Link marks the proxy's own tool that stands for a server until its user has linked an account.
	Link bool
}

// VisibleTo reports whether MCP Apps lets an audience, "model" or "app", use a tool.
func (i *Item) VisibleTo(audience string) bool {
	visibility := i.Definition.Get("_meta", "ui", "visibility")
	return !visibility.IsArray() || slices.Contains(visibility.Elements(), Quote(audience))
}

// Listing is a list at one moment. It is never changed, so its address stands for its content.
type Listing struct {
	Items []Item
	// Modern is the era of the server that listed it.
	Modern bool
	// Capabilities are those that the server was told its client has. Servers shape their tools by them.
	Capabilities Capabilities
	// Down marks the last list of a server that has been away for long. It is
	// not shown, but its names are not given to another server.
	Down bool

	derived sync.Map
}

// Derive returns build's value for the listing, and remembers it under key, until a key with the method Lapsed says so.
func Derive[K comparable, V any](l *Listing, key K, build func() V) V {
	value, ok := l.derived.Load(key)
	if !ok {
		for other := range l.derived.Range {
			if k, mortal := other.(interface{ Lapsed() bool }); mortal && k.Lapsed() {
				l.derived.Delete(other)
			}
		}
		value, _ = l.derived.LoadOrStore(key, build())
	}
	return value.(V)
}

type sumKey struct{}

var sumSeed = maphash.MakeSeed()

// Sum differs when the items do.
func (l *Listing) Sum() uint64 {
	return Derive(l, sumKey{}, func() uint64 {
		var h maphash.Hash
		h.SetSeed(sumSeed)
		for _, item := range l.Items {
			_, _ = h.WriteString(item.Name)
			_, _ = h.WriteString(string(item.Definition))
		}
		return h.Sum64()
	})
}
