package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
	"github.com/patchbay-mcp/patchbay/internal/archive"
)

// Copy is the database that holds the journals of all of a cluster's data folders.
type Copy struct {
	Store archive.Store
	// Secrets returns those that vouch for the folders' public keys. With none, every key in the Store counts.
	Secrets func() [][]byte
}

// Take copies what the Copy lacks of the journal in dir. It is safe to repeat, and beside processes that do the same.
func (c Copy) Take(ctx context.Context, dir string) error {
	copier, err := c.copier(dir)
	if copier == nil {
		return err
	}
	if err := copier.Look(ctx); err != nil {
		return err
	}
	trouble, err := copier.Copy(ctx, func(chain.Cursor) {})
	return errors.Join(err, trouble)
}

// copier is nil for a folder without records.
func (c Copy) copier(dir string) (*chain.Copier, error) {
	if segments, err := chain.Segments(dir); len(segments) == 0 {
		return nil, err
	}
	key, err := readSigningKey(dir)
	if err != nil {
		return nil, err
	}
	return chain.NewCopier(dir, key, c.Store, c.Secrets), nil
}

// PublicKeys returns those that check the Copy's signatures: the ones that are vouched for, and that of the journal in dir.
func (c Copy) PublicKeys(ctx context.Context, dir string) (keys, unvouched []string, _ error) {
	return c.publicKeys(ctx, c.Store, dir)
}

func (c Copy) publicKeys(ctx context.Context, from archive.Reader, dir string) (keys, unvouched []string, _ error) {
	registry, err := chain.ReadRegistry(ctx, from)
	if err != nil {
		return nil, nil, err
	}
	keys, unvouched = registry.Signers(c.Secrets())
	if own, err := PublicKey(dir); err == nil && !slices.Contains(keys, own) {
		keys, unvouched = append(keys, own), slices.DeleteFunc(unvouched, func(key string) bool { return key == own })
	}
	return keys, unvouched, nil
}

// Verify checks the Copy as it is now, and changes nothing. The folder dir, which need not exist, adds its key to those that count.
func (c Copy) Verify(ctx context.Context, dir string, proof Proof) (report Report, _ error) {
	err := c.Store.Snapshot(ctx, func(from archive.Reader) (err error) {
		var unvouched []string
		if len(proof.Keys) == 0 {
			if proof.Keys, unvouched, err = c.publicKeys(ctx, from, dir); err != nil {
				return fmt.Errorf("cannot verify the audit trail: %w", err)
			}
		}
		if report, err = verify(proof, func(v *chain.Verifier) error { return v.Copy(ctx, from) }); err != nil {
			return err
		}
		report.Keys, report.Unvouched = append([]string{}, report.Keys...), unvouched
		report.Uncopied, err = chain.Uncopied(ctx, dir, from)
		return err
	})
	return report, err
}
