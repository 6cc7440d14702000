package mysql

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

const (
	partialImage = "was changed by a session with a partial binlog_row_image, which left out values that are needed"
	partialJSON  = "was changed by a session with binlog_row_value_options=PARTIAL_JSON, which logged only part of a document"
)

// delivery is the state of the transaction that is being passed to the sink.
type delivery struct {
	txn    event.Transaction
	before event.Position
	begun  bool
	// reported lists the tables that are to be copied again because of it.
	reported []event.TableName
	// unaltered is the table of its ALTER TABLE as it was before, if that is known.
	unaltered *event.Table
	// gone and come are the names that leave and enter the sink's list once it has committed.
	gone, come []event.TableName

	rows   binlog.Rows
	event  event.Event
	merged event.Row
}

func (d *delivery) reset(before event.Position, txn event.Transaction) {
	d.before, d.txn, d.begun, d.reported = before, txn, false, d.reported[:0]
	d.unaltered, d.gone, d.come = nil, nil, nil
}

func (s *stream) add(e *event.Event) error {
	if d := &s.delivery; !d.begun {
		d.begun = true
		s.sink.Begin(d.txn)
	}
	return s.sink.Add(e)
}

func (s *stream) deliver(ctx context.Context, txn *transaction) error {
	if txn.marked != 0 {
		return nil
	}
	return txn.replay(ctx, s.endpoint, func(e *binlog.Event) error {
		switch class := e.Class(); class {
		case binlog.Statement:
			return s.deliverStatement(ctx, e, txn)
		case binlog.TableMap, binlog.RowChanges:
			table, err := s.maps.of(e)
			if err != nil || class == binlog.TableMap || !table.selected {
				return err
			}
			err = s.deliverRows(ctx, e, table)
			if cause, ok := errors.AsType[binlog.Undecodable](err); ok {
				return s.report(table.name, string(cause))
			}
			return err
		}
		return nil
	})
}

func (s *stream) deliverRows(ctx context.Context, e *binlog.Event, table *tableMap) error {
	if table.layout == nil {
		today, captured, err := s.discover(ctx, table.name)
		if err != nil || !captured {
			return err
		}
		if table.layout, err = binlog.ReadLayout(ctx, table.definition, today.Table, &s.connector.charsets); err != nil {
			return err
		}
	}
	if c := s.unreported.changes[table.name]; c != nil && c.Cause != "" && !c.RowsFollowed {
		if err := s.reportAhead(c, table.layout.Definition()); err != nil {
			return err
		}
	}
	rows, out := &s.delivery.rows, &s.delivery.event
	if err := rows.Reset(e, table.layout.Columns); err != nil {
		return err
	}
	*out = event.Event{Op: rows.Op, Table: table.layout.Table}
	out.Cascades = rows.Op != event.OpInsert && rows.ForeignKeyChecks && !s.settings.logsCascades()
	var needed []int
	if !rows.Whole {
		needed = s.neededColumns(out)
	}
	for rows.More() {
		if err := rows.Next(); errors.Is(err, binlog.ErrPartialJSON) {
			return binlog.Undecodable(partialJSON)
		} else if err != nil {
			return err
		}
		if rows.Op != event.OpInsert {
			out.Before = rows.Before
		}
		if rows.Op != event.OpDelete {
			out.After = rows.After
		}
		if !rows.Whole && !s.delivery.complete(out, needed) {
			return binlog.Undecodable(partialImage)
		}
		if err := s.add(out); err != nil {
			return err
		}
	}
	return nil
}

// neededColumns lists the old values without which a change cannot be applied: those that find
// the row, those that find its children, and those that a filter tests.
func (s *stream) neededColumns(e *event.Event) []int {
	needed := slices.Clone(e.Table.Key)
	if len(needed) == 0 || s.connector.fullRows.matches(e.Table.TableName) {
		for place := range e.Table.Columns {
			needed = append(needed, place)
		}
	}
	for _, child := range s.captured.all() {
		for _, key := range child.ForeignKeys {
			if e.Cascades && cascades(key) && key.Parent == e.Table.TableName {
				for _, name := range key.ParentColumns {
					needed = append(needed, max(e.Table.ColumnIndex(name), 0))
				}
			}
		}
	}
	return needed
}

// complete fills a partial new row from the old one, and reports whether the change is exact.
func (d *delivery) complete(e *event.Event, needed []int) bool {
	if e.Op == event.OpInsert { // what is left out took defaults, which the log does not tell
		return false
	}
	if e.Op == event.OpUpdate {
		d.merged = d.merged[:0].AppendMerged(e.Before, e.After)
		e.After = d.merged
	}
	return !slices.ContainsFunc(needed, func(place int) bool { return e.Before.At(place).Class == event.Absent })
}
