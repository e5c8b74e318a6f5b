package upstream

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// Handle sends a call to the server. It sends it again only if the server provably did not run it.
func (s *Server) Handle(ctx context.Context, call *wire.Call) (wire.Object, error) {
	s.mu.Lock()
	if limit := s.limits.Load().Calls; s.allCalls >= limit {
		s.mu.Unlock()
		return nil, wire.Denyf("server %q has %d calls in flight, which is limits.calls_per_server; try again shortly", s.config.Name, limit)
	}
	s.calls++
	s.allCalls++
	defer func() {
		s.calls--
		s.allCalls--
		s.signalChange()
		s.mu.Unlock()
	}()

	for attempt := 1; ; attempt++ {
		result, err := s.attempt(ctx, call)
		if err == nil {
			return result, nil
		}
		if !isRefused(err) || attempt == 3 {
			return nil, s.failure(err)
		}
	}
}

// attempt is called with mu held, and lets go of it while it waits.
func (s *Server) attempt(ctx context.Context, call *wire.Call) (wire.Object, error) {
	c, err := s.acquireFor(ctx, call.Caller, call.Connection)
	if err != nil {
		return nil, err
	}
	defer c.release()
	capabilities := c.admit(call.Caller)

	s.mu.Unlock()
	call.Link = wire.Link{Transport: c.transport, Version: c.version}
	if call.Connected != nil {
		call.Connected(c.taskHome())
	}
	var result wire.Object
	if c.modern {
		result, err = c.callModern(ctx, call, capabilities)
	} else {
		result, err = c.callLegacy(ctx, call)
	}
	if call.Method == wire.Complete && wire.Code(err) == wire.MethodNotFound {
		// The proxy offers completion whichever servers do.
		result, err = wire.Fields(wire.Field("completion", `{"values":[]}`)), nil
	}
	s.mu.Lock()

	if call.Method == wire.CallTool {
		c.calls++
	}
	if err == nil {
		s.failures = 0
	}
	if c.modern && wire.Code(err) == wire.HeaderMismatch {
		return nil, s.remirror(ctx, c, call, err)
	}
	return result, c.judge(err)
}

// acquireFor is acquire, unless a task pins the connection.
func (s *Server) acquireFor(ctx context.Context, caller *wire.Caller, pinned string) (*connection, error) {
	if pinned == "" {
		return s.acquire(ctx, caller)
	}
	c := s.byID[pinned]
	if c == nil {
		return nil, wire.Errorf(wire.InvalidParams, "the task is gone: the connection to server %q that held it has ended", s.config.Name)
	}
	c.users++
	return c, nil
}

// judge draws what follows for the connection and the server from how a request ended. The caller holds mu.
func (c *connection) judge(err error) error {
	s := c.server
	if c.modern && wire.Code(err) == wire.UnsupportedVersion {
		err = refused{errLegacy}
	}
	if is[unreachable](err) && s.up && !s.isProcess() {
		s.fail(err, 0)
	}
	if isRefused(err) {
		if c.modern && !c.retired {
			s.doubt(err)
		}
		clear(c.tasks)
		c.retire()
	}
	return err
}

func newExchange(call *wire.Call, c *connection) *exchange {
	from := &origin{id: call.ID, caller: call.Caller, host: call.Host, level: call.LogLevel}
	if wire.NameMember(call.Method) == "taskId" {
		from.task = call.Params.Get("taskId").Text()
	}
	return &exchange{method: call.Method, params: call.Params, meta: call.Meta, modern: c.modern, timeout: c.server.config.Timeout, origin: from}
}

func (c *connection) callLegacy(ctx context.Context, call *wire.Call) (wire.Object, error) {
	if call.Round.State == visitState {
		if err := c.visited(call.Round); err != nil {
			return nil, err
		}
	}
	c.tune(ctx, call.Caller, call.LogLevel)
	if err := c.payRoots(ctx, call); err != nil {
		return nil, err
	}
	ex := newExchange(call, c)
	if call.Caller.IsModern() {
		ex.params = ex.params.Without("task")
	}
	result, err := c.roundTrip(ctx, ex)
	if wire.Code(err) == wire.URLRequired && call.Caller.IsModern() {
		return askForVisits(call, wire.AsError(err))
	}
	// The member means nothing in this era, and must not pass for input_required.
	return result.Without("resultType"), err
}

func (c *connection) callModern(ctx context.Context, call *wire.Call, capabilities wire.Capabilities) (wire.Object, error) {
	s := c.server
	hostRoots := s.config.HostRoots && capabilities.Has(wire.CanListRoots)
	ownRoots := !s.config.HostRoots || !hostRoots && call.Caller.Capabilities.Has(wire.CanListRoots)
	answers, state := s.ownAnswers(call, call.Round.Answers, hostRoots), call.Round.State
	for range s.limits.Load().Rounds {
		ex := newExchange(call, c)
		ex.capabilities, ex.mirrors = capabilities, mirror(call.Tool, call.Params.Get("arguments"))
		ex.params = ex.params.Without("task").With("inputResponses", answers.JSON()).With("requestState", state)
		result, err := c.roundTrip(ctx, ex)
		if err == nil && call.Method == wire.GetTask && ownRoots {
			answered, err := c.giveTaskRoots(ctx, call, capabilities, result)
			if err != nil {
				return nil, err
			} else if answered {
				continue
			}
		}
		if err != nil || !wire.NeedsInput(result) {
			return result, err
		}
		if !wire.HasRounds(call.Method) {
			return nil, errors.New("it asked for input on " + call.Method + ", which the protocol does not allow")
		}

		requests := result.Get("inputRequests").Object()
		forHost := requests
		if ownRoots {
			forHost = keepRoots(call, requests)
		}
		if len(forHost) == 0 && len(requests) > 0 {
			answers, state = s.ownAnswers(call, nil, false), result.Get("requestState")
			continue
		}
		var missing wire.Capabilities
		for _, entry := range forHost {
			if needs := wire.ParseQuestion(entry.Value).Needs(); !call.Caller.Capabilities.Has(needs) {
				missing |= needs
			}
		}
		if missing != 0 {
			return nil, wire.Lacking(missing, "server "+string(wire.Quote(s.config.Name)))
		}
		if len(forHost) < len(requests) {
			result = result.With("inputRequests", forHost.JSON())
		}
		return result, nil
	}
	return nil, errors.New("it asked for roots more often than limits.rounds")
}

// mirror builds the Mcp-Param-* headers from the arguments that are really sent.
func mirror(tool *wire.Item, arguments wire.JSON) http.Header {
	if tool == nil || len(tool.Mirrors) == 0 {
		return nil
	}
	headers := http.Header{}
	for _, m := range tool.Mirrors {
		if value, present := m.Value(arguments); present {
			headers[m.Header] = []string{wire.EncodeHeader(value)}
		}
	}
	return headers
}

// remirror has a call tried again if its headers came from a definition that has since changed.
func (s *Server) remirror(ctx context.Context, c *connection, call *wire.Call, cause error) error {
	err := errors.New("it refused the request's headers: " + cause.Error())
	capabilities := s.place(call.Caller).capabilities
	// A fetch that is under way may be older than the change.
	if running := c.listsFor(capabilities)[wire.Tools].fetching; call.Tool == nil || running != nil && s.await(ctx, running) != nil {
		return err
	}
	if s.await(ctx, c.relist(capabilities, wire.Tools, false)) != nil {
		return err
	}
	if current, _ := s.lookUp(call.Caller, wire.Tools); current != nil {
		items := current.listing.Items
		if i := slices.IndexFunc(items, func(tool wire.Item) bool { return tool.Name == call.Name }); i >= 0 && items[i].Definition != call.Tool.Definition {
			call.Tool = &items[i]
			return refused{err}
		}
	}
	return err
}
