package wire

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
)

// Handler answers calls. The result is the members of a JSON-RPC result. The
// error is an *Error, a *Failure, or context.Canceled when the host gave up.
type Handler interface {
	Handle(ctx context.Context, call *Call) (Object, error)
}

// HandlerFunc is a function that is a Handler.
type HandlerFunc func(context.Context, *Call) (Object, error)

// Handle calls f.
func (f HandlerFunc) Handle(ctx context.Context, call *Call) (Object, error) { return f(ctx, call) }

// Step is one concern in the chain that every call passes.
type Step func(next Handler) Handler

// Host is the way back to whoever made a call. It may be used from any
// goroutine, and also after the call has returned, as a task does.
type Host interface {
	// Notify queues a notification, or drops it if the host has no way to hear
	// it. It never waits.
	Notify(Notification)
	// Ask puts a question and waits for the answer. Ending ctx withdraws it.
	Ask(context.Context, Question) (Object, error)
}

// ErrUnreachable is what Ask returns when nothing is open that could carry the question.
var ErrUnreachable = errors.New("the host has no open request or stream to be asked on")

// Absent is a Host that is not there. Every question to it fails with Err.
type Absent struct{ Err error }

// Notify drops the notification.
func (Absent) Notify(Notification) {}

// Ask returns Err.
func (a Absent) Ask(context.Context, Question) (Object, error) { return nil, a.Err }

// Notification is a message that wants no answer.
type Notification struct {
	Method string
	Params Object
}

// Trace is W3C trace context, as a transport's headers carry it.
type Trace struct{ Parent, State, Baggage string }

// Call is one request on its way to a server. Steps change it in place, so an
// outer step sees afterwards what the inner ones learned. Only the goroutine
// that runs Handle may touch it.
type Call struct {
	// ID names the call. Its rounds share it.
	ID     string
	Method string
	// Params are the request's, less _meta and what Round holds.
	Params Object
	// Meta is the request's _meta, less the keys that describe the host.
	Meta     Object
	LogLevel Level
	Caller   *Caller
	Host     Host
	Round    Round
	// RequestID is the host's own JSON-RPC id, and Trace what came beside the request.
	RequestID JSON
	Trace     Trace
	// Validate has the arguments checked against the tool's schema, whatever its server's setting.
	Validate bool
	// Notes are what steps want back in the next round. They travel sealed.
	Notes map[string]string

	// Server and Name, the target as that server knows it, are set once resolved.
	Server string
	Name   string
	// Tool is the definition of the tool that is called, and Tools the list that it is from.
	Tool  *Item
	Tools *Listing
	// Decisions are what the steps made of the call in this round, for the trail.
	Decisions []Decision
	// Link is set once the call has a connection.
	Link Link
	// Parent is the ID of the call that made the task which this call is about.
	Parent string
	// Connection, if set, is the one connection that will do, since it holds the task.
	Connection string
	// Connected, if set, learns which connection serves the call, before the server hears of it.
	Connected func(connection string)

	// Aside is set instead of Method and Params when a server asks something
	// outside any call. The chain then ends by putting it to Host.
	Aside *Question
	// Resolved, if set, may refuse the call once its target is known.
	Resolved func(*Call) error
	// Forwarding, if set, runs after every step, just before the call goes to
	// its server. An error keeps it from going.
	Forwarding func(*Call) error
}

// Decision is one rule's or guard's say about a call.
type Decision struct {
	// Rule is its name, and Action what came of it, such as "allow" or "deny".
	Rule, Action string
	// By is the person who decided, if it was not the caller.
	By string
}

// ConsentNote is the key of a note that stands for a person's yes. A ticket that carries it works once.
const ConsentNote = "consent"

// Link is how a server is reached: its transport and its revision.
type Link struct{ Transport, Version string }

// Round is what a call brings back after input_required.
type Round struct {
	// Number counts from zero.
	Number int
	// Asked maps the key of each question of the round before to its method.
	Asked map[string]string
	// Answers and State are the inputResponses and the server's own requestState.
	Answers Object
	State   JSON
	// Abandoned says why no answers will come, or why the call was turned away at the
	// door. The round passes the steps, so that they see the call end, and goes to no server.
	Abandoned error
}

// Note remembers a value for the call's later rounds.
func (c *Call) Note(key, value string) {
	if c.Notes == nil {
		c.Notes = map[string]string{}
	}
	c.Notes[key] = value
}

// NewID returns a name for a call or a question that no other will have.
func NewID() string {
	var id [12]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	return hex.EncodeToString(id[:])
}
