package chain

import (
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/patchbay-mcp/patchbay/internal/archive"
)

const publicLabel = "ed25519:"

// PublicText is a key as people and the copy see it.
func PublicText(key ed25519.PublicKey) string { return publicLabel + hex.EncodeToString(key) }

// ParsePublic undoes PublicText.
func ParsePublic(text string) (ed25519.PublicKey, error) {
	key, err := hex.DecodeString(strings.TrimPrefix(strings.TrimSpace(text), publicLabel))
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, errors.New("a public key is ed25519: and 64 hex digits, as 'patchbay audit key' prints it")
	}
	return key, nil
}

// vouchers are those that the secrets give a key. With no secret there is one, which proves nothing.
func vouchers(signer string, secrets [][]byte) []archive.Voucher {
	if len(secrets) == 0 {
		return []archive.Voucher{{Signer: signer}}
	}
	var all []archive.Voucher
	for _, secret := range secrets {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte(signer))
		all = append(all, archive.Voucher{Signer: signer, Proof: hex.EncodeToString(mac.Sum(nil))})
	}
	return all
}

// Registry is the data folders' keys, as the copy has them.
type Registry map[archive.Voucher]bool

// ReadRegistry reads all of it.
func ReadRegistry(ctx context.Context, from archive.Reader) (Registry, error) {
	all, err := from.Vouchers(ctx)
	r := Registry{}
	for _, v := range all {
		if key, err := ParsePublic(v.Signer); err == nil && PublicText(key) == v.Signer {
			r[v] = true
		}
	}
	return r, err
}

// Signers returns the keys that one of the secrets vouches for, and the others. With no secret, all count.
func (r Registry) Signers(secrets [][]byte) (vouched, others []string) {
	all := map[string]bool{}
	for v := range r {
		all[v.Signer] = true
	}
	for _, signer := range slices.Sorted(maps.Keys(all)) {
		if len(secrets) == 0 || slices.ContainsFunc(vouchers(signer, secrets), func(v archive.Voucher) bool { return r[v] }) {
			vouched = append(vouched, signer)
		} else {
			others = append(others, signer)
		}
	}
	return vouched, others
}

// vouch registers the folder's key, and has every secret vouch for each key that one of them does.
// So a key outlasts both its folder and the secret that it began with. It returns the keys that count.
func (c *Copier) vouch(ctx context.Context, secrets [][]byte) (trusted Keys, _ error) {
	registry, err := ReadRegistry(ctx, c.store)
	if err != nil {
		return nil, err
	}
	c.outsider = false
	for v := range registry {
		c.outsider = c.outsider || len(secrets) == 0 && v.Proof != ""
	}
	signers, _ := registry.Signers(secrets)
	if !slices.Contains(signers, c.signer) {
		signers = append(signers, c.signer)
	}
	for _, signer := range signers {
		key, _ := ParsePublic(signer) // the registry has no other
		trusted = append(trusted, key)
		for _, v := range vouchers(signer, secrets) {
			if registry[v] || v.Proof == "" && signer != c.signer {
				continue
			}
			if err := c.store.Vouch(ctx, v); err != nil {
				return nil, err
			}
		}
	}
	return trusted, nil
}

// prefer has a key tried first, if it is among them. A cluster has one for each data folder that it has had.
func (k Keys) prefer(signer string) Keys {
	wanted, _ := ParsePublic(signer)
	if i := slices.IndexFunc(k, func(key ed25519.PublicKey) bool { return key.Equal(wanted) }); i > 0 {
		k[0], k[i] = k[i], k[0]
	}
	return k
}
