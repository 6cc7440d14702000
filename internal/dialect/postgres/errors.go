package postgres

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

const tooManyConnections = "53300"

// Code returns the SQLSTATE of an error from either driver, or "" if the server did not send it.
func Code(err error) string {
	if raw, ok := errors.AsType[*pgconn.PgError](err); ok {
		return raw.Code
	}
	if plain, ok := errors.AsType[*pq.Error](err); ok {
		return string(plain.Code)
	}
	return ""
}

func invalidURL(cause string) error {
	return fmt.Errorf("cannot read the PostgreSQL URL: %s. Write postgres://user:password@host:5432/db, "+
		"and percent-encode special characters, such as %%40 for @", cause)
}

// parseFailure gives the driver's reason without the URL, whose password it cannot always find.
func parseFailure(err error) string {
	failure, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok || strings.Contains(err.Error(), "failed to parse as") {
		return "it is malformed"
	}
	failure.ConnString = ""
	return strings.TrimPrefix(failure.Error(), "cannot parse ``: ")
}

// explain adds the remedy to a failure to connect.
func explain(err error, address string, config *pgconn.Config) error {
	failed := func(cause any, remedy string) error {
		return fmt.Errorf("cannot connect to PostgreSQL at %s: %v; %s", address, cause, remedy)
	}
	if errors.Is(err, dialect.ErrNotPrimary) {
		return fmt.Errorf("passed over PostgreSQL at %s: %w", address, dialect.ErrNotPrimary)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return connection.Rejected(failed(untrusted, "check the host's name and sslrootcert in the URL"))
	}
	// Of the attempts with and without TLS, the last one got furthest.
	cause := errors.Unwrap(err)
	if attempts, ok := cause.(interface{ Unwrap() []error }); ok {
		all := attempts.Unwrap()
		cause = all[len(all)-1]
	}
	refusal, ok := errors.AsType[*pgconn.PgError](cause)
	if !ok {
		if strings.Contains(cause.Error(), "server refused TLS") {
			return connection.Rejected(failed("it does not offer TLS", "set ssl = on there, or change sslmode in the URL"))
		}
		return fmt.Errorf("cannot connect to PostgreSQL: %w; check the host and port, and that the server is running", cause)
	}
	user := Quoter.Name(config.User)
	mendedBy := func(remedy string, sql finding.SQL) error {
		return connection.Rejected(fmt.Errorf("%w %w", failed(refusal.Message, remedy), sql))
	}
	var remedy string
	switch {
	case refusal.Code == "28P01":
		remedy = "check the user and password"
	case refusal.Code == "28000":
		remedy = "check that the user exists and may log in, and that pg_hba.conf admits it from this host"
	case refusal.Code == "3D000":
		return mendedBy("check the database in the URL, or run:", finding.SQLf("CREATE DATABASE %s OWNER %s;", Quoter.Name(config.Database), user))
	case refusal.Code == "42501" && config.RuntimeParams["replication"] != "":
		return mendedBy("run:", finding.SQLf("ALTER ROLE %s REPLICATION;", user))
	case refusal.Code == "42501":
		return mendedBy("run:", finding.SQLf("GRANT CONNECT ON DATABASE %s TO %s;", Quoter.Name(config.Database), user))
	case refusal.Code == "42704":
		remedy = "remove that parameter from the URL"
	case refusal.Code == tooManyConnections:
		return failed(refusal.Message, "close other connections, or raise that limit")
	default:
		return fmt.Errorf("cannot connect to PostgreSQL at %s: %w", address, refusal)
	}
	return connection.Rejected(failed(refusal.Message, remedy))
}
