package testnode

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// Tables lists a database's tables, without partitions and without sqlsync's own.
func Tables(db *testdb.Database) ([]string, error) {
	query := `SELECT name FROM sqlite_master WHERE type = 'table' AND substr(name, 1, 7) <> 'sqlite_'`
	if db.Engine.IsPostgres() {
		query = `SELECT concat(nullif(nspname, 'public') || '.', relname) FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
			WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)' AND relname !~ '^sqlsync_'`
	} else if db.Engine.IsMySQL() {
		query = `SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_type <> 'VIEW'`
	}
	rows, err := db.Query(query)
	names := slices.DeleteFunc(slices.Concat(rows...), func(name string) bool { return strings.HasPrefix(name, "sqlsync_") })
	slices.Sort(names)
	return names, err
}

// Quote returns a name as the database's SQL takes it.
func Quote(db *testdb.Database, name string) string {
	mark := `"`
	if !db.Engine.IsPostgres() {
		mark = "`" // SQLite takes an unknown name in double quotes for a string
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

func splitSchema(name string) (schema, table string) {
	if schema, table, qualified := strings.Cut(name, "."); qualified {
		return schema, table
	}
	return "public", name
}

type column struct {
	name string
	// declared is the type's name, and limits whatever else the declaration says.
	declared, limits string
	kind             kind
}

// cell is a value as its server spells it. Only SQLite's have a storage class.
type cell struct {
	text  sql.NullString
	class string
}

type table struct {
	db      session
	from    string // as SQL
	columns []column
}

func describe(db session, name string) (*table, error) {
	t := &table{db: db, from: Quote(db.Database, name)}
	query, args := "SELECT name, type, '' FROM pragma_table_xinfo(?)", []any{name}
	if db.Engine.IsMySQL() {
		query = `SELECT column_name, data_type, column_type FROM information_schema.columns
			WHERE table_schema = database() AND BINARY table_name = ? ORDER BY ordinal_position`
	} else if db.Engine.IsPostgres() {
		schema, bare := splitSchema(name)
		t.from = Quote(db.Database, schema) + "." + Quote(db.Database, bare)
		query, args = `WITH RECURSIVE c AS (
				SELECT attnum, attname, atttypmod, atttypid FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
				UNION ALL SELECT attnum, attname, typtypmod, typbasetype FROM c JOIN pg_type ON oid = atttypid WHERE typtype = 'd')
			SELECT attname, typname, atttypmod FROM c JOIN pg_type ON oid = atttypid WHERE typtype <> 'd' ORDER BY attnum`, []any{t.from}
	}
	err := scan(db.conn, query, args, func(row []sql.NullString) {
		c := column{name: row[0].String, declared: row[1].String, limits: row[2].String, kind: dynamic}
		if db.Engine != testdb.SQLite {
			c.kind = kinds[c.declared]
		}
		t.columns = append(t.columns, c)
	})
	if err == nil && db.Engine.IsPostgres() {
		// The rows of an inheriting table are its own, whereas a partition's are its parent's.
		err = scan(db.conn, "SELECT 1 FROM pg_class WHERE oid = $1::regclass AND relkind = 'r'", args,
			func([]sql.NullString) { t.from = "ONLY " + t.from })
	}
	if err == nil && len(t.columns) == 0 {
		err = fmt.Errorf("there is no table %s", t.from)
	}
	return t, err
}

// session is a connection whose spellings do not depend on the server's settings.
type session struct {
	*testdb.Database
	conn *sql.Conn
}

func withSession(db *testdb.Database, use func(session) error) error {
	settings := "SELECT 1"
	if db.Engine.IsPostgres() {
		settings = `SET timezone = 'UTC'; SET datestyle = 'ISO, MDY'; SET intervalstyle = 'postgres';
			SET extra_float_digits = 3; SET bytea_output = 'hex'; SET lc_monetary = 'C'`
	} else if db.Engine.IsMySQL() {
		settings = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', sql_select_limit = 18446744073709551615"
	}
	return db.Session(func(conn *sql.Conn) error {
		if _, err := conn.ExecContext(context.Background(), settings); err != nil {
			return err
		}
		return use(session{db, conn})
	})
}

// expression selects a column so that neither server nor driver changes its value.
func (t *table) expression(c column) string {
	name := Quote(t.db.Database, c.name)
	switch engine := t.db.Engine; {
	case engine == testdb.SQLite:
		// The first letter is the storage class. The driver would parse what looks like a time.
		return fmt.Sprintf("CASE typeof(%[1]s) WHEN 'real' THEN +%[1]s WHEN 'null' THEN NULL "+
			"ELSE CAST(substr(typeof(%[1]s), 1, 1) || %[1]s AS BLOB) END", name)
	case engine.IsPostgres() && c.declared == "bytea":
		return name
	case engine.IsPostgres():
		return fmt.Sprintf("CASE num_nulls(%[1]s) WHEN 0 THEN format('%%s', %[1]s) END", name)
	case c.kind == single || c.declared == "double":
		return name + " * 1e0" // a FLOAT is otherwise cut to six digits
	case c.kind == bits:
		return "bin(" + name + ")"
	default:
		return name
	}
}

func (t *table) read(visit func([]cell)) error {
	expressions, row := make([]string, len(t.columns)), make([]cell, len(t.columns))
	for i, c := range t.columns {
		expressions[i] = t.expression(c)
	}
	return scan(t.db.conn, "SELECT "+strings.Join(expressions, ", ")+" FROM "+t.from, nil, func(values []sql.NullString) {
		for i, value := range values {
			row[i] = t.columns[i].cell(value)
		}
		visit(row)
	})
}

var storageClasses = map[byte]string{'i': "integer", 't': "text", 'b': "blob"}

func (c column) cell(value sql.NullString) cell {
	result := cell{text: value}
	switch {
	case !value.Valid:
	case c.kind == dynamic:
		if result.class = storageClasses[value.String[0]]; result.class != "" {
			result.text.String = value.String[1:]
		} else {
			result.class = "real"
		}
	case c.kind == single && c.declared != "float4": // PostgreSQL's own digits are what a wider column gets
		result.text.String = shortestSingle(value.String)
	}
	return result
}

func scan(conn *sql.Conn, query string, args []any, visit func([]sql.NullString)) error {
	rows, err := conn.QueryContext(context.Background(), query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	values, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		visit(values)
	}
	return rows.Err()
}
