package seal

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

func load(t *testing.T, path string) *Key {
	t.Helper()
	key, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestVersion1KeysAndTokensStillOpen(t *testing.T) {
	token, err := os.ReadFile("testdata/v1/token")
	if err != nil {
		t.Fatal(err)
	}
	content, err := load(t, "testdata/v1/seal.key").Open(strings.TrimSpace(string(token)), "task", "ana")
	if err != nil || string(content) != "sample content" {
		t.Fatalf("got %q, %v", content, err)
	}
}

func TestATokenOpensOnlyUnchangedWithItsKeyAndBinding(t *testing.T) {
	key := load(t, filepath.Join(t.TempDir(), "seal.key"))
	token := key.Seal([]byte("content"), "ticket", "ana")
	refused := func(what string, key *Key, token string, binding ...string) {
		if _, err := key.Open(token, binding...); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	refused("another key", load(t, "testdata/v1/seal.key"), token, "ticket", "ana")
	refused("another user", key, token, "ticket", "bo")
	refused("the same text split elsewhere", key, token, "ticketa", "na")
	for i := range token {
		other := "A"
		if token[i] == 'A' {
			other = "B"
		}
		refused("a changed character", key, token[:i]+other+token[i+1:], "ticket", "ana")
		refused("a cut", key, token[:i], "ticket", "ana")
	}
}

func TestProcessesThatStartTogetherShareOnePrivateKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys", "seal.key")
	tokens := make([]string, 8)
	var starting sync.WaitGroup
	for i := range tokens {
		starting.Go(func() {
			if key, err := Load(path); err == nil {
				tokens[i] = key.Seal(nil)
			}
		})
	}
	starting.Wait()
	for _, token := range tokens {
		if _, err := load(t, path).Open(token); err != nil {
			t.Fatal(err)
		}
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the key's mode is %v", info.Mode())
	}
}

func TestADamagedKeyFileIsNamedAndKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "seal.key")
	if err := os.WriteFile(path, []byte(fileLabel+"short"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Load(path)
	if content, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), path) || string(content) != fileLabel+"short" {
		t.Fatalf("got %v, and the file holds %q", err, content)
	}
}

func ring(t *testing.T, secrets ...string) *Key {
	t.Helper()
	var others [][]byte
	for _, secret := range secrets[1:] {
		others = append(others, []byte(secret))
	}
	key, err := NewKey([]byte(secrets[0]), others...)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestARingSealsWithItsFirstSecretAndOpensWithAll(t *testing.T) {
	key := ring(t, "old")
	tokens := map[string]string{"old": key.Seal([]byte("content"), "ana"), "new": ring(t, "new").Seal([]byte("content"), "ana")}
	for _, secrets := range [][]string{{"old", "new"}, {"new", "old"}, {"new"}} {
		key.Rotate(ring(t, secrets...))
		if key.Seal([]byte("content"), "ana") != tokens[secrets[0]] {
			t.Errorf("%v does not seal with the first", secrets)
		}
		for secret, token := range tokens {
			if content, _ := key.Open(token, "ana"); (string(content) == "content") != slices.Contains(secrets, secret) {
				t.Errorf("%v opens a token of %s to %q", secrets, secret, content)
			}
			if _, err := key.Open(token, "bob"); !errors.Is(err, ErrInvalid) {
				t.Errorf("%v with another binding: %v", secrets, err)
			}
		}
	}
}

func TestWhatIsDerivedDependsOnItsSecretAndPurposeAlone(t *testing.T) {
	both, alone := ring(t, "a", "b").Derive("link"), ring(t, "b").Derive("link")[0]
	if len(both) != 2 || len(alone) != 32 || !slices.Equal(both[1], alone) || slices.Equal(both[0], alone) || slices.Equal(ring(t, "b").Derive("other")[0], alone) {
		t.Errorf("a and b give %x, and b alone %x", both, alone)
	}
}
