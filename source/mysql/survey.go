package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

// The server's errors that are told apart.
const (
	errDatabaseDenied  = 1044
	errUnknownDatabase = 1049
	errTableDenied     = 1142
	errColumnDenied    = 1143
	errUnknownTable    = 1146
	errLockTimeout     = 1205
	errDeadlock        = 1213
	errDenied          = 1227
	errLogRefused      = 1236
)

func isDenied(err error) bool {
	return slices.Contains([]uint16{errDatabaseDenied, errTableDenied, errColumnDenied, errDenied}, errorNumber(err))
}

// survey is what a look at the server found.
type survey struct {
	settings settings
	tables   []*event.Table
}

// refusal gathers all that must be mended, so that it can be named at once.
type refusal struct {
	problems []error
	err      error // the first failure of a check
}

func (r *refusal) add(format string, args ...any) {
	r.problems = append(r.problems, fmt.Errorf(format, args...))
}

func (r *refusal) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *refusal) result() error {
	if r.err != nil || len(r.problems) == 0 {
		return r.err
	}
	return connection.Rejected(finding.List("the source is not ready", r.problems))
}

// survey checks that the selected tables can be captured. If the named ones were all there once,
// one that is missing is no mistake: the log tells what became of it.
func (c *Connector) survey(ctx context.Context, conn *mysql.Conn, namedWereSeen bool) (found survey, err error) {
	if found.settings, err = readSettings(ctx, conn); err != nil {
		return found, err
	}
	candidates, err := c.selection.candidates(ctx, conn)
	if err != nil {
		return found, err
	}
	names, unknown := source.Select(event.Selection(c.selection), candidates)
	names = slices.DeleteFunc(names, func(name event.TableName) bool { return !c.selection.matches(name) })

	check := privilegeCheck{conn: conn}
	if err := conn.QueryRowContext(ctx, "SELECT CURRENT_USER()").Scan(&check.user); err != nil {
		return found, err
	}
	if found.tables, err = mysql.Describe(ctx, conn, check.readable(ctx, names)); err != nil {
		return found, err
	}
	if !c.copyOnly {
		found.settings.check(ctx, conn, &check.refusal)
		check.logAccess(ctx, c.selection.databases(conn.Database))
		c.checkTables(found.tables, found.settings, &check.refusal)
	}
	if namedWereSeen {
		unknown = nil
	}
	return found, errors.Join(connection.Rejected(unknown), check.result())
}

// checkTables refuses tables whose changes the log does not show as they are.
func (c *Connector) checkTables(tables []*event.Table, server settings, r *refusal) {
	for _, table := range tables {
		if slices.Contains(table.Extras, "system versioning") {
			r.add("table %s is system-versioned, so the log mixes its history with its rows: leave it out, or delete its history with %w",
				table, finding.SQLf("ALTER TABLE %s DROP SYSTEM VERSIONING;", mysql.Quoter.Table(table.TableName)))
		}
		for _, key := range table.ForeignKeys {
			if cascades(key) && !server.logsCascades() && !c.selection.matches(key.Parent) {
				r.add("the foreign key %s changes rows of %s when %s changes, which the server does not log: attach %[3]s too, or leave %[2]s out",
					key.Name, table, key.Parent)
			}
		}
	}
}

func cascades(key event.ForeignKey) bool { return key.OnDelete != "" || key.OnUpdate != "" }

// privilegeCheck finds missing privileges by trying them, which also covers those held by roles.
type privilegeCheck struct {
	refusal
	conn *mysql.Conn
	user string
}

// need notes the outcome of an attempt that takes the privilege.
func (p *privilegeCheck) need(privilege, object string, attempt error) {
	if isDenied(attempt) {
		p.add("the user lacks a privilege: run %w", mysql.Grant(privilege, object, p.user))
	} else {
		p.fail(attempt)
	}
}

func (p *privilegeCheck) readable(ctx context.Context, tables []event.TableName) (readable []event.TableName) {
	for {
		opened, err := touch(ctx, p.conn, tables...)
		if readable = append(readable, tables[:opened]...); opened == len(tables) {
			p.fail(err)
			return readable
		}
		closed := event.TableName{Schema: cmp.Or(tables[opened].Schema, p.conn.Database), Name: tables[opened].Name}
		p.need("SELECT", mysql.Quoter.Table(closed), err)
		tables = tables[opened+1:]
	}
}

// touch opens tables without reading them, up to the first that fails, and returns how many did
// not. Within a transaction, their definitions then stay as they are.
func touch(ctx context.Context, conn *mysql.Conn, tables ...event.TableName) (opened int, err error) {
	queries := make([]mysql.Query, len(tables))
	for i, table := range tables {
		queries[i].SQL = "SELECT * FROM " + mysql.Quoter.Table(table) + " LIMIT 0"
	}
	return conn.Ask(ctx, queries...)
}

func (p *privilegeCheck) logAccess(ctx context.Context, databases []string) {
	dump, err := openDump(ctx, p.conn.Endpoint, binlog.Request{})
	if err == nil {
		dump.close()
	} else if errorNumber(err) == errLogRefused {
		err = nil
	}
	p.need("REPLICATION SLAVE", "*.*", err)

	status, err := readLogStatus(ctx, p.conn)
	p.need("REPLICATION CLIENT", "*.*", err)
	for _, database := range databases {
		if status.excludes(database) {
			p.add("the binary log leaves out the database %s: remove binlog-do-db and binlog-ignore-db from the server's configuration, and restart it", database)
		}
		if p.conn.Engine == event.MySQL {
			// The privilege is checked before the table is found to be missing, so nothing is locked.
			absent := event.TableName{Schema: database, Name: event.OwnPrefix + "absent"}
			if _, err := p.conn.ExecContext(ctx, "LOCK TABLES "+mysql.Quoter.Table(absent)+" READ"); errorNumber(err) == errDatabaseDenied {
				p.need("LOCK TABLES", mysql.Quoter.Name(database)+".*", err)
			}
		}
	}
}

// textRows returns the result of a SHOW statement, whose columns differ between versions.
func textRows(ctx context.Context, conn *mysql.Conn, query string) (result [][]string, err error) {
	err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		names, err := rows.Columns()
		if err != nil {
			return err
		}
		values, targets, row := make([]sql.NullString, len(names)), make([]any, len(names)), make([]string, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		err = rows.Scan(targets...)
		for i, value := range values {
			row[i] = value.String
		}
		result = append(result, row)
		return err
	}, query)
	return result, err
}
