package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
)

// mostFindings bounds a Report.
const mostFindings = 1000

// Proof is what a trail is verified against. Its zero value trusts the folder's own key.
type Proof struct {
	// Keys are public keys, as PublicKey returns them. With any, the folder's own does not count.
	Keys []string
	// Checkpoints were kept elsewhere. The trail must hold the records that they sign.
	Checkpoints []string
	// Progress, if not nil, hears how many of the files' bytes are done.
	Progress func(done, total int64)
}

// Validate says what is wrong with the form of the keys and checkpoints, if anything.
func (p Proof) Validate() error { return p.fill(&chain.Verifier{}) }

func (p Proof) fill(v *chain.Verifier) error {
	for _, text := range p.Keys {
		key, err := chain.ParsePublic(text)
		if err != nil {
			return err
		}
		v.Keys = append(v.Keys, key)
	}
	for _, text := range p.Checkpoints {
		mark, err := chain.ParseMark(strings.TrimSpace(text))
		if err != nil {
			return fmt.Errorf("%.40q: %w", text, err)
		}
		v.Kept = append(v.Kept, mark)
	}
	return nil
}

// Finding is the first thing that is wrong with one chain.
type Finding struct {
	// Kind is edited, removed, reordered, added, cut, rewritten, missing, signature or unreadable.
	Kind  string `json:"kind"`
	Chain string `json:"chain,omitempty"`
	// Seq is the number of the first record that cannot be trusted, where one can be named.
	Seq     uint64 `json:"seq,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// Report is the result of Verify. The counts leave out what follows a finding in its chain.
type Report struct {
	OK bool `json:"ok"`
	// Findings holds the first thousand, and MoreFindings counts the rest.
	Findings     []Finding `json:"findings"`
	MoreFindings int       `json:"more_findings,omitempty"`
	Keys         []string  `json:"keys"`
	Chains       int       `json:"chains"`
	Segments     int       `json:"segments"`
	Records      int       `json:"records"`
	Checkpoints  int       `json:"checkpoints"`
	// Unsigned counts the records after their chain's last signature, whose process is running or has just died.
	Unsigned int `json:"unsigned"`
	// Torn counts the chains that end in part of a line.
	Torn int `json:"torn"`
	// PrunedBefore is the time up to which retention has removed records.
	PrunedBefore time.Time `json:"pruned_before,omitzero"`
	// PrunedCheckpoints counts those of the Proof that could not be checked, because their records were pruned.
	PrunedCheckpoints int `json:"pruned_checkpoints,omitempty"`
	// Unvouched, for a Copy, are the keys that it has and that none of the secrets vouches for. They do not count.
	Unvouched []string `json:"unvouched_keys,omitempty"`
	// Uncopied is about how many bytes of the folder's journal the Copy lacks, which were not checked.
	Uncopied int64 `json:"uncopied_bytes,omitempty"`
}

// Verify checks the hashes and signatures of the trail in dir, whether or not
// processes are writing to it. An error means that it could not be checked.
func Verify(ctx context.Context, dir string, proof Proof) (Report, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return Report{}, fmt.Errorf("there is no audit trail in %s; check --data-dir", dir)
	}
	if len(proof.Keys) == 0 {
		key, err := readSigningKey(dir)
		if err != nil {
			return Report{}, fmt.Errorf("%w; give the public key with --key", err)
		}
		proof.Keys = []string{publicText(key)}
	}
	return verify(proof, func(v *chain.Verifier) error { return v.Folder(ctx, dir) })
}

func verify(proof Proof, run func(*chain.Verifier) error) (Report, error) {
	report := Report{Findings: []Finding{}, Keys: proof.Keys}
	v := chain.Verifier{Progress: proof.Progress, Found: func(f chain.Finding) {
		if len(report.Findings) == mostFindings {
			report.MoreFindings++
		} else {
			report.Findings = append(report.Findings, Finding(f))
		}
	}}
	if v.Progress == nil {
		v.Progress = func(int64, int64) {}
	}
	if err := proof.fill(&v); err != nil {
		return Report{}, err
	}
	if err := run(&v); err != nil {
		return Report{}, fmt.Errorf("cannot verify the audit trail: %w", err)
	}
	report.OK, report.Chains, report.Segments, report.Records = len(report.Findings) == 0, v.Chains, v.Segments, v.Records
	report.Checkpoints, report.Unsigned, report.Torn = v.Checkpoints, v.Unsigned, v.Torn
	report.PrunedBefore, report.PrunedCheckpoints = v.Pruned, v.Outlived
	return report, nil
}
