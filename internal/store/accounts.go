package store

import (
	"context"
	"database/sql"
	"errors"
)

// AccountsTopic changes with any Account.
const AccountsTopic Topic = "accounts"

// AccountKey names an account. Endpoint is a digest of the server's URL, and a shared account's Owner is "".
type AccountKey struct{ Server, Endpoint, Owner string }

// Account is someone's tokens on a server.
type Account struct {
	AccountKey
	// Link is new with each sign-in, so that a late change to the former one's tokens does nothing.
	Link           string
	Issuer, Sealed string
	// Wanted is the scopes that the server has asked for since.
	Wanted string
}

// Accounts returns them all.
func (s *Store) Accounts(ctx context.Context) ([]Account, error) {
	columns := func(a *Account) []any {
		return []any{&a.Server, &a.Endpoint, &a.Owner, &a.Link, &a.Issuer, &a.Sealed, &a.Wanted}
	}
	return selectAll(ctx, s.db, columns, `SELECT server, endpoint, owner, link, issuer, sealed, wanted FROM accounts`)
}

// LinkAccount adds an account, or replaces the one with its key.
func (s *Store) LinkAccount(ctx context.Context, a Account) error {
	return s.changeAccount(ctx, a, `INSERT INTO accounts VALUES ($1, $2, $3, $4, $5, $6, '') ON CONFLICT (server, endpoint, owner)
		DO UPDATE SET link = $4, issuer = $5, sealed = $6, wanted = ''`, a.Issuer, a.Sealed)
}

const sameLink = ` WHERE server = $1 AND endpoint = $2 AND owner = $3 AND link = $4`

// SaveTokens stores a.Sealed.
func (s *Store) SaveTokens(ctx context.Context, a Account) error {
	return s.changeAccount(ctx, a, `UPDATE accounts SET sealed = $5`+sameLink, a.Sealed)
}

// SaveWanted stores a.Wanted.
func (s *Store) SaveWanted(ctx context.Context, a Account) error {
	return s.changeAccount(ctx, a, `UPDATE accounts SET wanted = $5`+sameLink, a.Wanted)
}

// UnlinkAccount removes an account.
func (s *Store) UnlinkAccount(ctx context.Context, a Account) error {
	return s.changeAccount(ctx, a, `DELETE FROM accounts`+sameLink)
}

func (s *Store) changeAccount(ctx context.Context, a Account, statement string, values ...any) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, statement, append([]any{a.Server, a.Endpoint, a.Owner, a.Link}, values...)...); err != nil {
			return err
		}
		return touch(ctx, tx, AccountsTopic)
	})
}

// Reseal replaces what is sealed of each account and registration by what the Resealer makes
// of it, and returns how many changed. One that another process has written meanwhile stays as that left it.
func (s *Store) Reseal(ctx context.Context, r Resealer) (changed int, err error) {
	accounts, err := s.Accounts(ctx)
	if err != nil {
		return 0, err
	}
	clients, err := s.clients(ctx)
	// Each is a statement of its own, so that no refresh waits for them all.
	replace := func(former, next, statement string, key ...any) {
		if err == nil && next != "" && next != former {
			_, err = s.db.ExecContext(ctx, statement, append([]any{former, next}, key...)...)
			changed++
		}
	}
	for _, a := range accounts {
		replace(a.Sealed, r.Account(a), `UPDATE accounts SET sealed = $2 WHERE sealed = $1 AND server = $3 AND endpoint = $4 AND owner = $5`, a.Server, a.Endpoint, a.Owner)
	}
	for _, c := range clients {
		replace(c.sealed, r.Client(c.name, c.sealed), `UPDATE clients SET sealed = $2 WHERE sealed = $1 AND name = $3`, c.name)
	}
	if changed > 0 {
		err = errors.Join(err, s.transact(ctx, func(tx *sql.Tx) error { return touch(ctx, tx, AccountsTopic) }))
	}
	return changed, err
}

// Resealer seals stored secrets anew. It returns "" for one that it cannot open.
type Resealer struct {
	Account func(Account) string
	Client  func(name, sealed string) string
}

type client struct{ name, sealed string }

func (s *Store) clients(ctx context.Context) ([]client, error) {
	return selectAll(ctx, s.db, func(c *client) []any { return []any{&c.name, &c.sealed} }, `SELECT name, sealed FROM clients`)
}

// Client returns a sealed registration with an authorization server, or "".
func (s *Store) Client(ctx context.Context, name string) (sealed string, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT sealed FROM clients WHERE name = $1`, name).Scan(&sealed)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return sealed, err
}

// SaveClient adds or replaces a registration.
func (s *Store) SaveClient(ctx context.Context, name, sealed string) error {
	_, err := s.db.ExecContext(ctx, `INSERT INTO clients VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sealed = $2`, name, sealed)
	return err
}

// ForgetClient removes a registration.
func (s *Store) ForgetClient(ctx context.Context, name string) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM clients WHERE name = $1`, name)
	return err
}
