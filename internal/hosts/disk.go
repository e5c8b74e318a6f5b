package hosts

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const maxFileSize = 16 << 20

func readFile(path string) ([]byte, error) {
	// Opening a pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileSize) {
		return nil, fmt.Errorf("%s is not a regular file of up to 16 MiB; name another", path)
	}
	return os.ReadFile(path)
}

// create writes a file that must not exist.
func create(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err = fill(file, content); err != nil {
		_ = os.Remove(path)
	}
	return err
}

func fill(file *os.File, content []byte) error {
	_, err := file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}

// replace changes a file from old to content in one step, and returns the path of a copy of old.
// A nil old means that there was no file. A link stays a link, and the mode stays as it is.
func replace(path string, old, content []byte) (backup string, err error) {
	target := destination(path)
	if old == nil {
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return "", err
		}
		return "", create(target, content, 0o600)
	}
	info, err := os.Stat(target)
	if err != nil {
		return "", err
	}
	if info.Mode().Perm()&0o200 == 0 {
		return "", fmt.Errorf("%s is read-only; make it writable, or edit it by hand", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(target), ".patchbay-*")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(draft.Chmod(info.Mode().Perm()), fill(draft, content)); err != nil {
		return "", err
	}
	backup = path + ".bak"
	for n := 2; ; n++ {
		if err = create(backup, old, 0o600); !errors.Is(err, fs.ErrExist) {
			break
		}
		backup = fmt.Sprintf("%s.bak%d", path, n)
	}
	if err != nil {
		return "", err
	}
	// A running host may write its file at any time.
	if now, err := readFile(target); err != nil || !bytes.Equal(now, old) {
		_ = os.Remove(backup)
		return "", fmt.Errorf("%s was changed meanwhile, and is left as it is; try again", path)
	}
	return backup, os.Rename(draft.Name(), target)
}

// destination follows links, even to a file that does not exist yet.
func destination(path string) string {
	for range 40 {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(next) {
			next = filepath.Join(folder, next)
		}
		path = next
	}
	return path
}
