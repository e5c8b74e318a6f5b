package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/store/storetest"
)

// postgresAlone run one after another, since some stop the server. url names an empty schema.
var postgresAlone = map[string]func(t *testing.T, db *storetest.Postgres, url string){
	"replicas that start together migrate once": migrationsTakeTurns,
	"a mistake is named, and no password":       mistakesAreNamed,
	"limits are charged together or not at all": limitsAreShared,
	"an outage fails calls at once, and ends":   outagesEnd,
	"a statement that hangs is given up":        hangsAreBounded,
	"a move replaces and brings back nothing":   movesAreSafe,
	"a folder of an older version can be moved": olderFoldersMove,
}

func migrationsTakeTurns(t *testing.T, _ *storetest.Postgres, url string) {
	var all sync.WaitGroup
	for i := range 6 {
		all.Go(func() {
			s, err := Connect(t.Context(), url)
			if err == nil {
				err = errors.Join(s.AddKey(t.Context(), sampleKey(fmt.Sprint(i))), s.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	expect.Alike(t, "keys", len(must(connected(t, url).Keys(t.Context()))), 6)
}

func mistakesAreNamed(t *testing.T, db *storetest.Postgres, url string) {
	must(connected(t, url).db.ExecContext(t.Context(), `INSERT INTO patchbay_migrations VALUES (1000)`))
	must(db.Exec(db.URL, `CREATE SCHEMA taken; CREATE TABLE taken.migrations (name TEXT); CREATE TABLE taken.keys (id INT); CREATE USER guest`))
	for url, remedy := range map[string]string{
		url:                           "use a newer one",
		db.URL + "&search_path=taken": "schema of its own",
		db.URL + "&user=nobody":       "user and password",
		db.URL + "&user=guest":        "grant the user",
		db.URL + "&dbname=nothing":    "create it",
		db.URL + "&pool_max_conns=0":  "at least 2",
		db.URL + "&connect_timeout=x": "connect_timeout",
		strings.Replace(db.URL, "disable", "require", 1): "sslmode",
	} {
		_, err := Attach(t.Context(), url+"&password=hunter2", slog.New(slog.DiscardHandler))
		if err == nil || !strings.Contains(err.Error(), remedy) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v; want %q", url, err, remedy)
		}
	}
}

func limitsAreShared(t *testing.T, db *storetest.Postgres, url string) {
	open, ctx := func() *Store { return connected(t, url) }, t.Context()
	s, wide, narrow := open(), Limit{"wide", time.Hour, 6 * time.Hour}, Limit{"narrow", time.Hour, 4 * time.Hour}
	take := func(limits ...Limit) int {
		return race(t, open, errLost, func(s *Store, _ int) error {
			if short, err := s.ChargeLimits(ctx, odd, limits, Take); err != nil || short.Wait == 0 {
				return err
			}
			return errLost
		})
	}
	expect.Alike(t, "a look", must(s.ChargeLimits(ctx, odd, []Limit{narrow}, Look)), Shortage{})
	expect.Alike(t, "calls under both", take(wide, narrow), 4)
	if short := must(s.ChargeLimits(ctx, odd, []Limit{wide, narrow}, Look)); short.Limit != 1 || short.Wait > time.Hour || short.Wait < 50*time.Minute {
		t.Errorf("got %+v; want the second, for about an hour", short)
	}
	must(s.ChargeLimits(ctx, odd, []Limit{wide, narrow}, Refund))
	expect.Alike(t, "calls that the wide one has left", take(wide), 3)
	expect.Alike(t, "another's", must(s.ChargeLimits(ctx, "bo", []Limit{wide, {"brief", 1, 1}}, Take)), Shortage{})
	linger()
	expect.Alike(t, "buckets after a sweep", must(db.Exec(url, sweepRates+`; SELECT COUNT(*) FROM rates`)), "3")
	must(db.Exec(url, fmt.Sprint(`UPDATE rates SET full_at = full_at - `, int64(24*time.Hour))))
	expect.Alike(t, "calls a day later", take(narrow), 4)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); linger() {
		if time.Now().After(deadline) {
			t.Fatal("it never came about that", what)
		}
	}
}

func outagesEnd(t *testing.T, db *storetest.Postgres, url string) {
	running, ctx := connected(t, db.Fresh()), t.Context()
	must(running.Keys(ctx))
	db.Stop()
	late := must(Attach(ctx, url, slog.New(slog.DiscardHandler)))
	defer late.Close()
	for _, s := range []*Store{running, late} {
		_, read := s.Keys(ctx)
		for _, err := range []error{read, s.AddKey(ctx, sampleKey("one"))} {
			if !errors.Is(err, ErrUnavailable) || err.Error() != ErrUnavailable.Error() {
				t.Errorf("got %v; want the plain error, with no address", err)
			}
		}
	}
	if _, err := Connect(ctx, url); err == nil || !strings.Contains(err.Error(), "check that PostgreSQL runs") {
		t.Errorf("a command got %v", err)
	}
	db.Resume()
	for _, s := range []*Store{running, late} {
		// A try may add its key just before the probe reports the outage, so each has a key of its own.
		tries := 0
		eventually(t, "the store is back", func() bool {
			tries++
			return s.AddKey(ctx, sampleKey(fmt.Sprint(tries))) == nil && s.Trouble() == nil
		})
	}
}

func hangsAreBounded(t *testing.T, _ *storetest.Postgres, url string) {
	s, ctx := connected(t, url), t.Context()
	expect.Must(t, connected(t, url).exclusively(ctx, PinsTopic, func(*sql.Tx) error {
		brief, cancel := context.WithTimeout(patiently(ctx, 100*time.Millisecond), 10*time.Second)
		defer cancel()
		if _, err := s.ReviewChanges(brief, ""); !errors.Is(err, ErrUnavailable) || brief.Err() != nil {
			t.Errorf("got %v", err)
		}
		return nil
	}))
	must(s.ReviewChanges(ctx, ""))
}

var marking = Resealer{
	Client: func(_, sealed string) string { return sealed + " anew" },
	Account: func(a Account) string {
		if a.Owner == "closed" {
			return ""
		}
		return a.Sealed + " anew"
	},
}

func movesAreSafe(t *testing.T, _ *storetest.Postgres, url string) {
	dir, ctx := t.TempDir(), t.Context()
	from, to := opened(t, dir), connected(t, url)
	own, both, closed, request := sampleAccount, sampleAccount, sampleAccount, sampleApproval("one", "call")
	own.Owner, closed.Owner = odd, "closed"
	expect.Must(t, errors.Join(
		from.AddKey(ctx, sampleKey("a")), from.AddKey(ctx, sampleKey("b")), from.SaveClient(ctx, "crm", "secret"),
		from.LinkAccount(ctx, own), from.LinkAccount(ctx, both), from.LinkAccount(ctx, closed), to.LinkAccount(ctx, both),
	))
	must(from.OpenApproval(ctx, request, 1))
	revise(t, from, "crm", PinEdit{Pins: []Pin{samplePin(odd, "1", Original)}, Changes: []Pin{samplePin(odd, "2", Unaccepted)}})
	revise(t, from, "wiki", PinEdit{Pins: []Pin{samplePin("find", "3", Original)}})
	revise(t, to, "wiki", PinEdit{Pins: []Pin{samplePin("find", "4", Original)}})
	expect.Alike(t, "unmoved", len(must(to.Unmoved(ctx, dir))), 5)
	expect.Alike(t, "the first move", must(to.Move(ctx, dir, marking)), []Tally{
		{movedKeys, 2, 0, 0}, {movedRevocations, 0, 0, 0}, {movedAccounts, 1, 1, 1}, {movedClients, 1, 0, 0}, {movedApprovals, 1, 0, 0}, {movedPins, 1, 1, 0},
	})
	expect.Alike(t, "unmoved after it", must(to.Unmoved(ctx, dir)), []string{movedAccounts})
	expect.Alike(t, "keys", must(to.Keys(ctx)), must(from.Keys(ctx)))
	expect.Alike(t, "the request", must(to.Approval(ctx, "one")), request)
	expect.Alike(t, "pins", must(to.Definitions(ctx, "crm")), must(from.Definitions(ctx, "crm")))
	expect.Alike(t, "pins that were there", must(to.PinState(ctx, "wiki", odd)).Pins, map[string]string{"find": "4"})
	expect.Alike(t, "registrations", [2]string{must(from.Client(ctx, "crm")), must(to.Client(ctx, "crm"))}, [2]string{"secret", "secret anew"})

	must(to.RevokeKey(ctx, "a"))
	must(from.RevokeKey(ctx, "b"))
	must(to.DecideApproval(ctx, "one", func(a *Approval) error { a.State = Approved; return nil }))
	expect.Must(t, errors.Join(to.UnlinkAccount(ctx, own), to.SpendApproval(ctx, "one", request.Waiter)))
	must(to.Move(ctx, dir, marking))
	for _, key := range must(to.Keys(ctx)) {
		expect.Alike(t, "key "+key.ID+" is live", key.Revoked.IsZero(), false)
	}
	expect.Alike(t, "accounts", must(to.Accounts(ctx)), []Account{both})
	expect.Alike(t, "requests", must(to.Approvals(ctx, "")), nil)
}

func olderFoldersMove(t *testing.T, _ *storetest.Postgres, url string) {
	dir, ctx, to := t.TempDir(), t.Context(), connected(t, url)
	expect.Must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	must(to.Move(ctx, dir, marking))
	if keys := must(to.Keys(ctx)); len(keys) != 2 || !keys[0].Revoked.IsZero() || keys[1].Revoked.IsZero() {
		t.Errorf("keys: %v", keys)
	}
	if string(must(os.ReadFile(filepath.Join(dir, fileName)))) != string(must(os.ReadFile("testdata/v1/state.db"))) {
		t.Error("the source was changed")
	}
}

// BenchmarkChargeLimits sets a charge to two limits beside the emptiest round trip.
func BenchmarkChargeLimits(b *testing.B) {
	s, limits := must(Connect(b.Context(), storetest.Start(b).URL)), []Limit{{"a", 1, time.Hour}, {"b", 1, time.Hour}}
	defer s.Close()
	b.Run("round trip", func(b *testing.B) {
		for b.Loop() {
			must(s.db.ExecContext(b.Context(), `SELECT $1::TEXT`, ""))
		}
	})
	b.Run("charge", func(b *testing.B) {
		for b.Loop() {
			must(s.ChargeLimits(b.Context(), "ana", limits, Take))
		}
	})
}

func TestAnyBytesSurviveTheirEscape(t *testing.T) {
	t.Parallel()
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"\x00", "\xef", "\xb7", "\x90", "\xff", escapeMark, "0", "ef", "é", "\ufffd"}
	for range 5000 {
		var text string
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		if stored := escape(text); unescape(stored) != text || !utf8.ValidString(stored) || strings.Contains(stored, "\x00") {
			t.Fatalf("%q is stored as %q, and comes back as %q", text, stored, unescape(stored))
		}
	}
}
