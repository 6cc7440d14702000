package mysql

import (
	"context"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

// reportAhead reports a change just before the table's first rows after it, which show its columns.
func (s *stream) reportAhead(c *change, logged *event.Table) error {
	today, _ := s.captured.get(c.Table)
	s.unreported.put(&change{Table: c.Table, Listed: c.Table, After: c.After, Cause: c.Cause, RowsFollowed: true, due: c.due})
	return s.reportChange(c, c.alteration(logged, today.Table, false))
}

func (s *stream) reportChange(c *change, a event.Alteration) error {
	if d := &s.delivery; c.Listed != c.Table {
		d.gone, d.come = append(d.gone, c.Listed), append(d.come, c.Table)
	} else if !a.Recopy && len(a.Added)+len(a.Renamed)+len(a.Removed) == 0 {
		a.After = d.before // it is the same to a copy that holds it already
	}
	return s.addAlteration(c.Listed, a)
}

func (s *stream) isDue(position event.Position) bool {
	return s.unreported.isDue(position) || len(s.strangers) > 0 && position >= s.backlogEnd
}

// settle reports the changes whose tables are, after the transaction in hand, as they were described.
func (s *stream) settle(ctx context.Context) error {
	d := &s.delivery
	if !s.isDue(d.txn.Position) {
		return nil
	}
	for _, c := range s.unreported.takeDue(d.txn.Position) {
		today, _ := s.captured.get(c.Table)
		var err error
		if today.Table == nil || today.Columns == nil { // it is no table, or the user may no longer see it
			s.captured.remove(c.Table)
			d.gone = append(d.gone, c.Listed)
			d.come = slices.DeleteFunc(d.come, func(name event.TableName) bool { return name == c.Table })
		} else if err = s.vet(today); err == nil && c.Cause != "" {
			err = s.reportChange(c, c.alteration(today.Table, today.Table, true))
		}
		if err != nil {
			return err
		}
	}
	if d.txn.Position < s.backlogEnd {
		return nil
	}
	strangers := slices.DeleteFunc(s.strangers, func(t description) bool { return s.captured.isListed(t.TableName) })
	s.strangers = nil
	return s.admit(strangers, d.before)
}

// settleBetween is for a log whose position also rises between transactions, as at a new file.
func (s *stream) settleBetween(ctx context.Context) error {
	position := s.cursor.Position()
	if position <= s.told || !s.isDue(position) {
		return nil
	}
	s.delivery.reset(position-1, event.Transaction{Position: position, CommitMicros: time.Now().UnixMicro()})
	return s.commit(ctx)
}
