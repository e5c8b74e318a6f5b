package store

import (
	"context"
	"database/sql"
)

// querier is the database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// selectAll returns a value for each row. columns says where in it the row goes.
func selectAll[T any](ctx context.Context, from querier, columns func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := from.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var value T
		if err := rows.Scan(columns(&value)...); err != nil {
			return nil, err
		}
		all = append(all, value)
	}
	return all, rows.Err()
}

// script runs a transaction's statements until one fails.
type script struct {
	ctx context.Context
	tx  *sql.Tx
	err error
}

func (s *script) run(statement string, args ...any) {
	if s.err == nil {
		_, s.err = s.tx.ExecContext(s.ctx, statement, args...)
	}
}

// changes is run, and reports whether the statement changed a row.
func (s *script) changes(statement string, args ...any) (bool, error) {
	if s.err != nil {
		return false, s.err
	}
	result, err := s.tx.ExecContext(s.ctx, statement, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// finish tells of a change to the topics, and returns the script's error.
func (s *script) finish(topics ...Topic) error {
	for _, topic := range topics {
		if s.err == nil {
			s.err = touch(s.ctx, s.tx, topic)
		}
	}
	return s.err
}
