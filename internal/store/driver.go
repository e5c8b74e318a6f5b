package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// statementTime bounds a statement on PostgreSQL, with the reading of its rows.
const statementTime = 3 * time.Second

type patienceKey struct{}

// patiently gives each statement a longer time, for work that no call waits on.
func patiently(ctx context.Context, each time.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, each)
}

func bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	limit, ok := ctx.Value(patienceKey{}).(time.Duration)
	if !ok {
		limit = statementTime
	}
	return context.WithTimeoutCause(ctx, limit, errSilent)
}

// connector makes connections on which every statement ends in bounded time, and any text can be stored.
type connector struct {
	driver.Connector
	// server is nil for the connection that finds out whether it is there.
	server *postgres
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	made := &connection{server: c.server}
	if c.server != nil {
		if made.spell = c.server.spell.Load(); made.spell.cause != nil {
			return nil, ErrUnavailable
		}
	}
	conn, err := c.Connector.Connect(ctx)
	switch {
	case err == nil:
		made.Conn = conn.(*stdlib.Conn)
		return made, nil
	case c.server == nil || errors.Is(ctx.Err(), context.Canceled):
		return nil, err
	}
	c.server.complain(err)
	return nil, ErrUnavailable
}

type connection struct {
	*stdlib.Conn
	server *postgres
	// spell is the one in which it was made. It does not outlive that.
	spell *spell
}

// explain keeps the database's address out of an error, since it may reach a host.
func (c *connection) explain(ctx context.Context, err error) error {
	switch {
	case err == nil || c.server == nil:
		return err
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, driver.ErrBadConn):
		return outage{err} // database/sql tries another, if it can
	case !passing(err) && !c.Conn.Conn().IsClosed():
		return err
	}
	c.spell = nil // it may lead to a former primary
	c.server.complain(err)
	return ErrUnavailable
}

func (c *connection) ResetSession(ctx context.Context) error {
	if c.server != nil && c.server.spell.Load() != c.spell {
		return driver.ErrBadConn
	}
	ctx, cancel := context.WithTimeout(ctx, statementTime)
	defer cancel()
	return c.Conn.ResetSession(ctx)
}

func escaped(args []driver.NamedValue) []driver.NamedValue {
	for i, arg := range args {
		if text, ok := arg.Value.(string); ok {
			args[i].Value = escape(text)
		}
	}
	return args
}

func (c *connection) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	result, err := c.Conn.ExecContext(ctx, query, escaped(args))
	return result, c.explain(ctx, err)
}

func (c *connection) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	ctx, cancel := bounded(ctx)
	found, err := c.Conn.QueryContext(ctx, query, escaped(args))
	if err != nil {
		defer cancel()
		return nil, c.explain(ctx, err)
	}
	return &cursor{found, c, ctx, cancel}, nil
}

type cursor struct {
	driver.Rows
	conn   *connection
	ctx    context.Context
	cancel context.CancelFunc
}

func (r *cursor) Next(row []driver.Value) error {
	if err := r.Rows.Next(row); err == io.EOF { //nolint:errorlint // one that is wrapped is a lost connection
		return io.EOF
	} else if err != nil {
		return r.conn.explain(r.ctx, err)
	}
	for i, value := range row {
		if text, ok := value.(string); ok {
			row[i] = unescape(text)
		}
	}
	return nil
}

func (r *cursor) Close() error {
	defer r.cancel()
	return r.conn.explain(r.ctx, r.Rows.Close())
}

// BeginTx gives a reader one moment's state, as SQLite does. A writer sees what
// was committed while it waited for a lock, and loses its own locks if it falls silent.
func (c *connection) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	begin := `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '20s'`
	if options.ReadOnly {
		begin = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`
	}
	t := &transaction{conn: c, ctx: context.WithoutCancel(ctx)}
	ctx, cancel := bounded(ctx)
	defer cancel()
	var err error
	if t.tx, err = c.Conn.Conn().BeginTx(ctx, pgx.TxOptions{BeginQuery: begin}); err != nil {
		return nil, c.explain(ctx, errors.Join(err, driver.ErrBadConn))
	}
	return t, nil
}

type transaction struct {
	tx   pgx.Tx
	conn *connection
	ctx  context.Context
}

func (t *transaction) Commit() error   { return t.end(t.tx.Commit) }
func (t *transaction) Rollback() error { return t.end(t.tx.Rollback) }

func (t *transaction) end(how func(context.Context) error) error {
	ctx, cancel := bounded(t.ctx)
	defer cancel()
	return t.conn.explain(ctx, how(ctx))
}
