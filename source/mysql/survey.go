package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/source"
)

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

	check, err := newPrivilegeCheck(ctx, conn)
	if err != nil {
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
