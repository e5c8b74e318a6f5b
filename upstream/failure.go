package upstream

import "errors"

// The kinds of failure. Only what is unreachable, refused or unauthorized provably did not run.

// unreachable is the error for a request that never left this machine.
type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

// refused is the error for a request that the server turned away without
// running it, because it has lost the session or speaks another era.
type refused struct{ error }

func isRefused(err error) bool { return is[refused](err) }

// unauthorized is the error for a request that did not run for want of a token.
type unauthorized struct{ error }

func (u unauthorized) Unwrap() error { return u.error }

// exited is the end of a process, silent a handshake without an answer, and foreign an answer that is not MCP.
type (
	exited  struct{ error }
	silent  struct{ error }
	foreign struct{ error }
)

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
