package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

func callCommand() *cobra.Command {
	var f hostFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "call NAME [JSON]",
		Short: "Call one tool",
		Long: "Call one tool. JSON is its arguments, an object; - reads them from stdin.\n" +
			"At a terminal it shows the call's progress, and puts the questions of servers and confirm rules to you.\n\n" +
			"With --url it calls through a running proxy.\n" + remoteCredentials,
		Example: "  patchbay call --demo inventory__look_up '{\"sku\": \"SKU-1001\"}'\n" +
			"  patchbay call --url http://127.0.0.1:7373/mcp crm__find - < arguments.json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the tool to call; patchbay tools lists them")
			} else if len(args) > 2 {
				return errors.New(`give the tool's arguments as one JSON object in quotes, such as '{"sku": "SKU-1001"}'`)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := f.config(cmd)
			if err != nil {
				return err
			}
			call, text := toolCall{name: args[0]}, append(args, "{}")[1]
			if call.arguments, err = readArguments(cmd.InOrStdin(), text, c.Limits); err != nil {
				return err
			}
			if call.person = terminal.Attended(); call.person == nil && text == "-" {
				call.person = terminal.Reattended()
			}
			if call.person != nil {
				call.person.Open = openBrowser
				defer call.person.Close()
			}
			return f.connect(cmd, c, func(h *host) error {
				if call.host = h; terminal.Is(cmd.ErrOrStderr()) {
					h.progress = func(params wire.Object) { call.said.Store(new(describeProgress(params))) }
				}
				return call.report(cmd.OutOrStdout(), asJSON)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole result as the server gave it")
	f.add(cmd)
	return cmd
}

func readArguments(stdin io.Reader, text string, limits config.Limits) (_ wire.JSON, err error) {
	if text == "-" {
		if text, err = wire.ReadBody(stdin, -1, limits.MessageSize); err != nil {
			return "", err
		}
	}
	arguments, err := wire.Check(strings.TrimPrefix(text, "\ufeff"), limits.Depth)
	if err != nil || !arguments.IsObject() {
		return "", usageError{errors.New(`the arguments must be one JSON object, such as '{"sku": "SKU-1001"}'; mind the shell's quoting`)}
	}
	return arguments, nil
}

// toolCall is one call, through all its rounds of questions.
type toolCall struct {
	*host
	name      string
	arguments wire.JSON
	// person is nil if there is no terminal.
	person *terminal.Console
	// said is the last word of its progress.
	said atomic.Pointer[string]
}

const nobodyToAsk = "call answers questions only at a terminal: run it with stdin and stderr there (arguments may still be piped in with -)"

func (c *toolCall) report(out io.Writer, asJSON bool) error {
	result, err := c.complete()
	switch {
	case err != nil && strings.HasPrefix(err.Error(), "unknown tool"):
		return fmt.Errorf("%w%s", err, cmp.Or(didYouMean(c.name, c.toolNames()), "; patchbay tools lists the names"))
	case err != nil && c.wantedPerson(err.Error()):
		return fmt.Errorf("%w; %s", err, nobodyToAsk)
	case err != nil:
		return err
	}
	text := string(result.JSON())
	if !asJSON {
		text = printableLines(describe(result))
	}
	if _, err := fmt.Fprintln(out, text); err != nil || result.Get("isError") != wire.True {
		return err
	}
	if c.wantedPerson(text) {
		return errors.New(nobodyToAsk)
	}
	return errReported
}

// wantedPerson goes by a failure's words, since a legacy server says in its own that it could not ask.
func (c *toolCall) wantedPerson(failure string) bool {
	return c.person == nil && strings.Contains(strings.ToLower(failure), "elicit")
}

func (c *toolCall) toolNames() (names []string) {
	// One server that hangs must not hold up the error.
	if len(c.Starting()) > 0 {
		brief, cancel := context.WithTimeout(c.stopping, 2*time.Second)
		defer cancel()
		if c.AwaitServers(brief); brief.Err() != nil {
			return nil
		}
	}
	tools, _ := c.tools() // the error is then without suggestions
	for _, tool := range tools {
		names = append(names, tool.Get("name").Text())
	}
	return names
}

func (c *toolCall) complete() (wire.Object, error) {
	if c.person != nil {
		c.capabilities = wire.CanElicitForm | wire.CanElicitURL
	}
	var state, answers wire.JSON
	for round := 0; ; round++ {
		result, err := c.round(wire.Fields(
			wire.Field("name", wire.Quote(c.name)), wire.Field("arguments", c.arguments),
			wire.Field("inputResponses", answers), wire.Field("requestState", state),
		))
		if err != nil || !wire.NeedsInput(result) {
			return wire.WithoutModernMembers(result), err
		} else if round == c.config.Limits.Rounds {
			return nil, fmt.Errorf("%s still needed input after %d rounds, which is limits.rounds", c.name, round)
		}
		state = result.Get("requestState")
		if answers, err = c.interview(result.Get("inputRequests").Object(), round); c.stopping.Err() != nil {
			return nil, errInterrupted
		} else if err != nil {
			return nil, err
		}
	}
}

func (c *toolCall) round(params wire.Object) (wire.Object, error) {
	began := time.Now()
	defer c.screen.Follow(func() string {
		if said := c.said.Load(); said != nil {
			return *said
		}
		return cmp.Or(waitingFor(c.startingFor(c.name), began), fmt.Sprintf("Calling %s (%s)", c.name, time.Since(began).Round(time.Second)))
	})()
	return c.request(wire.CallTool, params)
}

func (c *toolCall) interview(questions wire.Object, round int) (wire.JSON, error) {
	if len(questions) == 0 {
		// The server only wants to be called again, perhaps because it is busy.
		select {
		case <-time.After(min(50*time.Millisecond<<min(round, 5), time.Second)):
		case <-c.stopping.Done():
		}
		return "", nil
	}
	var answers wire.Object
	for _, entry := range questions {
		q := wire.ParseQuestion(entry.Value)
		if q.Method != wire.Elicit || c.person == nil {
			return "", fmt.Errorf("%s asks for %.100s, which call cannot answer here", c.name, q.Method)
		}
		answer, err := c.person.Elicit(c.stopping, "A question about the call to "+c.name+":", q.Params)
		if err != nil {
			return "", fmt.Errorf("cannot ask the question of %s: %w", c.name, err)
		}
		answers = answers.With(entry.Name, answer.JSON())
	}
	return answers.JSON(), nil
}

// describe puts a tool's result into words.
func describe(result wire.Object) string {
	var parts []string
	for _, block := range result.Get("content").Elements() {
		text := cmp.Or(block.Get("text").Text(), block.Get("resource", "text").Text())
		if kind := block.Get("type").Text(); text == "" && kind != "text" {
			about := cmp.Or(block.Get("uri").Text(), block.Get("resource", "uri").Text(), block.Get("mimeType").Text())
			text = "[" + strings.TrimSpace(kind+" "+about) + "; --json shows it whole]"
		}
		parts = append(parts, strings.TrimSuffix(text, "\n"))
	}
	if parts == nil {
		return string(result.Get("structuredContent"))
	}
	return strings.Join(parts, "\n")
}
