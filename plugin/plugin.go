// Package plugin is what the author of a Patchbay plugin imports. A plugin is a
// program whose main calls [Serve]. Patchbay starts it, and asks it about the
// requests, results and questions that it has hooks for.
//
// All of it is for use by other programs. A plugin cannot answer a call in a server's
// place or add tools; for that, write an MCP server.
package plugin

import (
	"context"
	"encoding/json"

	"github.com/patchbay-mcp/patchbay/internal/plugins/protocol"
)

// Plugin declares what a plugin sees: it is sent nothing for a hook that is nil.
// Hooks run on many goroutines at once.
type Plugin struct {
	// Servers are those whose calls it sees, by their names in the config. None means all.
	Servers []string
	// Request sees a request's params before validation and policy do, in every round.
	Request Hook
	// Result sees a call's final result or error, also when it comes from a task.
	Result Hook
	// Question sees the params of a sampling, elicitation or roots question on its way to a host.
	Question Hook
	// Audit takes the journal's records of one chain, in order, whatever Servers says.
	// A batch for which it returns an error comes again, and so may one after a crash.
	Audit func(ctx context.Context, chain string, records []json.RawMessage) error
}

// Hook decides about a message before ctx ends. An error is the plugin's failure,
// which denies the message unless the plugin is set to fail open.
type Hook func(ctx context.Context, m Message) (Decision, error)

// Message is a request, a result or a question.
type Message struct {
	// Call is the id in the audit trail of the call that it belongs to; for a task, of the call that made the task.
	Call string
	// Method is the MCP method, such as "tools/call". For a question it is the question's own.
	Method string
	// Server is the server's name in the config, and Name the tool, prompt or URI as that server knows it.
	Server, Name string
	// User and Groups are the caller's.
	User   string
	Groups []string
	// Client is the host's name for itself, which nothing has checked.
	Client string
	// Failed marks a result whose Body is a JSON-RPC error object.
	Failed bool
	// Body is the params or the result, a JSON object. Decoding it into a
	// map[string]any rounds big integers; json.RawMessage and json.Number keep them.
	Body json.RawMessage
}

// Decision is what a hook makes of a message. The zero Decision is none, and counts as a failure.
// A test of a hook can compare Decisions with [reflect.DeepEqual].
type Decision struct {
	verdict protocol.Verdict
	body    json.RawMessage
}

// Allow lets the message go on as it is.
func Allow() Decision {
	return Decision{verdict: protocol.Verdict{Action: protocol.Allow}}
}

// Deny stops the message. Whoever waits for it is given the reason and the plugin's name.
func Deny(reason string) Decision {
	return Decision{verdict: protocol.Verdict{Action: protocol.Deny, Reason: reason}}
}

// Rewrite replaces the message's Body. It cannot change a request's target.
func Rewrite(body json.RawMessage) Decision {
	return Decision{verdict: protocol.Verdict{Action: protocol.Rewrite}, body: body}
}
