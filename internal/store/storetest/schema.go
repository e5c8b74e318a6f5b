package storetest

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Fresh returns a URL under which a store is empty: that of a schema of its own.
func (p *Postgres) Fresh() string { return p.URL + "&search_path=s" + strings.ToLower(rand.Text()) }

// Exec runs statements as the superuser, and returns the first value of their last result, if any.
func (p *Postgres) Exec(url, statements string) (value string, _ error) {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, statements).ReadAll()
	if err == nil && len(results[len(results)-1].Rows) > 0 {
		value = string(results[len(results)-1].Rows[0][0])
	}
	return value, err
}
