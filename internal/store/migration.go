package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
)

// migrations run in the order of their names. One that was released never changes.
// On SQLite, one whose name ends in _postgres.sql is counted and not run.
//
//go:embed migrations/*.sql
var migrations embed.FS

func migrationNames() []string {
	names, _ := fs.Glob(migrations, "migrations/*.sql") // the pattern is well formed
	return names
}

// postgresVersions is not called migrations, since many programs have a table of that name.
const postgresVersions = "patchbay_migrations"

type newerError struct{ found, known int }

func (e newerError) Error() string {
	return fmt.Sprintf("it has version %d, and this Patchbay knows %d; use a newer one", e.found, e.known)
}

// textColumn finds the columns that are to sort by their bytes, whatever the database's locale.
var textColumn = regexp.MustCompile(` TEXT( NOT NULL| PRIMARY KEY)`)

func migrate(ctx context.Context, tx *sql.Tx, onPostgres bool) error {
	table := "migrations"
	if onPostgres {
		table = postgresVersions
	}
	if _, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS `+table+` (version BIGINT PRIMARY KEY)`); err != nil {
		return err
	}
	var applied int
	if err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM `+table).Scan(&applied); err != nil {
		return err
	}
	names := migrationNames()
	if applied > len(names) {
		return newerError{applied, len(names)}
	}
	for i := applied; i < len(names); i++ {
		script, _ := migrations.ReadFile(names[i]) // it is embedded
		if onPostgres {
			script = textColumn.ReplaceAll(script, []byte(` TEXT COLLATE "C"$1`))
		} else if strings.HasSuffix(names[i], "_postgres.sql") {
			script = nil
		}
		if _, err := tx.ExecContext(ctx, fmt.Sprintf("%s\nINSERT INTO %s VALUES (%d);", script, table, i+1)); err != nil {
			return fmt.Errorf("%s: %w", names[i], err)
		}
	}
	return nil
}
