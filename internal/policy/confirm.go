package policy

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/patchbay-mcp/patchbay/internal/policy/condition"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

// A confirmation shows this many arguments, and this many characters of each. Each
// has its own allowance, so that a long one cannot push another out of sight.
const mostShown, longestShown, longestName = 64, 2000, 200

// confirm asks the caller, and returns nil for a yes. carriers are the question's Carriers.
func confirm(ctx context.Context, call *wire.Call, rule string, f condition.Facts, carriers []string) error {
	if !call.Caller.Capabilities.Has(wire.CanElicitForm) {
		return wire.Denyf("policy rule %q needs the user to confirm %s, and this host cannot ask them; use a host that supports elicitation", rule, describe(f))
	}
	answer, err := call.Host.Ask(ctx, wire.Question{ID: wire.NewID(), Method: wire.Elicit, Carriers: carriers, Params: wire.Fields(
		wire.Field("message", wire.Quote(confirmation(rule, f))),
		wire.Field("requestedSchema", `{"type":"object","properties":{}}`),
	)})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return wire.Denyf("policy rule %q needs the user to confirm %s, and asking them failed: %.300s", rule, describe(f), err.Error())
	case answer.Get("action").Text() != "accept":
		return wire.Denyf("policy rule %q needs the user to confirm %s, and they did not; do not try again unless they ask", rule, describe(f))
	}
	return nil
}

// describe names what is judged, as in: the tool "find" of server "crm".
func describe(f condition.Facts) string {
	server := quoted(f.Server)
	switch f.Method {
	case wire.CallTool:
		return "this call to the tool " + quoted(f.Name) + " of server " + server
	case wire.GetPrompt:
		return "the prompt " + quoted(f.Name) + " of server " + server
	case wire.ReadResource:
		return "reading " + visible(string(wire.Quote(f.URI)), longestShown) + " from server " + server
	}
	return "the request " + quoted(f.Method) + " from server " + server
}

var plainName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// confirmation puts each argument on a line of its own, as JSON, so that no value can pass for another line.
func confirmation(rule string, f condition.Facts) string {
	var lines strings.Builder
	arguments, cut := f.Args.Object(), false
	for _, argument := range arguments[:min(len(arguments), mostShown)] {
		name, value := argument.Name, string(argument.Value.Canonical())
		if !plainName.MatchString(name) {
			name = quoted(name)
		}
		cut = cut || utf8.RuneCountInString(value) > longestShown
		fmt.Fprintf(&lines, "\n%s: %s", name, visible(value, longestShown))
	}
	if more := len(arguments) - mostShown; more > 0 {
		cut = true
		fmt.Fprintf(&lines, "\n[%d more arguments are not shown]", more)
	}
	heading := fmt.Sprintf("Patchbay asks, by rule %q: allow %s?", rule, describe(f))
	switch {
	case cut:
		return heading + "\n\nArguments (too long to show in full; accepting also allows what is not shown):" + lines.String()
	case len(arguments) > 0:
		return heading + "\n\nArguments:" + lines.String()
	}
	return heading
}

func quoted(name string) string { return visible(string(wire.Quote(name)), longestName) }

// visible spells out the characters that have no shape or that move others. It says what it cuts.
func visible(text string, longest int) string {
	for at := range text {
		if longest--; longest < 0 {
			return fmt.Sprintf("%s… [%d more characters are not shown]", terminal.Visible(text[:at]), utf8.RuneCountInString(text[at:]))
		}
	}
	return terminal.Visible(text)
}
