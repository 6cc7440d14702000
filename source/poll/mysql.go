package poll

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// unlistedLabels is the type of an enum or a set in a query's result, whose labels are not known.
const unlistedLabels = "mediumtext"

type mysqlSession struct {
	dialect.Quoter
	conn *mysql.Conn
}

func openMySQL(url, password string) (database, error) {
	server, err := mysql.Parse(url, password)
	if err != nil {
		return database{}, err
	}
	return database{address: server.Address(), name: server.Database, connect: func(ctx context.Context) (session, error) {
		conn, err := server.Connect(ctx)
		if err != nil {
			return nil, err
		}
		// A sort that looked at only the start of long keys would not agree with their comparison.
		if _, err := conn.ExecContext(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET SESSION max_sort_length = 8192"); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return &mysqlSession{mysql.Quoter, conn}, nil
	}}, nil
}

func (s *mysqlSession) identity(context.Context) (string, error) { return s.conn.Identity, nil }

func (s *mysqlSession) list(ctx context.Context) (all []listed, err error) {
	err = dialect.EachRow(ctx, s.conn, func(rows *sql.Rows) error {
		var l listed
		err := rows.Scan(&l.name.Schema, &l.name.Name, &l.derived)
		if l.remote = l.name.Schema != s.conn.Database; !l.remote {
			l.name.Schema = ""
		}
		all = append(all, l)
		return err
	}, `SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE = 'VIEW' FROM information_schema.TABLES
		WHERE TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW') AND TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')`)
	return all, err
}

func (s *mysqlSession) describeTables(ctx context.Context, names []event.TableName) ([]*event.Table, error) {
	return mysql.Describe(ctx, s.conn, names)
}

func (s *mysqlSession) describeResult(ctx context.Context, of listed, from string) (*event.Table, error) {
	table := &event.Table{Engine: s.conn.Engine, Options: "ENGINE=InnoDB"}
	// Only the server knows a query's collations, so its texts may be loose.
	add := func(name, native string) {
		c := event.Column{Name: name, Type: mysql.ParseType(native)}
		if c.Type.Kind == event.KindText || c.Type.Labels != nil {
			c.Type.Charset, c.Loose = "utf8mb4", c.Type.Kind == event.KindText
		}
		table.Columns = append(table.Columns, c)
	}
	results, err := resultTypes(ctx, s.conn, from)
	if err != nil {
		return nil, err
	}
	if of.isQuery {
		for _, result := range results {
			add(result.Name(), mysqlDeclaration(result))
		}
		return table, nil
	}
	return table, dialect.EachRow(ctx, s.conn, func(rows *sql.Rows) error {
		var name, native string
		err := rows.Scan(&name, &native)
		add(name, native)
		return err
	}, "SELECT COLUMN_NAME, COLUMN_TYPE FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION",
		cmp.Or(of.name.Schema, s.conn.Database), of.name.Name)
}

// resultTypes reads no row.
func resultTypes(ctx context.Context, q dialect.Querier, from string) ([]*sql.ColumnType, error) {
	rows, err := q.QueryContext(ctx, "SELECT * FROM "+from+" AS t LIMIT 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	return types, cmp.Or(err, rows.Err())
}

// mysqlDeclaration returns a type that holds every value of a query's column, whose length the
// driver does not tell.
func mysqlDeclaration(result *sql.ColumnType) string {
	name := strings.ToLower(result.DatabaseTypeName())
	if signed, unsigned := strings.CutPrefix(name, "unsigned "); unsigned {
		return signed + " unsigned"
	}
	precision, scale, _ := result.DecimalSize()
	switch mysql.ParseType(name).Kind {
	case event.KindDecimal:
		return fmt.Sprintf("decimal(%d,%d)", min(precision+1, 65), min(scale, 30)) // an unsigned one is counted a digit short
	case event.KindTime, event.KindTimestamp, event.KindInstant:
		return fmt.Sprintf("%s(%d)", name, min(scale, 6))
	case event.KindBits:
		return "bit(64)"
	case event.KindBytes:
		return "longblob"
	case event.KindEnum, event.KindSet:
		return unlistedLabels
	case event.KindText, event.KindOther:
		return "longtext"
	}
	return name
}

// fitKey shares what fits in an index among the key's columns of unlimited length.
func (*mysqlSession) fitKey(table *event.Table) error {
	const indexBytes = 3072
	for _, place := range table.Key {
		switch t := &table.Columns[place].Type; t.Native {
		case "longtext":
			*t = mysql.ParseType(fmt.Sprintf("varchar(%d)", indexBytes/4/len(table.Key)))
			t.Charset = "utf8mb4"
		case "longblob":
			*t = mysql.ParseType(fmt.Sprintf("varbinary(%d)", indexBytes/len(table.Key)))
		case unlistedLabels:
			return fmt.Errorf("the key column %q of %s is an enum or a set, whose order is not known here: select it with CAST(… AS CHAR)", table.Columns[place].Name, table)
		}
	}
	return nil
}

// operand gives an enum or a set as its number, by which it is sorted.
func (*mysqlSession) operand(t event.Type, v event.Value) (string, []event.Value) {
	switch t.Kind {
	case event.KindEnum:
		return strconv.Itoa(slices.Index(t.Labels, string(v.Data)) + 1), nil
	case event.KindSet:
		var bits uint64
		for label := range strings.SplitSeq(string(v.Data), ",") {
			if i := slices.Index(t.Labels, label); i >= 0 {
				bits |= 1 << i
			}
		}
		return strconv.FormatUint(bits, 10), nil
	}
	return string(mysql.AppendLiteral(nil, t, v)), nil
}

func (*mysqlSession) comparesRows() bool { return false }

func (s *mysqlSession) read(ctx context.Context, table *event.Table, from string, _ []event.Value, each func(event.Row)) error {
	var row event.Row
	scanner := mysql.NewScanner(table.Columns)
	return dialect.EachRow(ctx, s.conn, func(rows *sql.Rows) (err error) {
		if row, err = scanner.AppendRow(row[:0], rows); err == nil {
			each(row)
		}
		return err
	}, "SELECT "+mysql.SelectList(table.Columns)+" FROM "+from)
}

func (s *mysqlSession) Close() error { return s.conn.Close() }
