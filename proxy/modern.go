package proxy

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// modernCaller reads who a request is from. label tells apart hosts that are
// otherwise alike, and life is set if the transport ends when the host does.
func modernCaller(from entrance, req *request, label string, life context.Context) (*wire.Caller, error) {
	version, declared := req.meta.Get(wire.MetaVersion), req.meta.Get(wire.MetaCapabilities)
	switch level := req.meta.Get(wire.MetaLogLevel); {
	case !version.IsString():
		return nil, wire.Errorf(wire.InvalidParams, "the request needs %s in _meta, or a session that began with initialize", wire.MetaVersion)
	case version.Text() != wire.Modern:
		err := wire.Errorf(wire.UnsupportedVersion, "unsupported protocol version; revisions before %s begin with initialize", wire.Modern)
		err.Data = wire.Fields(wire.Field("supported", wire.Strings(wire.Revisions)), wire.Field("requested", wire.Quote(clip(version.Text())))).JSON()
		return nil, err
	case !declared.IsObject():
		return nil, wire.Errorf(wire.InvalidParams, "the request needs %s in _meta, an object", wire.MetaCapabilities)
	case level.Given() && wire.ParseLevel(level) == 0:
		return nil, wire.Errorf(wire.InvalidParams, "%s is not a log level", wire.MetaLogLevel)
	}
	caller := from.caller()
	caller.Version, caller.Life = wire.Modern, life
	caller.Client, caller.Capabilities = clip(req.meta.Get(wire.MetaClient).Get("name").Text()), wire.ParseCapabilities(declared)
	caller.Session = standIn(caller, label)
	return caller, nil
}

// standIn is the Session of a caller that has none.
func standIn(caller *wire.Caller, label string) string {
	b := strconv.AppendBool(binary.AppendUvarint(make([]byte, 0, 128), uint64(caller.Capabilities)), caller.Anonymous)
	for _, part := range [...]string{caller.Account(), caller.Profile, caller.Client, label} {
		b = append(binary.AppendUvarint(b, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:16])
}

// serveModern answers one request of a modern host.
func (p *Proxy) serveModern(ctx context.Context, caller *wire.Caller, req *request) (wire.Object, error) {
	var result wire.Object
	var err error
	kind, isList := wire.ListedBy(req.Method)
	switch {
	case isCall(req.Method, wire.Modern):
		result, err = p.callModern(ctx, caller, req)
		result, err = wire.Settle(req.Method, result, err)
	case isList:
		result, err = p.list(ctx, caller, kind, req.Params)
	case req.Method == wire.Discover:
		result = wire.Fields(
			wire.Field("supportedVersions", wire.Strings(wire.Revisions)),
			wire.Field("capabilities", capabilities(wire.Modern)),
			wire.Field("instructions", p.instructions(ctx, caller)),
		)
	case req.Method == wire.Listen:
		result, err = p.listen(ctx, caller, req)
	default:
		err = unknownMethod(req.Method)
	}
	if wire.Code(err) == wire.ResourceNotFound {
		renumbered := *wire.AsError(err)
		renumbered.Code = wire.InvalidParams
		return nil, &renumbered
	} else if err != nil {
		return nil, err
	}

	if result.Get("resultType") == "" {
		result = result.With("resultType", `"complete"`)
	}
	if isList || req.Method == wire.Discover || req.Method == wire.ReadResource && !wire.NeedsInput(result) {
		result = p.withCacheHints(result)
	}
	return result.With("_meta", result.Get("_meta").Object().With(wire.MetaServer, p.serverInfo).JSON()), nil
}

// withCacheHints keeps a server's own hints. Anything else may differ by caller and change at any time.
func (p *Proxy) withCacheHints(result wire.Object) wire.Object {
	if !result.Get("ttlMs").IsNumber() {
		result = result.With("ttlMs", "0")
	}
	if result.Get("cacheScope").Text() != "public" || p.settings.Load().Private {
		result = result.With("cacheScope", `"private"`)
	}
	return result
}

func (p *Proxy) callModern(ctx context.Context, caller *wire.Caller, req *request) (wire.Object, error) {
	call, answers := req.newCall(caller), req.Params.Get("inputResponses")
	switch {
	case call.Round.Abandoned != nil:
		return p.turnAway(ctx, call, call.Round.Abandoned)
	case wire.NameMember(req.Method) == "taskId" && !caller.Capabilities.Has(wire.CanPollTasks):
		return p.turnAway(ctx, call, wire.Lacking(wire.CanPollTasks, req.Method))
	case answers.Given() && !answers.IsObject(), slices.ContainsFunc(answers.Object(), func(m wire.Member) bool { return !m.Value.IsObject() }):
		return p.turnAway(ctx, call, wire.Errorf(wire.InvalidParams, "inputResponses must be an object, and so must each of its members"))
	}
	call.Round.Answers, call.LogLevel = answers.Object(), wire.ParseLevel(req.meta.Get(wire.MetaLogLevel))
	if state := req.Params.Get("requestState"); state.Given() {
		t, err := p.openTicket(ctx, state.Text(), caller, req)
		if err == nil && t.Parked {
			var r *run
			if r, err = p.resume(t, req, call.Round.Answers); err == nil {
				return r.wait(ctx, req)
			}
		}
		if err != nil {
			return p.turnAway(ctx, call, err)
		}
		call.ID, call.Server, call.Notes = t.Call, t.Server, t.Notes
		call.Round.Number, call.Round.Asked, call.Round.State = t.Round, t.Asked, wire.JSON(t.State)
	}
	if err := p.admitCall(call); err != nil {
		return p.turnAway(ctx, call, err)
	}
	return p.launch(ctx, call, req)
}

// conclude seals the state of a modern server that needs input.
func (p *Proxy) conclude(call *wire.Call, req *request, result wire.Object) (wire.Object, error) {
	if !wire.NeedsInput(result) {
		return result, nil
	}
	if err := p.checkRounds(call.Round.Number+1, call.Server); err != nil {
		last := req.newCall(call.Caller)
		last.ID, last.Round.Number, last.Round.Asked = call.ID, call.Round.Number+1, wire.Asked(result)
		return p.turnAway(p.ctx, last, err)
	}
	t := ticket{
		Call: call.ID, Round: call.Round.Number + 1, Server: call.Server,
		State: string(result.Get("requestState")), Asked: wire.Asked(result), Notes: call.Notes,
	}
	// A process may protect its state with a key that its twin on another replica does not have.
	if call.Link.Transport == "stdio" {
		t.Home = p.home()
	}
	return result.With("requestState", p.sealTicket(t, call.Caller, req)), nil
}

// notifyModern sends what a modern host asked for with this request, and nothing else.
func (req *request) notifyModern(n wire.Notification) {
	wanted := true
	switch n.Method {
	case wire.Progress:
		n, wanted = req.withToken(n)
	case wire.Log:
		level := wire.ParseLevel(req.meta.Get(wire.MetaLogLevel))
		wanted = level != 0 && wire.ParseLevel(n.Params.Get("level")) >= level
	case wire.ElicitationComplete, wire.LegacyTaskStatus:
		wanted = false
	}
	if wanted {
		req.out.send(wire.Message{Method: n.Method, Params: n.Params})
	}
}
