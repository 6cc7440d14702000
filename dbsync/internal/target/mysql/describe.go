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
