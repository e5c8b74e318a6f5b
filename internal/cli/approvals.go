package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/approval"
	"github.com/patchbay-mcp/patchbay/internal/auth"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const longestKeyFile = 64 << 10

func approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List and decide the calls that wait for a second person",
		Long: "List and decide the calls that wait for a second person.\n\n" +
			"Deciding takes the approver's key or token. These commands also need the proxy's data folder or store.url, and whoever\n" +
			"can write there can make a key in any name. Keep it from those whose calls need approval.",
	}
	cmd.AddCommand(listApprovalsCommand(), decideCommand("approve", "Let a call go, once"), decideCommand("deny", "Refuse a call"))
	return cmd
}

func listApprovalsCommand() *cobra.Command {
	var asJSON, decided bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the requests that wait, with their arguments",
		Example: "  patchbay approvals list\n  patchbay approvals list --all --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withStore(cmd, func(db openStore) error {
				state := store.Pending
				if decided {
					state = ""
				}
				all, err := db.Approvals(cmd.Context(), state)
				if err == nil && all == nil {
					fmt.Fprintf(cmd.ErrOrStderr(), "No request waits in %s.\n", printable(db.Place()))
				}
				for _, a := range all {
					err = cmp.Or(err, printApproval(cmd.OutOrStdout(), a, asJSON))
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&decided, "all", false, "add the decisions that still stand")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return cmd
}

func printApproval(out io.Writer, a store.Approval, asJSON bool) error {
	members, state := approval.Describe(a).With("state", wire.Quote(a.State)), a.State
	if a.By != "" {
		members, state = members.With("by", wire.Quote(a.By)).With("reason", wire.Quote(a.Reason)), a.State+" by "+a.By
	}
	if asJSON {
		return printVisibleJSON(out, members.With("arguments", wire.JSON(a.Arguments))...)
	}
	_, err := fmt.Fprintf(out, "%s  %s, until %s\n  user       %s\n  call       %s %s on %s\n  rule       %s (approvers: %s)\n  arguments  %s\n",
		a.ID, visible(state), stamp(a.Expires), visible(a.User), visible(a.Method), visible(string(wire.Quote(a.Name))), visible(a.Server),
		visible(a.Rule), visible(strings.Join(a.Groups, ", ")), visible(a.Arguments))
	return err
}

func decideCommand(verb, short string) *cobra.Command {
	var keyFile, reason string
	cmd := &cobra.Command{
		Use:     verb + " ID",
		Short:   short,
		Long:    short + ". Your own key or token, from PATCHBAY_KEY or --key-file, says who decides.",
		Example: "  patchbay approvals " + verb + " ID --key-file ~/ops.key --reason 'see ticket 1042'",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(reason) > approval.LongestReason {
				return usageError{fmt.Errorf("--reason: too long; give at most %d bytes", approval.LongestReason)}
			}
			secret, err := approverKey(keyFile)
			if err != nil {
				return err
			}
			c, err := config.Load(options(cmd))
			if err != nil {
				return err
			}
			return withStore(cmd, func(db openStore) error {
				who, err := identify(cmd.Context(), *c, db.Store, secret)
				if err != nil {
					return err
				}
				decision := approval.Decision{By: who, Approve: verb == "approve", Reason: printable(reason)}
				a, err := approval.Decide(cmd.Context(), db.Store, args[0], decision, func(e audit.Event) error { return recordDecisions(db.config, e) })
				if errors.Is(err, store.ErrNoApproval) {
					return fmt.Errorf("no request in %s has that id, or it has been used or has expired; patchbay approvals list shows those that wait", db.Place())
				} else if err != nil {
					return err
				}
				return printApproval(cmd.OutOrStdout(), a, false)
			})
		},
	}
	cmd.Flags().StringVar(&keyFile, "key-file", "", "read your key or token from `FILE` (default: the variable PATCHBAY_KEY)")
	cmd.Flags().StringVar(&reason, "reason", "", "`TEXT` for the trail, and with a no for the caller")
	return cmd
}

// approverKey takes no key from an argument, which other users of the machine could read.
func approverKey(path string) (string, error) {
	secret := os.Getenv("PATCHBAY_KEY")
	if path != "" {
		file, err := os.Open(path)
		if err == nil {
			defer file.Close()
			secret, err = wire.ReadBody(file, -1, longestKeyFile)
		}
		if err != nil {
			return "", fmt.Errorf("--key-file: %w", err)
		}
	}
	if secret = strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff")); secret == "" {
		return "", usageError{errors.New("say who decides: put your key or token in PATCHBAY_KEY, or in a file for --key-file")}
	}
	return secret, nil
}

// identify checks a key or token as the proxy would at /mcp, even if the config lets hosts in without one.
func identify(ctx context.Context, c config.Config, state *store.Store, secret string) (wire.Identity, error) {
	c.Auth.Required = true
	gate, err := auth.New(ctx, &c, auth.Options{Store: state, Log: slog.New(slog.DiscardHandler), Changed: func() {}})
	if err != nil {
		return wire.Identity{}, err
	}
	defer gate.Close()
	gate.Routes(http.NewServeMux(), func(*http.Request) string { return c.PublicURL })
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "/mcp", nil)
	if err != nil {
		return wire.Identity{}, err
	}
	r.Header.Set("Authorization", "Bearer "+secret)
	return gate.Authenticate(r)
}
