// Package config owns the configuration file: finding it, reading it in each
// format and each host's dialect, filling in variables and defaults, and saying
// what is wrong with it.
package config

import "time"

// Config is a checked configuration with every default filled in.
type Config struct {
	// Path is the file that was read; it is empty when there was none.
	Path string
	// Files are all the files that were read: Path, each envFile, each ${file:…} and each OpenAPI document.
	Files []string
	// DataDir holds the journal and the keys.
	DataDir string
	// Listen is the host:port that serve binds.
	Listen string
	// PublicURL is where hosts reach the proxy when something stands in front of it.
	PublicURL string
	// AllowedOrigins are those of web pages that may be hosts, in lower case.
	AllowedOrigins []string
	TLS            TLS
	Profiles       map[string]Profile
	// Servers are the enabled servers, in the file's order.
	Servers   []Server
	Auth      Auth
	Names     Names
	Limits    Limits
	Audit     Audit
	Policy    Policy
	Approvals Approvals
	// Pinning is "off", "warn" or "enforce".
	Pinning string
	Plugins []Plugin
	// StoreURL is PostgreSQL's, or empty for SQLite in DataDir.
	StoreURL string
	Cluster  Cluster
	// MetricsListen is where /metrics is also served, to anyone. It is empty for nowhere.
	MetricsListen string

	// Secrets are the values to keep out of logs and the trail.
	Secrets []string
	// Skipped lists the keys of a host's own file that mean nothing to Patchbay.
	Skipped []string
	// Warnings describe what was accepted but may not do what its author meant.
	Warnings []string
}

// Shared reports whether people other than the operator may be connecting.
func (c *Config) Shared() bool {
	return c.Auth.On() || c.Auth.AllowAnonymous || c.PublicURL != "" || !listensOnLoopback(c.Listen)
}

// OnLoopback reports whether the listener is for this machine alone.
func (c *Config) OnLoopback() bool { return listensOnLoopback(c.Listen) }

// Server is one MCP server. Exactly one of Command and URL is set.
type Server struct {
	Name string
	// Namespace prefixes the server's names. It is empty for none.
	Namespace string

	Command string
	Args    []string
	Env     map[string]string
	// Cwd is absolute, or empty for the proxy's own working folder.
	Cwd string

	OpenAPI OpenAPI

	URL     string
	Headers map[string]string
	// CA is the PEM text of ca_file.
	CA    string
	OAuth OAuth
	// Type is "stdio", "http", "sse" or "ws", or empty to detect it.
	Type string

	// Protocol is one revision, or empty to detect it.
	Protocol string
	// Isolation is "auto", "session", "user" or "shared".
	Isolation    string
	MaxProcesses int
	IdleTimeout  time.Duration
	Timeout      time.Duration
	Required     bool
	Roots        Roots
	// SharedURLElicitation lets the server send a user to a URL although
	// several users share its credential.
	SharedURLElicitation bool
	Tools                ToolFilter
	// ValidateArguments checks a call against its tool's schema.
	ValidateArguments bool
	// Rename and Describe go by the server's own tool names.
	Rename, Describe map[string]string
	// Groups are those whose members see the server. If nil, everyone does.
	Groups []string
}

// Roots says what a server is told when it asks for roots. The zero value is "none".
type Roots struct {
	// Host passes the question to the host.
	Host bool
	// Folders are absolute paths to answer with instead.
	Folders []string
}

// ToolFilter holds patterns over the server's own tool names, in which * is
// any run of characters. A nil Allow admits everything, an empty one nothing.
type ToolFilter struct {
	Allow []string
	Deny  []string
}

// Profile is a narrower view. Nil Groups or Servers means all, and Tools goes by public names.
type Profile struct {
	Groups, Servers []string
	Tools           ToolFilter
	// Search lists a few tools that find and call the rest.
	Search bool
}

// TLS is the listener's certificate chain and key, as PEM text. Both are empty for plain HTTP.
type TLS struct{ Cert, Key string }

// Auth says who may connect.
type Auth struct {
	Keys           []Key
	AllowAnonymous bool
	// Admins are the groups whose members may see what concerns all users.
	Admins []string
	// Required asks for credentials even if the file has none, as when all keys are in the store.
	Required bool
	OIDC     OIDC
}

// On reports whether credentials are looked at.
func (a *Auth) On() bool { return a.Required || len(a.Keys) > 0 || a.OIDC.Issuer != "" }

// Key is a bearer token that identifies a user.
type Key struct {
	User   string
	Groups []string
	// Profile confines the key to one. It is empty for none.
	Profile string
	SHA256  [32]byte
}

// Audit says what the trail keeps, and where it is copied.
type Audit struct {
	// Arguments, Results and Answers are each "none", "digest", "redacted" or "full".
	Arguments, Results, Answers string
	ValueSize, SegmentSize      int
	// Sync is "interval" or "always".
	Sync      string
	Retention time.Duration
	// Sinks holds "stdout" and "otlp", or some of them.
	Sinks []string
}

// Names shapes the public names of tools and prompts.
type Names struct {
	MaxLength int
}

// Limits bounds what hosts and servers may ask of the proxy.
type Limits struct {
	MessageSize     int
	Depth           int
	Sessions        int
	SessionsPerUser int
	SessionIdle     time.Duration
	CallsPerUser    int
	CallsPerServer  int
	Subscriptions   int
	ParkedCalls     int
	ParkedTime      time.Duration
	Rounds          int
	ListPages       int
	ListItems       int
	HeaderTimeout   time.Duration
	BodyTimeout     time.Duration
	ShutdownGrace   time.Duration
}
