package seal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A key file is one line: this label, which is its format's version, and the secret.
const fileLabel = "patchbay-seal-1:"

// Load reads the key at path, and makes one if there is none.
func Load(path string) (*Key, error) {
	secret, err := LoadSecret(path, fileLabel, "seal key", "remove it to get a new one, which ends paused calls and tasks")
	if err != nil {
		return nil, err
	}
	return NewKey(secret)
}

// LoadSecret reads what follows label in the file at path, and makes the file if there is none. Processes that
// start together end up with the same secret. The key's name and the remedy for a damaged file go into errors.
func LoadSecret(path, label, name, remedy string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := CreateFile(path, label+rand.Text()+rand.Text()); err != nil {
			return nil, fmt.Errorf("cannot create the %s: %w; choose a writable folder with --data-dir", name, err)
		}
		content, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s: %w", name, err)
	}
	secret, ok := strings.CutPrefix(strings.TrimSpace(string(content)), label)
	if !ok || len(secret) < 26 {
		return nil, fmt.Errorf("%s is not a %s; %s", path, name, remedy)
	}
	return []byte(secret), nil
}

// CreateFile writes a key's one line, for its owner alone, unless another process just has.
func CreateFile(path, line string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "draft-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(line + "\n")
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	// A link, unlike a rename, keeps a key that another process has just made.
	err = os.Link(draft.Name(), path)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	// Some volumes have no links.
	return os.Rename(draft.Name(), path)
}
