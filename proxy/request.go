package proxy

import (
	"context"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// request is a host's message, and the way back for what belongs to it.
type request struct {
	wire.Message
	// text is the body that it came as, if it may have to go to another replica.
	text  wire.JSON
	meta  wire.Object
	trace wire.Trace
	out   outlet
	// resolved checks what the transport says of the call against its target.
	resolved func(*wire.Call) error
}

func newRequest(m wire.Message) *request {
	return &request{Message: m, meta: m.Params.Get("_meta").Object()}
}

// hostKeys are the keys of _meta that describe the host. A server gets the proxy's own.
var hostKeys = []string{wire.MetaVersion, wire.MetaCapabilities, wire.MetaClient, wire.MetaLogLevel, wire.MetaSubscription}

// newCall returns a call that is abandoned if the request is malformed.
func (req *request) newCall(caller *wire.Caller) *wire.Call {
	return &wire.Call{
		ID: wire.NewID(), Method: req.Method, Caller: caller, Resolved: req.resolved, RequestID: req.ID, Trace: req.trace,
		Params: req.Params.Without("_meta", "inputResponses", "requestState"), Meta: req.meta.Without(hostKeys...),
		Round: wire.Round{Abandoned: req.check()},
	}
}

// check refuses a request in which a server could find another member than the one that we read.
func (req *request) check() error {
	twin := req.Params.Twin("name", "uri", "arguments", "ref", "taskId", "task", "_meta", "inputResponses", "requestState")
	if twin == "" {
		twin = req.meta.Twin(hostKeys...) + req.meta.Twin("progressToken")
	}
	if twin != "" {
		return wire.Errorf(wire.InvalidParams, "the member %q is ambiguous: it differs only by case from one that MCP defines", twin)
	}
	if req.meta == nil && req.Params.Get("_meta").Given() {
		return wire.Errorf(wire.InvalidParams, "_meta must be an object")
	}
	return nil
}

// turnAway refuses a call by way of the steps, so that the refusal is on record.
func (p *Proxy) turnAway(ctx context.Context, call *wire.Call, cause error) (wire.Object, error) {
	call.Host, call.Round.Abandoned = wire.Absent{Err: cause}, cause
	return p.options.Source.Handle(ctx, call)
}

// withToken gives a progress notification the host's own token, and reports whether the host wants it.
func (req *request) withToken(n wire.Notification) (wire.Notification, bool) {
	token := req.meta.Get("progressToken")
	n.Params = n.Params.With("progressToken", token)
	return n, token.Given()
}

// isCall reports whether a method goes to a server, for a host of that revision.
func isCall(method, version string) bool {
	switch method {
	case wire.CallTool, wire.GetPrompt, wire.ReadResource, wire.Complete:
		return true
	case wire.GetTask, wire.CancelTask:
		return version >= wire.LatestLegacy
	case wire.TaskResult, wire.ListTasks:
		return version == wire.LatestLegacy
	}
	return method == wire.UpdateTask && version == wire.Modern
}

func unknownMethod(method string) error {
	return wire.Errorf(wire.MethodNotFound, "method not found: %s", clip(method))
}

// clip keeps a host's text short enough to be stored or repeated.
func clip(s string) string {
	const longest = 200
	return strings.Clone(strings.ToValidUTF8(s[:min(len(s), longest)], ""))
}
