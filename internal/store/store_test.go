package store

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
)

func opened(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir)
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, s.Close()) })
	return s
}

func sampleKey(id string) Key {
	return Key{
		ID: id, Digest: sha256.Sum256([]byte(id)), User: "ana'; --", Groups: []string{"a,b", "Vertrieb Süd"}, Profile: "lean",
		Created: time.UnixMilli(1_800_000_000_000), Expires: time.UnixMilli(1_900_000_000_000),
	}
}

func TestManyMayMakeAndWriteOneStoreAtOnce(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "a b#c%")
	var writers sync.WaitGroup
	for _, id := range strings.Split("abcdefgh", "") {
		writers.Go(func() {
			s, err := Open(t.Context(), dir)
			if err == nil {
				err = errors.Join(s.AddKey(t.Context(), sampleKey(id)), s.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if keys, err := opened(t, dir).Keys(t.Context()); err != nil || len(keys) != 8 {
		t.Errorf("got %d keys, %v", len(keys), err)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "state.db*"))
	for _, path := range files {
		if info, err := os.Stat(path); err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestWhatCannotBeReadIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	newer, damaged := t.TempDir(), t.TempDir()
	_, err := opened(t, newer).db.ExecContext(t.Context(), `INSERT INTO migrations VALUES (1000)`)
	expect.Must(t, err)
	if _, err := Open(t.Context(), newer); err == nil || !strings.Contains(err.Error(), "use a newer one") {
		t.Errorf("a newer store: %v", err)
	}
	path, text := filepath.Join(damaged, "state.db"), strings.Repeat("no database ", 100)
	expect.Must(t, os.WriteFile(path, []byte(text), 0o600))
	if _, err := Open(t.Context(), damaged); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("a damaged store: %v", err)
	}
	if left, _ := os.ReadFile(path); string(left) != text {
		t.Error("the damaged file was changed")
	}
}

var sampleAccount = Account{AccountKey: AccountKey{Server: "crm", Endpoint: "digest", Owner: "ana"}, Link: "link", Issuer: "https://id.example.com", Sealed: "tokens"}

// testdata/v1/state.db has the first three migrations. It is never made again.
func TestAStoreOfFormat1StillOpens(t *testing.T) {
	t.Parallel()
	dir, ctx := t.TempDir(), t.Context()
	expect.Must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	s := opened(t, dir)
	keys, err := s.Keys(ctx)
	if err != nil || len(keys) != 2 || !reflect.DeepEqual(keys[0], sampleKey("one")) || keys[1].Revoked.IsZero() {
		t.Errorf("keys: %v, %v", keys, err)
	}
	if accounts, err := s.Accounts(ctx); err != nil || !reflect.DeepEqual(accounts, []Account{sampleAccount}) {
		t.Errorf("accounts: %v, %v", accounts, err)
	}
	if sealed, err := s.Client(ctx, "crm"); err != nil || sealed != "registration" {
		t.Errorf("client: %q, %v", sealed, err)
	}
	// This fails if a released migration is edited instead of followed by another.
	schema := func(s *Store) (text string) {
		expect.Must(t, s.db.QueryRowContext(ctx, `SELECT group_concat(sql, char(10) ORDER BY name) FROM sqlite_schema`).Scan(&text))
		return strings.Join(strings.Fields(text), " ")
	}
	if old, fresh := schema(s), schema(opened(t, t.TempDir())); old != fresh {
		t.Errorf("the migrated schema differs from a new one:\n%s\n%s", old, fresh)
	}
}
