package hosts

// Entry is how a host reaches Patchbay: by URL, or else by Command.
type Entry struct {
	Host Host
	Name string

	URL     string
	Command string
	Args    []string
	// NeedsKey has the host send one. Key, if set, is written in place of a variable.
	NeedsKey bool
	Key      string
}

// Placeholder stands for the key with a host that has no variables.
const Placeholder = "YOUR_KEY"

// NamesKeyVariable reports whether the host can take the key from PATCHBAY_KEY.
func (h Host) NamesKeyVariable() bool { return h.keyVariable != "" || h.usesTOML() }

// member is one setting of an entry. Its value is a string or a list of them.
type member struct {
	path  []string
	value any
}

func (e Entry) members() (members []member) {
	add := func(value string, path ...string) {
		if value != "" {
			members = append(members, member{path, value})
		}
	}
	h := e.Host
	if e.URL == "" {
		add(h.stdioType, "type")
		add(e.Command, "command")
		members = append(members, member{[]string{"args"}, e.Args})
		add(e.Key, "env", keyName)
		return members
	}
	add(h.httpType, "type")
	add(e.URL, h.urlKey)
	switch {
	case e.Key != "" && h.usesTOML():
		add("Bearer "+e.Key, "http_headers", "Authorization")
	case e.Key != "":
		add("Bearer "+e.Key, "headers", "Authorization")
	case !e.NeedsKey:
	case h.usesTOML():
		add(keyName, "bearer_token_env_var")
	case h.keyVariable != "":
		add("Bearer "+h.keyVariable, "headers", "Authorization")
	default:
		add("Bearer "+Placeholder, "headers", "Authorization")
	}
	return members
}
