package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Quoter writes users' text into PostgreSQL's SQL, whatever standard_conforming_strings is.
var Quoter dialect.Quoter = quoter{}

type quoter struct{}

func (quoter) Name(identifier string) string { return pq.QuoteIdentifier(identifier) }

func (quoter) Literal(text string) string { return pq.QuoteLiteral(text) }

func (q quoter) Table(name event.TableName) string {
	if name.Schema == "" {
		return q.Name(name.Name)
	}
	return q.Name(name.Schema) + "." + q.Name(name.Name)
}

// Setting is a run-time parameter.
type Setting struct{ Name, Value string }

// Settings returns, for a major version, what gives values the text forms of package event, and
// switches off the timeouts that would end long work.
func Settings(version int) []Setting {
	settings := []Setting{
		{"client_encoding", "UTF8"},
		{"datestyle", "ISO, MDY"},
		{"timezone", "UTC"},
		{"intervalstyle", "postgres"},
		{"extra_float_digits", "3"},
		{"bytea_output", "hex"},
		{"lc_monetary", "C"},
		{"xmloption", "content"},
		{"array_nulls", "on"},
		{"standard_conforming_strings", "on"},
		{"statement_timeout", "0"},
		{"idle_in_transaction_session_timeout", "0"},
	}
	if version >= 17 {
		settings = append(settings, Setting{"transaction_timeout", "0"})
	}
	return settings
}

// SetLocal returns statements, each ended by a semicolon, that apply settings to the transaction.
func SetLocal(settings ...Setting) string { return set("LOCAL", settings) }

// SetSession is SetLocal for the whole session. It is not for connections through a pooler.
func SetSession(settings ...Setting) string { return set("SESSION", settings) }

func set(scope string, settings []Setting) string {
	var statements strings.Builder
	for _, s := range settings {
		fmt.Fprintf(&statements, "SET %s %s = %s;", scope, s.Name, Quoter.Literal(s.Value))
	}
	return statements.String()
}

// IdentityQuery gives Identity. The server's start time tells it from a clone, which shares the rest.
const IdentityQuery = `SELECT pg_catalog.concat_ws('/', 'postgres', system_identifier,
	extract(epoch FROM pg_catalog.pg_postmaster_start_time()), pg_catalog.current_database())
	FROM pg_catalog.pg_control_system()`

// Identity is equal for two connections exactly when they reach the same running database.
func Identity(ctx context.Context, q dialect.Querier) (identity string, err error) {
	err = q.QueryRowContext(ctx, IdentityQuery).Scan(&identity)
	return identity, err
}
