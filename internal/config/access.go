package config

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
)

const shortKey = 16

func (r *reader) readKeys(n *node) {
	lines := map[[sha256.Size]byte]int{}
	for _, item := range r.items(n) {
		key, ok := r.readKey(item)
		if !ok {
			continue
		}
		if line, taken := lines[key.SHA256]; taken {
			r.fail(item, "the same key is on line %d; give each entry its own", line)
		}
		lines[key.SHA256] = item.line
		r.config.Auth.Keys = append(r.config.Auth.Keys, key)
	}
}

func (r *reader) readKey(n *node) (key Key, ok bool) {
	before := len(r.mistakes)
	if i := slices.IndexFunc(n.children, func(c *node) bool { return c.key == "profile" && c.kind == null }); i >= 0 {
		r.fail(n.children[i], "the name is missing; give one, or remove the key for a key that is not confined")
	}
	r.readFields(n, r.keyFields(&key), r.unknown)
	switch {
	case len(r.mistakes) > before:
	case key.User == "":
		r.fail(n, "the key has no user; add one, as in user: ana")
	case (n.get("key") == nil) == (n.get("sha256") == nil):
		r.fail(n, "has both key and sha256, or neither; give exactly one")
	}
	return key, len(r.mistakes) == before
}

func (r *reader) keyFields(key *Key) []field {
	return []field{
		{"user", func(n *node) {
			if key.User, _ = r.word(n); strings.ContainsFunc(key.User, unicode.IsControl) {
				r.fail(n, "the name holds a control character; remove it")
			}
		}},
		{"groups", func(n *node) { key.Groups = r.words(n) }},
		{"profile", func(n *node) { key.Profile, _ = r.word(n) }},
		{"key", func(n *node) {
			token, ok := r.word(n)
			switch {
			case !ok:
				return
			case strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }):
				r.fail(n, "a key travels in a header; use ASCII with no spaces, and leave out the word Bearer")
			case len(token) < shortKey:
				r.warn(n, "a short key can be guessed; use %d random characters or more", shortKey)
			}
			r.secret(token)
			key.SHA256 = sha256.Sum256([]byte(token))
		}},
		{"sha256", func(n *node) {
			word, ok := r.word(n)
			if !ok {
				return
			}
			digest, err := hex.DecodeString(word)
			copy(key.SHA256[:], digest)
			if err != nil || len(digest) != sha256.Size {
				r.fail(n, "not valid; write the key's SHA-256 digest as 64 hexadecimal digits")
			} else if key.SHA256 == sha256.Sum256(nil) {
				r.fail(n, "this is the digest of an empty key; hash the key again")
			}
		}},
	}
}

// checkExposure refuses to open the proxy to a network by accident.
func (r *reader) checkExposure() {
	// Keys with mistakes have been reported already.
	if !r.source("auth.keys").empty() || !r.source("auth.oidc").empty() || r.config.Auth.Required || r.config.Auth.AllowAnonymous {
		return
	}
	const remedy = "add auth.keys or auth.oidc, or set auth.allow_anonymous: true"
	if !listensOnLoopback(r.config.Listen) {
		r.fail(r.source("listen"), "this address is not loopback, so others could use every server; %s", remedy)
	} else if r.config.PublicURL != "" {
		r.warn(r.source("public_url"), "whoever reaches this URL can use every server, as one user; %s", remedy)
	}
}
