package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/source"
)

// A log that is kept for less than shortRetention does not outlast a weekend's outage.
const shortRetention, advisedRetention = 3 * 24 * time.Hour, 7 * 24 * time.Hour

var _ source.Examiner = (*Connector)(nil)

// Examine implements source.Examiner.
func (c *Connector) Examine(ctx context.Context) ([]*event.Table, error) {
	conn, shutOut, err := c.server.ConnectBeside(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if shutOut != nil {
		return nil, errors.Join(c.examineShutOut(ctx, conn, shutOut), examineRetention(ctx, conn))
	}
	found, refused := c.survey(ctx, conn, false)
	_, uncopyable := describeForCopy(ctx, conn, namesOf(found.tables))
	return found.tables, errors.Join(refused, uncopyable, examineRetention(ctx, conn))
}

// examineShutOut finds what it can without the source's database.
func (c *Connector) examineShutOut(ctx context.Context, conn *mysql.Conn, shutOut error) error {
	server, err := readSettings(ctx, conn)
	var check *privilegeCheck
	if err == nil {
		check, err = newPrivilegeCheck(ctx, conn)
	}
	if err != nil {
		return errors.Join(shutOut, err)
	}
	if isDenied(shutOut) {
		shutOut = fmt.Errorf("the user may not read database %q: check its name in the URL, and run %w",
			conn.Database, mysql.Grant("SELECT", mysql.Quoter.Name(conn.Database)+".*", check.user))
	}
	server.check(ctx, conn, &check.refusal)
	check.logAccess(ctx, c.selection.databases(conn.Database))
	return errors.Join(shutOut, check.result())
}

func examineRetention(ctx context.Context, conn *mysql.Conn) error {
	const expiry = "binlog_expire_logs_seconds"
	server, err := show(ctx, conn, "GLOBAL VARIABLES", expiry, "binlog_expire_logs_auto_purge")
	seconds, _ := strconv.ParseInt(server[expiry], 10, 64) // zero keeps the log for ever
	kept := time.Duration(seconds) * time.Second
	if err != nil || kept == 0 || kept >= shortRetention || server["binlog_expire_logs_auto_purge"] == "OFF" {
		return err
	}
	advised := int(advisedRetention.Seconds())
	remedy := fmt.Errorf("run %w", finding.SQLf("SET PERSIST %s = %d;", expiry, advised))
	if conn.Engine == event.MariaDB {
		remedy = fmt.Errorf("put %s=%d in the server's configuration, and run %w", expiry, advised, finding.SQLf("SET GLOBAL %s = %d;", expiry, advised))
	}
	return finding.Warnf("the server deletes its binary log after %s, so a longer outage forces a new copy: %w", kept, remedy)
}
