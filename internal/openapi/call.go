package openapi

import (
	"context"
	"errors"
	"fmt"

	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/upstream"
)

// Handle makes a tool's request. It makes it again only if that is harmless, or the API provably did not run it.
func (s *Server) Handle(ctx context.Context, call *wire.Call) (wire.Object, error) {
	if call.Method != wire.CallTool {
		return nil, wire.Errorf(wire.MethodNotFound, "server %q is a REST API, which has only tools", s.config.Name)
	}
	own, err := s.credentials(call.Caller)
	if err != nil {
		return nil, err
	} else if call.Tool != nil && call.Tool.Link {
		return wire.TextResult("The account is linked."), nil
	}
	if err := s.admit(); err != nil {
		return nil, err
	}
	defer s.release()

	bounded, cancel := context.WithTimeout(ctx, s.config.Timeout)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	r, err := s.requestFor(bounded, call, own)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, err
	}
	call.Link = wire.Link{Transport: "http"}
	result, err := s.exchange(bounded, call.Name, r, own.Account)
	_, worded := errors.AsType[*wire.Failure](err)
	_, didNotRun := errors.AsType[unsent](err)
	switch {
	case err == nil || worded:
		return result, err
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case s.ctx.Err() != nil:
		err = errShutDown
	case bounded.Err() != nil:
		err = fmt.Errorf("no answer in %s; raise servers.%s.timeout", s.config.Timeout, s.config.Name)
	}
	outcome := ""
	if !didNotRun && !isSafe(r.method) {
		outcome = ". The call may have run, so check before repeating it"
	}
	return nil, wire.Failf("server %q: %s%s", s.config.Name, wire.Clip(s.mask(r, err.Error()), longestComplaint), outcome)
}

func (s *Server) requestFor(ctx context.Context, call *wire.Call, own upstream.Credentials) (*request, error) {
	s.awaitDocument(ctx, s.config.Timeout)
	s.mu.Lock()
	c := s.catalog
	if c == nil {
		defer s.mu.Unlock()
		return nil, s.unready()
	}
	s.mu.Unlock()
	op := c.operations[call.Name]
	// The steps judged the call by its definition, so it must not run by another.
	if op == nil || call.Tool != nil && call.Tool.Definition != op.definition {
		return nil, wire.Failf("server %q: the tool %.200q has just changed or gone; list the tools and call again", s.config.Name, call.Name)
	}
	arguments := call.Params.Get("arguments")
	if !arguments.Given() {
		arguments = wire.Empty
	}
	r, err := op.request(arguments, own.Headers, c.routes, s.limits.Load().MessageSize)
	if err != nil {
		return nil, wire.Denyf("server %q: the arguments of %.200q were not accepted: %v. Correct them and call again", s.config.Name, call.Name, err)
	}
	r.trace(call.Meta)
	return r, nil
}

func (s *Server) exchange(ctx context.Context, tool string, r *request, account wire.Account) (wire.Object, error) {
	response, err := s.send(ctx, r, account)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return s.result(tool, r, response)
}

func (s *Server) admit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if limit := s.limits.Load().Calls; s.calls >= limit {
		return wire.Denyf("server %q has %d calls in flight, which is limits.calls_per_server; try again shortly", s.config.Name, limit)
	} else if s.ctx.Err() != nil {
		return wire.Failf("server %q is no longer configured", s.config.Name)
	}
	if s.calls++; s.calls == 1 {
		s.idle = make(chan struct{})
	}
	return nil
}

func (s *Server) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls--; s.calls == 0 {
		close(s.idle)
	}
}
