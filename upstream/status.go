package upstream

import "time"

// Status is a server's state at one moment.
type Status struct {
	Up bool
	// Err says why it is down, and what to do. It is nil while the server is starting.
	Err                 error
	Transport, Protocol string
	// Stderr is the last that a failed process wrote.
	Stderr []string
	// Connections counts processes, or sessions and sockets.
	Connections int
	// Personal marks a server that each user reaches as themselves. It has no one state, and counts as up.
	Personal bool
	// Startup is how long it last took to be reached and listed. It is zero until that has happened.
	Startup time.Duration
	// LastError stays once the server is up again. It is nil if nothing has gone wrong.
	LastError *Incident
	// LeftOut says why, for each tool that it has and that cannot be offered.
	LeftOut []string
}

// Incident is a start that failed, or a connection that was lost. Its texts have been through Options.Mask.
type Incident struct {
	Time  time.Time
	Cause string
	// Stderr is the last that the process wrote.
	Stderr []string
}

// Status does not wait.
func (s *Server) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{Up: s.up, Connections: s.living, Startup: s.startTime, LastError: s.incident}
	if s.up {
		status.Transport, status.Protocol, status.LeftOut = s.transport, s.version, s.leftOut
		return status
	}
	// Until the next attempt has said something, the words of the one that failed stand.
	if status.Stderr = s.lastWords(); len(status.Stderr) == 0 && s.scouting != nil && s.incident != nil {
		status.Stderr = s.incident.Stderr
	}
	status.Err = s.advise(s.trouble, status.Stderr)
	return status
}

// lastWords is the stderr of the process that ended, or of one that hangs.
func (s *Server) lastWords() []string {
	if s.stderr == nil && s.newest != nil {
		return s.newest.Tail()
	}
	return s.stderr
}

// note keeps a failure for Status. The caller holds mu.
func (s *Server) note(cause error) {
	s.incident = &Incident{Time: time.Now(), Cause: s.options.Mask(s.advise(cause, s.lastWords()).Error())}
	for _, line := range s.lastWords() {
		s.incident.Stderr = append(s.incident.Stderr, s.options.Mask(line))
	}
}
