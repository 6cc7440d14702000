package inspect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

func (d Database) examinePostgres(ctx context.Context, use Use) (bool, error) {
	server, err := pg.Parse(d.URL, d.Password)
	if err != nil {
		return false, err
	}
	conn, err := server.Connect(ctx, "sqlsync check")
	if err != nil {
		return false, err
	}
	defer conn.Close()
	found := judge(server.Transport(conn), "sslmode=verify-full&sslrootcert=FILE")
	if use.writes() {
		found = errors.Join(found, postgresWrites(ctx, conn, use))
	}
	return true, found
}

// rightsQuery goes by oid, since looking a name up takes a right of its own. A table without a
// schema lies where the session would create it.
const rightsQuery = `
SELECT place <= $3, home, name, n.oid IS NOT NULL, c.oid IS NOT NULL,
	ARRAY(SELECT p FROM unnest(CASE WHEN c.oid IS NULL THEN '{USAGE,CREATE}' ELSE '{USAGE}' END::text[]) p WHERE NOT has_schema_privilege(n.oid, p)),
	ARRAY(SELECT p FROM unnest('{SELECT,INSERT,UPDATE,DELETE,TRUNCATE}'::text[]) p WHERE NOT has_table_privilege(c.oid, p) AND (place <= $3 OR p <> 'TRUNCATE')),
	coalesce(row_security_active(c.oid), false), coalesce(pg_has_role(relowner, 'USAGE'), true),
	coalesce((SELECT rolname FROM pg_catalog.pg_roles WHERE oid = relowner AND NOT rolsuper), '')
FROM unnest($1::text[], $2::text[]) WITH ORDINALITY wanted(schema, name, place)
CROSS JOIN coalesce(nullif(schema, ''), current_schema(), 'public') home
LEFT JOIN pg_catalog.pg_namespace n ON nspname = home::name
LEFT JOIN pg_catalog.pg_class c ON relnamespace = n.oid AND relname = name::name
ORDER BY place`

// postgresRights is what a user lacks for one table.
type postgresRights struct {
	table                            event.TableName
	replicated, schemaExists, exists bool
	onSchema, onTable                []string
	rowSecurity, owned               bool
	ownerRole                        string // "" for a superuser
}

func postgresWrites(ctx context.Context, conn *pg.Conn, use Use) error {
	var user, database string
	var readOnly, mayCreate bool
	err := conn.QueryRowContext(ctx, `SELECT current_user, current_database(), current_setting('transaction_read_only')::bool,
		has_database_privilege(current_database(), 'CREATE')`).Scan(&user, &database, &readOnly, &mayCreate)
	if err != nil {
		return err
	}
	var found []error
	if readOnly {
		found = append(found, errors.New("the database is read-only: name the primary in the URL, or switch default_transaction_read_only off"))
	}
	var schemas, names pq.StringArray
	for _, table := range slices.Concat(use.Replicated, use.Own) {
		schemas, names = append(schemas, table.Schema), append(names, table.Name)
	}
	err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		var r postgresRights
		err := rows.Scan(&r.replicated, &r.table.Schema, &r.table.Name, &r.schemaExists, &r.exists,
			pq.Array(&r.onSchema), pq.Array(&r.onTable), &r.rowSecurity, &r.owned, &r.ownerRole)
		found = append(found, r.problems(pg.Quoter.Name(user), mayCreate)...)
		return err
	}, rightsQuery, schemas, names, len(use.Replicated))
	return errors.Join(append(found, err)...)
}

func (r postgresRights) problems(user string, mayCreateSchemas bool) (found []error) {
	schema, table := pg.Quoter.Name(r.table.Schema), pg.Quoter.Table(r.table)
	if !r.schemaExists && !mayCreateSchemas {
		found = append(found, fmt.Errorf("the user may not create schema %q: run %w", r.table.Schema, finding.SQLf("CREATE SCHEMA %s AUTHORIZATION %s;", schema, user)))
	}
	if lacking := strings.Join(r.onSchema, ", "); lacking != "" {
		found = append(found, fmt.Errorf("the user lacks %s on schema %q: run %w", lacking, r.table.Schema, finding.SQLf("GRANT %s ON SCHEMA %s TO %s;", lacking, schema, user)))
	}
	if lacking := strings.Join(r.onTable, ", "); lacking != "" {
		found = append(found, fmt.Errorf("the user lacks %s on table %q: run %w", lacking, r.table, finding.SQLf("GRANT %s ON %s TO %s;", lacking, table, user)))
	}
	if r.rowSecurity {
		found = append(found, fmt.Errorf("table %q has row security, which would refuse sqlsync's writes: run %w", r.table, finding.SQLf("ALTER ROLE %s BYPASSRLS;", user)))
	}
	if r.replicated && !r.owned {
		found = append(found, finding.Warnf("only its owner may alter table %q, so a schema change on the source will hold the listener: run %w",
			r.table, pg.OwnershipSQL(r.table, r.ownerRole, user)))
	}
	return found
}
