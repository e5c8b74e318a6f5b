package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/patchbay-mcp/patchbay/audit"
	"github.com/patchbay-mcp/patchbay/internal/excerpt"
)

func auditVerifyCommand() *cobra.Command {
	var proof audit.Proof
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no record was edited, removed, reordered or cut off",
		Example: "  patchbay audit verify\n" +
			"  patchbay audit verify --key ed25519:3b6a27bc… --checkpoint patchbay1.checkpoint.20270105T…",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := proof.Validate(); err != nil {
				return usageError{err}
			}
			meter := newProgressLine(cmd)
			proof.Progress = meter.verifying
			var report audit.Report
			var source trailSource
			err := withTrailSource(cmd, func(s trailSource) (err error) {
				verify := audit.Verify
				if source = s; s.copy != nil {
					verify = s.copy.Verify
				}
				report, err = verify(cmd.Context(), s.dir, proof)
				return err
			})
			meter.clear()
			if err != nil {
				return err
			}
			if asJSON {
				err = excerpt.Encoder(cmd.OutOrStdout()).Encode(report)
			} else {
				_, err = io.WriteString(cmd.OutOrStdout(), describeVerification(report, proof, source))
			}
			if err == nil && !report.OK {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&proof.Keys, "key", nil, "trust this `PUBLIC` key instead of the folder's or the database's; may be repeated")
	cmd.Flags().StringArrayVar(&proof.Checkpoints, "checkpoint", nil, "require the records that this `CHECKPOINT` from the log or a sink signs; may be repeated")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	addLocal(cmd)
	return cmd
}

func describeVerification(r audit.Report, proof audit.Proof, source trailSource) string {
	var text strings.Builder
	say := func(when bool, format string, values ...any) {
		if when {
			text.WriteString(printable(fmt.Sprintf(format, values...)) + "\n")
		}
	}
	count := func(n int, noun string) string {
		if n != 1 {
			noun += "s"
		}
		return fmt.Sprint(n, " ", noun)
	}
	for _, f := range r.Findings {
		switch {
		case f.Line > 0:
			say(true, "%s:%d: %s", f.File, f.Line, f.Message)
		case f.File != "":
			say(true, "%s: %s", f.File, f.Message)
		default:
			say(true, "chain %s: %s", f.Chain, f.Message)
		}
	}
	say(r.MoreFindings > 0, "and %d more", r.MoreFindings)
	say(!r.OK, "FAILED with %s. Only the first in each chain is named; compare the files with a backup or a sink's copy.", count(len(r.Findings)+r.MoreFindings, "finding"))
	say(r.OK, "The trail is whole: %s in %s, with %s.", count(r.Records, "record"), count(r.Chains, "chain"), count(r.Checkpoints, "checkpoint"))
	say(r.Unsigned > 0, "Not signed yet: the newest %s, of a process that is running or has died.", count(r.Unsigned, "record"))
	say(r.Torn > 0, "Passed over: a half-written last line in %s.", count(r.Torn, "chain"))
	say(!r.PrunedBefore.IsZero(), "Retention has removed records up to %s.", r.PrunedBefore.Format(time.RFC3339))
	say(r.PrunedCheckpoints > 0, "Not checked: %s given, whose records were pruned.", count(r.PrunedCheckpoints, "checkpoint"))
	say(r.Uncopied > 0, "Not checked: about %s of this data folder's journal that the database lacks; --local checks the folder.", count(int(r.Uncopied), "byte"))
	say(len(r.Unvouched) > 0, "Not trusted: %s in the database that cluster.keys do not vouch for.", count(len(r.Unvouched), "key"))
	switch {
	case len(proof.Keys) > 0:
	case source.copy == nil:
		say(true, "Checked with the folder's own key, %s. Use --key with a copy kept elsewhere.", r.Keys[0])
	case source.vouches:
		say(true, "Checked the database of store.url with %s: those that cluster.keys vouch for, and this folder's own.", count(len(r.Keys), "key"))
	default:
		say(true, "Checked the database of store.url with its own %s, which whoever can write to it could replace. Set cluster.keys, or use --key.", count(len(r.Keys), "key"))
	}
	return text.String()
}

func auditKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "key",
		Short:   "Print the public keys that check the trail's signatures, to keep elsewhere",
		Example: "  patchbay audit key",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withTrailSource(cmd, func(s trailSource) error {
				keys, err := s.publicKeys(cmd)
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(keys, "\n"))
				}
				return err
			})
		},
	}
	addLocal(cmd)
	return cmd
}

func (s trailSource) publicKeys(cmd *cobra.Command) ([]string, error) {
	if s.copy == nil {
		key, err := audit.PublicKey(s.dir)
		return []string{key}, err
	}
	keys, unvouched, err := s.copy.PublicKeys(cmd.Context(), s.dir)
	for _, key := range unvouched {
		fmt.Fprintf(cmd.ErrOrStderr(), "Left out, since cluster.keys do not vouch for it: %s\n", key)
	}
	if err == nil && len(keys) == 0 {
		err = errors.New("the database of store.url has no key that counts; a proxy registers its own when it starts, so check store.url and cluster.keys")
	}
	return keys, err
}
