package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
)

// folder is a data folder's state on its way to PostgreSQL. It is not migrated first, so it may lack tables.
type folder struct {
	parcels []parcel
	err     error
}

// row is the values of a table's columns, in their order.
type row []any

func (r row) text(column int) string { return fmt.Sprint(r[column]) }

func (f *folder) read(ctx context.Context, tx *sql.Tx) error {
	rows := func(table string, width int, condition string, args ...any) (all []row) {
		var exists bool
		if f.err == nil {
			f.err = tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM sqlite_schema WHERE name = $1`, table).Scan(&exists)
		}
		if exists {
			all, f.err = selectAll(ctx, tx, func(r *row) (places []any) {
				*r = make(row, width)
				for i := range *r {
					places = append(places, &(*r)[i])
				}
				return places
			}, `SELECT * FROM `+table+condition, args...)
		}
		return all
	}
	names := migrationNames()
	if applied := len(rows("migrations", 1, "")); applied > len(names) {
		return newerError{applied, len(names)}
	}
	for _, key := range rows("keys", 8, "") {
		f.addKey(key)
	}
	for _, account := range rows("accounts", 7, "") {
		f.addAccount(account)
	}
	for _, c := range rows("clients", 2, "") {
		f.add(movedClients, c.text(0), func(w *script, r Resealer) (bool, error) {
			return insertSealed(w, "clients", c, 1, r.Client(c.text(0), c.text(1)))
		})
	}
	for _, a := range rows("approvals", 16, ` WHERE expires > $1`, time.Now().UnixMilli()) {
		f.add(movedApprovals, a.text(0), func(w *script, _ Resealer) (bool, error) { return insert(w, "approvals", a) })
	}
	for _, first := range rows("definitions", 5, ` GROUP BY server`) {
		server, tables := first.text(0), map[string][]row{}
		for table, width := range map[string]int{"definitions": 5, "pins": 4, "pin_changes": 4, "pin_reviews": 2} {
			tables[table] = rows(table, width, ` WHERE server = $1`, server)
		}
		f.addPins(server, tables)
	}
	return f.err
}

func (f *folder) add(kind, id string, deliver func(*script, Resealer) (bool, error)) {
	f.parcels = append(f.parcels, parcel{kind, id, deliver})
}

// addKey moves a revocation apart from its key, which may have been moved while it was good.
func (f *folder) addKey(key row) {
	const digest, revoked = 1, 7
	live := append(key[:revoked:revoked], int64(0))
	f.add(movedKeys, key.text(digest), func(w *script, _ Resealer) (bool, error) { return insert(w, "keys", live) })
	if key.text(revoked) != "0" {
		f.add(movedRevocations, key.text(digest), func(w *script, _ Resealer) (bool, error) {
			return w.changes(`UPDATE keys SET revoked = $1 WHERE digest = $2 AND revoked = 0`, key[revoked], key[digest])
		})
	}
}

func (f *folder) addAccount(values row) {
	a := Account{AccountKey: AccountKey{values.text(0), values.text(1), values.text(2)}, Link: values.text(3), Issuer: values.text(4), Sealed: values.text(5)}
	f.add(movedAccounts, fmt.Sprintf("%q %q", a.AccountKey, a.Link), func(w *script, r Resealer) (bool, error) {
		return insertSealed(w, "accounts", values, 5, r.Account(a))
	})
}

// addPins moves a server's pins whole, since a mixture of two histories would be neither.
func (f *folder) addPins(server string, tables map[string][]row) {
	f.add(movedPins, server, func(w *script, _ Resealer) (bool, error) {
		var known bool
		err := w.tx.QueryRowContext(w.ctx, `SELECT EXISTS (SELECT 1 FROM definitions WHERE server = $1)`, server).Scan(&known)
		if known || err != nil {
			return false, err
		}
		for table, rows := range tables {
			for _, values := range rows {
				if _, err := insert(w, table, values); err != nil {
					return false, err
				}
			}
		}
		return true, nil
	})
}

func insertSealed(w *script, table string, values row, column int, sealed string) (bool, error) {
	if sealed == "" {
		return false, errUnreadable
	}
	values[column] = sealed
	return insert(w, table, values)
}

func insert(w *script, table string, values row) (bool, error) {
	var places []string
	for i := range values {
		places = append(places, fmt.Sprint("$", i+1))
	}
	return w.changes(`INSERT INTO `+table+` VALUES (`+strings.Join(places, ", ")+`) ON CONFLICT DO NOTHING`, values...)
}
