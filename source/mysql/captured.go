package mysql

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source"
)

// description is a table as the catalog showed it, which may be later than the log being read.
type description struct {
	// Table has no columns if it was already gone.
	*event.Table
	// asOf is at or past every change that Table reflects.
	asOf event.Position
}

// captured is the tables that the sink has been told about. It is safe for concurrent use.
type captured struct {
	sink   source.Sink
	mu     sync.Mutex
	tables map[event.TableName]description
}

func (c *captured) get(name event.TableName) (description, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d, ok := c.tables[name]
	return d, ok
}

func (c *captured) all() []description {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.tables), func(a, b description) int { return a.Compare(b.TableName) })
}

func (c *captured) update(d description) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tables[d.TableName] = d
}

// add tells the sink about tables, before anyone else can see them here.
func (c *captured) add(tables []*event.Table, asOf, since event.Position) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := maps.Clone(c.tables)
	for _, table := range tables {
		if _, known := next[table.TableName]; !known {
			next[table.TableName] = description{table, asOf}
		}
	}
	err := c.sink.Capturing(slices.SortedFunc(maps.Keys(next), event.TableName.Compare), since)
	if err == nil {
		c.tables = next
	}
	return err
}

// admit starts capturing new tables, unless they must be refused.
func (s *stream) admit(tables []*event.Table, asOf, since event.Position) error {
	var r refusal
	s.connector.checkTables(tables, s.settings, &r)
	if err := r.result(); err != nil {
		return err
	}
	return s.captured.add(tables, asOf, since)
}

// discover makes sure that a selected table which turns up in the log is captured. It returns
// false for a sequence, and for a table that the user may not see.
func (s *stream) discover(ctx context.Context, name event.TableName) (description, bool, error) {
	if d, known := s.captured.get(name); known || s.maps.foreign[name] {
		return d, known, nil
	}
	d, err := s.describe(ctx, name)
	if err != nil {
		return d, false, err
	}
	if d.Table == nil {
		s.maps.markForeign(name)
		return d, false, nil
	}
	return d, true, s.admit([]*event.Table{d.Table}, d.asOf, s.delivery.before)
}

// describe reads today's definition. Its Table is nil if the name is not that of a readable table.
func (s *stream) describe(ctx context.Context, name event.TableName) (description, error) {
	return connected(ctx, s.connector, func(conn *mysql.Conn) (d description, err error) {
		var tables []*event.Table
		var foreign bool
		if err = touch(ctx, conn, name); isDenied(err) {
			return d, nil
		} else if err == nil {
			tables, err = mysql.Describe(ctx, conn, []event.TableName{name})
		}
		if err == nil && len(tables) == 0 {
			err = conn.QueryRowContext(ctx, `SELECT COUNT(*) > 0 FROM information_schema.TABLES
				WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND TABLE_TYPE = 'SEQUENCE'`, cmp.Or(name.Schema, s.database), name.Name).Scan(&foreign)
		}
		if number := errorNumber(err); foreign || err != nil && number != errUnknownTable && number != errUnknownDatabase {
			return d, err
		}
		if len(tables) == 0 {
			tables = []*event.Table{{TableName: name, Engine: s.engine}}
		}
		end, err := logEnd(ctx, conn, s.cursor.Scheme)
		if err != nil {
			return d, err
		}
		return description{tables[0], end.Position()}, nil
	})
}

// refresh reads a table's definition again if the transaction in hand may have outdated it. The
// last one that was seen stays if the table is gone.
func (s *stream) refresh(ctx context.Context, name event.TableName) error {
	old, known := s.captured.get(name)
	if !known || old.asOf >= s.delivery.txn.Position {
		return nil
	}
	d, err := s.describe(ctx, name)
	if err != nil {
		return err
	}
	if d.Table != nil && d.Columns != nil {
		s.captured.update(d)
		s.maps.forget(name)
	}
	return nil
}
