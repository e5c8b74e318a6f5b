package hosts

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/weburl"
)

// object is a decoded JSON object or TOML table.
type object = map[string]any

// The keys that belong to one way of reaching a server.
var (
	commandKeys = []string{"command", "args", "env", "envFile", "env_vars", "cwd"}
	urlKeys     = []string{"url", "serverUrl", "httpUrl"}
	headerKeys  = []string{"headers", "http_headers", "env_http_headers", "bearer_token_env_var", "oauth", "auth"}
)

// format is a kind of file. Its edits touch nothing but their own member.
type format interface {
	decode(text []byte) (object, error)
	set(text []byte, entry []string, m member) ([]byte, error)
	remove(text []byte, path []string) ([]byte, error)
}

// Text is a file that holds the entry alone.
func (e Entry) Text() ([]byte, error) {
	text, _, err := e.merge(nil, false)
	return text, err
}

// Outcome is what Write did.
type Outcome struct {
	// Changed is false if the file had the entry already, and Replaced is set if it had another of the name.
	Changed, Replaced bool
	Backup            string
	// Others counts the file's other servers.
	Others int
	// Hidden names a setting in the file that keeps the host from using the entry.
	Hidden string
}

// Write adds the entry to a file, or brings it up to date. Only with force does it replace another server of its name.
func (e Entry) Write(path string, force bool) (Outcome, error) {
	old, err := readFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Outcome{}, err
	}
	text, outcome, err := e.merge(old, force)
	if err != nil {
		return Outcome{}, fmt.Errorf("%s is left as it is: %w", path, err)
	}
	if outcome.Changed = !bytes.Equal(text, old); outcome.Changed {
		outcome.Backup, err = replace(path, old, text)
	}
	return outcome, err
}

const byteOrderMark = "\uFEFF"

func (e Entry) merge(file []byte, force bool) (_ []byte, outcome Outcome, err error) {
	text, marked := bytes.CutPrefix(file, []byte(byteOrderMark))
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, outcome, errors.New("its encoding is not UTF-8; save it as UTF-8")
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > 200_000 {
		return nil, outcome, errors.New("it has more than 200,000 opening brackets; add the entry by hand")
	}
	var f format = jsonFile{}
	if e.Host.usesTOML() {
		f = tomlFile{}
	}
	before, err := f.decode(text)
	if err != nil {
		return nil, outcome, err
	}
	at := []string{e.Host.section, e.Name}
	servers, _ := before[e.Host.section].(object)
	old, _ := servers[e.Name].(object)
	if outcome.Replaced, outcome.Others = servers[e.Name] != nil, len(servers); outcome.Replaced {
		outcome.Others--
	}
	members, stale := e.members(), slices.Sorted(maps.Keys(old))
	if len(old) > 0 && e.owns(old) {
		members, stale = e.update(old)
	} else if len(old) > 0 && !force {
		return nil, outcome, fmt.Errorf("it has another server called %q; choose a name with --name, or replace that one with --force", e.Name)
	}
	for _, key := range stale {
		if text, err = f.remove(text, append(at, key)); err != nil {
			return nil, outcome, err
		}
	}
	for _, m := range members {
		if text, err = f.set(text, at, m); err != nil {
			return nil, outcome, err
		}
	}
	after, err := f.decode(text)
	outcome.Hidden = hiding(after, at)
	if err != nil || !intact(before, after, at, members, stale) {
		return nil, outcome, errors.New("its servers are laid out in a way that cannot be edited safely; add the entry by hand")
	}
	if marked {
		text = append([]byte(byteOrderMark), text...)
	}
	return text, outcome, nil
}

func hiding(file object, at []string) string {
	entry, _ := lookup(file, at).(object)
	allowed, _ := lookup(file, []string{"mcp", "allowed"}).([]any)
	switch {
	case entry["disabled"] == true:
		return "the entry's disabled"
	case entry["enabled"] == false:
		return "the entry's enabled"
	case len(allowed) > 0 && !slices.Contains(allowed, any(at[1])):
		return "mcp.allowed"
	}
	return ""
}

func address(entry object) string {
	for _, key := range urlKeys {
		if text, ok := entry[key].(string); ok {
			return text
		}
	}
	return ""
}

func hostname(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Hostname()
	}
	return ""
}

// owns reports whether an entry in a file is an earlier one for Patchbay.
func (e Entry) owns(old object) bool {
	command, _ := old["command"].(string)
	origin := func(address string) string { return address[:strings.LastIndex(address, "/mcp")+1] }
	was := address(old)
	return command != "" && config.IsOwnProgram(command) ||
		was != "" && (was == e.URL || origin(was) != "" && origin(was) == origin(e.URL) || e.Name == "patchbay" && config.IsLocalEndpoint(was))
}

// update leaves what the user added to an earlier entry, unless it belongs to another way of reaching Patchbay.
func (e Entry) update(old object) (members []member, stale []string) {
	members = e.members()
	unwanted := slices.Concat([]string{"type", "transport", "transportType"}, urlKeys)
	if e.URL != "" {
		unwanted = append(unwanted, commandKeys...)
	}
	was, now := hostname(address(old)), hostname(e.URL)
	// A key for one machine is not sent to another.
	moved := was != now && (!weburl.IsLoopback(was) || !weburl.IsLoopback(now))
	for _, key := range slices.Sorted(maps.Keys(old)) {
		wanted := slices.ContainsFunc(members, func(m member) bool { return m.path[0] == key })
		if slices.Contains(unwanted, key) && !wanted || slices.Contains(headerKeys, key) && moved {
			stale = append(stale, key)
		}
	}
	return slices.DeleteFunc(members, func(m member) bool {
		held := lookup(old, m.path)
		// The user may have put in the key, or a variable of their own.
		theirs := held != nil && e.Key == "" && slices.Contains(headerKeys, m.path[0])
		return !slices.Contains(stale, m.path[0]) && (theirs || equal(held, m.value))
	}), stale
}

func lookup(value any, path []string) any {
	for _, key := range path {
		members, _ := value.(object)
		value = members[key]
	}
	return value
}

func equal(decoded, value any) bool {
	return decoded != nil && fmt.Sprintf("%q", decoded) == fmt.Sprintf("%q", value)
}

// intact reports whether an edit did what it should to the entry, and nothing to the rest. It spoils both objects.
func intact(before, after object, at []string, members []member, stale []string) bool {
	entry := lookup(after, at)
	for _, m := range members {
		if !equal(lookup(entry, m.path), m.value) {
			return false
		}
	}
	for _, key := range stale {
		if lookup(entry, []string{key}) != nil && !slices.ContainsFunc(members, func(m member) bool { return m.path[0] == key }) {
			return false
		}
	}
	for _, file := range []object{before, after} {
		servers, _ := file[at[0]].(object)
		if delete(servers, at[1]); len(servers) == 0 {
			delete(file, at[0])
		}
	}
	return reflect.DeepEqual(before, after)
}

func lineEnd(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// literal writes a member's value, which looks the same in JSON and TOML.
func literal(value any) string {
	list, ok := value.([]string)
	if !ok {
		return quote(fmt.Sprint(value))
	}
	quoted := make([]string, len(list))
	for i, item := range list {
		quoted[i] = quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
