package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// settings keep a long list of keys a lookup in the index, rather than a scan or a subquery.
var settings = map[event.Engine]string{
	event.MySQL:   "range_optimizer_max_mem_size = 0",
	event.MariaDB: "in_predicate_conversion_threshold = 0, max_error_count = 1024",
}

type session struct {
	sender
	transactional []string // the Options of tables whose storage engine can roll back
	// warnsOnlyOfData is set if none of the writer's statements gets a warning for its syntax.
	warnsOnlyOfData bool
	statement       statement
	// restore undoes the settings of the open transaction.
	restore string
	config  target.Config
	trail   event.Trail // of the latest transaction
}

func (s *session) prepare(ctx context.Context, owner string) error {
	var logsStatements bool
	err := s.TakeSlot(ctx, owner,
		mysql.Query{SQL: "SET SESSION foreign_key_checks = 0, unique_checks = 1, default_storage_engine = InnoDB, " + settings[s.Engine] +
			"; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT @@log_bin AND @@binlog_format = 'STATEMENT'", Scan: mysql.Into(&logsStatements)},
		mysql.Query{SQL: "SELECT ENGINE FROM information_schema.ENGINES WHERE TRANSACTIONS = 'YES' AND SAVEPOINTS = 'YES'", Scan: func(rows *sql.Rows) error {
			var engine string
			err := rows.Scan(&engine)
			s.transactional = append(s.transactional, "ENGINE="+engine)
			return err
		}})
	if s.warnsOnlyOfData = s.Engine == event.MariaDB && !logsStatements; err != nil || !logsStatements {
		return err
	}
	// READ COMMITTED takes no gap locks, but InnoDB cannot log its statements.
	return s.exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
}

func (s *session) Server() target.Server {
	return target.Server{Engine: s.Engine, Identity: s.Identity}
}

func (s *session) Begin(ctx context.Context) error {
	s.trail = s.config.TrailOf(ctx)
	return s.onPrimary(ctx, "START TRANSACTION")
}

func (s *session) Commit(ctx context.Context) error {
	return s.ended(s.onPrimary(ctx, s.restore+s.markSQL()+"COMMIT"))
}

func (s *session) Rollback(ctx context.Context) error {
	return s.ended(s.exec(ctx, s.restore+"ROLLBACK"))
}

func (s *session) ended(err error) error {
	if err == nil {
		s.restore = ""
	}
	return err
}

// onPrimary keeps a privileged user, whom read_only does not stop, from writing to a demoted server.
func (s *session) onPrimary(ctx context.Context, query string) error {
	if err := s.CheckPrimary(ctx); err != nil {
		return err
	}
	return s.exec(ctx, query)
}

func (s *session) exec(ctx context.Context, query string) error {
	_, err := s.ExecContext(ctx, query)
	return err
}

func (s *session) Describe(ctx context.Context, names []event.TableName) (map[event.TableName]*target.Description, error) {
	tables, err := mysql.Describe(ctx, s.Conn, names)
	if err != nil {
		return nil, err
	}
	descriptions := map[event.TableName]*target.Description{}
	for _, table := range tables {
		if table.Options == "ENGINE=" { // as MariaDB shows a table in the making
			return nil, failure{target.Refused, fmt.Sprintf("the target table %s is being created or altered, or cannot be opened", table.TableName)}
		}
		if !slices.Contains(s.transactional, table.Options) {
			return nil, fmt.Errorf("%w; run %w", failure{target.Refused, fmt.Sprintf(
				"the target table %s has %s, which cannot roll back, so a crash could double its rows", table.TableName, table.Options)},
				finding.SQLf("ALTER TABLE %s ENGINE=InnoDB;", mysql.Quoter.Table(table.TableName)))
		}
		descriptions[table.TableName] = &target.Description{
			Table:    table,
			Counters: countersOf(table),
			Reacts:   slices.ContainsFunc(table.Extras, func(extra string) bool { return strings.HasPrefix(extra, mysql.TriggerExtra) }),
		}
		if err := s.readTriggers(ctx, descriptions[table.TableName]); err != nil {
			return nil, err
		}
	}
	if len(tables) == 0 {
		return descriptions, nil
	}
	return descriptions, s.markReferenced(ctx, descriptions)
}

func (s *session) readTriggers(ctx context.Context, d *target.Description) error {
	if !d.Reacts {
		return nil
	}
	name := s.FullName(d.TableName)
	return dialect.EachRow(ctx, s, func(rows *sql.Rows) error {
		var trigger target.Trigger
		err := rows.Scan(&trigger.Name, &trigger.Body)
		d.Triggers = append(d.Triggers, trigger)
		return err
	}, `SELECT TRIGGER_NAME, COALESCE(ACTION_STATEMENT, '') FROM information_schema.TRIGGERS
		WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ? ORDER BY TRIGGER_NAME`, name.Schema, name.Name)
}

func (s *session) Stamps(ctx context.Context, names []event.TableName) ([]dialect.Stamp, error) {
	return mysql.Stamps(ctx, s.Conn, names)
}

func (s *session) markReferenced(ctx context.Context, descriptions map[event.TableName]*target.Description) error {
	parents, err := mysql.Parents(ctx, s.Conn)
	for name, description := range descriptions {
		description.Referenced = parents[s.FullName(name)]
	}
	return err
}
