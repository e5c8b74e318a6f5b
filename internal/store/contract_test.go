package store

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
)

// odd is text that PostgreSQL does not take as it is.
const odd = "a\x00b\xff\xc3 " + escapeMark + "00 \ufffd'"

// contract is what both stores do. Each call of open is another process's Store on the same state.
var contract = map[string]func(t *testing.T, open func() *Store){
	"a key is kept, found and revoked once":       keysAreKept,
	"a watch sees another's change, and retries":  watchesSee,
	"accounts keep to their link":                 accountsAreKept,
	"resealing loses no newer tokens":             resealingYields,
	"a lease has one holder, for its term":        leasesExclude,
	"a ticket is spent once":                      ticketsAreSpentOnce,
	"replicas are listed for their term":          replicasAreListed,
	"an approval is opened, decided, spent once":  approvalsGoOnce,
	"an account has no more requests than it may": approvalsAreCapped,
	"pins are reviewed and accepted":              pinsAreAccepted,
	"one list alone is a server's first":          pinsHaveOneWriter,
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			test(t, func() *Store { return opened(t, dir) })
		})
	}
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	db := storetest.Start(t)
	// Real databases sort by a language.
	url := db.URL
	if _, err := db.Exec(url, `CREATE DATABASE english TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'`); err == nil {
		url = strings.Replace(url, "/postgres?", "/english?", 1)
	} else {
		t.Log("this PostgreSQL has no ICU, so collation is not tested:", err)
	}
	fresh := func() string { return strings.Replace(db.Fresh(), db.URL, url, 1) }
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			url := fresh()
			test(t, func() *Store { return connected(t, url) })
		})
	}
	for name, test := range postgresAlone {
		t.Run(name, func(t *testing.T) { test(t, db, fresh()) })
	}
}

func connected(t *testing.T, url string) *Store {
	t.Helper()
	s, err := Connect(t.Context(), url)
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, s.Close()) })
	return s
}

// must is for a call whose error would leave nothing to test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const racers = 12

// race has racers on three Stores try at once, and returns how many won. To lose is to fail with lost.
func race(t *testing.T, open func() *Store, lost error, try func(s *Store, i int) error) int {
	t.Helper()
	stores, start := []*Store{open(), open(), open()}, make(chan struct{})
	var all sync.WaitGroup
	var won atomic.Int64
	for i := range racers {
		all.Go(func() {
			<-start
			if err := try(stores[i%len(stores)], i); err == nil {
				won.Add(1)
			} else if !errors.Is(err, lost) {
				t.Error(err)
			}
		})
	}
	close(start)
	all.Wait()
	return int(won.Load())
}

var errLost = errors.New("another was sooner")

// linger gives other writers the time to come between.
func linger() { time.Sleep(20 * time.Millisecond) }

func keysAreKept(t *testing.T, open func() *Store) {
	s, ctx, key, other := open(), t.Context(), sampleKey("a"), sampleKey("B")
	key.User = odd
	expect.Must(t, errors.Join(open().AddKey(ctx, key), s.AddKey(ctx, other)))
	expect.Alike(t, "found", must(s.FindKey(ctx, key.Digest)), key)
	expect.Alike(t, "listed", must(s.Keys(ctx)), []Key{other, key})
	if s.AddKey(ctx, key) == nil {
		t.Error("a key was added twice")
	}
	expect.Alike(t, "revoked", must(s.RevokeKey(ctx, key.ID)).Revoked.IsZero(), false)
	must(s.db.ExecContext(ctx, `UPDATE keys SET revoked = 5`))
	expect.Alike(t, "revoked again", must(s.RevokeKey(ctx, key.ID)).Revoked.UnixMilli(), 5)
	_, byID := s.RevokeKey(ctx, odd)
	_, byDigest := s.FindKey(ctx, sampleKey("other").Digest)
	if !errors.Is(byID, ErrNoKey) || !errors.Is(byDigest, ErrNoKey) {
		t.Errorf("for an unknown key: %v, %v", byID, byDigest)
	}
}

func watchesSee(t *testing.T, open func() *Store) {
	watched, other := open(), open()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	reloads := 0
	watched.Watch(ctx, KeysTopic, func() error {
		switch reloads++; reloads {
		case 1:
			return other.AddKey(ctx, sampleKey("one"))
		case 2:
			return errors.New("not now")
		}
		stop()
		return nil
	})
	expect.Alike(t, "reloads at the start, for the change and for its retry", reloads, 3)
}

func accountsAreKept(t *testing.T, open func() *Store) {
	s, ctx, a := open(), t.Context(), sampleAccount
	a.Owner = odd
	former, twin := a, a
	former.Link, former.Sealed, former.Wanted = "former", "late", "late"
	twin.Owner = strings.ToValidUTF8(strings.ReplaceAll(odd, "\x00", ""), "\ufffd")
	expect.Must(t, errors.Join(s.LinkAccount(ctx, former), s.LinkAccount(ctx, a), s.LinkAccount(ctx, twin), s.UnlinkAccount(ctx, twin)))
	a.Sealed, a.Wanted = "refreshed", "write"
	expect.Must(t, errors.Join(s.SaveTokens(ctx, a), s.SaveWanted(ctx, a), s.SaveTokens(ctx, former), s.SaveWanted(ctx, former), s.UnlinkAccount(ctx, former)))
	expect.Alike(t, "accounts", must(open().Accounts(ctx)), []Account{a})

	expect.Must(t, errors.Join(s.SaveClient(ctx, "crm", "one"), s.SaveClient(ctx, "crm", "two")))
	expect.Alike(t, "the client", must(s.Client(ctx, "crm")), "two")
	expect.Must(t, s.ForgetClient(ctx, "crm"))
	expect.Alike(t, "a forgotten client", must(s.Client(ctx, "crm")), "")
}

func resealingYields(t *testing.T, open func() *Store) {
	s, other, ctx, busy, closed := open(), open(), t.Context(), sampleAccount, sampleAccount
	busy.Owner, closed.Owner = "busy", "closed"
	expect.Must(t, errors.Join(s.LinkAccount(ctx, sampleAccount), s.LinkAccount(ctx, busy), s.LinkAccount(ctx, closed), s.SaveClient(ctx, "crm", "secret")))
	must(s.Reseal(ctx, Resealer{Client: func(_, sealed string) string { return sealed + " anew" }, Account: func(a Account) string {
		if a.Owner == closed.Owner {
			return ""
		}
		busy.Sealed = "refreshed"
		expect.Must(t, other.SaveTokens(ctx, busy))
		return a.Sealed + " anew"
	}}))
	got := map[string]string{"client": must(s.Client(ctx, "crm"))}
	for _, a := range must(s.Accounts(ctx)) {
		got[a.Owner] = a.Sealed
	}
	expect.Alike(t, "sealed", got, map[string]string{"client": "secret anew", "ana": "tokens anew", "busy": "refreshed", "closed": "tokens"})
}

func leasesExclude(t *testing.T, open func() *Store) {
	s, ctx := open(), t.Context()
	late := must(s.Lease(ctx, "a", time.Millisecond))
	release := must(open().Lease(ctx, "a", time.Hour))
	late()
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if _, err := s.Lease(brief, "a", time.Hour); err == nil {
		t.Fatal("one whose term had ended released another's lease")
	}
	release()
	var holders atomic.Int64
	expect.Alike(t, "turns", racers, race(t, open, nil, func(s *Store, _ int) error {
		release, err := s.Lease(ctx, "a", time.Hour)
		if err != nil {
			return err
		}
		defer release()
		defer holders.Add(-1)
		expect.Alike(t, "holders", holders.Add(1), 1)
		linger()
		return nil
	}))
}

func ticketsAreSpentOnce(t *testing.T, open func() *Store) {
	s, ctx := open(), t.Context()
	must(s.Spend(ctx, "old", time.Now().Add(-2*time.Hour)))
	expect.Alike(t, "spent", 1, race(t, open, errLost, func(s *Store, _ int) error {
		if fresh, err := s.Spend(ctx, "ticket", time.Now()); fresh || err != nil {
			return err
		}
		return errLost
	}))
	expect.Alike(t, "one that expired long ago is forgotten", must(s.Spend(ctx, "old", time.Now())), true)
}

func replicasAreListed(t *testing.T, open func() *Store) {
	s, ctx := open(), t.Context()
	a, b := Replica{ID: "a", URL: "http://a"}, Replica{ID: "B", URL: "http://b"}
	must(s.Announce(ctx, a, time.Hour))
	must(s.Announce(ctx, b, time.Hour))
	b.Leaving = true
	expect.Alike(t, "listed", must(open().Announce(ctx, b, time.Hour)), []Replica{b, a})
	must(s.db.ExecContext(ctx, `UPDATE replicas SET seen = seen - 120000`))
	expect.Alike(t, "after the term", must(s.Announce(ctx, a, time.Minute)), []Replica{a})
	expect.Must(t, s.Withdraw(ctx, a.ID))
	expect.Alike(t, "after a withdrawal", must(s.Announce(ctx, b, time.Hour)), []Replica{b})
}
