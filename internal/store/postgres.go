package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/time/rate"
)

const (
	defaultPool = 8
	probePause  = 400 * time.Millisecond
	// migrationTime also covers the wait for another replica's migration.
	migrationTime = 2 * time.Minute
	// lockSpace keeps Patchbay's advisory locks apart from other programs'.
	lockSpace = "7373"
)

// postgres knows whether the database is there, so that no statement need wait to find that it is not.
type postgres struct {
	// probe is a connection of its own, which a busy pool does not hold up.
	probe      *sql.DB
	schema     string
	spell      atomic.Pointer[spell]
	log        *slog.Logger
	complaints rate.Sometimes

	stop context.CancelFunc
	work sync.WaitGroup
}

// spell is a stretch of time in which the database was there, or for a cause was not.
type spell struct{ cause error }

// Connect uses the PostgreSQL database at a URL, and brings it up to this version.
func Connect(ctx context.Context, url string) (*Store, error) {
	s, err := Attach(ctx, url, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	} else if err := s.Trouble(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Attach is Connect for a proxy, which starts without a database that cannot be reached.
// While that lasts, methods fail at once with ErrUnavailable. A mistake in the URL is an error here.
func Attach(ctx context.Context, url string, log *slog.Logger) (*Store, error) {
	config, pool, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	p := &postgres{schema: config.RuntimeParams["search_path"], log: log, complaints: rate.Sometimes{Interval: time.Minute}}
	p.probe = sql.OpenDB(connector{Connector: stdlib.GetConnector(*config)})
	if err = p.migrate(ctx); err != nil && !passing(err) {
		return nil, errors.Join(advise(err), p.probe.Close())
	}
	p.spell.Store(new(spell))
	p.note(err)
	s := &Store{db: sql.OpenDB(connector{stdlib.GetConnector(*config), p}), postgres: p}
	s.place = fmt.Sprintf("the database %s at %s", cmp.Or(config.Database, config.User), net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))))
	s.db.SetMaxOpenConns(pool)
	s.db.SetMaxIdleConns(pool)
	s.db.SetConnMaxIdleTime(time.Minute)
	// A name may come to stand for another server.
	s.db.SetConnMaxLifetime(10 * time.Minute)
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	migrated := err == nil
	p.work.Go(func() { p.watch(ctx, migrated) })
	return s, nil
}

func parseURL(url string) (_ *pgx.ConnConfig, pool int, _ error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The error quotes the URL, and may miss a password in it.
		_, cause, _ := strings.Cut(err.Error(), "`: ")
		if strings.Contains(cause, "`") || strings.Contains(cause, "parse as") {
			cause = "it is malformed"
		}
		return nil, 0, fmt.Errorf("store.url: %s; write it like postgres://patchbay:secret@db.example.com/patchbay?sslmode=verify-full", cause)
	}
	params := config.RuntimeParams
	if pool, err = strconv.Atoi(cmp.Or(params["pool_max_conns"], strconv.Itoa(defaultPool))); err != nil || pool < 2 {
		return nil, 0, errors.New("store.url: pool_max_conns must be a number, and at least 2")
	}
	delete(params, "pool_max_conns")
	params["application_name"] = cmp.Or(params["application_name"], "patchbay")
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, statementTime)
	return config, pool, nil
}

// migrate takes no lock, and needs no right to create, if there is nothing to do.
func (p *postgres) migrate(ctx context.Context) error {
	var applied int
	err := p.probe.QueryRowContext(ctx, `SELECT COUNT(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1`, postgresVersions).Scan(&applied)
	if err == nil && applied > 0 {
		err = p.probe.QueryRowContext(ctx, `SELECT COUNT(*) FROM `+postgresVersions).Scan(&applied)
	}
	if err != nil || applied == len(migrationNames()) {
		return err
	}
	return transact(ctx, p.probe, func(tx *sql.Tx) error {
		w := script{ctx: patiently(ctx, migrationTime), tx: tx}
		w.run(`SELECT pg_advisory_xact_lock(` + lockSpace + `, 0)`)
		var missing bool
		if w.err == nil {
			w.err = tx.QueryRowContext(ctx, `SELECT current_schema() IS NULL`).Scan(&missing)
		}
		if first, _, _ := strings.Cut(p.schema, ","); missing && first != "" {
			// As in search_path, a name keeps its case only in quotes.
			name := strings.TrimSpace(first)
			if !strings.HasPrefix(name, `"`) {
				name = strings.ToLower(name)
			}
			w.run(`CREATE SCHEMA IF NOT EXISTS ` + pgx.Identifier{strings.Trim(name, `"`)}.Sanitize())
		}
		if w.err != nil {
			return w.err
		}
		return migrate(w.ctx, tx, true)
	})
}

func (p *postgres) watch(ctx context.Context, migrated bool) {
	for swept := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(probePause):
		}
		var err error
		if p.spell.Load().cause == nil {
			_, err = p.probe.ExecContext(ctx, `SELECT 1`)
		} else if err = p.migrate(ctx); migrated && errors.As(err, new(newerError)) {
			err = nil // an upgrade is rolling, and this replica would have served on but for the outage
		}
		if ctx.Err() != nil {
			return
		}
		p.note(err)
		migrated = migrated || err == nil
		if err == nil && time.Since(swept) >= time.Minute {
			swept = time.Now()
			_, _ = p.probe.ExecContext(ctx, sweepRates) // the next will do
		}
	}
}

// note begins another spell, if a probe's outcome is news.
func (p *postgres) note(err error) {
	former := p.spell.Load().cause
	switch {
	case err == nil && former != nil:
		p.spell.Store(new(spell))
		p.log.Info("PostgreSQL is back")
	case err != nil && (former == nil || passing(err) != passing(former)):
		p.spell.Store(&spell{err})
		p.log.Warn("PostgreSQL is away; calls that need no shared decision go on", "cause", advise(err).Error())
	}
}

func (p *postgres) complain(err error) {
	p.complaints.Do(func() { p.log.Warn("a statement on PostgreSQL failed", "cause", advise(err).Error()) })
}

func (p *postgres) close() error {
	p.stop()
	p.work.Wait()
	return p.probe.Close()
}

// Trouble returns why the database cannot be used at present, or nil. It is for the operator, not for hosts.
func (s *Store) Trouble() error {
	if s.postgres != nil {
		if cause := s.postgres.spell.Load().cause; cause != nil {
			return advise(cause)
		}
	}
	return nil
}
