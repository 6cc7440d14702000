package sqlite

import (
	"context"
	"math"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// countersOf finds none in a table without AUTOINCREMENT, whose next id depends on its rows alone.
func countersOf(table *event.Table) []target.Counter {
	if !sqlite.Autoincrements(table) {
		return nil
	}
	return []target.Counter{{Column: table.Indexes[0].Columns[0], Step: 1, Min: 1, Max: math.MaxInt64}}
}

func (s *session) Issued(ctx context.Context, table event.TableName, _ *target.Counter) (id int64, known bool, err error) {
	err = s.QueryRowContext(ctx, "SELECT ifnull(max(seq), 0) FROM sqlite_sequence WHERE name = ? COLLATE NOCASE", table.Name).Scan(&id)
	return id, id > 0, err
}

func (s *session) Advance(ctx context.Context, table event.TableName, c *target.Counter, id int64) error {
	if issued, _, err := s.Issued(ctx, table, c); err != nil || issued >= id {
		return err
	}
	_, err := s.ExecContext(ctx, `DELETE FROM sqlite_sequence WHERE name = ?1 COLLATE NOCASE;
		INSERT INTO sqlite_sequence SELECT name, ?2 FROM sqlite_master WHERE type = 'table' AND name = ?1 COLLATE NOCASE`, table.Name, id)
	return err
}
