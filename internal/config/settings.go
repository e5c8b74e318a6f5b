package config

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

func defaults() *Config {
	return &Config{
		Listen:  "127.0.0.1:7373",
		DataDir: defaultDataDir(),
		Names:   Names{MaxLength: 46},
		Audit: Audit{
			Arguments: "redacted", Results: "digest", Answers: "digest", ValueSize: 16 << 10,
			Sync: "interval", SegmentSize: 64 << 20, Retention: 400 * 24 * time.Hour,
		},
		Pinning: "warn",
		Limits: Limits{
			MessageSize:     32 << 20,
			Depth:           256,
			Sessions:        50_000,
			SessionsPerUser: 10_000,
			SessionIdle:     24 * time.Hour,
			CallsPerUser:    1024,
			CallsPerServer:  4096,
			Subscriptions:   1000,
			ParkedCalls:     100,
			ParkedTime:      10 * time.Minute,
			Rounds:          32,
			ListPages:       1000,
			ListItems:       50_000,
			HeaderTimeout:   10 * time.Second,
			BodyTimeout:     time.Minute,
			ShutdownGrace:   20 * time.Second,
		},
	}
}

// setting is a key outside servers. A dot in it makes a section.
type setting struct {
	key  string
	read func(*reader, *node)
	// fileOnly marks a list or mapping, which no flag or variable can give.
	fileOnly bool
}

var dataDirSetting = setting{key: "data_dir", read: func(r *reader, n *node) { r.path(n, &r.config.DataDir) }}

// settings is the one list to extend: a line here gives a key its section, its
// PATCHBAY_* variable and its place among the suggestions.
var settings = []setting{
	{key: "listen", read: func(r *reader, n *node) { r.address(n, &r.config.Listen) }},
	dataDirSetting,
	{key: "public_url", read: (*reader).readPublicURL},
	{key: "auth.keys", read: (*reader).readKeys, fileOnly: true},
	{key: "auth.allow_anonymous", read: func(r *reader, n *node) { r.boolean(n, &r.config.Auth.AllowAnonymous) }},
	{key: "auth.required", read: func(r *reader, n *node) { r.boolean(n, &r.config.Auth.Required) }},
	{key: "auth.oidc", read: (*reader).readOIDC, fileOnly: true},
	{key: "allowed_origins", read: (*reader).readOrigins, fileOnly: true},
	{key: "tls.cert", read: func(r *reader, n *node) { r.fileText(n, &r.config.TLS.Cert) }},
	{key: "tls.key", read: func(r *reader, n *node) { r.fileText(n, &r.config.TLS.Key) }},
	{key: "profiles", read: (*reader).readProfiles, fileOnly: true},
	{key: "policy", read: (*reader).readPolicy, fileOnly: true},
	{key: "approvals", read: (*reader).readApprovals, fileOnly: true},
	{key: "pinning", read: func(r *reader, n *node) { r.choice(n, &r.config.Pinning, "off", "warn", "enforce") }},
	{key: "plugins", read: (*reader).readPlugins, fileOnly: true},
	{key: "auth.admins", read: func(r *reader, n *node) { r.config.Auth.Admins = r.words(n) }, fileOnly: true},
	keepingSetting("audit.arguments", func(c *Config) *string { return &c.Audit.Arguments }),
	keepingSetting("audit.results", func(c *Config) *string { return &c.Audit.Results }),
	keepingSetting("audit.answers", func(c *Config) *string { return &c.Audit.Answers }),
	{key: "audit.value_size", read: func(r *reader, n *node) {
		if r.size(n, &r.config.Audit.ValueSize); r.config.Audit.ValueSize > 4<<20 {
			r.fail(n, "too large; a record keeps at most 4MiB of a value")
		}
	}},
	{key: "audit.sync", read: func(r *reader, n *node) { r.choice(n, &r.config.Audit.Sync, "interval", "always") }},
	{key: "audit.segment_size", read: func(r *reader, n *node) { r.size(n, &r.config.Audit.SegmentSize) }},
	durationSetting("audit.retention", func(c *Config) *time.Duration { return &c.Audit.Retention }),
	{key: "audit.sinks", read: (*reader).readSinks, fileOnly: true},
	{key: "telemetry.metrics_listen", read: func(r *reader, n *node) { r.address(n, &r.config.MetricsListen) }},
	storeSetting,
	keysSetting,
	{key: "cluster.advertise", read: (*reader).readAdvertise},
	{key: "names.max_length", read: func(r *reader, n *node) { r.integer(n, &r.config.Names.MaxLength, 24, 128) }},
	{key: "limits.message_size", read: func(r *reader, n *node) { r.size(n, &r.config.Limits.MessageSize) }},
	countSetting("limits.depth", func(c *Config) *int { return &c.Limits.Depth }),
	countSetting("limits.sessions", func(c *Config) *int { return &c.Limits.Sessions }),
	countSetting("limits.sessions_per_user", func(c *Config) *int { return &c.Limits.SessionsPerUser }),
	durationSetting("limits.session_idle", func(c *Config) *time.Duration { return &c.Limits.SessionIdle }),
	countSetting("limits.calls_per_user", func(c *Config) *int { return &c.Limits.CallsPerUser }),
	countSetting("limits.calls_per_server", func(c *Config) *int { return &c.Limits.CallsPerServer }),
	countSetting("limits.subscriptions", func(c *Config) *int { return &c.Limits.Subscriptions }),
	countSetting("limits.parked_calls", func(c *Config) *int { return &c.Limits.ParkedCalls }),
	durationSetting("limits.parked_time", func(c *Config) *time.Duration { return &c.Limits.ParkedTime }),
	countSetting("limits.rounds", func(c *Config) *int { return &c.Limits.Rounds }),
	countSetting("limits.list_pages", func(c *Config) *int { return &c.Limits.ListPages }),
	countSetting("limits.list_items", func(c *Config) *int { return &c.Limits.ListItems }),
	durationSetting("limits.header_timeout", func(c *Config) *time.Duration { return &c.Limits.HeaderTimeout }),
	durationSetting("limits.body_timeout", func(c *Config) *time.Duration { return &c.Limits.BodyTimeout }),
	durationSetting("limits.shutdown_grace", func(c *Config) *time.Duration { return &c.Limits.ShutdownGrace }),
}

func keepingSetting(key string, target func(*Config) *string) setting {
	return setting{key: key, read: func(r *reader, n *node) { r.choice(n, target(r.config), "none", "digest", "redacted", "full") }}
}

func (r *reader) readSinks(n *node) {
	for _, item := range r.items(n) {
		var sink string
		if r.choice(item, &sink, "stdout", "otlp"); sink != "" && !slices.Contains(r.config.Audit.Sinks, sink) {
			r.config.Audit.Sinks = append(r.config.Audit.Sinks, sink)
		}
	}
}

func countSetting(key string, target func(*Config) *int) setting {
	return setting{key: key, read: func(r *reader, n *node) { r.integer(n, target(r.config), 1, math.MaxInt32) }}
}

func durationSetting(key string, target func(*Config) *time.Duration) setting {
	return setting{key: key, read: func(r *reader, n *node) { r.duration(n, target(r.config)) }}
}

var flagNames = map[string]string{"config": "config", "data_dir": "data-dir", "listen": "listen"}

func variableName(key string) string {
	return "PATCHBAY_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

// newLayers returns a viper that puts flags over variables. It never sees the
// file's bytes, since it would fold the case of keys and split them at dots.
func newLayers(flags *pflag.FlagSet) (*viper.Viper, error) {
	layers := viper.New()
	for _, s := range append([]setting{{key: "config"}}, settings...) {
		if s.fileOnly {
			continue
		}
		if err := layers.BindEnv(s.key, variableName(s.key)); err != nil {
			return nil, fmt.Errorf("binding %s: %w", variableName(s.key), err)
		}
		if flag := givenFlag(flags, s.key); flag != nil {
			if err := layers.BindPFlag(s.key, flag); err != nil {
				return nil, fmt.Errorf("binding --%s: %w", flag.Name, err)
			}
		}
	}
	return layers, nil
}

func givenFlag(flags *pflag.FlagSet, key string) *pflag.Flag {
	if flags == nil || flagNames[key] == "" || !flags.Changed(flagNames[key]) {
		return nil
	}
	return flags.Lookup(flagNames[key])
}

// source returns the value that counts for a key: a flag's, a variable's, the file's, or nil.
func (r *reader) source(key string) *node {
	if !r.layers.IsSet(key) {
		return r.root.get(strings.Split(key, ".")...)
	}
	n := &node{kind: scalar, text: r.layers.GetString(key), origin: variableName(key)}
	if flag := givenFlag(r.flags, key); flag != nil {
		n.origin = "--" + flag.Name
	}
	return n
}

func (r *reader) readSetting(s setting) {
	if n := r.source(s.key); n != nil {
		s.read(r, n)
	}
}

// rootFields are the keys at the top of the file.
func (r *reader) rootFields() []field {
	fields := r.sectionFields("")
	for _, name := range serverMapNames {
		fields = append(fields, field{name, r.addServerMap})
	}
	return fields
}

// sectionFields checks the keys of the settings under a prefix. Their values are left to readSetting.
func (r *reader) sectionFields(prefix string) []field {
	var fields []field
	for _, s := range settings {
		rest, ok := strings.CutPrefix(s.key, prefix)
		name, _, isSection := strings.Cut(rest, ".")
		if !ok || slices.ContainsFunc(fields, func(f field) bool { return f.name == name }) {
			continue
		}
		fields = append(fields, field{name, func(n *node) {
			switch {
			case name == "telemetry" && !r.strict: // Gemini CLI and Zed have one of their own.
				r.readFields(n, r.sectionFields(prefix+name+"."), r.unknownInHostFile)
			case isSection:
				r.readFields(n, r.sectionFields(prefix+name+"."), r.unknown)
			}
		}})
	}
	return fields
}

func (r *reader) checkDataDir() {
	if r.config.DataDir == "" && r.source(dataDirSetting.key) == nil {
		r.fail(&node{origin: "data_dir"}, "there is no home folder to keep data in; set --data-dir or PATCHBAY_DATA_DIR")
	}
}
