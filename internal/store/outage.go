package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// ErrUnavailable is the error while PostgreSQL is away. Hosts may see it, so the cause is in the log alone.
var ErrUnavailable = errors.New("the proxy's store cannot be reached")

var errSilent = errors.New("it gave no answer in time")

// outage is ErrUnavailable, with a cause that it does not show.
type outage struct{ cause error }

func (outage) Error() string     { return ErrUnavailable.Error() }
func (o outage) Unwrap() []error { return []error{ErrUnavailable, o.cause} }

// passing reports whether waiting may mend an error.
func passing(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The classes of connections, of resources and of the operator's intervention, and a primary that has become a standby.
		class := refusal.Code[:min(2, len(refusal.Code))]
		return class == "08" && refusal.Code != "08P01" || class == "53" || class == "57" || refusal.Code == "25006"
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded) || pgconn.SafeToRetry(err)
}

// advise is for the operator. No error of pgx's, once it has a config, holds the password.
func advise(err error) error {
	const ownSchema = "give Patchbay a schema of its own, with search_path=patchbay in store.url"
	// pgx has a line for each attempt, with TLS and without.
	lines := slices.Compact(strings.Split(err.Error(), "\n\t"))
	cause, remedy := strings.Join(lines, " "), "check the host, the port and sslmode in store.url"
	if passing(err) {
		remedy = "check that PostgreSQL runs, and the host and port in store.url"
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch cause = refusal.Message; refusal.Code {
		case "28P01", "28000":
			remedy = "check the user and password in store.url, and the server's pg_hba.conf"
		case "3D000":
			remedy = "create it, or correct its name in store.url"
		case "42P07", "42723":
			remedy = ownSchema
		case "42501", "3F000":
			remedy = "grant the user CREATE there, or " + ownSchema
		case "25006":
			remedy = "name the primary in store.url"
		case "53300":
			remedy = "raise max_connections, or lower pool_max_conns in store.url"
		default:
			remedy = "PostgreSQL's own log may say more"
		}
	} else if _, newer := errors.AsType[newerError](err); newer {
		return fmt.Errorf("cannot use the database of store.url: %w", err)
	}
	return fmt.Errorf("cannot use the database of store.url: %s; %s", cause, remedy)
}
