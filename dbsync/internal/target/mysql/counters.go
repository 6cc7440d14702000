package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"math"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

func countersOf(table *event.Table) []target.Counter {
	for _, c := range table.Columns {
		if c.Counter {
			return []target.Counter{{Column: c.Name, Step: 1, Min: 1, Max: math.MaxInt64 - 1, MovesWithRows: true}}
		}
	}
	return nil
}

func (s *session) Issued(ctx context.Context, table event.TableName, c *target.Counter) (int64, bool, error) {
	name := s.FullName(table)
	var next sql.NullInt64
	err := s.QueryRowContext(ctx, "SELECT LEAST(MAX(AUTO_INCREMENT), ?) FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?",
		c.Max+1, name.Schema, name.Name).Scan(&next)
	return next.Int64 - 1, next.Int64 > 1, err
}

// Advance looks first, because the statement would also move the counter back, as far as the rows allow.
func (s *session) Advance(ctx context.Context, table event.TableName, c *target.Counter, id int64) error {
	if issued, _, err := s.Issued(ctx, table, c); err != nil || issued >= id {
		return err
	}
	return s.exec(ctx, fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", mysql.Quoter.Table(table), id+1))
}
