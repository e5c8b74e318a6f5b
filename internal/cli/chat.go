package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/internal/chat"
	"github.com/patchbay-mcp/patchbay/internal/llm"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/proxy"
)

// chatFlags are the command's flags, some of them in the conversation that they set up.
type chatFlags struct {
	launcher
	remote          remoteFlags
	format, profile string
	endpoint        chat.Endpoint
	talk            chat.Conversation
}

func chatCommand() *cobra.Command {
	var f chatFlags
	cmd := &cobra.Command{
		Use:   "chat [PROMPT]",
		Short: "Talk to a model that can use the merged tools",
		Long: "Talk to a model that can use the merged tools.\n\n" +
			"With a PROMPT, or with one piped in, it prints the answer alone on stdout and exits; - among the words stands for stdin.\n" +
			"The key comes from OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY. Another --base-url gets one only with --key-env.",
		Example: "  patchbay chat --demo --base-url http://127.0.0.1:11434/v1 --model qwen3\n" +
			"  patchbay chat --demo --format anthropic --model MODEL --yes 'What is in stock?'",
		RunE: f.chat,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", cmp.Or(os.Getenv("PATCHBAY_CHAT_FORMAT"), string(llm.OpenAIChat)), "the API's `FORMAT`: openai-chat, openai-responses, anthropic or gemini")
	flags.StringVarP(&f.endpoint.Model, "model", "m", os.Getenv("PATCHBAY_CHAT_MODEL"), "the model's `NAME`")
	flags.StringVar(&f.endpoint.BaseURL, "base-url", "", "the API's base `URL`, as its SDK takes it (default the provider's)")
	flags.StringVar(&f.endpoint.KeyVariable, "key-env", "", "the `VARIABLE` that holds the API's key")
	flags.DurationVar(&f.endpoint.Timeout, "timeout", 10*time.Minute, "the `TIME` to wait for one reply of the model")
	flags.StringVar(&f.talk.System, "system", "", "the system prompt's `TEXT`")
	flags.Int64Var(&f.talk.MaxTokens, "max-tokens", 0, "at most `N` tokens in a reply (default the API's own; 8192 for anthropic)")
	flags.IntVar(&f.talk.MaxRounds, "max-rounds", 20, "at most `N` requests to the model for one prompt")
	flags.BoolVarP(&f.talk.RunUnasked, "yes", "y", false, "run tools without asking")
	flags.BoolVar(&f.talk.SampleUnasked, "allow-sampling", false, "let servers use the model without asking")
	flags.StringVar(&f.profile, "profile", "", "offer the tools of the profile `NAME`")
	f.remote.add(cmd, "use the tools of the MCP endpoint at `URL` instead of reading a config")
	f.addFlags(cmd, "warn")
	return cmd
}

func (f *chatFlags) model() (_ *chat.Model, err error) {
	switch f.endpoint.Format, err = llm.ParseFormat(f.format); {
	case err != nil:
		return nil, err
	case f.endpoint.Model == "":
		return nil, errors.New("name the model with --model or PATCHBAY_CHAT_MODEL")
	case f.talk.MaxRounds <= 0 || f.endpoint.Timeout <= 0 || f.talk.MaxTokens < 0:
		return nil, errors.New("--max-rounds, --max-tokens and --timeout must be more than zero")
	case f.profile != "" && f.remote.url != "":
		return nil, errRemoteProfile
	}
	return chat.NewModel(f.endpoint)
}

func (f *chatFlags) chat(cmd *cobra.Command, args []string) (err error) {
	talk := &f.talk
	if talk.Model, err = f.model(); err != nil {
		return usageError{err}
	}
	c, err := f.remote.load(cmd, &f.launcher)
	if err != nil {
		return err
	}

	talk.Answers, talk.Notes = cmd.OutOrStdout(), cmd.ErrOrStderr()
	talk.Limits = llm.Limits{MessageSize: c.Limits.MessageSize, Depth: c.Limits.Depth}
	if talk.Person = terminal.Attended(); talk.Person != nil {
		talk.Person.Open = openBrowser
		defer talk.Person.Close()
	}
	var prompt string
	if len(args) > 0 || talk.Person == nil {
		if prompt, err = readPrompt(cmd.InOrStdin(), args, c.Limits.MessageSize); err != nil {
			return err
		}
	}
	return f.run(cmd, c, func(r running) (err error) {
		guest := proxy.Guest{Profile: f.profile, Client: "patchbay-chat", Host: talk, Capabilities: talk.Capabilities()}
		if talk.Tools, err = r.Toolbox(guest); err != nil {
			return fmt.Errorf("%w%s", err, didYouMean(f.profile, profileNames(c)))
		}
		if prompt == "" {
			return converse(cmd.Context(), r, talk)
		}
		if err = talk.Answer(r.stopping, prompt); err != nil && r.stopping.Err() != nil {
			return errInterrupted
		}
		return err
	})
}

func readPrompt(stdin io.Reader, args []string, limit int) (string, error) {
	if len(args) == 0 {
		if terminal.Is(os.Stdin) {
			return "", usageError{errors.New("a conversation needs stderr on the terminal too; leave it there, or give a prompt")}
		}
		args = []string{"-"}
	}
	for i, word := range args {
		if word != "-" {
			continue
		}
		text, err := wire.ReadBody(stdin, -1, limit)
		if err != nil {
			return "", fmt.Errorf("cannot read the prompt: %w", err)
		}
		args[i] = "\n" + strings.TrimPrefix(text, "\ufeff")
	}
	prompt := strings.TrimSpace(strings.Join(args, " "))
	if prompt == "" {
		return "", usageError{errors.New("the prompt is empty; give it as an argument or on stdin")}
	}
	return prompt, nil
}

// converse answers prompts until the input ends.
func converse(ctx context.Context, r running, talk *chat.Conversation) error {
	// Here Ctrl-C ends a turn and not the program, so the launcher's own stopping will not do.
	var stop context.CancelFunc
	r.stopping, stop = signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	defer r.follow()()
	fmt.Fprintf(talk.Notes, "Talking to %s. Ctrl-C stops a turn, /clear starts anew, /exit or Ctrl-D leaves.\n", printable(talk.Model.Model))
	for more := true; more && r.stopping.Err() == nil; {
		turn, release := signal.NotifyContext(r.stopping, os.Interrupt)
		var err error
		more, err = takeTurn(turn, talk)
		if release(); err != nil {
			return err
		}
	}
	return nil
}

// takeTurn reports whether there will be another.
func takeTurn(ctx context.Context, talk *chat.Conversation) (bool, error) {
	prompt, err := talk.Person.Read(ctx, "> ")
	switch prompt = strings.TrimSpace(prompt); {
	case ctx.Err() != nil:
		fmt.Fprintln(talk.Notes, "/exit or Ctrl-D leaves.")
	case errors.Is(err, io.EOF), prompt == "/exit":
		return false, nil
	case err != nil:
		return false, err
	case prompt == "/clear":
		talk.Forget()
		fmt.Fprintln(talk.Notes, "The conversation is forgotten.")
	case prompt != "":
		if err := talk.Answer(ctx, prompt); ctx.Err() != nil {
			fmt.Fprintln(talk.Notes, "\nInterrupted.")
		} else if err != nil {
			fmt.Fprintln(talk.Notes, "patchbay:", printableLines(err.Error()))
		}
	}
	return true, nil
}
