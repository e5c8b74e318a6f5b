package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	// probeTime is how long server/discover may go unanswered before initialize is tried as well.
	probeTime = 3 * time.Second
	// npx and uvx may have to download the server.
	processStart = 2 * time.Minute
	networkStart = 14 * time.Second
)

// greeting is what a handshake assumes. An empty transport or version is to be detected.
type greeting struct {
	transport, version string
	capabilities       wire.Capabilities
}

// errLegacy is a clear answer that the server does not speak the modern era.
var errLegacy = errors.New("it does not speak " + wire.Modern)

// greet opens the link and does the handshake.
func (c *connection) greet(plan greeting) error {
	s := c.server
	limit := networkStart
	if s.isProcess() {
		limit, plan.transport = processStart, "stdio"
	} else if plan.transport == "" && strings.HasPrefix(strings.ToLower(s.config.URL), "ws") {
		plan.transport = "ws"
	}
	ctx, cancel := context.WithTimeoutCause(c.ctx, limit, silent{fmt.Errorf("no answer to the handshake in %s", limit)})
	defer cancel()
	if plan.transport != "" {
		return c.greetOver(ctx, plan)
	}

	plan.transport = "http"
	err := c.greetOver(ctx, plan)
	if isRefused(err) {
		plan.transport = "sse"
		if older := c.greetOver(ctx, plan); !isRefused(older) {
			return older
		}
	}
	return err
}

func (c *connection) greetOver(ctx context.Context, plan greeting) error {
	attempt, err := c.dial(ctx, plan.transport)
	switch {
	case err != nil:
		return err
	case plan.version == wire.Modern:
		return c.adopt(c.discover(attempt, plan))
	case plan.version != "" || plan.transport == "sse":
		return c.initialize(attempt, plan)
	}

	probe, endProbe := context.WithCancel(attempt)
	defer endProbe()
	probed := make(chan outcome, 1)
	c.server.work.Go(func() {
		result, err := c.discover(probe, plan)
		probed <- outcome{result: result, err: err}
	})
	select {
	case answer := <-probed:
		_, down := errors.AsType[unreachable](answer.err)
		if tokenless, ok := errors.AsType[unauthorized](answer.err); ok {
			return tokenless
		} else if answer.err == nil || down {
			return c.adopt(answer.result, answer.err)
		}
		err = c.initialize(attempt, plan)
	case <-time.After(probeTime):
		// The server may ignore what it does not know, or still be starting.
		err = c.initialize(attempt, plan)
		if wire.Code(err) != 0 || isRefused(err) {
			time.AfterFunc(probeTime, endProbe)
		} else {
			endProbe()
		}
		if late := <-probed; late.err == nil && err != nil {
			return c.adopt(late.result, nil)
		} else if late.err == nil {
			// It speaks both eras, and this link has been told two things.
			plan.version = wire.Modern
			return c.greetOver(ctx, plan)
		}
	}
	if err != nil && attempt.Err() != nil && ctx.Err() == nil {
		// Some servers exit on a request that they do not know.
		plan.version = wire.LatestLegacy
		return c.greetOver(ctx, plan)
	}
	return err
}

// dial replaces the connection's link. The context that it returns ends if the link does.
func (c *connection) dial(ctx context.Context, transport string) (context.Context, error) {
	s := c.server
	if c.link != nil {
		c.link.close()
	}
	attempt, end := context.WithCancelCause(ctx)
	var opened link
	// While the handshake lasts, a link's end is for the handshake to judge.
	ended := func(cause error, stderr []string) {
		s.mu.Lock()
		s.stderr = stderr
		s.mu.Unlock()
		end(cause)
		s.work.Go(func() {
			if <-c.ready; c.link == opened {
				c.lose(cause, stderr)
			}
		})
	}
	var err error
	switch transport {
	case "stdio":
		opened, err = startProcess(c, ended)
	case "ws":
		opened, err = dialSocket(ctx, c, ended)
	case "sse":
		opened, err = dialEvents(ctx, c, ended)
	default:
		opened = newStreamable(c)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.link, c.transport = opened, transport
	return attempt, err
}

func (c *connection) discover(ctx context.Context, plan greeting) (wire.Object, error) {
	ask := func() (wire.Object, error) {
		return c.roundTrip(ctx, &exchange{method: wire.Discover, modern: true, capabilities: plan.capabilities})
	}
	result, err := ask()
	// This error shows a modern server, and the specification has its client try again.
	if wire.Code(err) == wire.UnsupportedVersion && hasModern(wire.AsError(err).Data.Get("supported")) {
		result, err = ask()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", wire.Discover, err)
	}
	// A stateful server may answer, and list only revisions with a handshake.
	if !hasModern(result.Get("supportedVersions")) {
		return nil, refused{errLegacy}
	}
	return result, nil
}

func hasModern(versions wire.JSON) bool {
	return slices.ContainsFunc(versions.Elements(), func(v wire.JSON) bool { return v.Text() == wire.Modern })
}

// adopt takes the result of server/discover as the handshake.
func (c *connection) adopt(result wire.Object, err error) error {
	if down, ok := errors.AsType[unreachable](err); ok {
		return down
	}
	if err == nil {
		c.agree(wire.Modern, result)
	}
	return err
}

func (c *connection) agree(version string, result wire.Object) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.version, c.modern = version, version == wire.Modern
	c.offers, c.instructions = result.Get("capabilities"), result.Get("instructions").Text()
}

func (c *connection) initialize(ctx context.Context, plan greeting) error {
	version := plan.version
	if version == "" {
		version = wire.LatestLegacy
	}
	result, err := c.roundTrip(ctx, &exchange{method: wire.Initialize, params: wire.Fields(
		wire.Field("protocolVersion", wire.Quote(version)),
		wire.Field("capabilities", plan.capabilities.JSON(version)),
		wire.Field("clientInfo", clientInfo(c.server.options.Version)),
	)})
	if wire.Code(err) != 0 {
		// A server should answer with a revision of its own, but some name theirs in an error.
		for _, offered := range wire.AsError(err).Data.Get("supported").Elements() {
			if plan.version = offered.Text(); wire.IsLegacy(plan.version) && plan.version < version && c.server.config.Protocol == "" {
				return c.initialize(ctx, plan)
			}
		}
		return fmt.Errorf("it refused %s: %w", wire.Initialize, err)
	} else if err != nil {
		return err
	}

	agreed := result.Get("protocolVersion").Text()
	if !wire.IsLegacy(agreed) {
		return fmt.Errorf("it answered the handshake with revision %q, and Patchbay speaks %s", excerpt(agreed), strings.Join(wire.Revisions, ", "))
	}
	c.agree(agreed, result)
	if h, ok := c.link.(*streamable); ok {
		h.version.Store(&agreed)
	}
	return c.link.send(ctx, wire.Message{Method: wire.Initialized}, nil)
}

// startListening opens the way for what the server says unasked, before any request can depend on it.
func (c *connection) startListening() {
	const patience = time.Second
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	if c.modern {
		_ = c.reconcile(ctx) // the sweep tries again
		return
	}
	if h, ok := c.link.(*streamable); ok {
		h.listen()
	}
	if c.key.capabilities.Has(wire.CanListRoots) {
		c.barrier(ctx)
	}
}

// barrier returns when the server has dealt with what was sent before, and said what it had to say to that.
func (c *connection) barrier(ctx context.Context) {
	_, _ = c.request(ctx, wire.Ping, nil, time.Second) // an error is an answer too
}
