package dbsync

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/convert"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/event"
)

// preparer turns events into changes of target tables. It keeps its buffers from call to call.
type preparer struct {
	changes []plan.Change
	rows    event.Row
	// touched holds the tables of the changes.
	touched map[event.TableName]*table
	// spared holds those whose truncates were left out.
	spared []event.TableName
}

// prepare returns changes that are valid until the next call.
func (p *preparer) prepare(tables map[event.TableName]*table, events []event.Event) ([]plan.Change, error) {
	clear(p.changes)
	p.changes, p.rows = slices.Grow(p.changes[:0], len(events)), p.rows[:0]
	p.touched, p.spared = map[event.TableName]*table{}, nil
	var definition *event.Table
	var t *table
	for i := range events {
		e := &events[i]
		if e.Table != definition {
			if definition, t = e.Table, p.touched[e.Table.TableName]; t == nil {
				t = tables[e.Table.TableName]
				p.touched[e.Table.TableName] = t
			}
		}
		converter := t.fromStream
		var err error
		switch e.Op {
		case event.OpRead:
			converter = t.fromCopy
		case event.OpTruncate:
			if t.spared {
				p.spared = append(p.spared, e.Table.TableName)
				continue
			}
		case event.OpSchemaChange:
			err = t.schemaChanged(e.Cause())
		case event.OpInsert, event.OpUpdate, event.OpDelete:
			err = t.check(e.Table)
		}
		if err != nil {
			return nil, &badChange{badData{err}, e.Transaction.Position, &t.plan}
		}
		change, err := p.change(t, converter, e)
		if err != nil {
			return nil, blame(&t.plan, e, err)
		}
		p.changes = append(p.changes, change)
	}
	return p.changes, nil
}

func (p *preparer) change(bound *table, converter *convert.Converter, e *event.Event) (c plan.Change, err error) {
	t := &bound.plan
	c = plan.Change{Table: t, Op: e.Op, Event: e}
	if c.Old, err = p.convert(converter, e.Before); err != nil && t.Key != nil {
		// The row never reached the target, and this change may mend it.
		c.Old, err = p.convert(converter, only(e.Before, bound.locators(e.Table)))
	}
	if err != nil {
		return c, err
	}
	if c.New, err = p.convert(converter, e.After); err != nil {
		return c, err
	}
	switch {
	case e.Op == event.OpTruncate:
		return c, nil
	case e.Op == event.OpRead || e.Op == event.OpInsert:
		if e.Op == event.OpInsert && !c.New.Complete() {
			return c, errIncomplete
		}
		return c, requireKey(t, c.New)
	case t.Key == nil && (c.Old == nil || !c.Old.Complete()):
		return c, errIncomplete
	case c.Old == nil:
		c.Old = c.New
	case c.New != nil:
		if !c.New.Complete() {
			c.New = event.Row(nil).AppendMerged(c.Old, c.New)
		}
		if err := requireKey(t, c.New); err != nil {
			return c, err
		}
	}
	return c, requireKey(t, c.Old)
}

// only returns a row in which all but the given columns are absent.
func only(row event.Row, columns []int) (kept event.Row) {
	for column, v := range row.Values(nil) {
		if !slices.Contains(columns, column) {
			v = event.Value{Class: event.Absent}
		}
		kept = kept.Append(v)
	}
	return kept
}

func (p *preparer) convert(converter *convert.Converter, row event.Row) (_ event.Row, err error) {
	if len(row) == 0 {
		return nil, nil
	}
	if converter.Identity() {
		return row, nil
	}
	start := len(p.rows)
	p.rows, err = converter.Append(p.rows, row)
	if err != nil {
		return nil, err
	}
	return p.rows[start:len(p.rows):len(p.rows)], nil
}

var errIncomplete = errors.New("the source logged too little of the row to identify or create it: have it log whole rows, and drop the table on the target to have it copied again")

func requireKey(t *plan.Table, row event.Row) error {
	for _, column := range t.Key {
		switch row.At(column).Class {
		case event.Absent:
			return errIncomplete
		case event.Null:
			return fmt.Errorf("its key column %q is NULL: give the row a key on the source, and drop the table on the target to have it copied again", t.Columns[column].Name)
		}
	}
	return nil
}
