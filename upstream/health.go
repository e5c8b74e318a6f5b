package upstream

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/process"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	tick = 250 * time.Millisecond
	// With a tick, this keeps a server that is down tried at least every 15 s.
	longestBackoff = 14 * time.Second
	// shortOutage is how long the tools of a server that is down stay listed.
	shortOutage = 2 * time.Minute
	// A connection that lasts this long did not crash on starting.
	steady = 10 * time.Second
)

// health is what is known of the server as a whole.
type health struct {
	// version and transport are empty until a connection has shown them.
	version, transport string
	up                 bool
	upSince, downSince time.Time
	startTime          time.Duration // that the scout last took
	hidden             bool          // down for longer than a short outage
	trouble            error
	stderr             []string
	incident           *Incident
	leftOut            []string // of the last list of tools
	newest             *process.Process
	failures           int // in a row
	retryAt            time.Time
	// cheapRetry is set if the last attempt was refused at once, so a call may as well try again.
	cheapRetry bool
	scouting   chan struct{}
	// renewed is set if the account has changed since the scout set out.
	renewed bool
}

// scout opens a connection that belongs to no host, to learn the server's
// transport, era and lists. On the network it then stays, to hear of changes. A
// process is handed to the next host that it suits. The caller holds mu.
func (s *Server) scout() <-chan struct{} {
	if s.scouting != nil {
		return s.scouting
	}
	done := make(chan struct{})
	s.scouting = done
	s.spawn(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		began := time.Now()
		s.renewed = false
		err := s.survey()
		for s.renewed && s.ctx.Err() == nil {
			s.renewed = false
			err = s.survey()
		}
		switch {
		case s.ctx.Err() != nil:
		case err == nil:
			s.startTime = time.Since(began)
			s.recover()
		default:
			s.fail(err, time.Since(began))
		}
		s.scouting = nil
		close(done)
		select {
		case <-s.tried:
		default:
			close(s.tried)
		}
	})
	return done
}

func (s *Server) survey() error {
	if old := s.spare; old != nil {
		old.retire()
	}
	if err := s.makeRoom(s.ctx, func() bool { return false }); err != nil {
		return err
	}
	c := s.open(key{capabilities: s.scoutCapabilities()}, nil, true)
	c.users++
	defer c.release()
	if err := c.awaitOpen(s.ctx); err != nil {
		return err
	}
	if c.retired {
		return errRetired
	}
	if (s.version == wire.Modern) != c.modern {
		for _, other := range s.byKey {
			other.retire()
		}
	}
	s.version, s.transport = c.version, c.transport
	if s.config.Isolation == "shared" || c.stateless() {
		if c.modern {
			c.key = key{}
		}
		if old := s.byKey[c.key]; old != nil {
			old.retire()
		}
		s.byKey[c.key] = c
	}
	s.spare = c
	if err := s.listAll(c); err != nil {
		c.retire()
		return err
	}
	return nil
}

func (s *Server) recover() {
	if s.trouble != nil && !s.up {
		s.log.Info("server is up again")
		s.options.Changed("up", nil)
	}
	if !s.up {
		s.upSince = time.Now()
	}
	s.up, s.hidden = true, false
	s.options.Listed()
	s.announce(nil, everyKind...)
}

// fail records that the server could not be reached or started.
func (s *Server) fail(err error, took time.Duration) {
	if s.up || s.trouble == nil || s.trouble.Error() != err.Error() {
		s.log.Warn("server is down", "cause", err.Error(), "stderr", s.stderr)
	}
	if s.up {
		s.options.Changed("down", err)
	}
	if s.up {
		if s.downSince = time.Now(); time.Since(s.upSince) > steady {
			s.failures = 0
		}
	}
	s.up, s.trouble = false, err
	s.note(err)
	s.cheapRetry = !s.isProcess() && took < time.Second
	s.backOff()
}

// failOpening records that a host's connection did not open, and returns the error for that host.
func (s *Server) failOpening(err error, took time.Duration) error {
	for _, other := range s.byKey {
		if s.isProcess() && other.isOpen() {
			s.log.Warn("cannot start another process", "cause", err.Error(), "stderr", s.stderr)
			s.trouble = fmt.Errorf("%w, while another process of it runs; if it cannot run twice, set servers.%s.isolation to shared", err, s.config.Name)
			s.note(s.trouble)
			s.backOff()
			return s.trouble
		}
	}
	s.fail(err, took)
	return err
}

// backOff lets two failures in a row pass, so that after one crash the next call brings the server back.
func (s *Server) backOff() {
	s.failures++
	if s.failures <= 2 {
		s.retryAt = time.Now()
		return
	}
	delay := min(500*time.Millisecond<<min(s.failures-3, 6), longestBackoff)
	s.retryAt = time.Now().Add(delay/2 + rand.N(delay/2))
}

// crashed records that an open connection ended by itself.
func (s *Server) crashed(c *connection, cause error) {
	s.log.Warn("connection lost", "cause", cause.Error(), "stderr", s.stderr)
	s.options.Changed("lost", cause)
	if time.Since(c.opened) > steady {
		s.failures = 0
	}
	if c == s.spare {
		// With no call to blame, the server cannot be trusted to be there.
		s.fail(cause, 0)
		return
	}
	s.trouble, s.cheapRetry = cause, !s.isProcess()
	s.note(cause)
	s.backOff()
}

// backingOff returns the error for a call that should not open a connection now.
func (s *Server) backingOff() error {
	if wait := time.Until(s.retryAt); wait > 0 && !s.cheapRetry {
		return fmt.Errorf("is down (%v); try again in %s", s.trouble, wait.Truncate(time.Second)+time.Second) //nolint:errorlint // the cause is not this call's
	}
	return nil
}

// reach returns once the server is up, or says why it is not.
func (s *Server) reach(ctx context.Context) error {
	if s.up {
		return nil
	}
	if s.scouting == nil {
		if err := s.backingOff(); err != nil {
			return err
		}
	} else if s.failures > 2 && !s.cheapRetry {
		// This attempt will probably fail as the last ones did, and as slowly.
		brief, cancel := context.WithTimeoutCause(ctx, time.Second, fmt.Errorf("is down (%v); it is being tried again", s.trouble)) //nolint:errorlint // the cause is not this call's
		defer cancel()
		ctx = brief
	}
	if err := s.await(ctx, s.scout()); err != nil || s.up {
		return err
	}
	if unlinked, ok := errors.AsType[*wire.Unlinked](s.trouble); ok {
		return unlinked
	}
	return fmt.Errorf("is down (%v)", s.trouble) //nolint:errorlint // the cause is not this call's
}

// doubt has the server's transport and era found anew before the next connection opens.
func (s *Server) doubt(cause error) {
	if s.up {
		s.up, s.trouble, s.downSince, s.retryAt = false, cause, time.Now(), time.Now()
	}
}

func (s *Server) supervise() {
	// All servers tick together, so that the process wakes once for them.
	if !pause(s.ctx, tick-time.Duration(time.Now().UnixNano())%tick) {
		return
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for round := 0; ; round++ {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		s.mu.Lock()
		now := time.Now()
		if (!s.up || s.spare == nil && !s.isProcess()) && now.After(s.retryAt) {
			s.scout()
		}
		if !s.up && !s.hidden && !s.downSince.IsZero() && now.Sub(s.downSince) > shortOutage {
			s.hidden = true
			s.announce(nil, everyKind...)
		}
		s.rehome()
		if round%4 == 0 {
			s.sweep(now)
		}
		s.mu.Unlock()
	}
}
