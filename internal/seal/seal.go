// Package seal owns the tokens that the proxy hands out and must get back
// unread and unchanged, and the key that protects them.
//
// A token is base64url of a version byte, a 16-byte tag and the ciphertext.
// The tag is an HMAC-SHA-256 of the binding and the content, and also the IV
// of AES-256-CTR (the SIV construction). So equal content gives an equal
// token, as a task's id needs, and there is no nonce to run out of.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
)

const (
	version = 1
	header  = 1 + aes.BlockSize
)

// ErrInvalid is the error for a token that was altered, or made under another key or binding.
var ErrInvalid = errors.New("the token was not issued for this request")

var encoding = base64.RawURLEncoding.Strict()

// Key seals tokens with one secret, and opens those of several. Goroutines may share it.
type Key struct{ ring atomic.Pointer[[]*secret] }

type secret struct {
	block cipher.Block
	mac   []byte
}

// NewKey derives a key that seals with the first secret, and opens with all.
func NewKey(first []byte, others ...[]byte) (*Key, error) {
	var ring []*secret
	for _, text := range append([][]byte{first}, others...) {
		keys, err := hkdf.Key(sha256.New, text, nil, "patchbay seal 1", 64)
		if err != nil {
			return nil, fmt.Errorf("deriving the seal key: %w", err)
		}
		block, err := aes.NewCipher(keys[:32])
		if err != nil {
			return nil, err
		}
		ring = append(ring, &secret{block, keys[32:]})
	}
	k := new(Key)
	k.ring.Store(&ring)
	return k, nil
}

// Rotate has the key take on another's secrets.
func (k *Key) Rotate(next *Key) { k.ring.Store(next.ring.Load()) }

// Derive returns 32 bytes for each secret, in their order, that are of no use for another purpose.
func (k *Key) Derive(purpose string) [][]byte {
	var derived [][]byte
	for _, s := range *k.ring.Load() {
		mac := hmac.New(sha256.New, s.mac)
		mac.Write(append([]byte{0}, purpose...)) // what a tag covers starts with its version
		derived = append(derived, mac.Sum(nil))
	}
	return derived
}

// Seal hides content in a token that opens only with the same binding, such as a purpose and a user.
func (k *Key) Seal(content []byte, binding ...string) string {
	s := (*k.ring.Load())[0]
	token := make([]byte, header+len(content))
	token[0] = version
	copy(token[1:header], s.tag(content, binding))
	cipher.NewCTR(s.block, token[1:header]).XORKeyStream(token[header:], content)
	return encoding.EncodeToString(token)
}

// Open returns a token's content.
func (k *Key) Open(token string, binding ...string) ([]byte, error) {
	raw, err := encoding.DecodeString(token)
	if err != nil || len(raw) < header || raw[0] != version {
		return nil, ErrInvalid
	}
	content := make([]byte, len(raw)-header)
	for _, s := range *k.ring.Load() {
		cipher.NewCTR(s.block, raw[1:header]).XORKeyStream(content, raw[header:])
		if hmac.Equal(raw[1:header], s.tag(content, binding)) {
			return content, nil
		}
	}
	return nil, ErrInvalid
}

func (s *secret) tag(content []byte, binding []string) []byte {
	bound := binary.AppendUvarint([]byte{version}, uint64(len(binding)))
	for _, part := range binding {
		bound = append(binary.AppendUvarint(bound, uint64(len(part))), part...)
	}
	mac := hmac.New(sha256.New, s.mac)
	mac.Write(bound)
	mac.Write(content)
	return mac.Sum(nil)[:aes.BlockSize]
}
