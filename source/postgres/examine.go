package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/source"
)

// muchLog is more log than a short outage leaves behind, and the least that a slot should be allowed.
const muchLog = 1 << 30

// Examine implements source.Examiner.
func (c *Connector) Examine(ctx context.Context) (tables []*event.Table, _ error) {
	var found []error
	err := c.visit(ctx, func(conn *pg.Conn) error {
		_, problems, warnings, err := c.reviewServer(ctx, conn)
		if err != nil {
			return err
		}
		found = append(problems, finding.Warn(errors.Join(warnings...)), c.examineSenders(ctx, conn), c.examineRetention(ctx, conn))
		found = append(found, examineOverrides(ctx, conn, finding.Split(errors.Join(found...))))
		catalog, err := c.survey(ctx, conn)
		if err != nil {
			return err
		}
		found = append(append(found, catalog.unknown, catalog.unfilterable.each()), catalog.findings...)
		if catalog.publication != nil && catalog.publication.ledger.GivenUp == 0 && len(problems) == 0 {
			found = append(found, newSession(c, nil).checkSlot(ctx, conn, math.MaxInt64))
		}
		names := namesOf(catalog.tables)
		for name := range catalog.unfit {
			names = append(names, name)
		}
		slices.SortFunc(names, event.TableName.Compare)
		if _, err = conn.ExecContext(ctx, pg.SetLocal(pg.Settings(conn.Version)...)); err == nil {
			tables, err = pg.Describe(ctx, conn, names)
		}
		return err
	})
	return tables, errors.Join(append(found, err)...)
}

var _ source.Examiner = (*Connector)(nil)

func (u unfitTables) each() error {
	var all []error
	for name, cause := range u {
		all = append(all, fmt.Errorf("table %q %w", name, cause))
	}
	slices.SortFunc(all, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(all...)
}

// examineOverrides tells where ALTER SYSTEM would have no effect, as is common in containers.
func examineOverrides(ctx context.Context, conn *pg.Conn, findings []finding.Finding) error {
	names, err := listTexts(ctx, conn, "SELECT name FROM pg_settings WHERE source = 'command line' ORDER BY 1")
	for _, name := range names {
		if slices.ContainsFunc(findings, func(f finding.Finding) bool { return strings.HasPrefix(string(f.SQL), "ALTER SYSTEM SET "+name+" ") }) {
			err = errors.Join(err, finding.Warnf("the server's command line sets %s, and outranks ALTER SYSTEM: change it there", name))
		}
	}
	return err
}

// examineSenders tries a replication connection only where one is to spare.
func (c *Connector) examineSenders(ctx context.Context, conn *pg.Conn) error {
	var allowed, others, own int
	var user string
	var mayReplicate bool
	err := conn.QueryRowContext(ctx, `SELECT current_setting('max_wal_senders')::int, count(*), count(*) FILTER (WHERE starts_with(application_name, $1)),
		current_user, (SELECT rolreplication OR rolsuper FROM pg_roles WHERE rolname = current_user)
		FROM pg_stat_replication`, c.name).Scan(&allowed, &others, &own, &user, &mayReplicate)
	if err != nil {
		return err
	}
	if others -= own; allowed-others < 2 {
		err = fmt.Errorf("the source has %d free WAL senders, and sqlsync needs one, and a second while it copies: restart the server after you run %w",
			allowed-others, finding.SQLf("ALTER SYSTEM SET max_wal_senders = %d;", others+4))
	}
	if allowed-others-own < 2 {
		if !mayReplicate && own == 0 {
			err = errors.Join(err, fmt.Errorf("the user may not read the log: run %w", finding.SQLf("ALTER ROLE %s REPLICATION;", pg.Quoter.Name(user))))
		}
		return err
	}
	sender, err := c.connectSender(ctx)
	if err == nil {
		hangUp(sender)
	}
	return err
}

// examineRetention looks for a log that the source would keep too long, or not long enough.
func (c *Connector) examineRetention(ctx context.Context, conn *pg.Conn) error {
	var limit int64
	var idleTimeout string
	err := conn.QueryRowContext(ctx, `SELECT setting::bigint * 1048576, coalesce(current_setting('idle_replication_slot_timeout', true), '0')
		FROM pg_settings WHERE name = 'max_slot_wal_keep_size'`).Scan(&limit, &idleTimeout)
	if err != nil {
		return err
	}
	var found []error
	if limit >= 0 && limit < muchLog {
		found = append(found, finding.Warnf("max_slot_wal_keep_size is %s, so a short outage can cost the slot and force a new copy: run %w",
			humanize.IBytes(uint64(limit)), finding.SQL("ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf();")))
	}
	if idleTimeout != "0" {
		found = append(found, finding.Warnf("the source gives up a slot that is unused for %s, which forces a new copy: to keep it, run %w",
			idleTimeout, finding.SQL("ALTER SYSTEM SET idle_replication_slot_timeout = 0; SELECT pg_reload_conf();")))
	}
	err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		var name string
		var active bool
		var kept uint64
		err := rows.Scan(&name, &active, &kept)
		switch stream, ours := strings.CutPrefix(name, event.OwnPrefix); {
		case name == c.name:
			if limit < 0 {
				found = append(found, finding.Warn(errKeepsAll))
			}
			if kept >= muchLog {
				found = append(found, finding.Warnf("the source keeps %s of log for this stream: start sqlsync, or see what sqlsync status says", humanize.IBytes(kept)))
			}
		case ours && !active && validStream.MatchString(stream):
			found = append(found, finding.Warnf("nobody reads the slot of another stream, for which the source keeps %s of log: "+
				"start its sqlsync, or remove it with: sqlsync teardown SOURCE --stream %s", humanize.IBytes(kept), stream))
		}
		return err
	}, `SELECT slot_name, active, coalesce(CASE WHEN NOT pg_is_in_recovery() THEN greatest(pg_current_wal_lsn() - restart_lsn, 0) END, 0)
		FROM pg_replication_slots WHERE database = current_database() ORDER BY 1`)
	return errors.Join(append(found, err)...)
}
