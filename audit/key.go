package audit

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/patchbay-mcp/patchbay/audit/internal/chain"
	"github.com/patchbay-mcp/patchbay/internal/seal"
)

const (
	signingFile = "signing.key"
	// The file is one line: this label, which is its format's version, and the seed in hex.
	signingLabel = "patchbay-signing-1:"
)

// PublicKey returns the key that checks the signatures of the trail in dir.
func PublicKey(dir string) (string, error) {
	key, err := readSigningKey(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s has no signing key, which a proxy makes when it first starts; check --data-dir", dir)
	} else if err != nil {
		return "", err
	}
	return publicText(key), nil
}

func publicText(key ed25519.PrivateKey) string {
	return chain.PublicText(key.Public().(ed25519.PublicKey))
}

func loadSigningKey(dir string) (ed25519.PrivateKey, error) {
	key, err := readSigningKey(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // documented never to fail
	if err := seal.CreateFile(filepath.Join(dir, signingFile), signingLabel+hex.EncodeToString(seed)); err != nil {
		return nil, fmt.Errorf("cannot create the audit trail's signing key: %w; choose a writable folder with --data-dir", err)
	}
	return readSigningKey(dir)
}

func readSigningKey(dir string) (ed25519.PrivateKey, error) {
	path := filepath.Join(dir, signingFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the audit trail's signing key: %w", err)
	}
	digits, ok := strings.CutPrefix(strings.TrimSpace(string(content)), signingLabel)
	seed, err := hex.DecodeString(digits)
	if !ok || err != nil || len(seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("%s is not a signing key; restore it, or remove it to get a new one, and verify the old chains with --key", path)
	}
	return ed25519.NewKeyFromSeed(seed), nil
}
