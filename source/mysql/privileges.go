package mysql

import (
	"cmp"
	"context"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

// privilegeCheck finds missing privileges by trying them, which also covers those held by roles.
type privilegeCheck struct {
	refusal
	conn *mysql.Conn
	user string
}

func newPrivilegeCheck(ctx context.Context, conn *mysql.Conn) (*privilegeCheck, error) {
	p := &privilegeCheck{conn: conn}
	return p, conn.QueryRowContext(ctx, "SELECT CURRENT_USER()").Scan(&p.user)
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
		if readable = append(readable, tables[:opened]...); errorNumber(err) == 0 { // all are open, or the connection is lost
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
