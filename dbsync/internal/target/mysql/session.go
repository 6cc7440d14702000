package mysql

import (
	"context"
	"database/sql"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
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
