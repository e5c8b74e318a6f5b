package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/auth"
	"github.com/patchbay-mcp/patchbay/internal/config"
	"github.com/patchbay-mcp/patchbay/internal/excerpt"
	"github.com/patchbay-mcp/patchbay/internal/store"
	"github.com/patchbay-mcp/patchbay/internal/terminal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	longestKeyName = 256
	century        = 100 * 365 * 24 * time.Hour
)

func keysCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "keys", Short: "Make, list and revoke the keys that hosts present"}
	cmd.AddCommand(newKeyCommand(), listKeysCommand(), revokeKeyCommand())
	return cmd
}

func recordKey(c *config.Config, method string, key store.Key) error {
	details := wire.Fields(
		wire.Field("user", wire.Quote(key.User)), wire.Field("groups", wire.Strings(key.Groups)),
		wire.Field("profile", wire.Quote(key.Profile)), wire.Field("expires", wire.Quote(cmp.Or(stamp(key.Expires), "never"))),
	)
	return recordEvents(c, audit.Event{Method: method, User: auth.Operator.User, Name: key.ID, Details: details.JSON()})
}

func newKeyCommand() *cobra.Command {
	var groups []string
	var profile, expires string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "new USER",
		Short:   "Make a key, and print it once",
		Example: "  patchbay keys new ana --groups sales,support --expires 30d",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			secret, key := auth.NewKey()
			key.User, key.Profile = strings.TrimSpace(args[0]), profile
			for _, group := range groups {
				key.Groups = append(key.Groups, strings.TrimSpace(group))
			}
			for _, name := range append([]string{key.User}, key.Groups...) {
				if name == "" || len(name) > longestKeyName || strings.ContainsFunc(name, unicode.IsControl) || strings.ToValidUTF8(name, "") != name {
					return usageError{fmt.Errorf("%.40q will not do as a user or group; give 1 to %d bytes of text with no control character", name, longestKeyName)}
				}
			}
			if key.Expires, err = parseExpiry(expires, key.Created); err != nil {
				return usageError{err}
			}
			warning, err := checkKey(cmd, key)
			if err != nil {
				return err
			}
			return withStore(cmd, func(db openStore) error {
				// The record comes before the key, so that no key exists without one.
				if err := recordKey(db.config, "key/new", key); err != nil {
					return fmt.Errorf("no key was made, since the audit trail cannot be written: %w", err)
				} else if err := db.AddKey(cmd.Context(), key); err != nil {
					return err
				}
				fmt.Fprintf(cmd.ErrOrStderr(), "Made key %s for %s (expires: %s). It is not shown again.\n%s", key.ID, printable(key.User), cmp.Or(stamp(key.Expires), "never"), warning)
				if asJSON {
					return printKeyJSON(cmd.OutOrStdout(), key, secret)
				}
				_, err := fmt.Fprintln(cmd.OutOrStdout(), secret)
				return err
			})
		},
	}
	cmd.Flags().StringSliceVar(&groups, "groups", nil, "the user's `GROUPS`, with commas between")
	cmd.Flags().StringVar(&profile, "profile", "", "confine the key to the profile `NAME`")
	cmd.Flags().StringVar(&expires, "expires", "90d", "`WHEN` it ends: a time such as 12h or 30d, a date such as 2030-01-31, or never")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// checkKey holds a new key against the config, which only its profile cannot do without.
func checkKey(cmd *cobra.Command, key store.Key) (warning string, _ error) {
	c, err := config.Load(options(cmd))
	switch {
	case err != nil && key.Profile != "":
		return "", fmt.Errorf("cannot check the profile's name: %w", err)
	case err != nil:
		return "Warning: no config could be loaded (patchbay check says why). The key counts only where auth is on, as with auth.required: true.\n", nil
	}
	if _, known := c.Profiles[key.Profile]; key.Profile != "" && !known {
		names := cmp.Or(strings.Join(profileNames(c), ", "), "none")
		return "", fmt.Errorf("there is no profile %q in %s, which has %s; add it under profiles%s", key.Profile, c.Path, names, didYouMean(key.Profile, profileNames(c)))
	}
	if !c.Auth.On() {
		return fmt.Sprintf("Warning: auth is off in %s, so no key is asked for or looked at. Set auth.required: true.\n", printable(c.Path)), nil
	}
	return "", nil
}

func parseExpiry(text string, now time.Time) (time.Time, error) {
	if text == "never" {
		return time.Time{}, nil
	}
	life, _ := time.ParseDuration(text) // 0 if it is none
	if digits, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(digits, 10, 16); err == nil {
			life = time.Duration(days) * 24 * time.Hour
		}
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			life = at.Sub(now)
		}
	}
	if life <= 0 || life > century {
		return time.Time{}, fmt.Errorf("--expires: %q is no time in the next 100 years; write it like 12h, 30d, 2030-01-31 or never", text)
	}
	return now.Add(life), nil
}

func listKeysCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the stored keys, with those that have ended",
		Example: "  patchbay keys list\n  patchbay keys list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withStore(cmd, func(db openStore) error {
				keys, err := db.Keys(cmd.Context())
				switch {
				case err != nil:
					return err
				case len(keys) == 0:
					fmt.Fprintf(cmd.ErrOrStderr(), "No keys are stored in %s. Make one with: patchbay keys new USER\n", printable(db.Place()))
				case asJSON:
					for _, key := range keys {
						err = cmp.Or(err, printKeyJSON(cmd.OutOrStdout(), key, ""))
					}
				default:
					err = printKeys(cmd.OutOrStdout(), keys)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return cmd
}

func revokeKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID",
		Short:   "End a key and its open streams",
		Example: "  patchbay keys revoke ID",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withStore(cmd, func(db openStore) error {
				// Trouble with the trail must not keep a leaked key alive, so here the record comes second.
				key, err := db.RevokeKey(cmd.Context(), args[0])
				if errors.Is(err, store.ErrNoKey) {
					// What was given may be the key itself, so it is not repeated.
					return fmt.Errorf("no key in %s has that id; patchbay keys list shows the ids", db.Place())
				} else if err != nil {
					return err
				}
				if err := recordKey(db.config, "key/revoke", key); err != nil {
					return fmt.Errorf("the key is revoked, but the audit trail cannot be written: %w", err)
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Revoked key %s of %s.\n", key.ID, printable(key.User))
				return err
			})
		},
	}
}

func keyState(key store.Key) string {
	switch {
	case !key.Revoked.IsZero():
		return "revoked"
	case key.Expired():
		return "expired"
	}
	return "active"
}

func printKeys(out io.Writer, keys []store.Key) error {
	table := newTable(out)
	fmt.Fprintln(table, "ID\tUSER\tGROUPS\tPROFILE\tEXPIRES\tSTATE")
	for _, key := range keys {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", key.ID, printable(key.User), cmp.Or(printable(strings.Join(key.Groups, ",")), "-"),
			cmp.Or(printable(key.Profile), "-"), cmp.Or(stamp(key.Expires), "never"), terminal.PaletteOf(out).State(keyState(key)))
	}
	return table.Flush()
}

func printKeyJSON(out io.Writer, key store.Key, secret string) error {
	return excerpt.Encoder(out).Encode(struct {
		ID      string   `json:"id"`
		Key     string   `json:"key,omitempty"`
		User    string   `json:"user"`
		Groups  []string `json:"groups"`
		Profile string   `json:"profile,omitempty"`
		Created string   `json:"created"`
		Expires string   `json:"expires,omitempty"`
		Revoked string   `json:"revoked,omitempty"`
		State   string   `json:"state"`
	}{key.ID, secret, key.User, append([]string{}, key.Groups...), key.Profile, stamp(key.Created), stamp(key.Expires), stamp(key.Revoked), keyState(key)})
}
