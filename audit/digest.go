package audit

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/patchbay-mcp/patchbay/internal/seal"
	"github.com/patchbay-mcp/patchbay/internal/wire"
)

const (
	keyFile = "digest.key"
	// The key file is one line: this label, which is its format's version, and the key.
	keyLabel = "patchbay-digest-1:"
)

// digester makes the digests that stand for values. They are keyed, since a
// plain hash of a PIN or a yes would give it away to anyone who tries them all.
type digester struct {
	// id tells one key from another, and reveals neither.
	id   string
	macs sync.Pool
}

func loadDigester(dir string) (*digester, error) {
	key, err := seal.LoadSecret(filepath.Join(dir, keyFile), keyLabel, "digest key", "restore it, or remove it to get a new one whose digests will not match the old")
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(key)
	d := &digester{id: hex.EncodeToString(sum[:8])}
	d.macs.New = func() any { return &mac{hash: hmac.New(sha256.New, key), pending: make([]byte, 0, 4096)} }
	return d, nil
}

// appendValue appends the digest of a value's text, as a JSON string.
func (d *digester) appendValue(b []byte, value wire.JSON) []byte {
	m := d.macs.Get().(*mac)
	defer d.macs.Put(m)
	m.add(value)
	return m.finish(b)
}

// appendObject is appendValue for the object's text, which it never builds. It also returns that text's size.
func (d *digester) appendObject(b []byte, object wire.Object) ([]byte, int) {
	m := d.macs.Get().(*mac)
	defer d.macs.Put(m)
	m.add("{")
	for i, member := range object {
		if i > 0 {
			m.add(",")
		}
		m.addName(member.Name)
		m.add(member.Value)
	}
	m.add("}")
	size := m.hashed + len(m.pending)
	return m.finish(b), size
}

// mac gathers small pieces of text for its hash.
type mac struct {
	hash    hash.Hash
	pending []byte
	hashed  int
}

func (m *mac) add(text wire.JSON) {
	if len(m.pending)+len(text) <= cap(m.pending) {
		m.pending = append(m.pending, text...)
		return
	}
	m.flush()
	m.hash.Write(text.Bytes())
	m.hashed += len(text)
}

func (m *mac) addName(name string) {
	// The error only reports that invalid UTF-8 was replaced.
	m.pending, _ = jsontext.AppendQuote(m.pending, name)
	m.add(":")
}

func (m *mac) flush() {
	m.hash.Write(m.pending)
	m.hashed += len(m.pending)
	m.pending = m.pending[:0]
}

// finish appends the digest and leaves m ready for another value.
func (m *mac) finish(b []byte) []byte {
	m.flush()
	b = hex.AppendEncode(append(b, `"hmac-sha256:`...), m.hash.Sum(m.pending))
	m.hash.Reset()
	m.hashed = 0
	return append(b, '"')
}
