package wire

import (
	"context"
	"slices"
	"time"
)

// Identity is who a request's credentials say that it is from.
type Identity struct {
	// User is a name for people to read. Two subjects may have the same.
	User string
	// Subject is the issuer and its id for the user. It is empty for a key, whose User is enough.
	Subject string
	Email   string
	Groups  []string
	// Profile, if set, is the one that the credentials are confined to.
	Profile   string
	Anonymous bool
	Admin     bool
	// Operator is whoever runs the binary, and so holds the config. Groups hide nothing from them.
	Operator bool
	// Expires is when the credentials end, or zero.
	Expires time.Time
}

// Same reports whether two credentials are of one user with the same rights.
func (i *Identity) Same(other *Identity) bool {
	return i.User == other.User && i.Subject == other.Subject && i.Profile == other.Profile &&
		i.Anonymous == other.Anonymous && slices.Equal(i.Groups, other.Groups)
}

// Caller has all but where it came in, and what its host says of itself.
func (i *Identity) Caller() *Caller {
	return &Caller{User: i.User, Subject: i.Subject, Email: i.Email, Groups: i.Groups, Profile: i.Profile, Anonymous: i.Anonymous, Operator: i.Operator}
}

// Owner is the Owner of the identity's callers, unless it is anonymous.
func (i *Identity) Owner() string { return owner(i.User, i.Subject) }

// A key's user cannot hold a control character, and so cannot pass for a subject.
func owner(user, subject string) string {
	if subject != "" {
		return "\x01" + subject
	}
	return user
}

// Rejection is an authenticator's error that says how to answer it over HTTP. Any other is a plain 401.
type Rejection struct {
	Status int
	// Challenge is the WWW-Authenticate header, if any.
	Challenge string
	Message   string
}

func (r *Rejection) Error() string { return r.Message }

// Caller is who is behind a call or a list. It is never changed.
type Caller struct {
	// User, Subject, Email, Groups and Operator are its Identity's.
	User, Subject, Email string
	Groups               []string
	Operator             bool
	// Profile narrows what the caller sees. It is empty for none.
	Profile string
	// Anonymous callers share a User but are strangers to each other.
	Anonymous bool
	// Session tells one host from another. It is no secret: it is never the
	// id that the host presents. For a modern host it is a stand-in.
	Session string
	// Client is the host's name for itself.
	Client       string
	Version      string
	Capabilities Capabilities
	// Transport is "http", "sse", "ws" or "stdio", or empty for a caller in this process.
	Transport string
	// Only names the one server that this caller sees, without prefixes. It is empty for all.
	Only string

	// Host reaches the caller outside any call. It is nil for a modern host.
	Host Host
	// LogLevel returns the session's level. It is nil for a modern host.
	LogLevel func() Level
	// Life ends with the session. It is nil for a stand-in, which never ends.
	Life context.Context
}

// Identity returns what Identity.Caller gave it.
func (c *Caller) Identity() Identity {
	return Identity{User: c.User, Subject: c.Subject, Email: c.Email, Groups: c.Groups, Profile: c.Profile, Anonymous: c.Anonymous, Operator: c.Operator}
}

// IsModern reports whether the caller speaks the era without a handshake.
func (c *Caller) IsModern() bool { return c.Version == Modern }

// Owner is who may share the caller's tickets, tasks and per-user connections.
func (c *Caller) Owner() string {
	if c.Anonymous {
		return "\x00" + c.Session
	}
	return c.Account()
}

// Account is whom limits count for. Unlike Owner, it is the same for all who are anonymous.
func (c *Caller) Account() string { return owner(c.User, c.Subject) }

// Indistinct reports whether different people may be behind the caller's Session.
func (c *Caller) Indistinct() bool { return c.Anonymous && c.Life == nil }
